"""Custom operators that are array code, as ONNX functions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import onnx
from onnx import helper, numpy_helper

from ..graph import primitives as p
from ..graph.node import Node
from .builder import Builder, ModelParts
from .emit import emit, emits
from .model import graph_proto, imports_for


@emits(p.call)
def _call(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    body, operator = node.params["body"], node.params["operator"]
    if not b.model.style.portable:
        inner = Builder(b.model, b)
        results = emit(inner, body, operands)
        b.operations += inner.operations
        return results
    name = _add_function(b.model, _function(b.model, node))
    outputs = b.several(name, operands, len(body.outputs), domain=operator.domain)
    b.operations[-1].attributes.update(node.params["attributes"])
    return outputs


def _function(model: ModelParts, node: Node) -> onnx.FunctionProto:
    body, operator = node.params["body"], node.params["operator"]
    inputs = [parameter.params["name"] for parameter in body.parameters]
    outputs = [f"output.{index}" for index in range(len(body.outputs))]  # no parameter has a dot in its name
    parts = ModelParts(
        model.opsets,
        frozenset([*inputs, *outputs]),
        model.style,
        failures=model.failures,
        functions=model.functions,
    )
    graph, constants = graph_proto(body, parts, inputs, outputs, operator.name, is_function=True)
    # A function cannot read the initializers of a model.
    literals = [
        helper.make_node("Constant", [], [k], k, value=numpy_helper.from_array(v))
        for k, v in constants.items()
    ]
    return helper.make_function(
        operator.domain,
        operator.name,
        inputs,
        outputs,
        [*literals, *graph.node],
        imports_for(graph, model.opsets),
        sorted(node.params["attributes"]),
    )


def _add_function(model: ModelParts, function: onnx.FunctionProto) -> str:
    """Return the name under which the model has this body. Not all runtimes tell overloads apart."""
    stem, numbers = function.name, itertools.count(2)
    while model.functions.setdefault((function.domain, function.name), function) != function:
        function.name = f"{stem}_{next(numbers)}"
    return function.name
