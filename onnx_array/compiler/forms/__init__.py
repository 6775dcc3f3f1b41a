"""The native forms of sorts, transforms, factorisations, products and scatters. Importing registers them."""

from . import bits, fourier, indexing, linalg, pairs, products, sorting
from .registry import with_native_forms, without_needless_routines
