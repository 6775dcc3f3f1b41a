"""Making a model's checks fail on any provider.

Only the CPU's kernels refuse an index that is out of range; a GPU's read zeros. A Reshape that cannot be
done fails everywhere, as shapes are worked out on the host.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..lowering.protos import graphs_in

_INDEXING = ("Gather", "GatherElements", "ScatterElements")


def check_on_host(model: onnx.ModelProto) -> None:
    """Put a test of its indices before each node that is named as a check."""
    for graph in reversed(list(graphs_in(model.graph))):  # a body is copied along with its node
        nodes = []
        for node in graph.node:
            if node.op_type in _INDEXING and "[check " in node.name:
                nodes += _guard(node)
            nodes.append(node)
        del graph.node[:]
        graph.node.extend(nodes)


def _guard(node: onnx.NodeProto) -> list[onnx.NodeProto]:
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
