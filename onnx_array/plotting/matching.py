"""Which node of one graph is which of another, although an optimiser renames and reorders them.

Pairs propagate along the edges from the inputs and outputs. Where that stops, at a rewritten stretch, other
evidence starts it again, the surest first. Names come after structure, as numbered ones shift with each edit.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from ..reading.ir import Graph, Model, Node, Value
from . import fingerprints
from .formatting import contents_text

T = TypeVar("T")

_MOST_OPERANDS_COMPARED = 64  # they are compared once for each, which is not linear


def paired(
    old: Iterable[T], new: Iterable[T], key: Callable[[T], Hashable], only_unique: bool = False
) -> list[tuple[T, T]]:
    """Pair the items that have the same key, in order. A key of None matches nothing."""
    buckets: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for item in items:
            buckets[key(item)][side].append(item)
    buckets.pop(None, None)
    return [
        pair for a, b in buckets.values() if not only_unique or len(a) == len(b) == 1 for pair in zip(a, b)
    ]


def paired_ports(old: Sequence[Value], new: Sequence[Value], by_name: bool) -> list[tuple[int, int]]:
    """Pair the positions of inputs or outputs. A model's are known by name, and a body's by position."""
    same = paired(enumerate(old), enumerate(new), lambda entry: entry[1].name if by_name else None)
    pairs = {a: b for (a, _), (b, _) in same}
    rest = sorted(set(range(len(new))).difference(pairs.values()))
    return sorted([*pairs.items(), *zip((a for a in range(len(old)) if a not in pairs), rest)])


class Matching:
    """`nodes` and `values` lead from either graph to the other."""

    def __init__(self, old: Model, new: Model) -> None:
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self.attributes = {
            node: fingerprints.of_attributes(node, side.graph.opsets)
            for side in (old, new)
            for node in side.all_nodes()
        }
        graphs = [*old.all_graphs(), *new.all_graphs()]
        self.data = fingerprints.of_initializers(value for graph in graphs for value in graph.initializers)
        self.data |= {
            y: found["value"] for s, found in self.attributes.items() for y in s.results if y.tensor
        }
        self._operations = {
            node: hash((node.operator, *sorted(found.items()))) for node, found in self.attributes.items()
        }
        self._old = {value for graph in old.all_graphs() for value in _values_of(graph)}
        self._match(old.graph, new.graph, by_name=True)
        for key in old.functions.keys() & new.functions.keys():
            self._match(old.functions[key], new.functions[key], by_name=False)

    def _match(self, old: Graph, new: Graph, by_name: bool) -> None:
        for a, b in paired_ports(old.required_inputs, new.required_inputs, by_name):
            self.pair_values(old.required_inputs[a], new.required_inputs[b])
        outputs = [
            (old.outputs[a], new.outputs[b]) for a, b in paired_ports(old.outputs, new.outputs, by_name)
        ]
        _Search(self, old, new, outputs).run()
        for node in old.nodes:
            partner = self.nodes.get(node)
            for name, body in node.bodies.items():
                if partner and name in partner.bodies:
                    self._match(body, partner.bodies[name], by_name=False)
        self._pair_initializers(old, new)

    def _pair_initializers(self, old: Graph, new: Graph) -> None:
        def pair_by(key: Callable[[Value], Hashable]) -> None:
            unmatched = ([x for x in graph.initializers if x not in self.values] for graph in (old, new))
            for a, b in paired(next(unmatched), next(unmatched), key):
                self.pair_values(a, b)

        pair_by(lambda value: (value.name, self.data[value]))
        pair_by(self.data.get)
        own = {*old.initializers, *new.initializers}
        for node in old.all_nodes():
            for a, b in zip(node.inputs, self.nodes[node].inputs if node in self.nodes else ()):
                if a and b and a in own and b in own:
                    self.pair_values(a, b)
        pair_by(lambda value: value.name)

    def pair_values(self, old: Value, new: Value) -> None:
        if old not in self.values and new not in self.values:
            self.values[old], self.values[new] = new, old

    def operation(self, node: Node) -> int:
        """Return a number for the node's operator and attributes."""
        return self._operations[node]

    def identity(self, value: Value | None) -> Hashable:
        """Return something that is equal for two values that are known to be the same."""
        if value is None or value in self.data:
            return value and self.data[value]
        if value.role == "undefined":
            return value.name
        return value if value in self._old else self.values.get(value, value)


def _values_of(graph: Graph) -> Iterator[Value]:
    yield from graph.required_inputs
    yield from (value for node in graph.nodes for value in node.results)


class _Search:
    """The matching of the nodes of two graphs."""

    def __init__(
        self, matching: Matching, old: Graph, new: Graph, outputs: list[tuple[Value, Value]]
    ) -> None:
        self._matching, self._sides, self._outputs = matching, (old, new), outputs
        self._unmatched = {*old.nodes, *new.nodes}
        self._consumers: dict[Value, list[Node]] = defaultdict(list)
        for node in (*old.nodes, *new.nodes):
            for value in dict.fromkeys(node.operands):
                self._consumers[value].append(node)
        self._worklist: deque[tuple[Node, Node]] = deque()

    def _upstream_hashes(self) -> dict[Node, int]:
        """Hash each node with all that leads to it."""
        upstream: dict[Node, int] = {}
        for node in (node for graph in self._sides for node in graph.nodes):
            operands = [
                (upstream[x.producer], x.producer.outputs.index(x))
                if x and x.producer in upstream and x.producer and not x.is_constant
                else self._matching.identity(x)
                for x in node.inputs
            ]
            upstream[node] = hash((self._matching.operation(node), *operands))
        return upstream

    def _downstream_hashes(self, label: Callable[[Node], int]) -> dict[Node, int]:
        """Hash each node with its label and those of all that follows from it."""
        uses: dict[Value | None, int] = defaultdict(int)
        for position, values in enumerate(self._outputs):
            for value in values:
                uses[value] += hash(("output", position))
        downstream = {}
        for node in (node for graph in self._sides for node in reversed(graph.nodes)):
            downstream[node] = hash((label(node), *(y and uses[y] for y in node.outputs)))
            for position, operand in enumerate(node.inputs):
                uses[operand] += hash((downstream[node], position))
        return downstream

    def run(self) -> None:
        operation, upstream = self._matching.operation, self._upstream_hashes()
        downstream = self._downstream_hashes(operation)
        context = self._downstream_hashes(upstream.__getitem__)
        self._pair_by(lambda node: (context[node], _names(node)))
        self._pair_by(context.get)
        self._pair_by(lambda node: (upstream[node], downstream[node]))
        self._pair_by(lambda node: (upstream[node], _names(node)))
        self._pair_by(lambda node: upstream[node] if node.inputs else None, only_unique=True)
        self._pair_by(downstream.get, only_unique=True)
        self._pair_by(
            lambda node: (operation(node), weights) if (weights := self._weights(node)) else None, True
        )
        self._propagate()
        for a, b in self._outputs:
            self._pair_producers(a, b)
        for value in self._sides[0].required_inputs:
            self._pair_consumers(value, self._matching.values.get(value))
        self._propagate()
        for key, only_unique in (
            (lambda node: (node.operator, _names(node)), True),
            (lambda node: (node.operator, node.name) if node.name else None, True),
            (lambda node: (operation(node), node.source) if node.source else None, True),
            (lambda node: upstream[node] if node.inputs else None, False),
            (self._signature, True),
            (self._signature, False),
        ):
            self._pair_by(key, only_unique)
            self._propagate()

    def _weights(self, node: Node) -> tuple[Hashable, ...]:
        return tuple(
            self._matching.data[x] for x in node.operands if x.is_constant and not contents_text(x.tensor)
        )

    def _signature(self, node: Node) -> Hashable:
        """Return what the node does, to which constants."""
        return self._matching.operation(node), *(x and self._matching.data.get(x) for x in node.inputs)

    def _pair_by(
        self,
        key: Callable[[Node], Hashable],
        only_unique: bool = False,
        among: Iterable[Iterable[Node]] | None = None,
    ) -> None:
        sides = among or (graph.nodes for graph in self._sides)
        old, new = ([node for node in nodes if node in self._unmatched] for nodes in sides)
        for a, b in paired(old, new, key, only_unique) if old and new else ():
            self._pair(a, b)

    def _pair(self, a: Node, b: Node) -> None:
        self._unmatched -= {a, b}
        self._matching.nodes[a], self._matching.nodes[b] = b, a
        for x, y in zip(a.outputs, b.outputs):
            if x and y:
                self._matching.pair_values(x, y)
        self._worklist.append((a, b))

    def _propagate(self) -> None:
        while self._worklist:
            a, b = self._worklist.popleft()
            for x, y in zip(a.inputs, b.inputs):
                self._pair_producers(x, y)
            for x, y in zip(a.outputs, b.outputs):
                self._pair_consumers(x, y)

    def _pair_producers(self, x: Value | None, y: Value | None) -> None:
        a, b = x and x.producer, y and y.producer
        if a and b and a in self._unmatched and b in self._unmatched and a.operator == b.operator:
            self._pair(a, b)

    def _pair_consumers(self, x: Value | None, y: Value | None) -> None:
        if not x or not y or x.is_constant:
            return
        consumers = self._consumers[x], self._consumers[y]
        identity, operation = self._matching.identity, self._matching.operation
        if all(len(node.inputs) <= _MOST_OPERANDS_COMPARED for nodes in consumers for node in nodes):
            self._pair_by(lambda node: (operation(node), *map(identity, node.inputs)), True, consumers)
        self._pair_by(lambda node: (node.operator, _names(node)), True, consumers)
        self._pair_by(lambda node: node.operator, True, consumers)


def _names(node: Node) -> tuple[str, ...]:
    return tuple(value.name for value in node.results)
