"""A closed graph of nodes, and the one way in which passes transform it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..locks import cached_property
from . import sizes
from .node import Node, TupleNode, standing_for, walk
from .shape_env import Assumption
from .sizes import Symbol


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """A function from `parameters` to `outputs`.

    The body of a loop or branch is a graph too. It takes what it captures as parameters, and sees the
    symbols of the graphs around it.
    """

    parameters: tuple[Node, ...]
    outputs: tuple[Node, ...]
    definitions: Mapping[Symbol, Node] = dataclasses.field(default_factory=dict)
    """The scalar node behind each symbol that is not the length of a parameter's axis."""
    assumptions: tuple[Assumption, ...] = ()

    @classmethod
    def closing(
        cls, parameters: Iterable[Node], outputs: Iterable[Node], assumptions: Iterable[Assumption] = ()
    ) -> Graph:
        """Return the graph that defines every computed size that it uses."""
        draft = cls(tuple(parameters), tuple(outputs), _Origins(), tuple(assumptions))
        used = sizes.in_order(draft.all_symbols())
        return dataclasses.replace(draft, definitions={s: s.origin for s in used if s.origin is not None})

    def _defining(self, symbols: Iterable[Symbol]) -> list[Node]:
        return [self.definitions[s] for s in sizes.in_order(symbols) if s in self.definitions]

    def needs(self, node: Node) -> Sequence[Node]:
        return [*node.inputs, *self._defining(node.symbols)] if node.symbols else node.inputs

    @cached_property
    def roots(self) -> list[Node]:
        return [*self._defining(self._assumed_symbols()), *self.outputs]

    @cached_property
    def nodes(self) -> list[Node]:
        """Every live node, each after those that it needs."""
        return walk(self.roots, self.needs)

    def _assumed_symbols(self) -> frozenset[Symbol]:
        return sizes.symbols_of(condition.size for condition, _ in self.assumptions)

    def all_symbols(self) -> frozenset[Symbol]:
        return self._assumed_symbols().union(*(node.symbols for node in self.nodes))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The symbols that come from outside."""
        return self.all_symbols().difference(self.definitions)

    def nested_nodes(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for body in bodies_of(node).values():
                yield from body.nested_nodes()

    def nested_arrays(self) -> Iterator[Node]:
        """Yield the nested nodes that have a dtype and a shape."""
        return (node for node in self.nested_nodes() if not isinstance(node, TupleNode))

    def rewritten(self, replace: Callable[[Node, list[Node]], Node | list[Node]]) -> Graph:
        """Return the graph in which each node has become `replace(node, its new inputs)`.

        A node with several results may become a list of nodes, which then replace its `pick`s.
        """
        new: dict[Node, Any] = {}
        for node in dict.fromkeys([*self.parameters, *self.nodes]):
            inputs = [new[operand] for operand in node.inputs]
            if inputs and type(inputs[0]) is list:
                new[node] = inputs[0][node.params["index"]]
                continue
            with standing_for(node):
                new[node] = replace(node, inputs)
        return Graph(
            tuple(new[node] for node in self.parameters),
            tuple(new[node] for node in self.outputs),
            {symbol: new[node] for symbol, node in self.definitions.items() if node in new},
            self.assumptions,
        )

    def substituted(self, given: Mapping[Node, Node]) -> Graph:
        """Return the graph with other nodes in place of the keys of `given`."""
        return self.rewritten(lambda node, inputs: given[node] if node in given else node.rebuild(inputs))


class _Origins(dict[Symbol, Node]):
    """The definitions that symbols were made with."""

    def __contains__(self, symbol: object) -> bool:
        return isinstance(symbol, Symbol) and symbol.origin is not None

    def __missing__(self, symbol: Symbol) -> Node:
        return symbol.origin


def bodies_of(node: Node) -> dict[str, Graph]:
    return {name: value for name, value in node.params.items() if isinstance(value, Graph)}


def rebuild_with_bodies(node: Node, inputs: Sequence[Node], transform: Callable[[Graph], Graph]) -> Node:
    """Rebuild `node` on new inputs, passing each of its bodies through `transform`."""
    return node.rebuild(inputs, **{name: transform(body) for name, body in bodies_of(node).items()})
