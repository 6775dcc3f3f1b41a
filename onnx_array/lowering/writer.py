"""From our records of nodes to protobuf."""

from __future__ import annotations

from collections.abc import Mapping

import onnx
from onnx import helper

from ..graph import sizes
from .naming import Namer
from .operations import OWN_NAME, Operation, Subgraph, ValueType


class Writer:
    def __init__(self, types: Mapping[str, ValueType], renamed: Mapping[str, str]) -> None:
        self._types, self._renamed = types, renamed
        self._size_namer = Namer(())
        self._size_names: dict[sizes.Size, str] = {}

    def graph(self, scope: Subgraph, name: str) -> onnx.GraphProto:
        inputs, outputs = ([self._value(*value) for value in side] for side in (scope.inputs, scope.outputs))
        declared = dict(scope.outputs)
        inner = (y for operation in scope.operations for y in operation.outputs if y not in declared)
        value_info = [self._value(y, self._types[y]) for y in inner if y in self._types]
        return helper.make_graph(
            list(map(self._node, scope.operations)), name, inputs, outputs, value_info=value_info
        )

    def _node(self, operation: Operation) -> onnx.NodeProto:
        inputs, outputs = (
            [self._renamed.get(x, x) for x in side] for side in (operation.inputs, operation.outputs)
        )
        label, source = next(filter(None, outputs)), operation.source
        node = helper.make_node(
            operation.op_type,
            inputs,
            outputs,
            operation.name.replace(OWN_NAME, label) or label,
            source and source.brief(),
            operation.domain or None,
        )
        for key, value in sorted(operation.attributes.items()):
            if isinstance(value, onnx.AttributeProto):
                node.attribute.append(value)
                node.attribute[-1].name = key
            elif value is not None:
                value = self.graph(value, f"{label}_{key}") if isinstance(value, Subgraph) else value
                node.attribute.append(helper.make_attribute(key, value))
        return node

    def _value(self, name: str, type_: ValueType) -> onnx.ValueInfoProto:
        name = self._renamed.get(name, name)
        if isinstance(type_, onnx.TypeProto):
            return onnx.ValueInfoProto(name=name, type=type_ if type_.WhichOneof("value") else None)
        element = helper.np_dtype_to_tensor_dtype(type_.dtype)
        return helper.make_tensor_value_info(name, element, list(map(self._size, type_.shape)))

    def _size(self, size: sizes.Size) -> int | str:
        """Different sizes may print alike, but onnxruntime shares buffers between those with one name."""
        if not isinstance(size, int) and size not in self._size_names:
            self._size_names[size] = self._size_namer(str(size))
        return size if isinstance(size, int) else self._size_names[size]
