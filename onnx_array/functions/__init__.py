"""The array functions. A chapter's `__all__` is public, as `onnx_array.<name>`."""

from typing import TYPE_CHECKING, Any

from . import dispatch, methods, ufunc_methods
from .applying import *
from .averages import *
from .bits import *
from .calculus import *
from .catalogue import public_functions
from .choosing import *
from .closeness import *
from .contraction import *
from .convolution import *
from .creation import *
from .data_types import *
from .diagonals import *
from .distances import *
from .editing import *
from .elementwise import *
from .float_ufuncs import *
from .histograms import *
from .in_place import *
from .index_tricks import *
from .indexing import *
from .info import *
from .integer_ufuncs import *
from .interpolation import *
from .joining import *
from .manipulation import *
from .nan_reductions import *
from .number_kinds import *
from .ordering import *
from .padding import *
from .polynomials import *
from .positions import *
from .products import *
from .progressions import *
from .quantiles import *
from .ranges import *
from .searching import *
from .set_algebra import *
from .sets import *
from .sliding import *
from .sorting import *
from .statistical import *
from .triangles import *
from .turning import *
from .utility import *
from .windows import *

_PUBLIC: dict[str, Any] = public_functions(globals())
if not TYPE_CHECKING:  # a checker takes a computed list to be empty
    __all__ = list(_PUBLIC)

methods.bind(_PUBLIC)
dispatch.bind()
