"""The primitives, and helpers that build on them. Import as `from ..graph import primitives as p`."""

from ..node import constant, parameter
from .control import *
from .elementwise import *
from .foreign import *
from .fourier import *
from .indexing import *
from .layout import *
from .portable import *
from .reductions import *
from .special import *
