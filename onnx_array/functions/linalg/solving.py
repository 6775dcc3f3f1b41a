"""Square systems, inverses and determinants."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError

from ...graph import primitives as p
from ...graph.node import FLOAT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_equal
from ..creation.triangles import eye
from ..machinery.axes import some_axes
from ..machinery.definition import Array, array_function, view_function
from ..manipulation.shapes import broadcast_shapes, broadcast_to, moveaxis, ravel, reshape
from . import routines
from .operands import inexact_dtype, rounded, square_matrices, widened
from .products import matmul


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


@array_function(c_order=True)
def solve(x1: Array, x2: Array, /) -> Tensor:
    """The `x` for which `x1 @ x == x2`, where `x2` is one vector or a stack of matrices."""
    a, dtype = square_matrices(x1), inexact_dtype(x1, x2)
    if not x2.ndim:
        raise ValueError("solve: the right-hand side must have at least one dimension")
    b = x2[:, None] if x2.ndim == 1 else x2
    n, width = a.shape[-1], b.shape[-1]
    require_equal(b.shape[-2], n, "solve: the right-hand side must have as many rows as the matrix")
    b = JitTensor(p.reshape(b.node, (*b.shape[:-2], n, width)))
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (broadcast_to(widened(x, dtype), (*stack, *x.shape[-2:])) for x in (a, b))
    (x,) = routines.run(routines.SOLVE, [a, b], [(a.dtype, (n, width))])
    return rounded(x[..., 0] if x2.ndim == 1 else x, dtype)


@array_function(c_order=True)
def inv(x: Array, /) -> Tensor:
    """The inverses of square matrices."""
    a = square_matrices(x)
    return solve(a, eye(a.shape[-1], dtype=inexact_dtype(a)))


@array_function
def det(x: Array, /) -> Tensor:
    """The determinants of square matrices."""
    a = widened(square_matrices(x))
    (determinant,) = routines.run(routines.DET, [a], [(a.dtype, ())])
    return rounded(determinant, inexact_dtype(x))


@array_function
def slogdet(x: Array, /) -> SlogdetResult:
    """The determinants as signs and logarithms of moduli, which do not overflow."""
    a = widened(square_matrices(x))
    results = routines.run(routines.SLOGDET, [a], [(a.dtype, ()), (FLOAT64, ())])
    return SlogdetResult(*(rounded(y, inexact_dtype(x)) for y in results))


@array_function(c_order=True)
def _power(x: Array, n: int) -> Tensor:
    square = inv(x) if n < 0 else square_matrices(x)
    if n == 0:
        return broadcast_to(eye(square.shape[-1], dtype=x.dtype), square.shape)
    result = None
    for bit in reversed(f"{abs(n):b}"):
        if bit == "1":
            result = square if result is None else matmul(result, square)
        square = matmul(square, square)
    assert result is not None
    return result


@view_function
def matrix_power(x: Array, n: int, /) -> Tensor:
    """Square matrices to an integer power. As in NumPy, the first power is `x` itself."""
    try:
        n = operator.index(n)
    except TypeError as error:
        if isinstance(n, JitTensor):
            raise
        raise TypeError("exponent must be an integer") from error
    power = _power(x, n)
    return x if n == 1 else power


@array_function(c_order=True)
def tensorinv(a: Array, ind: int = 2) -> Tensor:
    """The inverse under `tensordot` with `ind` axes."""
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    front, back = a.shape[:ind], a.shape[ind:]
    return reshape(inv(reshape(a, (math.prod(front), math.prod(back)))), (*back, *front))


@array_function(scalar=False, c_order=True)
def tensorsolve(a: Array, b: Array, axes: Any = None) -> Tensor:
    """The `x` for which `tensordot(a, x, x.ndim) == b`, after moving `axes` of `a` to the end."""
    if axes is not None:
        moved = some_axes(axes, a.ndim)
        a = moveaxis(a, moved, range(-len(moved), 0))
    shape = a.shape[b.ndim - a.ndim :]
    n = math.prod(shape)
    message = "Input arrays must satisfy the requirement prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
    require_equal(a.size, n * n, message, LinAlgError)
    return reshape(solve(reshape(a, (n, n)), ravel(b)), shape)
