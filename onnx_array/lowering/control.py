"""Branches and loops as ONNX If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import BOOL, INT64, ArrayType, Node
from ..graph.primitives import result_types
from .builder import Builder, Subgraph, emits

_FLAG, _COUNTER = ArrayType(BOOL, ()), ArrayType(INT64, ())


def _fresh_inputs(b: Builder, stem: str, types: Sequence[ArrayType]) -> list[tuple[str, ArrayType]]:
    return [(b.fresh(stem), type_) for type_ in types]


def _emit_body(b: Builder, body: Graph, names: Sequence[str]) -> tuple[Builder, list[tuple[str, ArrayType]]]:
    inner = Builder(b.model, b)
    return inner, [(name, node.type) for name, node in zip(inner.emit(body, names), body.outputs)]


def _subgraph(
    b: Builder, inputs: list[tuple[str, ArrayType]], outputs: list[tuple[str, ArrayType]]
) -> Subgraph:
    """Close the scope of `b`. Each of a subgraph's outputs must be made in it, and be distinct."""
    unclaimed = {name for operation in b.operations for name in operation.outputs}
    claimed = []
    for name, type_ in outputs:
        claimed.append((name if name in unclaimed else b.several("Identity", [name], 1)[0], type_))
        unclaimed.discard(name)
    return Subgraph(b.operations, inputs, claimed)


@emits("pick")
def _pick(b: Builder, node: Node, results: Sequence[str]) -> str:
    return results[node.params["index"]]


@emits("branch")
def _branch(b: Builder, node: Node, predicate: str, *captured: str) -> Sequence[str]:
    arms = {}
    for attribute, param in (("then_branch", "body"), ("else_branch", "otherwise")):
        inner, outputs = _emit_body(b, node.params[param], captured)
        arms[attribute] = _subgraph(inner, [], outputs)
    return b.several("If", [predicate], len(result_types(node)), **arms)


@emits("loop")
def _loop(b: Builder, node: Node, first: str, *operands: str) -> Sequence[str]:
    carried = node.params["carried"]
    state = _fresh_inputs(b, "state", result_types(node))
    inner, outputs = _emit_body(b, node.params["body"], [*(name for name, _ in state), *operands[carried:]])
    inputs = [*_fresh_inputs(b, "step", [_COUNTER, _FLAG]), *state]
    body = _subgraph(inner, inputs, [outputs[-1], *outputs[:-1]])
    return b.several("Loop", ["", first, *operands[:carried]], carried, body=body)


@emits("scan")
def _scan(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    carried, length, types = node.params["carried"], node.params["length"], result_types(node)
    step, flag = _fresh_inputs(b, "step", [_COUNTER, _FLAG])
    state = _fresh_inputs(b, "state", types[:carried])
    names = [step[0], *(name for name, _ in state), *operands[carried:]]
    inner, outputs = _emit_body(b, node.params["body"], names)
    body = _subgraph(inner, [step, flag, *state], [flag, *outputs])
    results = list(b.several("Loop", [b.size(length), "", *operands[:carried]], len(types), body=body))
    if sizes.bounds(length)[0] < 1:  # with no step taken, Loop has to guess the shape of what it stacks
        results[carried:] = (b.reshape(y, t.shape) for y, t in zip(results[carried:], types[carried:]))
    return results
