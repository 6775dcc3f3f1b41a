"""Forward mode: from the tangents of some nodes to those of the nodes that follow from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph.node import Node, TupleNode, standing_for
from ..graph.primitives.derivatives import variable
from ..graph.rules import RuleTable
from .definitions import definition_of
from .dependence import active_nodes
from .rewriting import redirecting

Derivative = Node | None
Function = Callable[..., Sequence[Node]]

TANGENTS: RuleTable[Callable[..., Any]] = RuleTable("forward derivatives")
"""`rule(node, *tangents)` returns the node's tangent, or NotImplemented to have its definition used.

For a tuple it is `rule(node, tangents, wanted)`, where `wanted` has the indices of the results that matter.
That returns the results, which it may compute anew, and their tangents.
"""


def push_forward(
    function: Function,
    primals: Sequence[Node],
    tangents: Sequence[Derivative],
    of: Iterable[int] | None = None,
) -> tuple[list[Node], list[Derivative]]:
    """Return `function(*primals)` and the tangents of its outputs, or `of` those at these positions only."""
    variables = [x if t is None else variable(x) for x, t in zip(primals, tangents, strict=True)]
    outputs = function(*variables)
    seeds = {x: t for x, t in zip(variables, tangents) if t is not None}
    return tangents_of(outputs, seeds, outputs if of is None else [outputs[at] for at in of])


def tangents_of(
    outputs: Sequence[Node], seeds: Mapping[Node, Node], targets: Sequence[Node]
) -> tuple[list[Node], list[Derivative]]:
    """Return the outputs, from loops that now compute tangents too, and the tangents of the `targets`."""
    nodes = [node for node in active_nodes(targets, seeds) if node not in seeds]
    wanted: defaultdict[Node, set[int]] = defaultdict(set)
    for node in nodes:
        if node.inputs and isinstance(node.inputs[0], TupleNode):
            wanted[node.inputs[0]].add(node.params["index"])
    known: dict[Node, Any] = dict(seeds)
    redirected: dict[Node, Node] = {}
    for node in nodes:
        given = [known.get(x) for x in node.inputs]
        with standing_for(node):
            if isinstance(node, TupleNode):
                results, known[node] = tangents_of_tuple(node, given, wanted[node])
                redirected |= {old: new for old, new in zip(p.picks(node), results) if new is not old}
            elif isinstance(node.inputs[0], TupleNode):
                known[node] = known[node.inputs[0]][node.params["index"]]
            elif any(t is not None for t in given):
                known[node] = tangent_of(node, given)
    copy = redirecting(redirected)
    return copy.all(outputs), copy.all(map(known.get, outputs))


def tangent_of(node: Node, tangents: Sequence[Derivative]) -> Derivative:
    rule = TANGENTS.find(node.op)
    tangent = NotImplemented if rule is None else rule(node, *tangents)
    if tangent is NotImplemented:
        (tangent,) = push_forward(required_definition(node), node.inputs, tangents)[1]
    return None if tangent is None else p.broadcast(tangent, node.shape)


def tangents_of_tuple(
    node: Node, tangents: Sequence[Derivative], wanted: set[int]
) -> tuple[Sequence[Node], Sequence[Derivative]]:
    rule = TANGENTS.find(node.op)
    answer = NotImplemented if rule is None else rule(node, tangents, wanted)
    if answer is NotImplemented:
        return p.picks(node), push_forward(required_definition(node), node.inputs, tangents)[1]
    return answer


def required_definition(node: Node) -> Function:
    """Return `node` in terms of other primitives, as it has no rule of its own."""
    definition = definition_of(node)
    if isinstance(definition, str):
        raise no_derivative(node, definition)
    return definition


def no_derivative(node: Node, what: str) -> Exception:
    message = (
        f"cannot differentiate {what}. Give it a derivative with ox.custom_vjp, "
        "or hold its arguments constant with ox.stop_gradient"
    )
    return located(TracingError(message), node.source)
