"""`scipy.linalg`. No operand is overwritten, and an ill-conditioned matrix gives no warning."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...graph import primitives as p
from ...graph.node import FLOAT32, FLOAT64, INT64, Node
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_equal
from ..creation.diagonals import diagonal
from ..creation.triangles import eye, tril, triu
from ..linalg import factorisations, routines, solving
from ..linalg.factorisations import adjoint
from ..linalg.operands import rounded, square_matrices, widened
from ..linalg.portable import stacks
from ..machinery.checks import checked
from ..machinery.definition import Array, Nested, array_function
from ..manipulation.shapes import broadcast_shapes, broadcast_to
from ..mathematics import elementwise as ew
from ..searching import where

__all__ = ["cho_factor", "cho_solve", "cholesky", "det", "expm", "inv", "solve", "solve_triangular"]

# The diagonal Padé approximant of degree 13, and the norm up to which it is exact in float64: from Al-Mohy
# and Higham, "A new scaling and squaring algorithm for the matrix exponential" (2009).
_PADE = [np.prod([(13 - j) / ((26 - j) * (j + 1)) for j in range(k)]).item() for k in range(14)]
_PADE_REACH = 4.25


def _operands(check_finite: bool, *arrays: Tensor) -> list[Tensor]:
    """Convert to the narrowest of LAPACK's dtypes that holds them all."""
    dtype = np.result_type(FLOAT32, *(np.promote_types(x.dtype, FLOAT32) for x in arrays))
    complaint = "array must not contain infs or NaNs"
    return [(checked(x, ew.isfinite(x), complaint) if check_finite else x).astype(dtype) for x in arrays]


def _square(a: Tensor) -> Tensor:
    if a.ndim < 2:
        raise NotImplementedError("a matrix with fewer than two axes is not supported")
    require_equal(a.shape[-2], a.shape[-1], "expected a square matrix")
    return square_matrices(a)


def _mirrored(a: Tensor, lower: bool, is_hermitian: bool) -> Tensor:
    side = tril(a, -1) if lower else triu(a, 1)
    middle = where(eye(a.shape[-1], dtype=bool), a.real if is_hermitian else a, 0)
    return side + middle + (adjoint(side) if is_hermitian else side.mT)


def _substitute(a: Node, b: Node, lower: bool) -> list[Node]:
    rows = stacks.row_numbers(a)

    def step(done: Node, x: Node) -> list[Node]:
        k = done if lower else p.size(a.shape[1] - 1) - done
        column = stacks.column(a, k)
        solved = stacks.row(x, k) / stacks.row(column, k)
        is_ahead = rows > k if lower else rows < k
        return [p.where(is_ahead, x - column * solved, p.where(p.equal(rows, k), solved, x))]

    return stacks.repeat(a.shape[1], step, [b])


def _substitute_by_blas(inputs: Any, results: Any, lower: bool) -> None:
    import scipy.linalg  # which takes long

    trsm = scipy.linalg.get_blas_funcs("trsm", inputs)
    for a, b, x in zip(*inputs, *results) if results[0].size else ():
        x.T[...] = trsm(1, a.T, b.T, side=1, lower=not lower)  # the transposes are in Fortran's order


TRIANGULAR_SOLVE = p.Routine("solve_triangular", _substitute, _substitute_by_blas, is_optional=True)
"""`x` for which `tril(a) @ x == b` if `lower`, and else `triu(a) @ x == b`."""


def _solve_triangular(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    if not b.ndim:
        raise NotImplementedError("a scalar as the right-hand side is not supported")
    columns = b[:, None] if b.ndim == 1 else b
    n, width = a.shape[-1], columns.shape[-1]
    require_equal(columns.shape[-2], n, "the shapes of a and b are incompatible")
    stack = broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    operands = [broadcast_to(a, (*stack, n, n)), broadcast_to(columns, (*stack, n, width))]
    (x,) = routines.run(TRIANGULAR_SOLVE, operands, [(a.dtype, (n, width))], lower=bool(lower))
    x = checked(x, diagonal(a, axis1=-2, axis2=-1) != 0, "singular matrix", LinAlgError)
    return x[..., 0] if b.ndim == 1 else x


@array_function
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    a, b = _operands(check_finite, _square(a), b)
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    if trans not in (0, "N"):
        a, lower = adjoint(a) if trans in (2, "C") else a.mT, not lower
    return _solve_triangular(where(eye(a.shape[-1], dtype=bool), 1, a) if unit_diagonal else a, b, lower)


@array_function
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return factorisations.cholesky(*_operands(check_finite, _square(a)), upper=not lower)


@array_function
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    if a.ndim != 2:
        raise NotImplementedError("cho_factor is supported for one matrix at a time")
    factor = cholesky(a, lower, check_finite=check_finite)
    return factor + (triu(a, 1) if lower else tril(a, -1)).astype(factor.dtype), lower


def _by_factor(factor: Tensor, b: Tensor, lower: bool) -> Tensor:
    if b.ndim == 1:
        return _by_factor(factor, b[:, None], lower)[..., 0]
    left = factor if lower else adjoint(factor)
    return _solve_triangular(adjoint(left), _solve_triangular(left, b, lower=True), lower=False)


@array_function
def cho_solve(c_and_lower: Nested, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Tensor:
    factor, lower = c_and_lower
    factor, b = _operands(check_finite, _square(factor), b)
    return _by_factor(factor, b, bool(lower))


@array_function
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Tensor:
    a, b = _operands(check_finite, _square(a), b)
    if not b.ndim or (transposed and a.dtype.kind == "c"):
        raise NotImplementedError("solve supports neither a scalar nor a transposed complex system")
    if assume_a in ("pos", "positive definite"):
        return _by_factor(factorisations.cholesky(a, upper=not lower), b, lower)
    if assume_a in ("upper triangular", "lower triangular"):
        return solve_triangular(a, b, int(transposed), assume_a[0] == "l", check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = _mirrored(a, lower, assume_a[0] == "h")
    elif assume_a in ("diagonal", "tridiagonal"):
        reach = int(assume_a == "tridiagonal")
        a = triu(tril(a, reach), -reach)
    elif assume_a not in (None, "gen", "general", "banded"):
        raise ValueError(f"{assume_a} is not a recognized matrix structure")
    return solving.solve(a.mT if transposed else a, b)


@array_function
def inv(
    a: Array,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Tensor:
    if a.ndim < 2:
        raise ValueError(f"Expected at least ndim=2, got {a.ndim}")
    return solve(a, eye(a.shape[-1], dtype=bool), lower, check_finite=check_finite, assume_a=assume_a)


@array_function
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return solving.det(widened(_operands(check_finite, _square(a))[0]))


def _halvings(a: Node) -> Node:
    """How often to halve each matrix, from the norms of powers, which may be far below its own norm."""
    scale = stacks.or_one(stacks.largest(a, *stacks.MATRIX))
    sizes = abs(a) / scale
    sums, roots = stacks.total(sizes, 1), []
    for power in range(2, 6):
        sums = p.matmul(sums, sizes)
        roots.append(p.log2(p.reduce(sums, p.maximum, [2])) / power)
    count = p.ceil(p.maximum(*roots[-2:]) + p.log2(scale / _PADE_REACH))
    return p.where(count > 0, p.minimum(count, 1100), 0)


def _pade(a: Tensor) -> Tensor:
    second = a @ a
    fourth = second @ second
    sixth = fourth @ second

    def even_series(c: list[float]) -> Tensor:
        low = c[0] * eye(a.shape[-1]) + c[1] * second + c[2] * fourth + c[3] * sixth
        return low + sixth @ (c[4] * second + c[5] * fourth + c[6] * sixth)

    even, odd = even_series(_PADE[::2]), a @ even_series(_PADE[1::2])
    return solving.solve(even - odd, 2 * odd) + eye(a.shape[-1])


@array_function
def expm(A: Array) -> Tensor:
    """By scaling and squaring."""
    dtype = np.promote_types(A.dtype, FLOAT32) if A.dtype.kind in "fc" else FLOAT64
    if A.ndim < 2:
        raise NotImplementedError("a matrix with fewer than two axes is not supported")
    given = widened(square_matrices(A).astype(dtype))
    a = p.reshape(given.node, (math.prod(given.shape[:-2]), *given.node.shape[-2:]))
    halvings = _halvings(a)
    start = _pade(JitTensor(stacks.times(a, p.exp2(-halvings)))).node

    def square(done: Node, x: Node) -> list[Node]:
        return [p.where(p.cast(done, FLOAT64) < halvings, p.matmul(x, x), x)]

    count = p.size_from(p.cast(p.maximum(p.reduce_all(halvings, p.maximum), 0), INT64))
    return rounded(JitTensor(p.reshape(p.for_loop(count, square, [start])[0], given.node.shape)), dtype)
