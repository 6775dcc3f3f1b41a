"""Work on finished models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import onnx
from onnx import helper


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Yield `graph`, and the bodies in it at any depth."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from graphs_in(body)


def with_every_type(model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Infer the types of the values that stand for no node of our graph, and declare the weights."""
    elements = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in weights.items()}
    count = len(model.graph.input)
    model.graph.input.extend(
        helper.make_tensor_value_info(k, elements[k], v.shape) for k, v in weights.items()
    )
    # Inference does not read an outer graph's constants, such as axes, so each body borrows them.
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for body in list(graphs_in(model.graph))[1:]:
        read = dict.fromkeys(name for node in body.node for name in node.input)
        body.initializer.extend(constants[name] for name in read if name in constants)

    model = onnx.shape_inference.infer_shapes(model)

    for body in list(graphs_in(model.graph))[1:]:
        del body.initializer[:]
    del model.graph.input[count:]
    for name, array in weights.items():
        model.graph.initializer.add(name=name, data_type=elements[name], dims=array.shape)
    return model
