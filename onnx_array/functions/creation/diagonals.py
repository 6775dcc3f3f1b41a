"""Reading diagonals, and making matrices from them."""

from __future__ import annotations

import operator
from typing import Any

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import Tensor
from ...tensors.numbers import larger, smaller, to_dim
from ...tensors.views import ReadOnly
from ..machinery.axes import as_int, one_axis
from ..machinery.definition import Array, Out, array_function, view_function
from ..manipulation.shapes import moveaxis, ravel
from ..statistics.reductions import sum

__all__ = ["diag", "diagflat", "diagonal", "trace"]


def diagonal_node(x: Node, offset: Any = 0) -> Node:
    """Return a diagonal of the last two axes."""
    *stack, rows, columns = map(to_dim, x.shape)
    top, left = larger(-offset, 0), larger(offset, 0)
    length = larger(smaller(rows - top, columns - left), 0)
    positions = p.iota(length) * p.size(columns + 1) + p.size(top * columns + left)
    return p.take(p.reshape(x, (*stack, rows * columns)), positions, len(stack))


@view_function
def diagonal(x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A read-only view of a diagonal of two axes, which becomes the last axis."""
    if x.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes, offset = (one_axis(axis1, x.ndim), one_axis(axis2, x.ndim)), as_int(offset)
    if axes[0] == axes[1]:
        raise ValueError("axis1 and axis2 cannot be the same")
    step = ReadOnly(
        lambda node: diagonal_node(node, offset), lambda array: array.diagonal(operator.index(offset), -2, -1)
    )
    return moveaxis(x, axes, (-2, -1))._view(step)


@array_function
def trace(
    x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Out = None
) -> Tensor:
    """The sum along a diagonal of two axes."""
    return sum(diagonal(x, offset, axis1, axis2), -1, dtype)


@array_function(c_order=True)
def diagflat(v: Array, k: int = 0) -> Node:
    """A square matrix with the elements of `v` on diagonal `k`."""
    values, k = ravel(v).node, as_int(k)
    padding = (p.full((count,), 0, v.dtype) for count in (larger(k, 0), larger(-k, 0)))
    by_column = p.concat(next(padding), values, next(padding), axis=0)
    columns = p.iota(by_column.shape[0])
    return p.where(p.equal(columns - p.along(columns, 0, 2), p.size(k)), by_column, 0)


@view_function
def diag(v: Array, k: int = 0) -> Tensor:
    """Diagonal `k` of a matrix, or a matrix with a vector on that diagonal."""
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)
