"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
from typing import Any

from ..graph import facts
from ..graph import primitives as p
from ..graph.node import Node
from ..graph.numbers import require_equal
from ..tensors import Tensor
from ..tensors.eager import supported
from ..tensors.promotion import result_dtype, to_node, with_known_ones
from . import elementwise as ew
from .axes import as_sequence, some_axes
from .definition import Array, array_function
from .manipulation import moveaxis, permute_dims, ravel, reshape
from .statistical import sum

__all__ = ["dot", "matmul", "outer", "tensordot", "vecdot"]


@array_function(c_order=True)
def matmul(x1: Array, x2: Array, /, *, dtype: Any = None) -> Node:
    """The matrix product. Leading axes broadcast, and a vector counts as a row or a column."""
    if not (x1.ndim and x2.ndim):
        raise ValueError("matmul: an operand does not have enough dimensions; use * to scale")
    shapes = " and ".join(facts.describe(x.node.shape) for x in (x1, x2))
    require_equal(x1.shape[-1], x2.shape[-min(x2.ndim, 2)], f"matmul: shapes {shapes} are not aligned")
    dtype = result_dtype(x1, x2) if dtype is None else supported(dtype)
    a, b = (
        to_node(x1[None] if x1.ndim == 1 else x1, dtype),
        to_node(x2[:, None] if x2.ndim == 1 else x2, dtype),
    )
    stacks = with_known_ones([a.shape[:-2], b.shape[:-2]])
    product = p.matmul(*(p.reshape(x, (*stack, *x.shape[-2:])) for x, stack in zip((a, b), stacks)))
    *stack, rows, columns = product.shape
    return p.reshape(product, (*stack, *[rows] * (x1.ndim > 1), *[columns] * (x2.ndim > 1)))


@array_function(scalar=False, c_order=True)
def tensordot(x1: Array, x2: Array, /, axes: Any = 2) -> Tensor:
    """Sum the products over pairs of axes: the last and first `axes`, or those in two sequences."""
    if len(as_sequence(axes)) == 1:
        axes = range(-axes, 0), range(axes)
    summed1, summed2 = some_axes(axes[0], x1.ndim), some_axes(axes[1], x2.ndim)
    if len(summed1) != len(summed2):
        raise ValueError("shape-mismatch for sum")
    for axis1, axis2 in zip(summed1, summed2):
        require_equal(x1.shape[axis1], x2.shape[axis2], "shape-mismatch for sum")
    kept1, kept2 = (
        [a for a in range(x.ndim) if a not in summed] for x, summed in ((x1, summed1), (x2, summed2))
    )
    rows, columns = [x1.shape[axis] for axis in kept1], [x2.shape[axis] for axis in kept2]
    depth = math.prod(x1.shape[axis] for axis in summed1)
    left = reshape(permute_dims(x1, [*kept1, *summed1]), (math.prod(rows), depth))
    right = reshape(permute_dims(x2, [*summed2, *kept2]), (depth, math.prod(columns)))
    return reshape(matmul(left, right), (*rows, *columns))


@array_function(c_order=True)
def dot(a: Array, b: Array) -> Tensor:
    """The sum of products over the last axis of `a` and the last but one of `b`."""
    if not (a.ndim and b.ndim):
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@array_function
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Tensor:
    """The dot products of vectors along an axis, with `x1` conjugated. Other axes broadcast."""
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    require_equal(a.shape[-1], b.shape[-1], "vecdot: the operands differ in length along the axis")
    dtype = result_dtype(a, b)
    work = "f4" if dtype == "f2" else dtype
    products = (ew.conj(a) if a.dtype.kind == "c" else a).astype(work) * b.astype(work)
    return sum(products, -1, work).astype(dtype)


@array_function(c_order=True)
def outer(x1: Array, x2: Array, /) -> Tensor:
    """The product of every element of `x1` with every element of `x2`."""
    return ravel(x1)[:, None] * ravel(x2)
