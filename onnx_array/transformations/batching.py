"""Running nodes on a batch of examples at once. A batched value has the batch as its first axis."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.batching import Value, batching_rule
from ..graph.bodies import Draft
from ..graph.graph import Graph
from ..graph.node import Node, TupleNode, standing_for, walk
from ..graph.rules import RuleTable
from ..graph.sizes import Size, Symbol
from ..tensors.scope import Scope
from .bodies import Step, record_scan, row_of
from .forward import Function
from .rewriting import Item, Rewriter, needs, redirecting

SHARED_RESULTS: RuleTable[Callable[[Node, Sequence[bool]], Collection[int]]] = RuleTable("shared results")
"""`rule(node, are_batched)` returns the results of a tuple that its batching rule leaves unbatched."""


def batched(function: Function, count: Size, operands: Sequence[Value]) -> list[Value]:
    """Apply `function`, which takes and returns the nodes of one example, to `count` of them."""
    draft = Draft()
    with draft.recording(), Scope(nested=True):
        examples = [p.parameter(x.dtype, x.shape[1:]) if is_batched else x for x, is_batched in operands]
        outputs = list(function(*examples))
        data_sizes = shape_env.active().data_sizes
    given = {x: value for x, value in zip(examples, operands) if value.is_batched}

    def own_needs(item: Item) -> Sequence[Item]:
        return () if item.serial < draft.start else needs(item)

    assumed = sizes.symbols_of(condition.size for condition, _ in draft.assumptions)
    items: list[Item] = walk([*outputs, *sizes.in_order(assumed)], own_needs)
    varying = dependents(items, given, own_needs)
    if needs_loop := any(isinstance(item, Symbol) for item in varying):
        varying = dependents(items, given, own_needs, with_shared=True)  # only the loop computes those too
    if any(not varying.isdisjoint(sizes.symbols_of(y.shape)) for y in outputs):
        message = "vmap cannot stack results whose size depends on the values of each example; pad them"
        raise located(TracingError(message))
    if not needs_loop:
        shape_env.active().data_sizes.update(data_sizes)
        shape_env.active().assumptions.update(draft.assumptions)
        return _vectorised([x for x in items if isinstance(x, Node) and x in varying], given, count, outputs)

    def step(index: Node, _: Sequence[Node]) -> Step:
        copy = Rewriter({x: _example(value, index) for x, value in given.items()})
        copy.assume(draft.assumptions)
        return Step((), copy.all(y for y in outputs if y in varying))

    stacks = iter(record_scan(count, step, ()))
    return [Value(next(stacks), True) if y in varying else Value(y, False) for y in outputs]


def dependents(
    items: Iterable[Any],
    roots: Iterable[Node],
    needs: Callable[[Any], Iterable[Any]],
    with_shared: bool = False,
) -> set[Any]:
    """Return the roots, and those of `items` that differ between examples because the roots do.

    `with_shared` adds the other results of the same loops and branches, and what follows from those.
    """
    found: set[Any] = set(roots)
    shared: dict[Node, Collection[int]] = {}
    for item in items:
        if found.isdisjoint(needs(item)):
            continue
        if (
            isinstance(item, TupleNode)
            and not with_shared
            and found.isdisjoint(item.symbols)
            and (rule := SHARED_RESULTS.find(item.op))
        ):
            shared[item] = rule(item, [x in found for x in item.inputs])
        elif (
            isinstance(item, Node)
            and item.op is p.pick
            and item.params["index"] in shared.get(item.inputs[0], ())
        ):
            continue
        found.add(item)
    return found


def batched_outputs(body: Graph, are_batched: Sequence[bool]) -> list[bool] | None:
    """Tell which outputs of `body` differ between examples. None means that sizes in it do."""
    found = dependents(body.nodes, (x for x, flag in zip(body.parameters, are_batched) if flag), body.needs)
    return [y in found for y in body.outputs] if found.isdisjoint(body.definitions.values()) else None


def _vectorised(
    nodes: Sequence[Node], given: dict[Node, Value], count: Size, outputs: Sequence[Node]
) -> list[Value]:
    values: dict[Node, Any] = dict(given)
    shared: dict[Node, Node] = {}  # the unbatched results of loops that are now batched ones
    for node in (node for node in nodes if node not in given):
        if isinstance(node.inputs[0], TupleNode):
            result = values[node.inputs[0]][node.params["index"]]
            values[node] = Value(p.relabelled(result.node, (count, *node.shape)), True)
            continue
        with standing_for(node):
            values[node] = _apply(node, count, [values.get(x) or Value(x, False) for x in node.inputs], nodes)
        if isinstance(values[node], list):
            shared |= {old: new.node for old, new in zip(p.picks(node), values[node]) if not new.is_batched}
    copy = redirecting(shared)
    return [Value(copy(values[y].node if y in values else y), y in values) for y in outputs]


def _apply(node: Node, count: Size, operands: Sequence[Value], others: Sequence[Node]) -> Any:
    rule = batching_rule(node)
    answer = NotImplemented if rule is None else rule(node, count, *operands)
    if answer is not NotImplemented:
        return answer if isinstance(node, TupleNode) else Value(answer, True)
    readers = [x for x in others if x.inputs == (node,)] if isinstance(node, TupleNode) else [node]

    def step(index: Node, _: Sequence[Node]) -> Step:
        one = node.rebuild(_example(x, index) for x in operands)
        return Step((), [one if x is node else x.rebuild([one]) for x in readers])

    stacks = [Value(y, True) for y in record_scan(count, step, ())]
    return (
        {x.params["index"]: y for x, y in zip(readers, stacks)} if isinstance(node, TupleNode) else stacks[0]
    )


def _example(x: Value, index: Node) -> Node:
    return row_of(x.node, index) if x.is_batched else x.node
