"""The native forms of sorts, transforms, factorisations, products, scatters and draws.

Importing registers them.
"""

from . import bits, draws, fourier, indexing, linalg, pairs, products, sorting
from .registry import with_native_forms, without_needless_routines
