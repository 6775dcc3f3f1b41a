"""What follows from dropping the negligible singular values: ranks, pseudo-inverses and least squares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...graph import primitives as p
from ...graph.node import FLOAT64, INT64, Node
from ...graph.primitives.derivatives import custom_derivative, differentiated_as
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import dim_from, larger, require_equal
from ...tensors.promotion import to_node
from ..creation.arrays import asarray
from ..creation.triangles import eye, tril
from ..machinery.definition import Array, Operand, array_function
from ..manipulation.shapes import concat
from ..mathematics import elementwise as ew
from ..searching import count_nonzero, where
from ..statistics.reductions import any, max, sum
from .factorisations import adjoint, qr, svd
from .norms import squared_modulus
from .operands import inexact_dtype, rounded, widened

_NUMPY_PINV_RTOL = 1e-15
_FEWEST_ROWS_TO_REDUCE = 1000


class _Unset:
    def __repr__(self) -> str:
        return "<no value>"


_UNSET: Any = _Unset()


def _rounding_level(x: Tensor, dtype: np.dtype) -> Tensor:
    """The relative size below which a singular value of `x` may be nothing but rounding error."""
    return JitTensor(to_node(larger(*x.shape[-2:]), p.real_dtype(dtype))) * np.finfo(dtype).eps


def _exceeds(values: Tensor, rtol: Any) -> Tensor:
    return values > asarray(rtol)[..., None] * max(values, -1, keepdims=True, initial=0)


@array_function
def matrix_rank(
    x: Array, /, tol: Array | None = None, hermitian: bool = False, *, rtol: Array | None = None
) -> Tensor:
    """The number of singular values above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if x.ndim < 2:
        return any(x).astype(INT64)
    values = svd(x, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return count_nonzero(values > tol[..., None], -1)
    return count_nonzero(_exceeds(values, _rounding_level(x, values.dtype) if rtol is None else rtol), -1)


@array_function(c_order=True)
def _pseudo_inverse(x: Array, rtol: Array | None, hermitian: bool) -> Tensor:
    u, values, vh = svd(x, full_matrices=False, hermitian=hermitian)
    rtol = _rounding_level(x, values.dtype) if rtol is None else rtol
    inverse = adjoint(vh) @ (where(_exceeds(values, rtol), 1 / values, 0)[..., None] * adjoint(u))
    operands = differentiated_as(inverse.node), _as_read(x).node if hermitian else x.node, rtol.node
    return JitTensor(p.pick(custom_derivative(*operands, count=1, pull_back=_pull_back), 0))


def _as_read(x: Tensor) -> Tensor:
    """The Hermitian matrix that the lower triangle of `x` stands for."""
    return tril(x, -1) + adjoint(tril(x, -1)) + x.real * eye(x.shape[-1], dtype=x.dtype)


def _pull_back(arguments: Sequence[Node], cotangents: Sequence[Node]) -> list[Node]:
    """The derivative at a constant rank. That of the SVD would be infinite where singular values repeat."""
    a, rtol = map(JitTensor, arguments)
    inverse, g = _pseudo_inverse(a, rtol, False), JitTensor(cotangents[0]).mT
    left, right = g - a @ (inverse @ g), g - g @ (inverse @ a)
    inside = adjoint(inverse) @ (adjoint(g) @ adjoint(inverse))
    total = left @ (inverse @ adjoint(inverse)) + adjoint(inverse) @ (inverse @ right) - inside
    return [
        to_node(sum(ew.conj(total), tuple(range(total.ndim - a.ndim))), a.dtype),
        p.full(rtol.shape, 0, rtol.dtype),
    ]


def pinv(x: Any, /, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Tensor:
    """The pseudo-inverses, without the singular values up to `rtol` (or `rcond`) times the largest.

    The default is NumPy's 1e-15; `rtol=None` selects the standard's `max(M, N) * eps`.
    """
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rtol is _UNSET:
        rtol = _NUMPY_PINV_RTOL if rcond is None else rcond
    return _pseudo_inverse(x, rtol, hermitian)


def _with_fewer_rows(a: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
    """Reduce a very tall system to a square one with the same solution, as LAPACK does, to spare a tall U."""
    (rows, columns), count = a.node.shape, sides.node.shape[1]
    if not (isinstance(rows, int) and isinstance(columns, int) and isinstance(count, int)):
        return a, sides
    if rows < _FEWEST_ROWS_TO_REDUCE or rows < 8 * (columns + count) or not 0 < count <= columns:
        return a, sides
    triangle = qr(concat([a, sides], 1), "r")[:columns]
    return triangle[:, :columns], triangle[:, columns:]


def least_squares(a: Tensor, b: Tensor, rcond: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`lstsq`, but with the residuals whatever the rank."""
    if a.ndim != 2 or b.ndim not in (1, 2):
        given = b.ndim if a.ndim == 2 else a.ndim
        raise LinAlgError(f"{given}-dimensional array given. Array must be two-dimensional")
    require_equal(a.shape[0], b.shape[0], "Incompatible dimensions", LinAlgError)
    dtype = inexact_dtype(a, b)
    a, sides = widened(a), widened(b[:, None] if b.ndim == 1 else b)
    rcond = _rounding_level(a, FLOAT64) if rcond is None else asarray(rcond, FLOAT64)
    rcond = where((rcond > 0) & (rcond < 1), rcond, np.finfo(FLOAT64).epsneg)  # as LAPACK's gelsd has it
    short, short_sides = _with_fewer_rows(a, sides)
    u, values, vh = svd(short, full_matrices=False)
    is_kept = _exceeds(values, rcond) | ew.isnan(values)
    coordinates = adjoint(u) @ short_sides
    x = adjoint(vh) @ where(is_kept[:, None], coordinates / values[:, None], 0)
    residuals = sum(squared_modulus(sides - (u @ coordinates if short is a else a @ x)), 0)
    if short is not a:
        values = JitTensor(differentiated_as(values.node, svd(a, compute_uv=False).node))
    plain = _pseudo_inverse(a, rcond, False) @ sides
    x = JitTensor(differentiated_as(x.node, plain.node))
    residuals = JitTensor(differentiated_as(residuals.node, sum(squared_modulus(sides - a @ plain), 0).node))
    x, residuals, values = (rounded(y, dtype) for y in (x[:, 0] if b.ndim == 1 else x, residuals, values))
    return x, residuals, count_nonzero(is_kept).astype(np.int32), values


@array_function
def lstsq(a: Array, b: Array, rcond: Operand | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest `x` that minimises `norm(a @ x - b)`, the residuals, the rank and the singular values.

    As in NumPy, the residuals are empty unless `a` has full rank and more rows than columns.
    """
    x, residuals, rank, values = least_squares(a, b, rcond)
    m, n = map(p.size, a.shape)
    is_overdetermined = p.equal(to_node(rank, INT64), n) & (m > n)
    count = dim_from(p.where(is_overdetermined, p.size(residuals.shape[0]), 0))
    return x, JitTensor(p.slice_axis(residuals.node, 0, 0, count)), rank, values
