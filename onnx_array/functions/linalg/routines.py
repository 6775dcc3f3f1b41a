"""The factorisations as nodes, each with a portable algorithm and the LAPACK driver that NumPy uses."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import ArrayType, Node
from ...graph.sizes import to_shape
from ...tensors import JitTensor, Tensor
from .portable import eigenproblem, elimination, householder, jacobi


def _routine(portable: Callable[..., Sequence[Node]], lapack: Callable[..., Any], kernel: str) -> p.Routine:
    return p.Routine(portable.__name__, portable, functools.partial(_fill, lapack), kernel)


def _fill(
    lapack: Callable[..., Any], inputs: Sequence[np.ndarray], results: Sequence[np.ndarray], **options: Any
) -> None:
    with np.errstate(all="ignore"):
        values = lapack(*inputs, **options)
    for result, value in zip(results, values if isinstance(values, tuple) else [values], strict=True):
        result[...] = value


def _lapack_eigh(a: np.ndarray, lower: bool, vectors: bool) -> Any:
    triangle: Any = "L" if lower else "U"
    return np.linalg.eigh(a, triangle) if vectors else np.linalg.eigvalsh(a, triangle)


def _lapack_eig(a: np.ndarray, vectors: bool) -> Any:
    return np.linalg.eig(a) if vectors else np.linalg.eigvals(a)


def _lapack_svd(a: np.ndarray, full_matrices: bool, compute_uv: bool) -> Any:
    """LAPACK answers an infinite element with NaN, if it returns at all; so it is not asked."""
    is_infinite = np.isinf(a).any((1, 2)) & ~np.isnan(a).any((1, 2))
    a = np.where(is_infinite[:, None, None], 0, a) if is_infinite.any() else a
    results = np.linalg.svd(a, full_matrices) if compute_uv else (np.linalg.svdvals(a),)
    for result in results:
        result[is_infinite] = np.nan
    return results


SOLVE = _routine(elimination.solve, np.linalg.solve, "solve")
DET = _routine(elimination.det, np.linalg.det, "det")
SLOGDET = _routine(elimination.slogdet, np.linalg.slogdet, "det")
CHOLESKY = _routine(elimination.cholesky, np.linalg.cholesky, "cholesky")
QR = _routine(householder.qr, np.linalg.qr, "qr")
EIGH = _routine(jacobi.eigh, _lapack_eigh, "eigh")
EIG = _routine(eigenproblem.eig, _lapack_eig, "eig")
SVD = _routine(jacobi.svd, _lapack_svd, "svd")


def run(
    routine: p.Routine, operands: Sequence[Tensor], results: Sequence[tuple[Any, Any]], **options: Any
) -> list[Tensor]:
    """Apply `routine` to stacks of one shape. `results` has each result's dtype and shape for one matrix."""
    stack = operands[0].shape[:-2]
    count = math.prod(stack)
    node = p.routine(
        *(p.reshape(x.node, (count, *x.shape[-2:])) for x in operands),
        algorithm=routine,
        types=[ArrayType(dtype, to_shape((count, *shape))) for dtype, shape in results],
        options=tuple(options.items()),
    )
    return [JitTensor(p.reshape(y, (*stack, *y.shape[1:]))) for y in p.picks(node)]
