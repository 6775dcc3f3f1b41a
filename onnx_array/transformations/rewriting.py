"""Copying part of the graph that is being traced, with some of what it depends on replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.graph import Graph
from ..graph.node import Node, standing_for, walk
from ..graph.passes.sizes import substituted
from ..graph.primitives.derivatives import variable
from ..graph.shape_env import Assumption
from ..graph.sizes import Size, Symbol

Item = Node | Symbol


def needs(item: Item) -> Sequence[Item]:
    """Return what a node, or a size that is computed when the graph runs, is made from."""
    if isinstance(item, Symbol):
        return () if item.origin is None else (item.origin,)
    return [*item.inputs, *sizes.in_order(item.symbols)] if item.symbols else item.inputs


class Rewriter:
    """Calling it returns the copy of a node. A size that is computed from a replaced node is a new size.

    `given` has replacements that are final. Those in `redirected` are copied in turn.
    """

    def __init__(self, given: Mapping[Any, Any], redirected: Mapping[Any, Node] | None = None) -> None:
        self._new: dict[Item, Any] = dict(given)
        self._redirected = redirected or {}
        self._oldest = min((item.serial for item in (*given, *self._redirected)), default=sizes.next_serial())

    def __call__(self, node: Node) -> Node:
        return self._copy(node)

    def all(self, nodes: Iterable[Node | None]) -> list[Any]:
        return [None if node is None else self._copy(node) for node in nodes]

    def shape(self, shape: sizes.Shape) -> sizes.Shape:
        return substituted(shape, self._values_of(sizes.symbols_of(shape)))

    def assume(self, assumptions: Iterable[Assumption]) -> None:
        """State the copies of these preconditions."""
        for condition, failure in assumptions:
            condition = condition.substitute(self._values_of(sizes.symbols_of([condition.size])))
            if shape_env.verdict(condition) is not True:
                shape_env.active().assumptions[condition] = failure

    def _values_of(self, symbols: Iterable[Symbol]) -> dict[Symbol, Size]:
        values = {symbol: self._copy(symbol) for symbol in sizes.in_order(symbols)}
        return {symbol: value for symbol, value in values.items() if value != symbol.expr}

    def _copy(self, root: Item) -> Any:
        if root not in self._new:
            for item in walk([root], self._needs):
                if item not in self._new:
                    self._new[item] = self._make(item)
        return self._new[root]

    def _needs(self, item: Item) -> Sequence[Item]:
        if item in self._new or item.serial < self._oldest:
            return ()
        return (self._redirected[item],) if item in self._redirected else needs(item)

    def _make(self, item: Item) -> Any:
        parts = self._needs(item)
        if isinstance(item, Symbol):
            is_kept = not parts or self._new[parts[0]] is item.origin
            return item.expr if is_kept else p.size_from(self._new[parts[0]], *item.bounds)
        if item in self._redirected:
            return self._new[parts[0]]
        if not parts:
            return item
        values = self._values_of(item.symbols)
        with standing_for(item), shape_env.recording(None):  # its preconditions have been stated
            changed = {name: substituted(value, values) for name, value in item.params.items() if values}
            inputs = [self._new[operand] for operand in item.inputs]
            return self._rebuild(item, inputs, changed)

    def _rebuild(self, node: Node, inputs: list[Node], changed: dict[str, Any]) -> Node:
        return node.rebuild(inputs, **changed)


class BodyCopier(Rewriter):
    """Copies the nodes of a body that has ended into the one that is being recorded."""

    def __init__(self, given: Mapping[Any, Any], redirected: Mapping[Any, Node] | None = None) -> None:
        super().__init__(given, redirected)
        self._start = sizes.next_serial()

    def _rebuild(self, node: Node, inputs: list[Node], changed: dict[str, Any]) -> Node:
        """An older node would run in front of the new body, where its index may be out of bounds."""
        copy = super()._rebuild(node, inputs, changed)
        may_fail = copy.op.can_fail or (copy.op in (p.slice_, p.update) and copy.symbols)
        if may_fail and copy.serial < self._start and copy.inputs and copy not in inputs:
            return copy.rebuild([variable(copy.inputs[0]), *copy.inputs[1:]])
        return copy


def redirecting(redirected: Mapping[Node, Node]) -> Rewriter:
    """Return the rewriter for these replacements. What was assumed of the old nodes is assumed of the new."""
    copy, known = Rewriter({}, redirected), shape_env.active()
    if redirected:
        stale = [item for item in known.assumptions.items() if copy.shape((item[0].size,)) != (item[0].size,)]
        for condition, _ in stale:
            del known.assumptions[condition]
        copy.assume(stale)
    return copy


class _Inliner(BodyCopier):
    def __init__(self, body: Graph, arguments: Sequence[Node]) -> None:
        super().__init__(dict(zip(body.parameters, arguments, strict=True)))
        self._oldest, self._definitions = 0, body.definitions

    def _needs(self, item: Item) -> Sequence[Item]:
        if isinstance(item, Symbol) and item not in self._new:
            return (self._definitions[item],) if item in self._definitions else ()
        return super()._needs(item)


def inline(body: Graph, arguments: Sequence[Node]) -> list[Node]:
    """Record `body` on these arguments, and return its outputs."""
    copy = _Inliner(body, arguments)
    copy.all(body.nodes)
    copy.assume(body.assumptions)
    return copy.all(body.outputs)
