"""Linear algebra: the Array API standard's extension, and all of `numpy.linalg`."""

from numpy.linalg import LinAlgError

from .functions.linalg.solving import det, inv, matrix_power, slogdet, solve, tensorinv, tensorsolve

__all__ = ["LinAlgError", "det", "inv", "matrix_power", "slogdet", "solve", "tensorinv", "tensorsolve"]
