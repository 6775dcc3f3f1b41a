"""An ONNX model in Graphviz's dot language."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import ChainMap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import located

if TYPE_CHECKING:
    import onnx

__all__ = ["to_dot"]

_LONGEST_LINE = 60
_MOST_ELEMENTS_SHOWN = 6
_STYLES = {
    "input": 'shape=ellipse, fillcolor="#d6eaf8"',
    "output": 'shape=ellipse, fillcolor="#d5f5e3"',
    "initializer": 'shape=note, fillcolor="#f2f3f4"',
    "operator": 'shape=box, style="rounded,filled", fillcolor="#fdebd0"',
}


def to_dot(model: onnx.ModelProto) -> str:
    """Return `model` as dot: operators and their attributes on nodes, dtypes and shapes on edges."""
    import onnx

    if not isinstance(model, onnx.ModelProto):
        raise located(TypeError(f"to_dot needs an onnx.ModelProto, not {type(model).__name__}"))
    with contextlib.suppress(onnx.shape_inference.InferenceError, ValueError):  # draw broken models too
        model = onnx.shape_inference.infer_shapes(model)
    drawing = _Drawing()
    drawing.graph(model.graph, ChainMap())
    header = [
        "digraph {",
        'node [style=filled, fontname="Helvetica", fontsize=10];',
        'edge [fontname="Helvetica", fontsize=8];',
    ]
    # Edges come last: one inside a cluster would pull the node at its other end in.
    return "\n".join([*header, *drawing.nodes, *drawing.edges, "}"]) + "\n"


class _Drawing:
    """Nodes are numbered, as names in a model may be empty or repeated, and appear only in labels."""

    def __init__(self) -> None:
        self.nodes: list[str] = []
        self.edges: list[str] = []
        self._numbers = itertools.count()

    def _node(self, role: str, *lines: str) -> str:
        identifier = f"n{next(self._numbers)}"
        self.nodes.append(f"{identifier} [{_STYLES[role]}, label={_label(*lines)}];")
        return identifier

    def _edge(self, values: ChainMap[str, tuple[str, str]], name: str, target: str) -> None:
        if name in values:
            source, type_text = values[name]
            self.edges.append(f"{source} -> {target} [label={_label(type_text)}];")

    def graph(self, graph: onnx.GraphProto, outer: ChainMap[str, tuple[str, str]]) -> list[str]:
        """Draw `graph`, which also sees the `outer` values, and return the nodes of its outputs."""
        values = outer.new_child()
        types = {
            info.name: _type_text(info.type) for info in (*graph.value_info, *graph.input, *graph.output)
        }
        for tensor in graph.initializer:
            type_text = _array_text(tensor.data_type, tensor.dims)
            values[tensor.name] = self._node("initializer", tensor.name, _contents(tensor)), type_text
        for name in (info.name for info in graph.input if info.name not in values.maps[0]):
            values[name] = self._node("input", name, types[name]), types[name]
        for node in graph.node:
            title = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
            drawn = self._node("operator", title, *_attribute_lines(node))
            for name in node.input:
                self._edge(values, name, drawn)
            for attribute in node.attribute:
                for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    self.nodes.append(
                        f"subgraph cluster_{next(self._numbers)} {{ label={_label(attribute.name)};"
                    )
                    results = self.graph(body, values)
                    self.nodes.append("}")
                    self.edges += [f"{result} -> {drawn} [style=dashed];" for result in results]
            values.update((name, (drawn, types.get(name, ""))) for name in node.output if name)
        outputs = [self._node("output", info.name, types[info.name]) for info in graph.output]
        for info, drawn in zip(graph.output, outputs):
            self._edge(values, info.name, drawn)
        return outputs


def _label(*lines: str) -> str:
    """Quote text so that dot shows it as it is."""

    def escaped(line: str) -> str:
        line = line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 1] + "…"
        line = "".join(character if character.isprintable() else " " for character in line)
        return line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(escaped(line) for line in lines if line) + '"'


def _array_text(element_type: int, shape: Any) -> str:
    from onnx import helper

    try:
        dtype = str(helper.tensor_dtype_to_np_dtype(element_type)).replace("object", "string")
    except KeyError:
        dtype = "?"
    return dtype if shape is None else f"{dtype}[{', '.join(map(str, shape))}]"


def _type_text(type_: onnx.TypeProto) -> str:
    if not type_.HasField("tensor_type"):
        return (type_.WhichOneof("value") or "").removesuffix("_type")
    tensor = type_.tensor_type
    shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in tensor.shape.dim]
    return _array_text(tensor.elem_type, shape if tensor.HasField("shape") else None)


def _contents(tensor: onnx.TensorProto) -> str:
    from onnx import numpy_helper

    if tensor.external_data or math.prod(tensor.dims) > _MOST_ELEMENTS_SHOWN:
        return _array_text(tensor.data_type, tensor.dims)
    return " ".join(str(numpy_helper.to_array(tensor)).split())


def _attribute_lines(node: onnx.NodeProto) -> Iterator[str]:
    from onnx import helper

    for attribute in node.attribute:
        if attribute.HasField("t"):
            yield f"{attribute.name}={_contents(attribute.t)}"
        elif attribute.HasField("s"):
            yield f"{attribute.name}={attribute.s.decode(errors='replace')}"
        elif attribute.HasField("f"):
            yield f"{attribute.name}={attribute.f:.7g}"
        elif attribute.type in (attribute.INT, attribute.INTS, attribute.FLOATS, attribute.STRINGS):
            yield f"{attribute.name}={helper.get_attribute_value(attribute)}"
