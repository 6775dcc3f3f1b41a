"""Conversion of a model to float16, by the converter that comes with onnxruntime."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import onnx
from onnxruntime.transformers import float16

from ..errors import located
from ..reading.onnx_inference import infer_shapes
from ..reading.protos import bodies_in, copy_of, graphs_in, normal_domain
from ..reading.reader import read_model
from ..runtime import files


def to_float16(model: onnx.ModelProto, keep_io_types: bool, keep_float32: Collection[str]) -> onnx.ModelProto:
    """`keep_float32` holds operator types and node names. `model` is used up."""
    if files.weight_bytes(model) <= files.LARGEST_INLINE_BYTES:
        model = infer_shapes(model)
    for node in model.graph.node:  # the converter names its casts after the nodes
        node.name = node.name or f"{node.op_type}_to_{node.output[0]}"
    hidden = _hide_bodies(model)
    # Operators of other domains have no float16 form that every runtime knows.
    foreign = {node.op_type for node in model.graph.node if normal_domain(node.domain)}
    converted = float16.convert_float_to_float16(
        model,
        keep_io_types=keep_io_types,
        disable_shape_infer=True,
        op_block_list=[*float16.DEFAULT_OP_BLOCK_LIST, *foreign, *keep_float32],
        node_block_list=[*keep_float32, *hidden],
    )
    _skip_round_trips(converted.graph)
    _sort(converted)
    _restore_bodies(converted.graph, hidden)
    return converted


def require_known(keep_float32: Collection[str], model: onnx.ModelProto) -> None:
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    known = {label for node in nodes for label in (node.op_type, node.name)}
    if unknown := [name for name in keep_float32 if name not in known and not onnx.defs.has(name)]:
        raise located(ValueError(f"keep_float32 has {unknown[0]!r}, which is no operator and no node's name"))


class _Hidden(NamedTuple):
    node: onnx.NodeProto
    captures: list[str]


def _hide_bodies(model: onnx.ModelProto) -> dict[str, _Hidden]:
    """The converter mistakes what branches and loops capture, so they pass for plain nodes, in float32."""
    hidden = {}
    for node in read_model(model).graph.nodes:
        if node.bodies:
            captures = sorted(value.name for value in node.captures)
            hidden[node.proto.name] = _Hidden(copy_of(node.proto), captures)
            node.proto.input.extend(captures)
            del node.proto.attribute[:]
    return hidden


def _restore_bodies(graph: onnx.GraphProto, hidden: Mapping[str, _Hidden]) -> None:
    for node in (node for node in graph.node if node.name in hidden):
        original, captures = hidden[node.name]
        renamed = dict(zip(captures, node.input[len(original.input) :], strict=True))
        del node.input[len(original.input) :]
        node.attribute.extend(original.attribute)
        for inner in (x for body in bodies_in(node) for nested in graphs_in(body) for x in nested.node):
            inner.input[:] = [renamed.get(name, name) for name in inner.input]


def _is_cast(node: onnx.NodeProto | None, to: int) -> bool:
    return (
        node is not None
        and node.op_type == "Cast"
        and any(a.name == "to" and a.i == to for a in node.attribute)
    )


def _skip_round_trips(graph: onnx.GraphProto) -> None:
    """Join nodes that stay in float32 directly: the converter passes their values through float16."""
    producers = {output: node for node in graph.node for output in node.output}
    floats = {
        v.name
        for v in (*graph.input, *graph.value_info)
        if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    for node in graph.node:
        down = producers.get(node.input[0]) if _is_cast(node, onnx.TensorProto.FLOAT) else None
        if down is not None and _is_cast(down, onnx.TensorProto.FLOAT16) and down.input[0] in floats:
            node.op_type, node.input[0] = "Identity", down.input[0]
            del node.attribute[:]
    read = {name for node in graph.node for name in node.input} | {y.name for y in graph.output}
    for index in reversed(range(len(graph.node))):
        if graph.node[index].op_type == "Cast" and graph.node[index].output[0] not in read:
            del graph.node[index]


def _sort(model: onnx.ModelProto) -> None:
    """The converter appends its casts, whereas ONNX wants each node after those that it reads."""
    ordered = onnx.GraphProto(node=[node.proto for node in read_model(model).graph.sorted_nodes()])
    del model.graph.node[:]
    model.graph.node.extend(ordered.node)
