"""Linear algebra: the Array API standard's extension, and all of `numpy.linalg`."""

from numpy.linalg import LinAlgError

from .functions.linalg.extension import cross, diagonal, multi_dot, outer, trace
from .functions.linalg.factorisations import cholesky, eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from .functions.linalg.norms import cond, matrix_norm, norm, vector_norm
from .functions.linalg.products import matmul, tensordot, vecdot
from .functions.linalg.rank import lstsq, matrix_rank, pinv
from .functions.linalg.solving import det, inv, matrix_power, slogdet, solve, tensorinv, tensorsolve
from .functions.manipulation.shapes import matrix_transpose

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot",
    "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv",
    "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip
