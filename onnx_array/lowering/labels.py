"""Outputs that are strings, which our graphs hold as positions in a table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .naming import Namer


def look_up_labels(graph: onnx.GraphProto, position: int, labels: Sequence[str]) -> None:
    """Make the output at `position`, which holds indices, give those of `labels` instead."""
    output = graph.output[position]
    namer = Namer(
        value.name for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    )
    indices, table = namer(f"{output.name}_index"), namer(f"{output.name}_labels")
    for node in graph.node:
        node.name = indices if node.name == output.name else node.name
        for names in (node.input, node.output):
            names[:] = [indices if name == output.name else name for name in names]
    graph.value_info.add(name=indices, type=output.type)
    graph.initializer.append(numpy_helper.from_array(np.array(labels, object), table))
    graph.node.append(helper.make_node("Gather", [table, indices], [output.name], output.name))
    output.type.tensor_type.elem_type = onnx.TensorProto.STRING
