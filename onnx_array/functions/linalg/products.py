"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import Node
from ...graph.sizes import to_size
from ...tensors import Tensor
from ...tensors.broadcasting import with_known_ones, with_unit_axes
from ...tensors.numbers import require_equal
from ...tensors.promotion import result_dtype, to_node
from ..machinery.axes import one_axis, some_axes
from ..machinery.definition import Array, Out, array_function
from ..machinery.ufunc_keywords import generalised
from ..manipulation.shapes import moveaxis, permute_dims, ravel, reshape, stack
from ..statistics.reductions import sum

__all__ = [
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "matvec",
    "outer",
    "tensordot",
    "vdot",
    "vecdot",
    "vecmat",
]


@generalised(np.matmul, lambda a, b: (min(a, 2), min(b, 2), (a > 1) + (b > 1)))
@array_function(c_order=True)
def matmul(x1: Array, x2: Array, /) -> Node:
    """The matrix product. Leading axes broadcast, and a vector counts as a row or a column."""
    if not (x1.ndim and x2.ndim):
        raise ValueError("matmul: an operand does not have enough dimensions; use * to scale")
    shapes = " and ".join(shape_env.describe(x.node.shape) for x in (x1, x2))
    require_equal(x1.shape[-1], x2.shape[-min(x2.ndim, 2)], f"matmul: shapes {shapes} are not aligned")
    dtype = result_dtype(x1, x2)
    a, b = (
        to_node(x1[None] if x1.ndim == 1 else x1, dtype),
        to_node(x2[:, None] if x2.ndim == 1 else x2, dtype),
    )
    stacks = with_known_ones([a.shape[:-2], b.shape[:-2]])
    product = p.matmul(*(with_unit_axes(x, (*batch, *x.shape[-2:])) for x, batch in zip((a, b), stacks)))
    *batch, rows, columns = product.shape
    return p.reshape(product, (*batch, *[rows] * (x1.ndim > 1), *[columns] * (x2.ndim > 1)))


@array_function(scalar=False, c_order=True)
def tensordot(x1: Array, x2: Array, /, axes: Any = 2) -> Tensor:
    """Sum the products over pairs of axes: the last and first `axes`, or those in two sequences."""
    if not isinstance(axes, Iterable) or getattr(axes, "ndim", None) == 0:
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
def dot(a: Array, b: Array, out: Out = None) -> Tensor:
    """The sum of products over the last axis of `a` and the last but one of `b`."""
    if not (a.ndim and b.ndim):
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@array_function(c_order=True)
def inner(a: Array, b: Array, /) -> Tensor:
    """The sum of products over the last axes."""
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@generalised(np.vecdot, lambda a, b: (1, 1, 0))
@array_function
def vecdot(x1: Array, x2: Array, /) -> Tensor:
    """The dot products of vectors along an axis, with `x1` conjugated. Other axes broadcast."""
    a, b = moveaxis(x1, -1, -1), moveaxis(x2, -1, -1)  # which refuses scalars
    require_equal(a.shape[-1], b.shape[-1], "vecdot: the operands differ in length along the axis")
    dtype = result_dtype(a, b)
    work = "f4" if dtype == "f2" else dtype
    return sum(a.conj().astype(work) * b.astype(work), -1, work).astype(dtype)


@array_function
def vdot(a: Array, b: Array, /) -> Tensor:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return vecdot(ravel(a), ravel(b))


@generalised(np.matvec, lambda a, b: (2, 1, 1))
@array_function
def matvec(x1: Array, x2: Array, /) -> Tensor:
    """The products of matrices and vectors. Leading axes broadcast."""
    if x1.ndim < 2 or not x2.ndim:
        raise ValueError("matvec: an operand does not have enough dimensions")
    return matmul(x1, x2[..., None])[..., 0]


@generalised(np.vecmat, lambda a, b: (1, 2, 1))
@array_function
def vecmat(x1: Array, x2: Array, /) -> Tensor:
    """The products of conjugated vectors and matrices. Leading axes broadcast."""
    if not x1.ndim or x2.ndim < 2:
        raise ValueError("vecmat: an operand does not have enough dimensions")
    return matmul(x1.conj()[..., None, :], x2)[..., 0, :]


@array_function(c_order=True)
def outer(x1: Array, x2: Array, /, out: Out = None) -> Tensor:
    """The product of every element of `x1` with every element of `x2`."""
    return ravel(x1)[:, None] * ravel(x2)


@array_function
def kron(a: Array, b: Array) -> Tensor:
    """The Kronecker product: a block of `b` times each element of `a`."""
    ndim = max(a.ndim, b.ndim)
    blocks, within = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    left = reshape(a, [size for count in blocks for size in (count, 1)])
    right = reshape(b, [size for count in within for size in (1, count)])
    return reshape(left * right, [m * n for m, n in zip(blocks, within)])


def _components(x: Tensor, axis: int) -> list[Tensor]:
    """Return the two or three coordinates of vectors. A length that cannot be asked about must be 3."""
    x = moveaxis(x, axis, 0)
    length = 2 if sizes.hint(to_size(x.shape[0])) == 2 else 3
    require_equal(x.shape[0], length, "incompatible dimensions for cross product (dimension must be 2 or 3)")
    return [x[index] for index in range(length)]


@array_function(scalar=False)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """The cross products of vectors. One of two elements lies in the plane z = 0."""
    if not (a.ndim and b.ndim):
        raise ValueError("At least one array has zero dimension")
    if axis is not None:
        axisa = axisb = axisc = axis
    dtype = result_dtype(a, b)
    u, v = _components(a.astype(dtype), axisa), _components(b.astype(dtype), axisb)
    if 2 in (len(u), len(v)):
        message = (
            "Arrays of 2-dimensional vectors are deprecated. Use arrays of 3-dimensional vectors instead."
        )
        warnings.warn(message, DeprecationWarning, stacklevel=2)

    def minor(i: int, j: int) -> Tensor:
        if max(i, j) < min(len(u), len(v)):
            return u[i] * v[j] - u[j] * v[i]
        return u[i] * v[j] if i < len(u) and j < len(v) else -(u[j] * v[i])

    if len(u) == len(v) == 2:
        return minor(0, 1)
    parts = [minor(1, 2), minor(2, 0), minor(0, 1)]
    return stack(parts, one_axis(axisc, parts[0].ndim + 1))
