"""The array functions. A chapter's `__all__` is public, as `onnx_array.<name>`."""

from typing import TYPE_CHECKING, Any

from . import former_modules
from .bitwise import *
from .coded import moving
from .coded.computing import *
from .creation.arrays import *
from .creation.diagonals import *
from .creation.ranges import *
from .creation.triangles import *
from .data_types.dtypes import *
from .data_types.inspection import *
from .distances import *
from .functional import *
from .indexing.index_arrays import *
from .indexing.index_tricks import *
from .indexing.inserting import *
from .indexing.selecting import *
from .indexing.stride_tricks import *
from .indexing.subscripting import *
from .linalg.einsum.contraction import *
from .linalg.products import *
from .logic.comparison import *
from .logic.type_testing import *
from .machinery import dispatch, methods, ufunc_methods
from .machinery.catalogue import public_functions
from .manipulation.flips import *
from .manipulation.joining import *
from .manipulation.padding import *
from .manipulation.resizing import *
from .manipulation.shapes import *
from .mathematics.convolution import *
from .mathematics.differences import *
from .mathematics.elementwise import *
from .mathematics.floating_point import *
from .mathematics.integers import *
from .mathematics.interpolation import *
from .polynomials import *
from .searching import *
from .sets import *
from .sorting import *
from .statistics.averages import *
from .statistics.histograms import *
from .statistics.nan_reductions import *
from .statistics.quantiles import *
from .statistics.reductions import *
from .windows import *

_PUBLIC: dict[str, Any] = public_functions(globals())
if not TYPE_CHECKING:  # a checker takes a computed list to be empty
    __all__ = list(_PUBLIC)

methods.bind(_PUBLIC)
dispatch.bind()
former_modules.register(_PUBLIC)
