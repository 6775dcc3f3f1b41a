"""ONNX functions, for custom operators that are array code and for repeated decompositions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import onnx
from onnx import helper, numpy_helper

from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import Node
from ..reading.protos import every
from .builder import Builder, ModelParts
from .emit import emit, emits
from .model import graph_proto, imports_for, prepared
from .outlining import DOMAIN, generic_body, outlined


@emits(p.call)
def _call(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    body, operator = node.params["body"], node.params["operator"]
    if not b.model.style.portable:
        inner = Builder(b.model, b)
        results = emit(inner, body, operands)
        b.operations += inner.operations
        return results
    name = _add_function(b.model, _function(b.model, body, operator, node.params["attributes"]))
    outputs = b.several(name, operands, len(body.outputs), domain=operator.domain)
    b.operations[-1].attributes.update(node.params["attributes"])
    return outputs


@emits(outlined)
def _outlined(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    ops, dtype, model = node.params["ops"], node.types[0].dtype, b.model
    key = ops, dtype, tuple(tuple(size == 1 for size in x.shape) for x in node.inputs)
    if key not in model.outlined:
        body = prepared(generic_body(ops, node.inputs), model.style, model.opset)
        function = _function(model, body, p.OperatorName(DOMAIN, "_".join(map(str, [*ops, dtype]))), ())
        for value in every(onnx.ValueInfoProto, function):  # the calls differ in size
            for dim in value.type.tensor_type.shape.dim:
                dim.ClearField("dim_param")
        for inner in every(onnx.NodeProto, function):  # and in their lines
            inner.ClearField("doc_string")
        model.outlined[key] = _add_function(model, function)
    return b.several(model.outlined[key], operands, len(ops), domain=DOMAIN)


def _function(
    model: ModelParts, body: Graph, operator: p.OperatorName, attributes: Iterable[str]
) -> onnx.FunctionProto:
    inputs = [parameter.params["name"] for parameter in body.parameters]
    outputs = [f"output.{index}" for index in range(len(body.outputs))]  # no parameter has a dot in its name
    parts = ModelParts(
        model.opsets,
        frozenset([*inputs, *outputs]),
        model.style,
        failures=model.failures,
        functions=model.functions,
        outlined=model.outlined,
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
        sorted(attributes),
    )


def _add_function(model: ModelParts, function: onnx.FunctionProto) -> str:
    """Return the name under which the model has this body. Not all runtimes tell overloads apart."""
    stem, numbers = function.name, itertools.count(2)
    while model.functions.setdefault((function.domain, function.name), function) != function:
        function.name = f"{stem}_{next(numbers)}"
    return function.name
