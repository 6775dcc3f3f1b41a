"""Reductions and running totals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, Node, Primitive
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import broadcast_node
from ...tensors.host_arrays import supported
from ...tensors.numbers import require_at_least
from ...tensors.promotion import to_node
from ...tensors.selection import without_mask
from ..machinery.axes import one_axis, some_axes
from ..machinery.definition import Array, Axes, Operand, Out, array_function
from ..manipulation.shapes import ravel
from ..mathematics import elementwise as ew

__all__ = [
    "all", "amax", "amin", "any", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip


def reduced_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    """NumPy's reductions let a 0-d array pass for one with a single axis."""
    return () if not ndim and isinstance(axis, int) and axis in (0, -1) else some_axes(axis, ndim)


def without_axes(x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    return x if keepdims else p.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _reduce(
    x: Tensor,
    combine: Primitive,
    axis: Axes,
    dtype: np.dtype,
    keepdims: bool,
    initial: Any = None,
    where: Any = True,
) -> Node:
    axes, node = reduced_axes(axis, x.ndim), to_node(x, dtype)
    if getattr(initial, "ndim", 0):
        raise ValueError("setting an array element with a sequence: initial must be a scalar")
    if where is not True:
        node = p.where(broadcast_node(to_node(where, BOOL), node.shape), node, p.identity(combine, dtype))
    node = without_mask(node, axes, p.identity(combine, dtype))
    result = without_axes(p.reduce(node, combine, axes), axes, keepdims)
    if initial is None:
        return result
    return getattr(ew, combine.name)(JitTensor(to_node(initial, dtype)), JitTensor(result)).node


def total_dtype(x: Tensor, dtype: Any, out: Out = None) -> np.dtype:
    """Return the dtype of a sum or a product, in which small integers widen, as all do for a wider `out`."""
    if dtype is None and out is not None:
        dtype = np.result_type(x.dtype, out)
    if dtype is not None:
        return supported(dtype)
    return INT64 if x.dtype.kind in "bi" else np.dtype(np.uint64) if x.dtype.kind == "u" else x.dtype


@array_function
def sum(
    x: Array,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Node:
    """The sum along some axes, or of all elements."""
    return _reduce(x, p.add, axis, total_dtype(x, dtype, out), keepdims, initial, where)


@array_function
def prod(
    x: Array,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Node:
    """The product along some axes, or of all elements."""
    return _reduce(x, p.multiply, axis, total_dtype(x, dtype, out), keepdims, initial, where)


def _extreme(x: Tensor, combine: Primitive, axis: Axes, keepdims: bool, initial: Any, where: Any) -> Node:
    if initial is None:
        if where is not True:
            raise ValueError(
                f"{combine} has no identity, so to use a where mask one has to specify 'initial'"
            )
        for index in reduced_axes(axis, x.ndim):
            require_at_least(
                x.shape[index], 1, f"zero-size array to reduction operation {combine} which has no identity"
            )
    return _reduce(x, combine, axis, x.dtype, keepdims, initial, where)


@array_function
def max(
    x: Array,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Node:
    """The largest element along some axes; NaN if there is one."""
    return _extreme(x, p.maximum, axis, keepdims, initial, where)


@array_function
def min(
    x: Array,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Node:
    """The smallest element along some axes; NaN if there is one."""
    return _extreme(x, p.minimum, axis, keepdims, initial, where)


amax, amin = max, min


@array_function
def all(
    x: Array, /, axis: Axes = None, out: Out = None, keepdims: bool = False, *, where: Operand = True
) -> Node:
    """Whether every element along some axes is true."""
    return _reduce(x, p.minimum, axis, BOOL, keepdims, None, where)


@array_function
def any(
    x: Array, /, axis: Axes = None, out: Out = None, keepdims: bool = False, *, where: Operand = True
) -> Node:
    """Whether some element along some axes is true."""
    return _reduce(x, p.maximum, axis, BOOL, keepdims, None, where)


def _count(x: Tensor, axis: Axes, keepdims: bool, where: Any) -> Node:
    if where is True:
        return p.size(math.prod(x.shape[index] for index in reduced_axes(axis, x.ndim)))
    return sum(JitTensor(broadcast_node(to_node(where, BOOL), x.node.shape)), axis, keepdims=keepdims).node


def _divided(total: Tensor, count: Node) -> Node:
    """Divide in a dtype that holds the count, and keep the dtype of `total`."""
    work = FLOAT32 if total.dtype == FLOAT16 else total.dtype if total.dtype.kind in "fc" else FLOAT64
    return p.cast(to_node(total, work) / p.cast(count, work), total.dtype)


@array_function
def mean(
    x: Array,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> Node:
    """The arithmetic mean along some axes, or of all elements."""
    if dtype is None and out is not None and x.dtype.kind in "fc" and out.itemsize > x.itemsize:
        dtype = out
    result = supported(dtype) if dtype is not None else FLOAT64 if x.dtype.kind in "biu" else x.dtype
    total = sum(
        x, axis, FLOAT32 if dtype is None and result == FLOAT16 else result, keepdims=keepdims, where=where
    )
    return p.cast(_divided(total, _count(x, axis, keepdims, where)), result)


@array_function
def var(
    x: Array,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    ddof: Operand = 0,
    keepdims: bool = False,
    *,
    correction: Operand | None = None,
    where: Operand = True,
    mean: Array | None = None,
) -> Node:
    """The variance, with `correction` (or `ddof`) taken off the number of elements."""
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    dtype = FLOAT64 if dtype is None and x.dtype.kind in "biu" else dtype
    if mean is None:
        mean = JitTensor(
            _divided(sum(x, axis, dtype, keepdims=True, where=where), _count(x, axis, True, where))
        )
    deviation = x - mean
    squares = deviation.real**2 + deviation.imag**2 if deviation.dtype.kind == "c" else deviation * deviation
    count = p.cast(_count(x, axis, keepdims, where), FLOAT64)
    freedom = p.maximum(count - to_node(ddof if correction is None else correction, FLOAT64), 0)
    return _divided(sum(squares, axis, dtype, keepdims=keepdims, where=where), freedom)


@array_function
def std(
    x: Array,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    ddof: Operand = 0,
    keepdims: bool = False,
    *,
    correction: Operand | None = None,
    where: Operand = True,
    mean: Array | None = None,
) -> Node:
    """The standard deviation: the square root of `var`."""
    variance = var(
        x, axis, dtype, ddof=ddof, correction=correction, keepdims=keepdims, where=where, mean=mean
    )
    return to_node(ew.sqrt(variance), variance.dtype)


def _accumulate(x: Tensor, combine: Primitive, axis: int | None, dtype: Any, include_initial: bool) -> Node:
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    x = x if x.ndim else ravel(x)
    axis = one_axis(axis or 0, x.ndim)
    totals = p.cumulative(to_node(x, total_dtype(x, dtype)), combine, axis)
    if not include_initial:
        return totals
    initial = p.full(p.replaced(totals.shape, axis, 1), p.identity(combine, totals.dtype), totals.dtype)
    return p.concat(initial, totals, axis=axis)


@array_function
def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Node:
    """Running sums along an axis."""
    return _accumulate(x, p.add, axis, dtype, include_initial)


@array_function
def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Node:
    """Running products along an axis."""
    return _accumulate(x, p.multiply, axis, dtype, include_initial)


@array_function
def cumsum(x: Array, /, axis: int | None = None, dtype: Any = None, out: Out = None) -> Node:
    """Running sums along an axis, or of the flattened array."""
    return _accumulate(ravel(x) if axis is None else x, p.add, axis, total_dtype(x, dtype, out), False)


@array_function
def cumprod(x: Array, /, axis: int | None = None, dtype: Any = None, out: Out = None) -> Node:
    """Running products along an axis, or of the flattened array."""
    return _accumulate(ravel(x) if axis is None else x, p.multiply, axis, total_dtype(x, dtype, out), False)
