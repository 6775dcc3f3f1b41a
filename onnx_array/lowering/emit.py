"""Emitting a graph, node by node, by the rule of each primitive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..graph.graph import Graph
from ..graph.node import Node
from ..graph.sizes import Symbol
from .builder import Builder
from .checks import Assumptions

Emitter = TypeVar("Emitter", bound=Callable[..., Any])
EMITTERS: dict[str, Callable[..., Any]] = {}


def emits(*ops: str) -> Callable[[Emitter], Emitter]:
    """Register `emitter(builder, node, *input names)`, which returns the name or names of the results."""

    def register(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(ops, emitter))
        return emitter

    return register


Idiom = Callable[[Builder, Node], str | None]
IDIOMS: dict[str, list[Idiom]] = {}


def idiom(*ops: str) -> Callable[[Idiom], Idiom]:
    """Register a shorter way to write a node and those that lead to it, which may decline with None."""

    def register(attempt: Idiom) -> Idiom:
        for op in ops:
            IDIOMS.setdefault(op, []).append(attempt)
        return attempt

    return register


def emit(b: Builder, graph: Graph, inputs: Sequence[str], checks_names: bool = False) -> list[str]:
    """Emit the nodes of `graph` and return the names of its outputs.

    `checks_names` checks that the axes of inputs that have one size agree.
    """
    defined: dict[Node, list[Symbol]] = {}
    for symbol, node in graph.definitions.items():
        defined.setdefault(node, []).append(symbol)
    for parameter, name in zip(graph.parameters, inputs, strict=True):
        b.bind(parameter, name)
    if b.model.style.portable:
        b.uses.update([*graph.outputs, *(operand for node in graph.nodes for operand in node.inputs)])
    assumptions = Assumptions(b, graph)
    assumptions.check_inputs(and_their_names=checks_names)
    for node in graph.nodes:
        if node.op != "parameter":
            b.current = node
            b.bind(node, _emit_node(b, node))
            assumptions.check_result(node)
        for symbol in defined.get(node, ()):
            b.define(symbol, b.names[node])
    b.current = None
    outputs = [b.names[node] for node in graph.outputs]
    assumptions.check_the_rest(outputs)
    return outputs


def _emit_node(b: Builder, node: Node) -> Any:
    for attempt in IDIOMS.get(node.op, ()) if b.model.style.portable else ():
        if name := attempt(b, node):
            return b.typed(name, node.type)
    result = EMITTERS[node.op](b, node, *(b.names[operand] for operand in node.inputs))
    return b.typed(result, node.type) if isinstance(result, str) else result
