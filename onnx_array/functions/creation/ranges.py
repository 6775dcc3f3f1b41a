"""Values that are evenly spaced, on a linear or a logarithmic scale, and grids of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT16, FLOAT32, FLOAT64, INT64, Node
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import aligned
from ...tensors.host_arrays import supported
from ...tensors.numbers import Dim, dim_from, larger, require_at_least
from ...tensors.promotion import dtype_of, result_dtype, to_node
from ..machinery.axes import as_int
from ..machinery.checks import checked
from ..machinery.definition import Array, Operand, array_function, takes_device, view_function
from ..manipulation.shapes import broadcast_arrays, expand_dims, moveaxis, reshape
from ..mathematics import elementwise as ew
from ..searching import where

__all__ = ["arange", "geomspace", "linspace", "logspace", "meshgrid"]


def _range_length(start: Any, stop: Any, step: Any) -> Any:
    if not isinstance(step, Tensor) and step == 0:
        raise ZeroDivisionError("arange: step must not be zero")
    if all(isinstance(value, int | Dim) for value in (start, stop, step)):
        return larger(-((start - stop) // step), 0)
    ratio = (stop - start) / step
    if type(ratio) is float:
        underflowed = ratio == 0 and stop != start and math.copysign(1, ratio) > 0
        return 1 if underflowed else larger(math.ceil(ratio), 0)
    return dim_from(p.maximum(p.cast(p.ceil(to_node(ratio, FLOAT64)), INT64), 0))


def _known(value: Any) -> Any:
    """Return a scalar tensor's value as a Python number if it has one, and a size as a Dim."""
    if isinstance(value, JitTensor) and value.node.op is p.size:
        return as_int(value)
    if isinstance(value, JitTensor) and value.known_value() is None:
        return value
    return value.item() if isinstance(value, Tensor | np.ndarray | np.generic) else value


@takes_device
@array_function(c_order=True)
def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Node:
    """Evenly spaced values in a half-open interval."""
    start, stop, step = (0, start, step) if stop is None else (start, stop, step)
    step = 1 if step is None else step
    dtype = supported(np.result_type(INT64, *map(dtype_of, (start, stop, step))) if dtype is None else dtype)
    start, stop, step = map(_known, (start, stop, step))
    positions = p.iota(_range_length(start, stop, step))
    # Like NumPy, take the step from the first two values after rounding them to the dtype.
    work = FLOAT32 if dtype == FLOAT16 else INT64 if dtype.kind in "biu" else dtype
    first, second = (p.cast(p.cast(_wrapping(value), dtype), work) for value in (start, start + step))
    if work == INT64 and first.scalar == 0 and second.scalar == 1:
        return p.cast(positions, dtype)
    values = first + p.cast(positions, work) * (second - first)
    if work != INT64:
        values = p.where(p.equal(positions, 0), first, p.where(p.equal(positions, 1), second, values))
    return p.cast(values, dtype)


def _wrapping(value: Any) -> Node:
    if type(value) is int and not -(2**63) <= value < 2**64:
        value = float(value)
    return to_node(value)


@takes_device
@array_function(c_order=True)
def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`."""
    num = as_int(num)
    require_at_least(num, 0, "Number of samples must be non-negative.")
    work = result_dtype(start, stop, 1.0)
    first, last = aligned(to_node(start, work), to_node(stop, work))
    span, intervals = last - first, to_node(num - 1 if endpoint else num, INT64)
    positions = p.along(p.iota(num), 0, span.ndim + 1)
    ramp, divisor = p.cast(positions, work), p.cast(p.maximum(intervals, 1), work)
    step = span / divisor
    underflows = p.reduce_all(p.equal(step, 0), p.maximum)
    values = p.where(underflows, ramp / divisor * span, ramp * step) + first
    if endpoint:
        values = p.where(p.equal(positions, intervals) & (intervals > 0), last, values)
    dtype = work if dtype is None else supported(dtype)
    result = moveaxis(JitTensor(p.cast(p.floor(values) if dtype.kind in "iu" else values, dtype)), 0, axis)
    return (result, p.where(intervals > 0, step, np.nan)) if retstep else result


@view_function
def meshgrid(
    *arrays: Array, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Tensor, ...]:
    """Coordinate arrays from coordinate vectors."""
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(arrays)))
    if indexing == "xy" and len(arrays) > 1:
        axes[:2] = 1, 0
    grids = [reshape(x, p.replaced([1] * len(arrays), axis, x.size)) for x, axis in zip(arrays, axes)]
    return tuple(grid.copy() if copy else grid for grid in (grids if sparse else broadcast_arrays(*grids)))


@array_function(c_order=True)
def logspace(
    start: Operand,
    stop: Operand,
    num: Any = 50,
    endpoint: bool = True,
    base: Operand = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """`base` to the powers of `num` evenly spaced values from `start` to `stop`."""
    exponents = linspace(start, stop, num, endpoint)
    if isinstance(base, Tensor):
        exponents = expand_dims(exponents, tuple(range(1, 2 + base.ndim - exponents.ndim)))
    values = moveaxis(ew.power(base, exponents), 0, axis)
    return values if dtype is None else values.astype(dtype)


@array_function(c_order=True)
def geomspace(
    start: Array, stop: Array, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    """`num` values from `start` to `stop`, each a constant multiple of the one before."""
    work = result_dtype(start, stop, FLOAT64 if dtype is None else dtype, FLOAT64)
    start = checked(start.astype(work), (start != 0) & (stop != 0), "Geometric sequence cannot include zero")
    direction = ew.sign(start)  # dividing by it turns the start onto the positive real axis
    first, last = start / direction, stop / direction
    values = logspace(ew.log10(first), ew.log10(last), num, endpoint)
    positions = JitTensor(p.along(p.iota(values.shape[0]), 0, values.ndim))
    if endpoint:
        values = where(positions == values.shape[0] - 1, last, values)
    values = where(positions == 0, first, values) * direction
    return moveaxis(values, 0, axis).astype(work if dtype is None else dtype)
