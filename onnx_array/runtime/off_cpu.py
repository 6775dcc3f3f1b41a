"""What our models rely on, that only the CPU's kernels do."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..reading.protos import graphs_in
from .placement import Placement

_INDEXING = ("Gather", "GatherElements", "ScatterElements")
_ON_CPU = "forceCpuNodeNames"


def check_on_host(model: onnx.ModelProto) -> None:
    """Put a test of its indices before each node that is named as a check.

    A GPU reads zeros at an index that is out of range. A Reshape that cannot be done fails everywhere, as
    shapes are worked out on the host.
    """
    for graph in reversed(list(graphs_in(model.graph))):  # a body is copied along with its node
        nodes = []
        for node in graph.node:
            if node.op_type in _INDEXING and "[check " in node.name:
                nodes += _bounds_check(node)
            nodes.append(node)
        del graph.node[:]
        graph.node.extend(nodes)


def with_order_kept(model: onnx.ModelProto, placement: Placement) -> Placement:
    """Leave sorts and scatters to the CPU: WebGPU's mix up ties and NaNs, and race on repeated indices."""
    nodes = (node for graph in graphs_in(model.graph) for node in graph.node)
    names = [node.name for node in nodes if node.op_type in ("TopK", "ScatterElements")]
    if placement.device != "webgpu" or not names:
        return placement
    first, options = placement.providers[0], dict(placement.provider_options)
    own = options.get(first, {})
    options[first] = {**own, _ON_CPU: "\n".join(filter(None, [own.get(_ON_CPU), *names]))}
    return dataclasses.replace(placement, provider_options=options)


def _bounds_check(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    nodes: list[onnx.NodeProto] = []

    def op(op_type: str, *inputs: str, **attributes: Any) -> str:
        result = f"{node.output[0]}/bounds{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [result], doc_string=node.doc_string, **attributes))
        return result

    def constant(value: Any) -> str:
        return op("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
    length = op("Squeeze", op("Shape", node.input[0], start=axis, end=axis + 1))
    indices = op("Cast", node.input[1], to=onnx.TensorProto.INT64)
    outside = op("Or", op("GreaterOrEqual", indices, length), op("Less", indices, op("Neg", length)))
    count = op("ReduceSum", op("Cast", outside, to=onnx.TensorProto.INT64), keepdims=0)
    zero = op("Reshape", constant(0), op("Add", count, constant([1])), name=node.name)
    node.input[1], node.name = op("Add", indices, op("Squeeze", zero)), node.output[0]
    return nodes
