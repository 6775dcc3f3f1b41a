"""Giving every value of a model the type that can be told, a node at a time.

onnx's inference of a whole model is not used here: it copies the weights, takes quadratic time over many
bodies, and loses the rank at a Reshape to a computed shape, which is half of a transformer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, TypeProto, numpy_helper

from . import onnx_inference, runtime_operators
from .computed_shapes import ComputedShapes
from .ir import Graph, Model, Node, Value
from .protos import copy_of
from .reader import read_call, read_model
from .tensors import small_array
from .value_types import merged_type, shape_of, tensor_type, type_of_tensor

Types = Sequence[TypeProto | None]

_DEEPEST_CALL = 20
_MOST_SIGNATURES = 8  # a function is read again for each, and the work must stay linear
_MOST_ELEMENTS_READ = 64  # rules read only shapes, axes, pads and the like
_READING_FLOATS = frozenset(["OneHot", "Range", "Resize", "Upsample"])


def read_with_types(proto: onnx.ModelProto) -> Model:
    """What the model declares stands. A function has the types of its calls, if they all agree."""
    model = read_model(proto)
    propagation = _Propagation(model)
    propagation.graph(model.graph, [])
    model.functions = {name: propagation.function(name) for name in model.functions}
    return model


class _Propagation:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._shapes = ComputedShapes(size for x in model.graph.inputs for size in shape_of(x.type) or ())
        self._calls: dict[str, dict[Hashable, Graph | None]] = defaultdict(dict)
        self._depth = 0

    def graph(self, graph: Graph, given: Types) -> Graph:
        """`given` has types for the inputs that declare none."""
        for value, type_ in zip(graph.inputs, given):
            value.type = merged_type(value.type, type_)
        for node in graph.sorted_nodes():
            for body in node.bodies.values():
                self.graph(body, _body_input_types(node))
            types = self._call(node) if node.function else self._output_types(node, graph.opsets)
            for result, type_ in zip(node.outputs, types):
                if result:
                    result.type = merged_type(result.type, type_)
            self._shapes.follow(node)
        return graph

    def function(self, name: str) -> Graph:
        calls = list(self._calls[name].values())
        return calls[0] if len(calls) == 1 and calls[0] else self.graph(self._model.functions[name], [])

    def _call(self, node: Node) -> Types:
        calls = self._calls[node.operator]
        signature = (
            *(value and value.type_text for value in node.inputs),
            *(attribute.SerializeToString() for attribute in _bound_proto(node).attribute),
        )
        if signature not in calls:
            calls[signature] = None  # ends a recursion
            if len(calls) <= _MOST_SIGNATURES and self._depth < _DEEPEST_CALL:
                self._depth += 1
                given = [value.type if value else None for value in node.inputs]
                calls[signature] = self.graph(read_call(self._model, node), given)
                self._depth -= 1
        function = calls[signature]
        return [value.type for value in function.outputs] if function else []

    def _output_types(self, node: Node, opsets: Mapping[str, int]) -> Types:
        if constants := [type_of_tensor(y.tensor) for y in node.results if y.tensor is not None]:
            return constants
        if all(value.type_text.endswith("]") and "?" not in value.type_text for value in node.results):
            return []  # the model declares them in full
        branches = list(node.bodies.values()) if node.operator == "If" else []
        if len({tuple(y.type_text for y in branch.outputs) for branch in branches}) == 1:
            return [value.type for value in branches[0].outputs]
        schema = onnx_inference.schema_of(node, opsets)
        try:
            return (
                [runtime_operators.result_type(node)]
                if schema is None
                else self._by_rule(schema, node, opsets)
            )
        except Exception:  # a rule may raise anything about a malformed node, which is still to be shown
            return []

    def _by_rule(self, schema: onnx.defs.OpSchema, node: Node, opsets: Mapping[str, int]) -> Types:
        read = node.operands + node.captures
        if any(value.type is None for value in read):
            return []
        known = {value.name: value.type for value in read if value.type is not None}
        wanted = read if node.op_type in _READING_FLOATS else [x for x in read if x.type_text[:3] == "int"]
        data = {value.name: tensor for value in wanted if (tensor := self._data(value)) is not None}
        first, *others = onnx_inference.output_types(schema, _bound_proto(node), known, data, opsets)
        dtype = first and first.tensor_type.elem_type
        if dtype and None in (shape_of(first) or [None]) and (shape := self._shapes.result_shape(node)):
            first = merged_type(first, tensor_type(dtype, shape))
        return [first, *others]

    def _data(self, value: Value) -> TensorProto | None:
        if isinstance(value.tensor, TensorProto):
            return value.tensor if small_array(value.tensor, _MOST_ELEMENTS_READ) is not None else None
        elements = self._shapes.elements(value)
        if elements is not None and all(isinstance(size, int) for size in elements):
            for text, shape in (("int64[]", ()), (f"int64[{len(elements)}]", -1)):
                if value.type_text == text:
                    return numpy_helper.from_array(np.array(elements, np.int64).reshape(shape))
        return None


def _body_input_types(node: Node) -> Types:
    """Return the dtypes that a loop gives its body. The shapes may change at each iteration."""
    if node.operator not in ("Loop", "Scan"):
        return []
    dtypes = [value and value.type and value.type.tensor_type.elem_type for value in node.inputs]
    if node.operator == "Loop":
        dtypes[:2] = [TensorProto.INT64, TensorProto.BOOL]
    elif None in node.inputs:  # opset 8 has an optional input first
        del dtypes[0]
    return [tensor_type(dtype, None) if dtype else None for dtype in dtypes]


def _bound_proto(node: Node) -> onnx.NodeProto:
    """Return the node with the attributes of its function's call in place of its references."""
    if not any(attribute.ref_attr_name for attribute in node.written_attributes.values()):
        return node.proto
    bound = copy_of(node.proto)
    del bound.attribute[:]
    for name, attribute in node.attributes.items():
        bound.attribute.append(attribute)
        bound.attribute[-1].name = name
    return bound
