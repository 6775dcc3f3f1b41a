"""Sizes, layout and indexing in ONNX."""

from __future__ import annotations

import math

import numpy as np

from ..errors import Failure
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node
from ..graph.passes.matching import may_be_large
from ..graph.ranges import range_of
from ..graph.sizes import Ramp, Shape, Size
from .builder import Builder
from .checks import END_OF_AXIS
from .emit import emits
from .operations import OWN_NAME
from .reductions import emit_reduce
from .shortcuts import SHORT_AXIS

_BEFORE_AXIS, _INT32_MAX = -(2**63), 2**31 - 1
_MOST_TRANSPOSED_COLUMNS = 8
_SCATTER_REDUCTIONS = {p.add: "add", p.multiply: "mul", p.maximum: "max", p.minimum: "min"}


@emits(p.constant)
def _constant(b: Builder, node: Node) -> str:
    return b.initializer(node)


@emits(p.size)
def _size(b: Builder, node: Node) -> str:
    return b.size(node.params["value"])


@emits(p.iota)
def _iota(b: Builder, node: Node) -> str:
    return b.op("Range", b.constant(0), b.size(node.shape[0]), b.constant(1))


def _dropped_ones(longer: Shape, shorter: Shape) -> list[int] | None:
    """Return the axes of size 1 whose removal turns one shape into the other, if there are such."""
    axes, rest = [], list(shorter)
    for axis, size in enumerate(longer):
        if rest and rest[0] == size:
            del rest[0]
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


def _sliced_axes(node: Node) -> list[int]:
    whole = [(0, 1, size) for size in node.inputs[0].shape]
    taken = zip(node.params["starts"], node.params["steps"], node.shape)
    return [axis for axis, (a, b) in enumerate(zip(whole, taken)) if a != b]


@emits(p.reshape)
def _reshape(b: Builder, node: Node, x: str) -> str:
    (source,) = node.inputs
    if source.op is p.reduce and b.uses[source] <= 1:
        kept = tuple(size for axis, size in enumerate(source.shape) if axis not in source.params["axes"])
        if kept == node.shape:
            return emit_reduce(b, source, b.names[source.inputs[0]], keepdims=False)
    if dropped := _dropped_ones(source.shape, node.shape):
        if source.op is p.slice_ and len(dropped) == 1 and _sliced_axes(source) == dropped:
            (axis,) = dropped
            start = _from_end(source.params["starts"][axis], source.inputs[0].shape[axis])
            return _pick(b, source.inputs[0], b.size(start), axis)
        return b.op("Squeeze", x, b.constant(dropped))
    if added := _dropped_ones(node.shape, source.shape):
        return b.op("Unsqueeze", x, b.constant(added))
    return b.reshape(x, node.shape)


def _pick(b: Builder, x: Node, position: str, axis: int) -> str:
    """Gather copies a column one element at a time, which takes longer than transposing a few columns."""
    name, width = b.names[x], x.shape[axis]
    is_column = b.model.style.portable and 0 < axis == x.ndim - 1 and may_be_large(x)
    if is_column and isinstance(width, int) and width <= _MOST_TRANSPOSED_COLUMNS:
        name, axis = b.op("Transpose", name, perm=(axis, *range(axis))), 0
    return b.op("Gather", name, position, axis=axis)


@emits(p.transpose)
def _transpose(b: Builder, node: Node, x: str) -> str:
    return b.op("Transpose", x, perm=node.params["axes"])


@emits(p.broadcast)
def _broadcast(b: Builder, node: Node, x: str) -> str:
    have = (1,) * (node.ndim - node.inputs[0].ndim) + node.inputs[0].shape
    return b.op("Expand", x, b.shape(tuple(want if size == 1 else 1 for size, want in zip(have, node.shape))))


def _from_end(position: Size, length: Size) -> Size:
    """Return a constant negative index in place of a symbolic one, if there is one."""
    offset = position - length
    return offset if isinstance(offset, int) and offset < 0 and not isinstance(position, int) else position


def _unclamped(size: Size) -> Size:
    atom = sizes.as_atom(size)
    return atom.operands[0] if isinstance(atom, Ramp) else size


def _slice_bounds(start: Size, step: int, count: Size, length: Size) -> tuple[Size, Size]:
    """Return Slice's start and end, as constants where Slice's own clamping allows."""
    if step < 0:
        assert (step, count) == (-1, length), "legalising leaves only whole axes to reverse"
        return -1, _BEFORE_AXIS
    margins = (whole - start - _unclamped(count) for whole in (length, _unclamped(length)))
    margin = next((margin for margin in margins if isinstance(margin, int)), None)
    if step == 1 and isinstance(start, int) and margin is not None and min(start, margin) >= 0:
        return start, -margin or END_OF_AXIS
    return start, start + count * step


@emits(p.slice_)
def _slice(b: Builder, node: Node, x: str) -> str:
    axes, starts, steps = _sliced_axes(node), node.params["starts"], node.params["steps"]
    spans = [_slice_bounds(starts[a], steps[a], node.shape[a], node.inputs[0].shape[a]) for a in axes]
    first, last = zip(*spans)
    strides = [b.constant([steps[a] for a in axes])] if any(step != 1 for step in steps) else []
    ends = _slice_ends(b, last, [node.inputs[0].shape[axis] for axis in axes])
    return b.op("Slice", x, b.shape(first), ends, b.constant(axes), *strides)


def _may_equal(size: Size, value: int) -> bool:
    low, high = sizes.bounds(size)
    return low <= value <= high and value % math.gcd(*sizes.terms_of(size).values()) == 0


def _slice_ends(b: Builder, ends: Shape, lengths: list[Size]) -> str:
    """Slice takes an end of 2**31 - 1 for that of the axis, so one that may be that counts from the back."""
    from_back = [
        _may_equal(end, _INT32_MAX) and sizes.bounds(length)[1] > _INT32_MAX
        for end, length in zip(ends, lengths)
    ]
    given = b.shape(tuple(end - length * flag for end, length, flag in zip(ends, lengths, from_back)))
    if not any(from_back):
        return given
    is_inside = b.op("Less", given, b.constant([0 if flag else END_OF_AXIS for flag in from_back]))
    return b.op("Where", is_inside, given, b.constant([END_OF_AXIS] * len(ends)))


@emits(p.concat)
def _concat(b: Builder, node: Node, *parts: str) -> str:
    return b.op("Concat", *parts, axis=node.params["axis"])


def _indexing(b: Builder, node: Node) -> str:
    """Return the name for a node that may meet an index out of bounds."""
    failure = Failure(IndexError, "index out of bounds", node.source)
    if not b.model.style.portable:
        return b.failing(failure)
    least = sizes.bounds(node.inputs[0].shape[node.params["axis"]])[0]
    is_safe = range_of(node.inputs[1]).is_within(-least, least - 1)
    return "" if is_safe or not b.model.style.checks else b.failing(failure, text=OWN_NAME)


@emits(p.take, p.take_along)
def _take(b: Builder, node: Node, x: str, indices: str) -> str:
    if node.inputs[1].op is p.iota:
        indices = b.op("Abs", indices)  # GatherToSliceFusion would clamp a Range that is out of bounds
    source, positions = node.inputs
    if b.model.style.portable and positions.op is p.cast and positions.inputs[0].dtype.itemsize < 4:
        indices = b.cast(b.names[positions.inputs[0]], positions.inputs[0].dtype, np.dtype("i4"))
    is_long = may_be_large(node) and positions.op is not p.iota
    if b.model.style.portable and node.op is p.take and source.ndim == 1 and is_long:
        # Gather has a block's overhead for each element.
        flat = indices if node.ndim == 1 else b.op("Reshape", indices, b.constant([-1]))
        taken = b.op("GatherElements", x, flat, name=_indexing(b, node))
        return taken if node.ndim == 1 else b.reshape(taken, node.shape)
    is_along_rows = node.op is p.take and positions.ndim == 1 and node.params["axis"] == node.ndim - 1
    if b.model.style.portable and is_along_rows and is_long and sizes.estimate(positions.size) > SHORT_AXIS:
        everywhere = b.op("Expand", indices, b.shape(node.shape))
        return b.op("GatherElements", x, everywhere, name=_indexing(b, node), axis=node.ndim - 1)
    operator = "Gather" if node.op is p.take else "GatherElements"
    return b.op(operator, x, indices, name=_indexing(b, node), axis=node.params["axis"])


@emits(p.scatter)
def _scatter(b: Builder, node: Node, *operands: str) -> str:
    # Not ScatterND, whose threads race on repeated indices.
    combine = node.params["combine"]
    if combine in (p.maximum, p.minimum):
        b.need_opset(18, f"{combine}.at")
    reduction = {"reduction": _SCATTER_REDUCTIONS[combine]} if combine else {}
    return b.op("ScatterElements", *operands, name=_indexing(b, node), axis=node.params["axis"], **reduction)


@emits(p.nonzero)
def _nonzero(b: Builder, node: Node, mask: str) -> str:
    return b.op("Squeeze", b.op("NonZero", mask), b.constant([0]))
