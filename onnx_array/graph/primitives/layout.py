"""Primitives that make, move and rearrange elements without computing on them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import shape_env, sizes
from ..node import (
    ALL_OPERANDS,
    FIRST_OPERAND,
    INT64,
    Node,
    constant,
    make,
    primitive,
)
from ..shape_env import describe
from ..sizes import Shape, Size, Symbol, to_shape, to_size

_VIEW: dict[str, Any] = {"kinds": "", "can_fail": False, "copies": FIRST_OPERAND, "is_view": True}


@primitive(kinds="", can_fail=False)
def size(value: Any) -> Node:
    """The value of a size, as an int64 scalar."""
    value = to_size(value)
    return constant(value, INT64) if isinstance(value, int) else make(size, (), INT64, (), value=value)


def size_from(count: Node, low: float = 0, high: float = math.inf) -> Size:
    """Return a size that is known only when the graph runs: the int64 scalar `count`, in these bounds."""
    if count.scalar is not None:
        return int(count.scalar)
    if count.op is size:
        return count.params["value"]
    known = shape_env.active().data_sizes
    return known.setdefault(count, Symbol(f"count{len(known)}", low, high, origin=count)).expr


@primitive(lambda length: np.arange(length), kinds="", can_fail=False)
def iota(length: Any) -> Node:
    """0, 1, 2, ... as int64."""
    length = to_size(length)
    return make(iota, (), INT64, (length,), length=length)


@primitive(lambda x, shape: x.reshape(shape), **_VIEW)
def reshape(x: Node, shape: Iterable[Any]) -> Node:
    shape = to_shape(shape)
    shape_env.agree(
        x.size,
        sizes.product(shape),
        lambda: f"cannot reshape array of shape {describe(x.shape)} into shape {describe(shape)}",
    )
    x = before_reshape(x)
    return x if x.shape == shape else make(reshape, (x,), x.dtype, shape, shape=shape)


@primitive(lambda x, axes: x.transpose(axes), **_VIEW)
def transpose(x: Node, axes: Iterable[int]) -> Node:
    axes = tuple(axes)
    if x.op is transpose:
        x, axes = x.inputs[0], tuple(x.params["axes"][axis] for axis in axes)
    shape = tuple(x.shape[axis] for axis in axes)
    moved = [axis for axis in axes if x.shape[axis] != 1]
    return reshape(x, shape) if moved == sorted(moved) else make(transpose, (x,), x.dtype, shape, axes=axes)


@primitive(lambda x, shape: np.broadcast_to(x, shape), **_VIEW)
def broadcast(x: Node, shape: Iterable[Any]) -> Node:
    """Repeat `x` along missing axes and axes whose size is the int 1."""
    shape = to_shape(shape)

    def complaint() -> str:
        return f"could not broadcast array from shape {describe(x.shape)} into {describe(shape)}"

    if x.ndim > len(shape):
        raise ValueError(complaint())
    for have, want in zip(x.shape[::-1], shape[::-1]):
        if have != 1:
            shape_env.agree(have, want, complaint)
    x = before_broadcast(x)
    if (1,) * (len(shape) - x.ndim) + x.shape == shape:
        return reshape(x, shape)
    return make(broadcast, (x,), x.dtype, shape, shape=shape)


def full(shape: Iterable[Any], value: Any, dtype: Any) -> Node:
    return broadcast(constant(value, dtype), shape)


def numpy_slices(starts: Sequence[int], steps: Sequence[int], shape: Sequence[int]) -> tuple[Any, ...]:
    stops = [start + step * length for start, step, length in zip(starts, steps, shape)]
    slices = (
        slice(a, b if b >= 0 else None, k) if a != b else slice(0) for a, b, k in zip(starts, stops, steps)
    )
    return (*slices, ...)


def _is_whole(x: Node, starts: Shape, steps: tuple[int, ...], shape: Shape) -> bool:
    return shape == x.shape and all(start == 0 for start in starts) and all(step == 1 for step in steps)


def is_update_of(x: Node, starts: Shape, steps: tuple[int, ...], shape: Shape) -> bool:
    """Whether `x` is the result of a write into just that slice."""
    steps = tuple(1 if length == 1 else step for step, length in zip(steps, shape))
    return x.op is update and (x.params["starts"], x.params["steps"], x.inputs[1].shape) == (
        starts,
        steps,
        shape,
    )


@primitive(lambda x, starts, steps, shape: x[numpy_slices(starts, steps, shape)], **_VIEW)
def slice_(x: Node, starts: Iterable[Any], steps: Iterable[int], shape: Iterable[Any]) -> Node:
    """Along each axis, the `shape[axis]` elements at `start`, `start + step`, ..., which all exist.

    Where there are none, `start` may be anything.
    """
    starts, steps, shape = to_shape(starts), tuple(steps), to_shape(shape)
    if is_update_of(x, starts, steps, shape):
        return x.inputs[1]
    if x.op is slice_:
        outer_starts, outer_steps = x.params["starts"], x.params["steps"]
        starts = tuple(a + k * b for a, k, b in zip(outer_starts, outer_steps, starts))
        x, steps = x.inputs[0], tuple(j * k for j, k in zip(outer_steps, steps))
    steps = tuple(1 if length == 1 else step for step, length in zip(steps, shape))
    if _is_whole(x, starts, steps, shape):
        return x
    return make(slice_, (x,), x.dtype, shape, starts=starts, steps=steps, shape=shape)


def slice_axis(x: Node, axis: int, start: Any, length: Any, step: int = 1) -> Node:
    starts, steps = replaced([0] * x.ndim, axis, start), replaced([1] * x.ndim, axis, step)
    return slice_(x, starts, steps, replaced(x.shape, axis, length))


def _update_with_numpy(x: np.ndarray, part: np.ndarray, starts: Any, steps: Any) -> np.ndarray:
    result = x.copy()
    if part.size:
        result[numpy_slices(starts, steps, part.shape)] = part
    return result


@primitive(_update_with_numpy, kinds="", can_fail=False, copies=ALL_OPERANDS)
def update(x: Node, part: Node, starts: Iterable[Any], steps: Iterable[int]) -> Node:
    """`x`, with `part` in place of the slice of that shape."""
    assert x.dtype == part.dtype and x.ndim == part.ndim
    starts = to_shape(starts)
    steps = tuple(1 if length == 1 else step for step, length in zip(steps, part.shape))
    if _is_whole(x, starts, steps, part.shape):
        return part
    if 0 in part.shape:
        return x
    return make(update, (x, part), x.dtype, x.shape, starts=starts, steps=steps)


@primitive(lambda *parts, axis: np.concatenate(parts, axis), kinds="", can_fail=False, copies=ALL_OPERANDS)
def concat(*parts: Node, axis: int) -> Node:
    def complaint() -> str:
        shapes = ", ".join(describe(part.shape) for part in parts[:8])
        return f"all the input array dimensions except for axis {axis} must match exactly, but got {shapes}"

    assert len({part.dtype for part in parts}) == 1
    if len({part.ndim for part in parts}) > 1:
        raise ValueError("all the input arrays must have same number of dimensions")
    shape = tuple(
        sum(lengths)
        if index == axis
        else functools.reduce(lambda a, b: shape_env.agree(a, b, complaint), lengths)
        for index, lengths in enumerate(zip(*(part.shape for part in parts)))
    )
    kept = tuple(part for part in parts if part.shape[axis] != 0) or parts[:1]
    return kept[0] if len(kept) == 1 else make(concat, kept, kept[0].dtype, shape, axis=axis)


def replaced(values: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    """Return `values` with `new` in place of the item at `axis`."""
    axis %= len(values)
    return (*values[:axis], *new, *values[axis + 1 :])


def along(x: Node, axis: int, ndim: int) -> Node:
    """Lay the 1-d `x` along one axis of `ndim`, ready to broadcast."""
    return reshape(x, (x.shape[0],) + (1,) * (ndim - 1 - axis % ndim))


def with_rank(x: Node, ndim: int) -> Node:
    """Put axes of size 1 in front, as broadcasting does."""
    return reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def before_reshape(x: Node) -> Node:
    return x.inputs[0] if x.op is reshape else x


def before_broadcast(x: Node) -> Node:
    return x.inputs[0] if x.op is broadcast else x


def move_axis(x: Node, source: int, destination: int) -> Node:
    axes = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    axes.insert(destination % x.ndim, source % x.ndim)
    return transpose(x, axes)


def inverse_permutation(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def strides_of(shape: Shape) -> list[Size]:
    """Return the distance in elements between neighbours along each axis of a C-ordered array."""
    return [sizes.product(shape[axis + 1 :]) for axis in range(len(shape))]
