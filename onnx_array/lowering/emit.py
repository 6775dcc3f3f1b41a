"""Emitting a graph, node by node, by the rule of each primitive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..graph import primitives as p
from ..graph.decompositions import can_decompose
from ..graph.graph import Graph
from ..graph.node import Node, Primitive
from ..graph.passes.matching import Context
from ..graph.primitives.derivatives import MARKERS
from ..graph.rules import RuleTable
from ..graph.sizes import Symbol
from .builder import Builder
from .checks import Assumptions

Idiom = Callable[[Builder, Node], str | None]

# A parameter has its name already, and the others are always rewritten before this.
_NEVER_EMITTED = (p.parameter, p.routine, p.update, p.windows, *MARKERS)


def _needs_emitter(op: Primitive, kind: str | None) -> bool:
    is_gone = op in _NEVER_EMITTED or kind == "c" or can_decompose(op, kind, "onnx")
    return op.only != "loops" and not is_gone


EMITTERS: RuleTable[Callable[..., Any]] = RuleTable("ONNX", _needs_emitter)
"""For each primitive, `emitter(builder, node, *input names)`, which returns its results' names."""
emits = EMITTERS.register

_IDIOMS: dict[Primitive, list[Idiom]] = {}


def idiom(*ops: Primitive) -> Callable[[Idiom], Idiom]:
    """Register a shorter way to write a node and those that lead to it, which may decline with None."""

    def register(attempt: Idiom) -> Idiom:
        for op in ops:
            _IDIOMS.setdefault(op, []).append(attempt)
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
        b.context = Context(graph)
    assumptions = Assumptions(b, graph)
    assumptions.check_inputs(and_their_names=checks_names and b.model.style.checks)
    for node in graph.nodes:
        if node.op is not p.parameter:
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
    for attempt in _IDIOMS.get(node.op, ()) if b.model.style.portable else ():
        if name := attempt(b, node):
            return b.typed(name, node.type)
    result = EMITTERS[node.op](b, node, *(b.names[operand] for operand in node.inputs))
    return b.typed(result, node.type) if isinstance(result, str) else result
