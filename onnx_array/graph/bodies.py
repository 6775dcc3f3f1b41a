"""Turning the nodes that were recorded for a branch or a loop into a closed graph."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from . import shape_env, sizes
from .graph import Graph
from .node import Node, TupleNode, parameter, standing_for, tentatively, walk
from .shape_env import Assumption
from .sizes import Size, Symbol, next_serial


@dataclasses.dataclass
class Draft:
    """A body that may still read the nodes around it. Its own are those made after `start`."""

    start: int = dataclasses.field(default_factory=next_serial)
    parameters: list[Node] = dataclasses.field(default_factory=list)
    outputs: list[Node] = dataclasses.field(default_factory=list)
    assumptions: list[Assumption] = dataclasses.field(default_factory=list)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Move what is assumed in this block to the body, as it need only hold if the body runs."""
        known = shape_env.current() or shape_env.ShapeEnv()
        before, sizes_before = dict(known.assumptions), dict(known.data_sizes)
        try:
            with tentatively():
                yield
            self.assumptions += [item for item in known.assumptions.items() if item[0] not in before]
        finally:
            known.assumptions, known.data_sizes = before, sizes_before

    def own(self, symbols: Iterable[Symbol]) -> list[Symbol]:
        return [s for s in sizes.in_order(symbols) if s.origin is not None and s.serial > self.start]

    def decides(self, shape: Iterable[Size]) -> bool:
        """Whether one of these sizes has a meaning only inside the body."""
        return bool(self.own(sizes.symbols_of(shape)))

    def _is_earlier(self, node: Node) -> bool:
        # A tuple is no parameter, so a body that is the first to read one of its results computes it again.
        return node.serial < self.start and not isinstance(node, TupleNode)

    def _is_captured(self, node: Node) -> bool:
        if node.op is parameter:
            return node not in self.parameters
        return self._is_earlier(node) and bool(node.inputs)

    def _needs(self, node: Node) -> list[Node]:
        return [] if self._is_earlier(node) else [*node.inputs, *(s.origin for s in self.own(node.symbols))]

    def _assumed(self) -> list[Symbol]:
        return self.own(sizes.symbols_of(condition.size for condition, _ in self.assumptions))

    def _nodes(self) -> list[Node]:
        return walk([*(s.origin for s in self._assumed()), *self.outputs], self._needs)

    def _closed(self, nodes: Sequence[Node], captured: Sequence[Node]) -> Graph:
        new = {node: parameter(*node.type) for node in captured}
        parameters = (*self.parameters, *new.values())
        with shape_env.recording(None):  # or the caller would assume it all too
            for node in nodes:
                if node not in new:
                    with standing_for(node):
                        new[node] = node.rebuild(new[operand] for operand in node.inputs)
        used = [*self._assumed(), *(s for node in nodes for s in self.own(node.symbols))]
        definitions = {symbol: new[symbol.origin] for symbol in used}
        return Graph(parameters, tuple(new[y] for y in self.outputs), definitions, tuple(self.assumptions))


def close(*drafts: Draft) -> tuple[list[Graph], list[Node]]:
    """Return a graph for each draft, and the outer nodes that all of them take as their last parameters."""
    orders = [draft._nodes() for draft in drafts]
    captured = list(
        dict.fromkeys(x for draft, order in zip(drafts, orders) for x in order if draft._is_captured(x))
    )
    return [draft._closed(order, captured) for draft, order in zip(drafts, orders)], captured
