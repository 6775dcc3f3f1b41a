"""Compute only what is read.

NumPy's views cost nothing, whereas each node of a model fills an array. That matters most for the views
that are larger than what they look at: broadcasts and sliding windows, here called repeating. This pass
composes them with what reads them, and moves slices above the work whose result they cut down.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...errors import Failure
from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import INT64, Node
from ..rules import RuleTable
from ..sizes import Shape, Size
from .matching import Context, rewrite_once, typical

_DEEPEST_MOVE = 24  # nodes that a slice moves past, which keeps the pass linear
_SMALL_SHARE = 16  # a slice that keeps one element in so many is worth taking of several operands


def compose_views(graph: Graph) -> Graph:
    return rewrite_once(graph, _composed)


def _composed(node: Node, context: Context) -> Node | None:
    operands = [context.new[x] for x in node.inputs]
    private = context.memo.setdefault(compose_views, set())
    result = None
    if node.op is p.slice_:
        region = Region(node.params["starts"], node.params["steps"], node.shape)
        result = sliced(operands[0], region, private.__contains__)
    elif node.op is p.take and (windows := _as_windows(node, operands[0])) is not None:
        result = windows
    elif any(map(is_repeating, operands)):
        rule = _applied if node.op.is_elementwise and not node.op.can_fail else _READERS.find(node.op)
        result = rule(node, *operands) if rule else None
    if result is None:
        result = node.rebuild(operands)
    # If the result is an existing node, it has that node's readers too, and so is not private.
    if context.is_private(node) and context.memo.setdefault(result, node) is node:
        private.add(result)
    else:
        private.discard(result)
        context.memo.setdefault(result, node)
    return result


def _as_windows(node: Node, x: Node) -> Node | None:
    """Recognise what `sliding_window_view` records."""
    positions, axis = node.inputs[1], node.params["axis"]
    if positions.ndim != 2 or x.shape[axis] != sum(positions.shape) - 1:
        return None
    count, width = positions.shape
    is_sliding = positions is p.along(p.iota(count), 0, 2) + p.iota(width)
    return p.windows(x, axis, 0, (count, width), (1, 1)) if is_sliding else None


def is_repeating(x: Node) -> bool:
    while x.op.is_view and x.op is not p.broadcast:
        (x,) = x.inputs
    return x.op in (p.broadcast, p.windows)


def viewed(x: Node) -> Node:
    """Return the array that the repeating `x` looks at."""
    return viewed(x.inputs[0]) if is_repeating(x) else x


def _replayed(x: Node, base: Node) -> Node:
    """Return the repeating `x` as a view of another base."""
    return x.rebuild([_replayed(x.inputs[0], base)]) if is_repeating(x) else base


def kept_axes(reshaped: Node) -> dict[int, int]:
    """Map each axis that a reshape leaves whole to that axis of its operand."""

    def places(shape: Shape) -> dict[tuple[Size, Size], int]:
        return {(sizes.product(shape[:axis]), size): axis for axis, size in enumerate(shape) if size != 1}

    before, after = places(reshaped.inputs[0].shape), places(reshaped.shape)
    return {axis: before[place] for place, axis in after.items() if place in before}


class Region(NamedTuple):
    starts: Shape
    steps: tuple[int, ...]
    shape: Shape

    def of(self, x: Node, axes: dict[int, int]) -> Region:
        """Return the region of `x` that is whole but for the values of `axes`, cut as their keys are here."""
        starts: list[Size] = [0] * x.ndim
        steps, shape = [1] * x.ndim, list(x.shape)
        for own, other in axes.items():
            starts[other], steps[other], shape[other] = self.starts[own], self.steps[own], self.shape[own]
        return Region(tuple(starts), tuple(steps), tuple(shape))

    def cut_axes(self, x: Node) -> set[int]:
        return {axis for axis, span in enumerate(zip(*self)) if span != (0, 1, x.shape[axis])}


Cut = Callable[[Node, Region], Node]
_SLICERS: RuleTable[Callable[[Node, Region, Cut], Node | None]] = RuleTable("moving slices")
"""For a primitive, `rule(node, region, cut)` gives a region of the node from `cut(operand, its region)`."""


def sliced(
    x: Node, region: Region, is_private: Callable[[Node], bool] = lambda _: False, depth: int = 0
) -> Node:
    """Return a region of `x`. Work that nothing else reads may be redone for that region alone."""
    if not region.cut_axes(x):
        return x
    rule = _slice_elementwise if x.op.is_elementwise and not x.op.can_fail else _SLICERS.find(x.op)
    if rule and (
        is_repeating(x) or (depth < _DEEPEST_MOVE and is_private(x) and _is_worth_moving(x, region))
    ):
        is_own = is_private if is_private(x) else lambda _: False
        result = rule(x, region, functools.partial(sliced, is_private=is_own, depth=depth + 1))
        if result is not None:
            return result
    if is_repeating(x) and typical(sizes.product(region.shape)) < typical(x.size) // 2:
        spans = enumerate(zip(*region))
        ranges = [
            p.along(p.iota(count) * step + p.size(start), a, x.ndim) for a, (start, step, count) in spans
        ]
        return p.broadcast(elements(x, ranges), region.shape)
    return p.slice_(x, *region)


def _is_worth_moving(x: Node, region: Region) -> bool:
    kept, whole = typical(sizes.product(region.shape)), typical(x.size)
    arrays = {operand for operand in x.inputs if operand.size != 1}
    return kept * (2 if len(arrays) == 1 or x.op is p.matmul else _SMALL_SHARE) <= whole + 1


def _aligned_axes(x: Node, result: Node, skipped: Sequence[int] = ()) -> dict[int, int]:
    """Map the axes of `result` to those of an operand that broadcasts, where it has more than one element."""
    missing = result.ndim - x.ndim
    axes = (axis for axis in range(max(missing, 0), result.ndim) if axis not in skipped)
    return {axis: axis - missing for axis in axes if x.shape[axis - missing] != 1}


def _slice_elementwise(node: Node, region: Region, cut: Cut) -> Node:
    parts = {x: cut(x, region.of(x, _aligned_axes(x, node))) for x in dict.fromkeys(node.inputs)}
    return p.broadcast(node.rebuild(parts[x] for x in node.inputs), region.shape)


@_SLICERS.register(p.broadcast)
def _slice_broadcast(node: Node, region: Region, cut: Cut) -> Node:
    (x,) = node.inputs
    return p.broadcast(cut(x, region.of(x, _aligned_axes(x, node))), region.shape)


@_SLICERS.register(p.transpose)
def _slice_transpose(node: Node, region: Region, cut: Cut) -> Node:
    (x,), axes = node.inputs, node.params["axes"]
    return p.transpose(cut(x, region.of(x, dict(enumerate(axes)))), axes)


@_SLICERS.register(p.reshape)
def _slice_reshape(node: Node, region: Region, cut: Cut) -> Node | None:
    (x,), axes = node.inputs, kept_axes(node)
    return p.reshape(cut(x, region.of(x, axes)), region.shape) if region.cut_axes(node) <= set(axes) else None


@_SLICERS.register(p.windows)
def _slice_windows(node: Node, region: Region, cut: Cut) -> Node:
    (x,), axis, steps = node.inputs, node.params["axis"], node.params["steps"]
    others = {own: own - (own > axis) for own in range(node.ndim) if own not in (axis, axis + 1)}
    start = node.params["start"] + steps[0] * region.starts[axis] + steps[1] * region.starts[axis + 1]
    shape = region.shape[axis], region.shape[axis + 1]
    steps = steps[0] * region.steps[axis], steps[1] * region.steps[axis + 1]
    return p.windows(cut(x, region.of(x, others)), axis, start, shape, steps)


@_SLICERS.register(p.reduce, p.arg_reduce, p.cumulative, p.argsort)
def _slice_lanes(node: Node, region: Region, cut: Cut) -> Node | None:
    (x,), along = node.inputs, node.params.get("axes") or (node.params["axis"],)
    if not region.cut_axes(node).isdisjoint(along):
        return None
    return node.rebuild([cut(x, region.of(x, {a: a for a in range(x.ndim) if a not in along}))])


@_SLICERS.register(p.matmul)
def _slice_matmul(node: Node, region: Region, cut: Cut) -> Node | None:
    a, b = node.inputs
    rows, columns = _aligned_axes(a, node, [node.ndim - 1]), _aligned_axes(b, node, [node.ndim - 2])
    return p.broadcast(p.matmul(cut(a, region.of(a, rows)), cut(b, region.of(b, columns))), region.shape)


def elements(x: Node, at: Sequence[Node]) -> Node:
    """Return `x[*at]` for positions that exist, without the axes along which it only repeats."""
    if not is_repeating(x):
        return p.take(p.reshape(x, (x.size,)), _flat(at, x.shape), 0)
    (source,), params = x.inputs, x.params
    if x.op is p.broadcast:
        at = at[x.ndim - source.ndim :]
    elif x.op is p.transpose:
        at = [at[axis] for axis in p.inverse_permutation(params["axes"])]
    elif x.op is p.slice_:
        at = [i * step + p.size(start) for i, start, step in zip(at, params["starts"], params["steps"])]
    elif x.op is p.windows:
        axis, (step, dilation) = params["axis"], params["steps"]
        at = [
            *at[:axis],
            at[axis] * step + p.size(params["start"]) + at[axis + 1] * dilation,
            *at[axis + 2 :],
        ]
    else:
        kept = {theirs: at[own] for own, theirs in kept_axes(x).items()}
        flat = _flat(at, x.shape)
        at = [
            kept[axis] if axis in kept else flat // p.size(stride) % p.size(source.shape[axis])
            for axis, stride in enumerate(p.strides_of(source.shape))
        ]
    return elements(source, at)


def _flat(at: Sequence[Node], shape: Shape) -> Node:
    spans = zip(at, p.strides_of(shape), shape)
    terms = [i if stride == 1 else i * p.size(stride) for i, stride, size in spans if size != 1]
    return functools.reduce(p.add, terms) if terms else p.constant(0, INT64)


_READERS: RuleTable[Callable[..., Node | None]] = RuleTable("reading views")
"""For a primitive, `rule(node, *operands)` computes the node without filling its repeating operands."""


@_READERS.register(p.take, p.take_along)
def _take(node: Node, x: Node, indices: Node) -> Node | None:
    if not is_repeating(x) or typical(x.size) <= 2 * typical(viewed(x).size):
        return None
    axis = node.params["axis"]
    length = p.size(x.shape[axis])
    exists = (indices >= -length) & (indices < length)
    chosen = (indices + length * p.cast(indices < 0, INT64)) * p.cast(exists, INT64)
    at = [p.along(p.iota(size), a, node.ndim) for a, size in enumerate(x.shape[:axis])]
    after = x.shape[axis + 1 :]
    at.append(p.reshape(chosen, chosen.shape + (1,) * len(after)) if node.op is p.take else chosen)
    at += [p.along(p.iota(size), a, len(after)) for a, size in enumerate(after)]
    failure = Failure(IndexError, "index out of bounds", node.source)
    return p.broadcast(p.check(elements(x, at), p.reduce_all(exists, p.minimum), failure), node.shape)


@_READERS.register(p.transpose)
def _transpose(node: Node, x: Node) -> Node | None:
    if x.op is not p.broadcast:
        return None
    return p.broadcast(p.transpose(p.with_rank(x.inputs[0], x.ndim), node.params["axes"]), node.shape)


@_READERS.register(p.reshape)
def _reshape(node: Node, x: Node) -> Node | None:
    if x.op is not p.broadcast or node.inputs[0].shape != x.shape:
        return None
    source, kept = p.with_rank(x.inputs[0], x.ndim), kept_axes(node)
    if any(size != 1 for axis, size in enumerate(source.shape) if axis not in kept.values()):
        return None
    shape = [source.shape[kept[axis]] if axis in kept else 1 for axis in range(node.ndim)]
    return p.broadcast(p.reshape(source, shape), node.shape)


def _applied(node: Node, *operands: Node) -> Node | None:
    """Apply an element-wise primitive before the repeating, instead of after it."""
    if any(x.op is p.broadcast for x in operands):
        return p.broadcast(node.rebuild(map(p.before_broadcast, operands)), node.shape)
    arrays = {x for x in operands if x.ndim}
    if len(arrays) != 1 or typical((view := arrays.pop()).size) <= typical(viewed(view).size):
        return None
    return _replayed(view, node.rebuild(viewed(x) if x is view else x for x in operands))
