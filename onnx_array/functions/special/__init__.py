"""Special functions, with the signatures, dtypes and edge values of `scipy.special`.

SciPy's own functions lead to all of these. `onnx_array.special` is the public face of the main ones.
"""

from typing import TYPE_CHECKING

from . import lambert, normalisers, ufuncs
from .lambert import *
from .normalisers import *
from .ufuncs import *

if not TYPE_CHECKING:  # a checker takes a computed list to be empty
    __all__ = [*lambert.__all__, *normalisers.__all__, *ufuncs.__all__]
