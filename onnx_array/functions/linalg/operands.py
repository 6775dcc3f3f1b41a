"""NumPy's rules for the operands of a factorisation: it computes in double precision, and then rounds."""

from __future__ import annotations

import numpy as np
from numpy.linalg import LinAlgError

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph.node import FLOAT16, FLOAT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_equal


def inexact_dtype(*operands: Tensor) -> np.dtype:
    """Return the dtype of the results, for which any integer counts as float64."""
    if any(x.dtype == FLOAT16 for x in operands):
        raise UnsupportedTypeError("array type float16 is unsupported in linalg")
    return np.result_type(*(x.dtype if x.dtype.kind in "fc" else FLOAT64 for x in operands))


def widened(x: Tensor, dtype: np.dtype | None = None) -> Tensor:
    """Return `x` in the precision that results of `dtype`, by default its own, are computed in."""
    return x.astype(np.result_type(inexact_dtype(x) if dtype is None else dtype, FLOAT64))


def rounded(result: Tensor, dtype: np.dtype) -> Tensor:
    """Return a real or complex result in the precision of `dtype`."""
    return result.astype(p.complex_dtype(dtype) if result.dtype.kind == "c" else p.real_dtype(dtype))


def matrices(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise LinAlgError(f"{x.ndim}-dimensional array given. Array must be at least two-dimensional")
    return x


def square_matrices(x: Tensor) -> Tensor:
    """Return `x` with one and the same size, even if it is symbolic, for its last two axes."""
    *stack, rows, columns = matrices(x).shape
    require_equal(rows, columns, "Last 2 dimensions of the array must be square", LinAlgError)
    n = columns if type(columns) is int else rows
    return JitTensor(p.reshape(x.node, (*stack, n, n)))
