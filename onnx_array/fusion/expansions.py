"""For each primitive that can fuse, how a loop computes one of its elements from those of its operands."""

from __future__ import annotations

from collections.abc import Callable

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, Node, Primitive
from ..graph.sizes import Shape, Size
from ..loops.nest import ALWAYS, Op, Predicate, Value, address_of
from .stage import EXPANSIONS, Index, Stage

Locate = Callable[[Node, Index], Index]


def _view(op: Primitive) -> Callable[[Locate], Locate]:
    """Register `locate(node, index)`, which returns the index of that element in the view's operand."""

    def register(locate: Locate) -> Locate:
        @EXPANSIONS.register(op)
        def expand(stage: Stage, node: Node, value: Value, level: int) -> None:
            element = stage.request(node.inputs[0], locate(node, value.index), value.predicate)
            value.op, value.operands = Op.SAME, [element]

        return locate

    return register


@_view(p.broadcast)
def _in_broadcast(node: Node, index: Index) -> Index:
    return index


@_view(p.slice_)
def _in_slice(node: Node, index: Index) -> Index:
    return tuple(
        start + step * at for start, step, at in zip(node.params["starts"], node.params["steps"], index)
    )


@_view(p.transpose)
def _in_transposed(node: Node, index: Index) -> Index:
    return tuple(index[axis] for axis in p.inverse_permutation(node.params["axes"]))


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Pair the runs of old and new axes that hold the same elements. Axes of size 1 are in none."""
    olds, news = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    for total in range(2, len(olds) + len(news)):
        for a in range(max(1, total - len(news) + 1), min(total, len(olds))):
            b = total - a
            if sizes.product(old[i] for i in olds[:a]) == sizes.product(new[i] for i in news[:b]):
                old_rest = tuple(1 if axis in olds[:a] else size for axis, size in enumerate(old))
                new_rest = tuple(1 if axis in news[:b] else size for axis, size in enumerate(new))
                return [(olds[:a], news[:b]), *reshape_groups(old_rest, new_rest)]
    return [(olds, news)] if olds else []


@_view(p.reshape)
def _in_reshaped(node: Node, index: Index) -> Index:
    old = node.inputs[0].shape
    located: list[Size] = [0] * len(old)
    for olds, news in reshape_groups(old, node.shape):
        rest = address_of((index[axis] for axis in news), tuple(node.shape[axis] for axis in news))
        for axis in reversed(olds[1:]):
            rest, located[axis] = rest // old[axis], rest % old[axis]
        located[olds[0]] = rest
    return tuple(located)


@EXPANSIONS.register(p.constant)
def _constant(stage: Stage, node: Node, value: Value, level: int) -> None:
    value.op, value.params, value.predicate = Op.CONSTANT, {"value": node.scalar}, ALWAYS


@EXPANSIONS.register(p.size, p.iota)
def _index(stage: Stage, node: Node, value: Value, level: int) -> None:
    value.op, value.predicate = Op.INDEX, ALWAYS
    value.address = node.params["value"] if node.op is p.size else value.index[0]


def _within(position: Size, length: Size) -> Predicate:
    return frozenset(margin for margin in (position, length - 1 - position) if sizes.bounds(margin)[0] < 0)


def _part(stage: Stage, part: Node, index: Index, outer: Predicate, axes: list[int]) -> tuple[Value, Value]:
    """Return whether `index` lies in `part` along `axes`, and the element if it does."""
    inside = ALWAYS.union(*(_within(index[axis], part.shape[axis]) for axis in axes))
    # An axis of size 1 is read at 0 whatever the index, so the read needs no predicate, and can be shared.
    needed = ALWAYS.union(*(_within(index[axis], part.shape[axis]) for axis in axes if part.shape[axis] != 1))
    return Value(Op.INSIDE, BOOL, predicate=inside), stage.request(part, index, outer | needed)


@EXPANSIONS.register(p.concat)
def _concat(stage: Stage, node: Node, value: Value, level: int) -> None:
    axis, choices = node.params["axis"], []
    position = value.index[axis]
    for part in node.inputs:
        choices.append(_part(stage, part, p.replaced(value.index, axis, position), value.predicate, [axis]))
        position = position - part.shape[axis]
    chosen = choices.pop()[1]
    for inside, element in reversed(choices):
        chosen = Value(p.where, node.dtype, operands=[inside, element, chosen])
    value.op, value.operands = Op.SAME, [chosen]


@EXPANSIONS.register(p.update)
def _update(stage: Stage, node: Node, value: Value, level: int) -> None:
    base, part = node.inputs
    index = tuple(at - start for at, start in zip(value.index, node.params["starts"]))
    axes = [
        axis
        for axis in range(node.ndim)
        if part.shape[axis] != node.shape[axis] or index[axis] != value.index[axis]
    ]
    value.op = p.where
    value.operands = [
        *_part(stage, part, index, value.predicate, axes),
        stage.request(base, value.index, value.predicate),
    ]


@EXPANSIONS.register(p.take, p.take_along)
def _gather(stage: Stage, node: Node, value: Value, level: int) -> None:
    (source, positions), axis, index = node.inputs, node.params["axis"], value.index
    if node.op is p.take:
        own, others = index[axis : axis + positions.ndim], (*index[:axis], 0, *index[axis + positions.ndim :])
    else:
        own, others = index, p.replaced(index, axis, 0)
    stage.inputs[source] = None
    value.op, value.operands = Op.GATHER, [stage.request(positions, own, value.predicate)]
    value.address = address_of(others, source.shape)
    value.params = {
        "source": source,
        "length": source.shape[axis],
        "stride": p.strides_of(source.shape)[axis],
        "failure": p.out_of_bounds(node),
    }


@EXPANSIONS.register(p.reduce, p.reduce_blocks)
def _reduce(stage: Stage, node: Node, value: Value, level: int) -> None:
    (x,), axes = node.inputs, node.params["axes"]
    index, loops, loop = list(value.index), [], stage.scope_of(value)
    for axis in axes:
        start, extent = 0, x.shape[axis]
        if node.op is p.reduce_blocks and axis == axes[0]:
            start = index[axis] * node.params["block"]
            extent = sizes.minimum(node.params["block"], extent - start)
        loop = loop.child(extent, level)
        loop.reductions.append(value)
        loops.append(loop)
        index[axis] = start + loop.counter.expr
    value.op, value.level = Op.REDUCE, level
    value.params = {"combine": node.params["combine"], "loops": loops, "of_partials": x.op is p.reduce_blocks}
    value.operands = [stage.request(x, tuple(index), ALWAYS)]
