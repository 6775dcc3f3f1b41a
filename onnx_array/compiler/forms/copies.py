"""Results that are only pieces of arrays in memory, as those of `concat`, `pad`, `roll` and `delete`."""

from __future__ import annotations

import numpy as np

from ...codegen.native.copies import Box, Copies
from ...codegen.native.node import call
from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import ArrayType, Node, evaluate_constant
from ...graph.sizes import Shape, Size
from .views import is_in_memory

Pieces = list[tuple[Node, Box]]

_FEWEST_ELEMENTS, _SHORTEST_RUN, _MOST_PIECES, _DEEPEST = 1 << 15, 16, 32, 8


class _NotPieces(Exception):
    pass


def copied(x: Node, graph: Graph) -> Node:
    """Return an output of the graph as one kernel of copies if it suits that, and else `x`."""
    source = p.before_reshape(x)
    # What is only assumed about sizes may not have been checked yet.
    is_safe = not graph.assumptions or not source.symbols
    if sizes.estimate(x.size) < _FEWEST_ELEMENTS or source.op is p.pick or not is_safe:
        return x
    try:
        pieces = _pieces(source, _DEEPEST)
    except _NotPieces:
        return x
    kept = [axis for axis, length in enumerate(source.shape) if length != 1]
    boxes = [_on_axes(box, kept) for _, box in pieces]
    in_runs = sum(
        sizes.estimate(sizes.product(box.shape))
        for box in boxes
        if box.strides[-1] == 1 and sizes.estimate(box.shape[-1]) >= _SHORTEST_RUN
    )
    if in_runs < 0.9 * sizes.estimate(x.size):
        return x
    result = ArrayType(x.dtype, tuple(source.shape[axis] for axis in kept))
    return p.reshape(call(Copies("copy", tuple(boxes)), [node for node, _ in pieces], result)[0], x.shape)


def _on_axes(box: Box, axes: list[int]) -> Box:
    corner, shape, strides = (tuple(x[axis] for axis in axes) for x in (box.corner, box.shape, box.strides))
    return Box(corner, shape, box.offset, strides)


def _pieces(x: Node, depth: int) -> Pieces:
    if is_in_memory(x) or (x.op is p.reshape and x.inputs[0].op is p.broadcast):
        return [(x, Box((0,) * x.ndim, x.shape, 0, tuple(p.strides_of(x.shape))))]
    if x.op is p.take:
        return [_strided(x)] if x.inputs[1].ndim > 1 else _pieces(_as_slices(x), depth)
    if x.op is p.reshape and x.inputs[0].shape == tuple(n for n in x.shape if n != 1) != ():
        return [(node, _with_new_axes(box, x.shape)) for node, box in _pieces(x.inputs[0], depth)]
    if not depth or x.op not in (p.concat, p.update, p.slice_, p.broadcast):
        raise _NotPieces
    parts = [_pieces(part, depth - 1) for part in x.inputs]
    pieces: Pieces = []
    if x.op is p.concat:
        axis, start = x.params["axis"], 0
        for part, own in zip(x.inputs, parts):
            if p.replaced(part.shape, axis) != p.replaced(x.shape, axis):
                raise _NotPieces
            pieces += _moved(own, p.replaced((0,) * x.ndim, axis, start))
            start += part.shape[axis]
    elif x.op is p.update and set(x.params["steps"]) == {1}:
        pieces = parts[0] + _moved(parts[1], x.params["starts"])
    elif x.op is p.slice_:
        pieces = [(node, _sliced(box, x)) for node, box in parts[0]]
    elif x.op is p.broadcast:
        pieces = [(node, _repeated(box, x)) for node, box in parts[0]]
    pieces = [(node, box) for node, box in pieces if 0 not in box.shape]
    if not 0 < len(pieces) <= _MOST_PIECES:
        raise _NotPieces
    return pieces


def _as_slices(x: Node) -> Node:
    """Write a gather at a few fixed positions as slices."""
    (source, indices), axis = x.inputs, x.params["axis"]
    positions, length = indices.value, source.shape[axis]
    if (
        positions is None
        or positions.ndim != 1
        or not isinstance(length, int)
        or positions.size > _MOST_PIECES
    ):
        raise _NotPieces
    if not all(0 <= position < length for position in positions):
        raise _NotPieces
    start, step = int(positions[0]), int(positions[-1] - positions[-2]) if len(positions) > 1 else 1
    if step and (np.diff(positions) == step).all():
        return p.slice_axis(source, axis, start, len(positions), step)
    return p.concat(*(p.slice_axis(source, axis, int(position), 1) for position in positions), axis=axis)


def _with_new_axes(box: Box, shape: Shape) -> Box:
    old = zip(box.corner, box.shape, box.strides)
    corner, lengths, strides = zip(*((0, 1, 0) if length == 1 else next(old) for length in shape))
    return Box(corner, lengths, box.offset, strides)


def _strided(x: Node) -> tuple[Node, Box]:
    """Return the box that a gather from a vector reads, if its positions are fixed and evenly spaced."""
    source, indices = x.inputs
    is_fixed = is_in_memory(source) and source.ndim == 1 and isinstance(source.size, int)
    positions = evaluate_constant(indices) if is_fixed else None
    if positions is None or not positions.size or not 0 <= positions.min() <= positions.max() < source.size:
        raise _NotPieces
    steps = [np.diff(positions, axis=axis) for axis in range(x.ndim)]
    strides = tuple(int(step.flat[0]) if step.size else 0 for step in steps)
    if any((step != stride).any() for step, stride in zip(steps, strides)):
        raise _NotPieces
    return source, Box((0,) * x.ndim, x.shape, int(positions.flat[0]), strides)


def _moved(pieces: Pieces, by: Shape) -> Pieces:
    return [(node, box._replace(corner=tuple(a + b for a, b in zip(box.corner, by)))) for node, box in pieces]


def _repeated(box: Box, x: Node) -> Box:
    added = x.ndim - len(box.shape)
    axes: list[tuple[Size, Size, Size]] = [(0, length, 0) for length in x.shape[:added]]
    for have, want, own in zip(x.inputs[0].shape, x.shape[added:], zip(box.corner, box.shape, box.strides)):
        if have not in (1, want):
            raise _NotPieces
        axes.append(own if have == want else (0, want * own[1], 0))
    corner, shape, strides = zip(*axes)
    return Box(corner, shape, box.offset, strides)


def _sliced(box: Box, x: Node) -> Box:
    """Return the part of a box that lies in a slice."""
    offset, axes = box.offset, []
    for axis, (start, step, count) in enumerate(zip(x.params["starts"], x.params["steps"], x.shape)):
        low, length, stride = box.corner[axis], box.shape[axis], box.strides[axis]
        first, stop = (
            (0, count) if length == x.inputs[0].shape[axis] else _overlap(low - start, length, step, count)
        )
        offset += (start + step * first - low) * stride
        axes.append((first, sizes.ramp(stop - first), step * stride))
    corner, shape, strides = zip(*axes)
    return Box(corner, shape, offset, strides)


def _overlap(low: Size, length: Size, step: int, count: Size) -> tuple[Size, Size]:
    """Return the range of the `k` below `count` for which `k * step` is among the `length` from `low` on."""
    if step < 0:
        low, step = 1 - low - length, -step
    first, stop = (sizes.divide_up(end, step) for end in (low, low + length))
    return sizes.ramp(first), sizes.minimum(stop, count)
