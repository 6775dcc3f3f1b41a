"""What a trace calls in place of builtins and of other libraries' functions.

A callable is swapped where it is called, so that it keeps its identity everywhere else.
"""

from . import (
    array_libraries,
    builtins,
    folds,
    iterators,
    math,
    numba,
    numbers,
    numpy,
    polynomials,
    randomness,
    reporting,
    scikit_learn,
    scipy,
    standard_library,
    tables,
)
from .registry import replacement

__all__ = ["replacement"]
