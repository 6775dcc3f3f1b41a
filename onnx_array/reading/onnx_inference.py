"""The calls of onnx's shape inference: on a whole model, and on one node."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, shape_inference
from onnx.defs import OpSchema

from .ir import Node
from .protos import bodies_in, copy_of, declare_as_inputs, graphs_in

InferenceError, infer_shapes = shape_inference.InferenceError, shape_inference.infer_shapes


def with_every_type(
    model: onnx.ModelProto, weights: Mapping[str, np.ndarray], **options: bool
) -> onnx.ModelProto:
    """Return a copy, with the types that onnx infers. `weights` are the initializers that the model lacks."""
    count, model = len(model.graph.input), copy_of(model)
    declare_as_inputs(model.graph, weights)
    # Inference does not read an outer graph's constants, such as axes, so each body borrows them.
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for body in list(graphs_in(model.graph))[1:]:
        read = dict.fromkeys(name for node in body.node for name in node.input)
        body.initializer.extend(constants[name] for name in read if name in constants)

    model = infer_shapes(model, **options)

    for body in list(graphs_in(model.graph))[1:]:
        del body.initializer[:]
    del model.graph.input[count:]
    return model


def output_types(
    schema: OpSchema,
    node: onnx.NodeProto,
    types: Mapping[str, onnx.TypeProto],
    data: Mapping[str, onnx.TensorProto],
    opsets: Mapping[str, int],
) -> list[onnx.TypeProto | None]:
    """`types` has all that the node and its bodies read, and `data` the constants that its rule may read."""
    if schema.has_type_and_shape_inference_function and not any(bodies_in(node)):
        found = shape_inference.infer_node_outputs(schema, node, dict(types), dict(data))
    else:  # only the inference of a model goes through bodies, and operators that are defined as functions
        graph = onnx.GraphProto(node=[node], input=[helper.make_value_info(*x) for x in types.items()])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*x) for x in opsets.items()])
        found = {info.name: info.type for info in infer_shapes(model).graph.value_info}
    return [found.get(name) for name in node.output]


def schema_of(node: Node, opsets: Mapping[str, int]) -> OpSchema | None:
    if node.domain not in opsets:
        return None
    # Other domains are not cached: their operators can be registered and removed at any time.
    return (_schema.__wrapped__ if node.domain else _schema)(node.op_type, opsets[node.domain], node.domain)


@functools.cache
def _schema(op_type: str, opset: int, domain: str) -> OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
