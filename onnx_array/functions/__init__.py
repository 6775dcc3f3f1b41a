"""The array functions. A chapter's `__all__` is public, as `onnx_array.<name>`."""

from typing import Any

from . import dispatch, methods, ufunc_methods
from .catalogue import public_functions
from .closeness import *
from .creation import *
from .data_types import *
from .diagonals import *
from .distances import *
from .elementwise import *
from .histograms import *
from .index_tricks import *
from .indexing import *
from .info import *
from .interpolation import *
from .joining import *
from .manipulation import *
from .padding import *
from .products import *
from .quantiles import *
from .searching import *
from .sets import *
from .sliding import *
from .sorting import *
from .statistical import *
from .utility import *

_PUBLIC: dict[str, Any] = public_functions(globals())
__all__ = list(_PUBLIC)

methods.bind(_PUBLIC)
dispatch.bind()
