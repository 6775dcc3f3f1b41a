"""Every primitive, as a function from nodes to a node. Import as `from ..graph import primitives as p`."""

from ..node import constant, parameter
from .control import *
from .elementwise import *
from .foreign import *
from .indexing import *
from .layout import *
from .reductions import *
