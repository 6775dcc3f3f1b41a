"""Reading an index key: its entries, and the view that its basic entries select."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..errors import located
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import BOOL, INT64, Node
from ..graph.shape_env import Condition
from ..graph.sizes import Shape, Size, to_size
from .numbers import Dim, TracedBool
from .promotion import holds_tensor, to_node
from .tensor import Tensor
from .traced import JitTensor
from .views import Pick, Reshape, Slice, ViewStep

_FARTHEST = 2**60  # any slice bound beyond it means the same, and sums of such bounds fit an int64
_NOT_AN_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays "
    "are valid indices"
)


def is_integer(entry: Any) -> bool:
    """Whether `entry` is an integer to NumPy, which gives a view, and not a 0-d array, which gives a copy."""
    if isinstance(entry, Tensor):
        return entry._is_scalar and entry.dtype.kind in "iu"
    return isinstance(entry, int | np.integer | Dim) and not isinstance(entry, bool)


def is_basic(entry: Any) -> bool:
    return entry is None or entry is ... or isinstance(entry, slice) or is_integer(entry)


def as_index_array(entry: Any) -> Any:
    """Return an entry that is not basic as a tensor or an array, of bools or integers."""
    if holds_tensor(entry, JitTensor | Dim | TracedBool) and not isinstance(entry, Tensor):
        entry = JitTensor(to_node(entry))
    elif not isinstance(entry, Tensor | np.ndarray):
        entry = np.asarray(entry)
        entry = entry if entry.size else entry.astype(INT64)
    if entry.dtype.kind not in "biu":
        raise located(IndexError(_NOT_AN_INDEX))
    return entry


def axes_used(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return entry.ndim if not is_basic(entry) and entry.dtype == BOOL else 1


def without_ellipsis(entries: list[Any], ndim: int) -> list[Any]:
    """Spell out the whole axes that an ellipsis, or the end of the key, stands for."""
    positions = [position for position, entry in enumerate(entries) if entry is ...]
    used = sum(map(axes_used, entries))
    if len(positions) > 1:
        raise located(IndexError("an index can only have a single ellipsis ('...')"))
    if used > ndim:
        message = f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed"
        raise located(IndexError(message))
    at = positions[0] if positions else len(entries)
    return [*entries[:at], *[slice(None)] * (ndim - used), *entries[at + 1 :]]


def basic_steps(shape: Shape, entries: list[Any]) -> list[ViewStep]:
    """Return the steps to the view that basic `entries`, one for each axis and any number of None, select."""
    spans: list[tuple[Size, int, Size]] = []
    kept: list[Size] = []
    picks: list[ViewStep] = []
    for entry in entries:
        axis = len(spans)
        if entry is None:
            kept.append(1)
        elif isinstance(entry, slice):
            spans.append(span(entry, shape[axis]))
            kept.append(spans[-1][2])
        elif (position := _position(entry, shape[axis], axis)) is not None:
            spans.append((position, 1, 1))
        else:
            picks.insert(0, Pick(len(kept), to_node(entry, INT64)))
            spans.append((0, 1, shape[axis]))
            kept.append(shape[axis])
    starts, steps, counts = zip(*spans) if spans else ((), (), ())
    return [Slice(starts, steps, counts), Reshape(tuple(kept)), *picks]


def _static(value: Any) -> Size | None:
    """Return an integer as a size whose sign is known, or None if only the running graph can tell."""
    if isinstance(value, JitTensor) and value.dtype.kind in "iu" and value.known_value() is None:
        return None
    size = to_size(value)
    return None if sizes.hint(size) is None and shape_env.verdict(Condition(size, ">=")) is None else size


def _is_negative(size: Size) -> bool:
    return not shape_env.decide(Condition(size, ">="))


def require_in_bounds(index: Size, length: Size, axis: int) -> None:
    message = (
        f"index {shape_env.shown(index)} is out of bounds for axis {axis} with size {shape_env.shown(length)}"
    )
    shape_env.assume(
        Condition(length + index if _is_negative(index) else length - 1 - index, ">="), IndexError, message
    )


def _position(entry: Any, length: Size, axis: int) -> Size | None:
    index = _static(entry)
    if index is None:
        return None
    if type(index) is type(length) is int and -length <= index < length:
        return index % length
    require_in_bounds(index, length, axis)
    return index + length if _is_negative(index) else index


def span(entry: slice, length: Size) -> tuple[Size, int, Size]:
    """Return the start, the step and the number of elements."""
    step = 1 if entry.step is None else max(-(2**40), min(operator.index(entry.step), 2**40))
    if step == 0:
        raise located(ValueError("slice step cannot be zero"))
    if type(length) is int and all(type(end) in (int, type(None)) for end in (entry.start, entry.stop)):
        chosen = range(length)[entry.start : entry.stop : step]
        return (chosen.start, step, len(chosen)) if chosen else (0, 1, 0)
    if step > 0:
        start = _bound(entry.start, length, 0, low=0)
        stop = _bound(entry.stop, length, length, high=length)
    else:
        start = _bound(entry.start, length, length - 1, high=length - 1)
        stop = _bound(entry.stop, length, -1, low=-1)
    count = (sizes.ramp(stop - start if step > 0 else start - stop) + abs(step) - 1) // abs(step)
    is_open = step > 0 and sizes.is_computed(count) and sizes.bounds(count)[1] > 1
    if is_open and _are_neighbours(entry.start, entry.stop):  # broadcasting needs the bound that clamping hid
        count = p.size_from(p.minimum(p.size(count), 1), high=1)
    return (0, 1, 0) if count == 0 else (start, step, count)


def _are_neighbours(start: Any, stop: Any) -> bool:
    """Whether the bounds are those of `k : k + 1` or `k - 1 : k`."""
    if not all(type(x) is Dim or (type(x) is JitTensor and x.dtype == INT64) for x in (start, stop)):
        return False
    if type(start) is type(stop) is Dim and stop.expr - start.expr == 1:
        return True
    first, last = map(_calculation_of, (start, stop))
    return last is first + 1 or first in (last - 1, last + -1)


def _calculation_of(bound: Dim | JitTensor) -> Node:
    symbol = sizes.as_symbol(bound.expr) if type(bound) is Dim else None
    node = to_node(bound) if symbol is None or symbol.origin is None else symbol.origin
    return node.inputs[0] if node.op is p.check else node


def _bound(value: Any, length: Size, default: Size, low: int | None = None, high: Size | None = None) -> Size:
    """Count a slice bound from the front, and clamp the one side on which it could select too much."""
    if value is None:
        return default
    size = _static(value)
    if size is None:
        size = _computed_bound(to_node(value, INT64), length)
    elif _is_negative(size):
        size = (max(size, -_FARTHEST) if isinstance(size, int) else size) + length
        return size if low is None else sizes.maximum(size, low)
    elif isinstance(size, int):
        size = min(size, _FARTHEST)
    return sizes.minimum(size, high) if high is not None else sizes.maximum(size, low or 0)


def _computed_bound(index: Node, length: Size) -> Size:
    if index.ndim:
        raise located(TypeError("only integer scalar arrays can be converted to a scalar index"))
    from_front = p.where(index < 0, index + p.size(length), index)
    return p.size_from(p.clamp(from_front, -1, p.size(length)) + 1) - 1
