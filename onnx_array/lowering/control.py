"""Branches and loops as ONNX If, Loop and Scan."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import BOOL, INT64, ArrayType, Node, parameter, verbatim
from .builder import Builder
from .emit import emit, emits

_FLAG, _COUNTER = ArrayType(BOOL, ()), ArrayType(INT64, ())


def _fresh_inputs(b: Builder, stem: str, types: Sequence[ArrayType]) -> list[tuple[str, ArrayType]]:
    return [(b.fresh(stem), type_) for type_ in types]


def _emit_body(b: Builder, body: Graph, names: Sequence[str]) -> tuple[Builder, list[tuple[str, ArrayType]]]:
    inner = Builder(b.model, b)
    return inner, [(name, node.type) for name, node in zip(emit(inner, body, names), body.outputs)]


def _results(b: Builder, node: Node, op_type: str, inputs: Sequence[str], **attributes: Any) -> list[str]:
    return _typed(b, b.several(op_type, inputs, len(node.types), **attributes), node)


def _typed(b: Builder, names: Sequence[str], node: Node) -> list[str]:
    """A result whose length varies gets its type from its `pick`."""
    return [name if p.VARIES in t.shape else b.typed(name, t) for name, t in zip(names, node.types)]


def _state_inputs(b: Builder, parameters: Sequence[Node]) -> list[tuple[str, ArrayType]]:
    return _fresh_inputs(b, "state", [x.type for x in parameters])


@emits(p.pick)
def _pick(b: Builder, node: Node, results: Sequence[str]) -> str:
    return results[node.params["index"]]


@emits(p.branch)
def _branch(b: Builder, node: Node, predicate: str, *captured: str) -> Sequence[str]:
    arms = {}
    for attribute, param in (("then_branch", "body"), ("else_branch", "otherwise")):
        inner, outputs = _emit_body(b, node.params[param], captured)
        arms[attribute] = inner.close([], outputs)
    return _results(b, node, "If", [predicate], **arms)


@emits(p.loop)
def _loop(b: Builder, node: Node, first: str, *operands: str) -> Sequence[str]:
    carried = node.params["carried"]
    state = _state_inputs(b, node.params["body"].parameters[:carried])
    inner, outputs = _emit_body(b, node.params["body"], [*(name for name, _ in state), *operands[carried:]])
    inputs = [*_fresh_inputs(b, "step", [_COUNTER, _FLAG]), *state]
    body = inner.close(inputs, [outputs[-1], *outputs[:-1]])
    return _results(b, node, "Loop", ["", first, *operands[:carried]], body=body)


@emits(p.scan)
def _scan(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    carried, length, types = node.params["carried"], node.params["length"], node.types
    if b.model.style.portable and not node.params["varying"] and (rows := _rows_scanned(node)):
        return _scan_rows(b, node, operands, rows)
    step, flag = _fresh_inputs(b, "step", [_COUNTER, _FLAG])
    state = _state_inputs(b, node.params["body"].parameters[1 : 1 + carried])
    names = [step[0], *(name for name, _ in state), *operands[carried:]]
    inner, outputs = _emit_body(b, node.params["body"], names)
    body = inner.close([step, flag, *state], [flag, *outputs])
    # The condition is optional, but without one onnx's ReferenceEvaluator takes no step.
    inputs = [b.size(length), b.constant(True, BOOL), *operands[:carried]]
    if sizes.bounds(length)[0] >= 1 and all(len(stacked.shape) == 2 for stacked in types[carried:]):
        return _results(b, node, "Loop", inputs, body=body)
    # With no step taken, Loop has to guess the shape of what it stacks; the ReferenceEvaluator stacks rows.
    results = b.several("Loop", inputs, len(types), body=body)
    shaped = [
        *results[:carried],
        *(b.reshape(y, t.shape) for y, t in zip(results[carried:], types[carried:])),
    ]
    return _typed(b, shaped, node)


def _rows_scanned(node: Node) -> list[Node]:
    """Return the body's nodes that take this step's row of an operand, if Scan can hand it those instead.

    Scan has no step counter, and onnxruntime's fails when there is no row.
    """
    body, length = node.params["body"], node.params["length"]
    step, captured = body.parameters[0], body.parameters[1 + node.params["carried"] :]
    readers = [reader for reader in body.nodes if step in reader.inputs]
    takes_rows = all(
        x.op is p.take
        and x.params["axis"] == 0
        and x.inputs[0] in captured
        and x.inputs[0].shape[0] == length
        for x in readers
    )
    is_step_a_value = step in (*body.outputs, *body.definitions.values())
    return readers if takes_rows and not is_step_a_value and sizes.bounds(length)[0] >= 1 else []


def _scan_rows(b: Builder, node: Node, operands: Sequence[str], rows: Sequence[Node]) -> Sequence[str]:
    body, carried = node.params["body"], node.params["carried"]
    given = {row: parameter(*row.type) for row in rows}
    # The body is legalised by now, and a builder could merge its nodes into one that is not.
    rewritten = body.rewritten(lambda x, inputs: given[x] if x in given else verbatim(x, inputs))
    rewritten = dataclasses.replace(rewritten, parameters=(*body.parameters[1:], *given.values()))
    state = _fresh_inputs(b, "state", node.types[:carried])
    items = _fresh_inputs(b, "row", [row.type for row in rows])
    names = [*(name for name, _ in state), *operands[carried:], *(name for name, _ in items)]
    inner, outputs = _emit_body(b, rewritten, names)
    sequences = [operands[body.parameters.index(row.inputs[0]) - 1] for row in rows]
    closed = inner.close([*state, *items], outputs)
    return _results(
        b, node, "Scan", [*operands[:carried], *sequences], body=closed, num_scan_inputs=len(rows)
    )
