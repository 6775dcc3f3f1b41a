"""Which buffer holds each array of a graph, and when it is free again.

An array is overwritten in place by the last step that needs it. Any other writer first makes a copy.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...graph import primitives as p
from ...graph.graph import Graph
from ...graph.node import INT64, Node
from ...loops.ir import Buffer, Store, View
from ..stage import Stage
from .memory import Memory
from .ordering import lineage

Constants = dict[Node, Buffer]
Step = Stage | Node


class Arrays:
    """`constants` gains the buffer of each constant. `wanted` has buffers for some of the outputs."""

    def __init__(
        self,
        graph: Graph,
        steps: Sequence[Step],
        memory: Memory,
        constants: Constants,
        wanted: Mapping[int, Buffer],
    ) -> None:
        self.memory, self.block, self.constants = memory, memory.block, constants
        self.buffers: dict[Node, Buffer] = {}
        self.wanted = {x: buffer for at, buffer in wanted.items() for x in lineage(graph.outputs[at])}
        self.picks: defaultdict[Node, dict[int, Node]] = defaultdict(dict)
        """By position, the results of each node that are read."""
        for node in (node for node in graph.nodes if node.op is p.pick):
            self.picks[node.inputs[0]].setdefault(node.params["index"], node)
        self._staged = {node for step in steps if isinstance(step, Stage) for node in step.outputs}
        self._last_reader: dict[Node, Step | None] = {
            self.storage(x): step for step in steps for x in _operands(step)
        }
        self._last_reader |= dict.fromkeys(map(self.storage, graph.outputs))
        self._step: Step | None = None
        self._taken: set[Buffer] = set()

    @contextlib.contextmanager
    def during(self, step: Step) -> Iterator[None]:
        self._step, self._taken = step, set()
        self.memory.source = (step.outputs[0] if isinstance(step, Stage) else step).source
        operands = {x: self.buffer(x) for x in map(self.storage, _operands(step))}
        yield
        for node, buffer in operands.items():
            if self._last_reader[node] is step and buffer not in self._taken:
                self.memory.release(buffer)

    def storage(self, node: Node) -> Node:
        """Return the node whose buffer `node` shares."""
        if node.op is p.pick:  # one result may be picked under several names for its sizes
            return self.picks[node.inputs[0]][node.params["index"]]
        is_alias = node.op is p.reshape and node not in self._staged
        return self.storage(node.inputs[0]) if is_alias else node

    def buffer(self, node: Node) -> Buffer:
        node = self.storage(node)
        if node.op is p.constant:
            return self.constants.setdefault(node, Buffer(node.dtype, node.size, constant=node.value))
        if node not in self.buffers:
            assert node.op is p.size or 0 in node.shape, f"{node} has no native form"
            self.buffers[node] = self.memory.allocate(node.type)
            if node.op is p.size:
                value = self.block.let(p.size, INT64, **node.params)
                self.block.add(Store(View.flat(self.buffers[node], 0), value))
        return self.buffers[node]

    def new(self, node: Node) -> Buffer:
        """Return memory for an array that is about to be made."""
        buffer = self.wanted.get(node)
        if buffer is None or buffer.size != node.size:
            return self.memory.allocate(node.type)
        self.wanted = {x: other for x, other in self.wanted.items() if other is not buffer}
        return buffer

    def can_take(self, node: Node, others: Iterable[Node]) -> bool:
        """Whether this step may overwrite `node`. `others` are the step's other operands."""
        storage, buffer = self.storage(node), self.buffer(node)
        is_last = self._last_reader[storage] is self._step and buffer not in self._taken
        return is_last and self.memory.owns(buffer) and storage not in map(self.storage, others)

    def writable(self, node: Node, others: Iterable[Node] = ()) -> Buffer:
        """Return a buffer that holds `node`, and that this step may overwrite."""
        if self.can_take(node, others):
            self._taken.add(buffer := self.buffer(node))
        else:
            self.memory.copy(buffer := self.new(node), self.buffer(node), node.size)
        return buffer

    def addressable(self, node: Node) -> Buffer:
        """Return a buffer for code that needs an address. A scalar is copied, to stay in its register."""
        buffer = self.buffer(node)
        return (
            self.memory.copy_of(buffer, node.type) if buffer.size == 1 and buffer.constant is None else buffer
        )

    def scalar(self, node: Node) -> View:
        return View.flat(self.buffer(node), 0)

    def give(self, node: Node, results: Mapping[int, Buffer]) -> None:
        self.buffers |= {picked: results[index] for index, picked in self.picks[node].items()}


def _operands(step: Step) -> list[Node]:
    if not isinstance(step, Stage):
        return list(step.inputs)
    return [*step.inputs, *([] if step.overwritten is None else step.outputs[0].inputs[:1])]


def without(nodes: Sequence[Node], one: Node) -> list[Node]:
    """Leave out one occurrence."""
    at = nodes.index(one)
    return [*nodes[:at], *nodes[at + 1 :]]
