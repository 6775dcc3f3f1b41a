"""Rewrite each node at most once, by rules that look at the graph as it was."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...locks import cached_property
from .. import primitives as p
from .. import sizes
from ..graph import Graph, rebuild_with_bodies
from ..node import Node, Primitive, TupleNode
from ..shape_env import Condition
from ..sizes import Size, Symbol

_LARGE = 4096  # elements; from here on, saving a pass over an array is worth a few more nodes
_TYPICAL_LENGTH = 1 << 16

_SIGN_BLIND = (
    p.absolute,
    p.exp,
    p.log,
    p.cos,
    p.equal,
    p.less,
    p.less_equal,
    p.isnan,
    p.matmul,
    p.arg_reduce,
)
_SIGN_PASSING = (p.add, p.subtract, p.multiply, p.negative, p.maximum, p.minimum, p.cast, p.sqrt, p.reduce)


class Context:
    """What a rule may ask about the graph whose node it is given."""

    def __init__(self, graph: Graph, assumed: frozenset[Condition] = frozenset()) -> None:
        self.graph = graph
        self.new: dict[Node, Node] = {}
        """What each earlier node has become."""
        self.memo: dict[Any, Any] = {}
        """For rules that make one thing for several nodes."""
        self.assumed = assumed.union(condition for condition, _ in graph.assumptions)

    @cached_property
    def readers(self) -> Mapping[Node, set[Node | None]]:
        """The nodes that read each node. None stands for the graph's caller."""
        readers: dict[Node, set[Node | None]] = defaultdict(set)
        for node in self.graph.nodes:
            for operand in node.inputs:
                readers[operand].add(node)
        for node in (*self.graph.outputs, *self.graph.definitions.values()):
            readers[node].add(None)
        return readers

    def is_private(self, node: Node) -> bool:
        """Whether only one node reads this one."""
        return len(self.readers[node]) == 1

    def is_positive(self, size: Size) -> bool:
        """Whether a size is at least 1 once the checks have passed."""
        if sizes.bounds(size)[0] >= 1 or not self.assumed.isdisjoint(
            [Condition(size - 1, ">="), Condition(size, "!=")]
        ):
            return True
        return sizes.bounds(sizes.substitute(size, self._least_sizes))[0] >= 1

    @cached_property
    def _least_sizes(self) -> dict[Symbol, Size]:
        """For each symbol that is assumed to be at least some number, a new symbol with that lower bound."""
        least: dict[Symbol, float] = {}
        for condition in self.assumed:
            offset = sizes.terms_of(condition.size).get((), 0)
            match list(sizes.terms_of(condition.size - offset).items()):
                case [((Symbol() as symbol,), factor)] if factor > 0 and condition.relation == ">=":
                    least[symbol] = max(-(offset // factor), least.get(symbol, symbol.bounds[0]))
        return {symbol: Symbol(symbol.name, low).expr for symbol, low in least.items()}

    @cached_property
    def sign_blind(self) -> set[Node]:
        """The nodes in which no output can tell -0.0 from 0.0."""
        blind: set[Node] = set()

        def is_blind(reader: Node | None) -> bool:
            if reader is None or reader.op in _SIGN_BLIND:
                return reader is not None
            return reader in blind and (reader.op in _SIGN_PASSING or reader.op.copies is not None)

        for node in reversed(self.graph.nodes):
            if all(map(is_blind, self.readers[node])):
                blind.add(node)
        return blind


Rule = Callable[[Node, Context], Node | None]


def rewrite_once(graph: Graph, rule: Rule, assumed: frozenset[Condition] = frozenset()) -> Graph:
    """Replace each node by `rule(node, context)` unless that is None, in bodies too.

    The rule is given the node as it was, so a pattern is found whatever has become of its inner nodes. It
    builds its result on `context.new[operand]`.
    """
    context = Context(graph, assumed)

    def replace(node: Node, inputs: list[Node]) -> Node:
        is_plain = node.inputs and not isinstance(node, TupleNode) and 0 not in node.shape
        result = rule(node, context) if is_plain else None
        if result is None:
            result = rebuild_with_bodies(node, inputs, lambda body: rewrite_once(body, rule, context.assumed))
        context.new[node] = result
        return result

    return graph.rewritten(replace)


def either_way(node: Node, op: Primitive) -> Iterator[tuple[Node, ...]]:
    """If `node` applies the commutative `op`, yield its operands in both orders."""
    if node.op is op:
        yield from (node.inputs, node.inputs[::-1])


def may_be_large(node: Node) -> bool:
    return sizes.bounds(node.size)[1] >= _LARGE


def typical(size: Size) -> int:
    """Return a value for comparing costs, which takes an unknown length for a long one."""
    lengths = {s: s.hint or int(min(s.bounds[1], _TYPICAL_LENGTH)) for s in sizes.symbols_of([size])}
    return sizes.estimate(sizes.substitute(size, {s: max(length, 1) for s, length in lengths.items()}))
