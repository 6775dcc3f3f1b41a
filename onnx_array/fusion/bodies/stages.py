"""The stages of a body. Unlike those outside a loop, they write slices in place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import Node, TupleNode
from ...graph.sizes import Size, Symbol
from ...loops.dependence import TwoSteps
from ...loops.ir import Buffer, Nest, View
from ...loops.nest import Op, Value, all_values
from ...loops.schedule import schedule
from ..partition import Partition, has_expansion
from ..stage import Stage, extents_of
from .ordering import overwritten_by

_LEAST_SHARE, _FEWEST_ELEMENTS = 0.5, 256


class BodyPartition(Partition):
    """A value that reads an array is computed before that array is overwritten."""

    def __init__(self, graph: Graph, order: Sequence[Node]) -> None:
        overwritten_at: dict[Node, int] = {}
        for position, node in enumerate(order):
            for array in overwritten_by(node):
                overwritten_at.setdefault(array, position)
        self._deadline: dict[Node, float] = {}
        for position, node in enumerate(order):
            operands = node.inputs if self.is_fusible(node) else ()
            limits = [self._deadline[x] for x in operands]
            limits += [overwritten_at.get(p.before_reshape(x), math.inf) for x in operands]
            self._deadline[node] = min((limit for limit in limits if limit > position), default=math.inf)
        super().__init__(graph, order)

    def is_fusible(self, node: Node) -> bool:
        if isinstance(node, TupleNode) or node.op is p.update or 0 in node.shape:
            return False
        return node.scalar is not None if node.op is p.constant else has_expansion(node)

    def _place(self, node: Node, position: int) -> bool:
        uses = list(self._uses[node])
        if node.op is p.update:
            self._load(node, uses)
            self._need(node.inputs[0], position)
            self.stages.append(Stage(extents_of(node.inputs[1].shape), position, self._on_request))
            self.stages[-1].overwrite(node)
            return True
        if not (
            self.is_fusible(node) and node.inputs and any(self._is_too_late(node, stage) for stage, _ in uses)
        ):
            return super()._place(node, position)
        self._load(node, uses)
        self._need(node, int(min(stage.position for stage, _ in uses)))
        self._uses[node] = []
        return super()._place(node, position)

    def _is_too_late(self, node: Node, stage: Stage) -> bool:
        """A scalar must also be read before the loops of the write itself, as in `row /= row[0]`."""
        is_looping = stage.body is not stage.root
        return stage.position > self._deadline[node] - (node.size == 1 and is_looping)

    def _can_join(self, stage: Stage, node: Node, source: Node) -> bool:
        return stage.position < self._deadline[node] and super()._can_join(stage, node, source)

    def _store_view(self, node: Node, position: int) -> bool:
        if node.op is p.iota:
            stage = self._stage_for(node, node, position)
            if (own := stage.store(node, node)).op is Op.REQUESTED:
                self._expand(node, [(stage, own)])
        return node.op is p.iota or super()._store_view(node, position)


def leaves_only_margins(update: Node) -> bool:
    x, part = update.inputs
    is_fixed = not any(map(sizes.is_computed, (*update.params["starts"], *part.shape)))
    is_most = sizes.estimate(part.size) >= max(_LEAST_SHARE * sizes.estimate(x.size), _FEWEST_ELEMENTS)
    return is_fixed and is_most and set(update.params["steps"]) == {1}


def margins_of(update: Node) -> Iterator[Node]:
    """Yield writes that together copy all that `update` leaves as it was."""
    x, steps = p.parameter(*update.type), update.params["steps"]
    starts, counts = (0,) * x.ndim, x.shape
    for axis, (start, count) in enumerate(zip(update.params["starts"], update.inputs[1].shape)):
        start = sizes.minimum(sizes.ramp(start), x.shape[axis])  # an empty part may start anywhere
        for first, length in ((0, start), (start + count, x.shape[axis] - start - count)):
            if length != 0:
                place, shape = p.replaced(starts, axis, first), p.replaced(counts, axis, length)
                yield p.update(x, p.slice_(x, place, steps, shape), place, steps)
        starts, counts = p.replaced(starts, axis, start), p.replaced(counts, axis, count)


def copying(update: Node) -> Stage:
    """Return the stage for an `update` whose part is a parameter, or a slice of one."""

    def provide(stage: Stage, node: Node, value: Value) -> None:
        stage.expand(node, value, 0) if node.inputs else stage.load(node, value)

    stage = Stage(extents_of(update.inputs[1].shape), 0, provide)
    stage.overwrite(update)
    return stage


class Accesses:
    """What a stage reads and writes, in symbols that range over its loops."""

    def __init__(self, stage: Stage, sources: dict[Node, Buffer], targets: dict[Node, Buffer]) -> None:
        self._stage, self._sources, self._targets = stage, sources, targets
        self._ranging: dict[Symbol, Size] = {}
        for loop in list(stage.root.subtree())[1:]:
            self._ranging[loop.counter] = Symbol("k", limit=sizes.substitute(loop.extent, self._ranging)).expr
        self.counters = sizes.in_order(sizes.symbols_of(self._ranging.values()))
        self.read: list[View] = []
        for value in all_values(store.value for store in stage.body.stores):
            if value.op is Op.LOAD and value.node is not None:
                self.read.append(self._view(sources[value.node], value.node, value.index))
            elif value.op is Op.GATHER:
                self.read.append(View(sources[value.params["source"]]))
        self.written = [self._view(targets[node], node, stage.overwritten or ()) for node in stage.outputs]

    def _view(self, buffer: Buffer, node: Node, index: Sequence[Size]) -> View:
        return View(buffer, node.shape, tuple(sizes.substitute(at, self._ranging) for at in index))

    def reads_what_it_overwrites(self) -> bool:
        """Whether one iteration may read an element that an earlier one has overwritten."""
        (write, *_), steps = self.written, TwoSteps(self.counters)
        looped = [
            axis
            for axis, at in enumerate(write.index)
            if not sizes.symbols_of([at]).isdisjoint(self.counters)
        ]
        for read in (view for view in self.read if view.buffer is write.buffer and looped):
            is_aligned = read.shape == write.shape and all(read.index[a] == write.index[a] for a in looped)
            if not (is_aligned or steps.never_meet(write, read)):
                return True
        return False

    def nest(self) -> Nest:
        stage = self._stage
        elements = sizes.product(loop.extent for loop in stage.body.path())
        return Nest(
            schedule(stage), elements, self._sources, self._targets, self.read, self.written, self.counters
        )
