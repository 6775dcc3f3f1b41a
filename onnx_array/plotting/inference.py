"""The types of a node's outputs, by onnx's rule for its operator.

`onnx.shape_inference.infer_shapes` is not used on whole models: it copies the weights, takes quadratic time
over many bodies, and loses the rank at a Reshape to a computed shape, which is half of a transformer.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, TypeProto, helper, numpy_helper

from . import computed_shapes, runtime_operators
from .phrases import shape_of, small_array, tensor_type
from .scopes import Step, Value

_MOST_ELEMENTS_READ = 64  # rules read only shapes, axes, pads and the like
_READING_FLOATS = frozenset(["OneHot", "Range", "Resize", "Upsample"])
_CONSTANT_DTYPES = {"value_int": "i8", "value_ints": "i8", "value_float": "f4", "value_floats": "f4"}


def merged(declared: TypeProto | None, inferred: TypeProto | None) -> TypeProto | None:
    """Return what the model declares, with its gaps filled."""
    if declared is None or not declared.WhichOneof("value"):
        return inferred
    own = shape_of(declared)
    if not declared.HasField("tensor_type") or (own is not None and None not in own):
        return declared
    found = shape_of(inferred)
    if inferred is None or found is None or (own is not None and len(own) != len(found)):
        return declared
    shape = found if own is None else [b if a is None else a for a, b in zip(own, found)]
    return tensor_type(declared.tensor_type.elem_type or inferred.tensor_type.elem_type, shape)


def body_input_types(step: Step) -> list[TypeProto | None]:
    """Return the dtypes that a loop gives its body. The shapes may change from step to step."""
    if step.operator not in ("Loop", "Scan"):
        return []
    dtypes = [value and value.type and value.type.tensor_type.elem_type for value in step.inputs]
    if step.operator == "Loop":
        dtypes[:2] = [TensorProto.INT64, TensorProto.BOOL]
    elif None in step.inputs:  # opset 8 has an optional input first
        del dtypes[0]
    return [tensor_type(dtype, None) if dtype else None for dtype in dtypes]


def output_types(step: Step, node: onnx.NodeProto, opsets: Mapping[str, int]) -> list[TypeProto | None]:
    if step.operator == "Constant" and (tensor := _constant_of(node)) is not None:
        return [tensor_type(tensor.data_type, tensor.dims)]
    if all(value.type_text.endswith("]") and "?" not in value.type_text for value in step.results):
        return []  # the model declares them in full
    if (
        step.operator == "If"
        and len({tuple(y.type_text for y in b.outputs) for b in step.bodies.values()}) == 1
    ):
        return [value.type for value in next(iter(step.bodies.values())).outputs]
    schema = _schema(node, opsets)
    try:
        if schema is None:
            return [runtime_operators.result_type(step)]
        found = _by_rule(schema, node, [*step.operands, *_captured(step)], opsets)
        types = [found.get(name) for name in node.output]
        dtype = types and types[0] and types[0].tensor_type.elem_type
        has_gaps = dtype and None in (shape_of(types[0]) or [None])
        if dtype and has_gaps and (shape := computed_shapes.result_shape(step)):
            types[0] = merged(types[0], tensor_type(dtype, shape))
    except Exception:  # a rule may raise anything about a malformed node, which is still to be shown
        return []
    return types


def note_constant(step: Step, node: onnx.NodeProto) -> None:
    """Record what is known of the step's result, for the rules of the steps that read it."""
    if step.outputs and (result := step.outputs[0]):
        if step.operator == "Constant":
            result.tensor = _constant_of(node)
        else:
            result.sizes = computed_shapes.result_elements(step)


@functools.cache
def _known_schema(op_type: str, opset: int, domain: str) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> onnx.defs.OpSchema | None:
    domain = "" if node.domain == "ai.onnx" else node.domain
    if domain not in opsets:
        return None
    # Other domains are not cached: their operators can be registered and removed at any time.
    return (_known_schema.__wrapped__ if domain else _known_schema)(node.op_type, opsets[domain], domain)


def default_attributes(step: Step, opsets: Mapping[str, int]) -> dict[str, onnx.AttributeProto]:
    schema = _schema(step.node, opsets)
    defaults = {} if schema is None else {name: a.default_value for name, a in schema.attributes.items()}
    return {name: attribute for name, attribute in defaults.items() if attribute.type}


def _by_rule(
    schema: onnx.defs.OpSchema, node: onnx.NodeProto, operands: Sequence[Value], opsets: Mapping[str, int]
) -> Mapping[str, TypeProto]:
    types = {value.name: value.type for value in operands if value.type is not None}
    if any(value.type is None for value in operands):
        return {}
    read = operands if node.op_type in _READING_FLOATS else [x for x in operands if x.type_text[:3] == "int"]
    data = {value.name: tensor for value in read if (tensor := _data_of(value)) is not None}
    has_bodies = any(attribute.HasField("g") for attribute in node.attribute)
    if schema.has_type_and_shape_inference_function and not has_bodies:
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    # Only the inference of a model goes through bodies, and operators that are defined as functions.
    graph = onnx.GraphProto(node=[node], input=[helper.make_value_info(*entry) for entry in types.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()])
    return {info.name: info.type for info in onnx.shape_inference.infer_shapes(model).graph.value_info}


def _captured(step: Step) -> list[Value]:
    """Return the values of outer graphs that the step's bodies read."""
    if not step.bodies:
        return []
    scopes = [scope for body in step.bodies.values() for scope in body.scopes()]
    steps = [inner for scope in scopes for inner in scope.steps]
    own = {value for scope in scopes for value in (*scope.inputs, *scope.initializers)}
    own.update(value for inner in steps for value in inner.results)
    return [value for inner in steps for value in inner.operands if value not in own]


def _data_of(value: Value) -> TensorProto | None:
    tensor = value.tensor
    if tensor is not None:
        return tensor if small_array(tensor, _MOST_ELEMENTS_READ) is not None else None
    if value.sizes is not None and all(isinstance(size, int) for size in value.sizes):
        for text, shape in (("int64[]", ()), (f"int64[{len(value.sizes)}]", -1)):
            if value.type_text == text:
                return numpy_helper.from_array(np.array(value.sizes, np.int64).reshape(shape))
    return None


def _constant_of(node: onnx.NodeProto) -> TensorProto | None:
    for attribute in node.attribute:
        if attribute.HasField("t"):
            return attribute.t
        if attribute.name in _CONSTANT_DTYPES and not attribute.ref_attr_name:
            with contextlib.suppress(ValueError, TypeError):
                values = helper.get_attribute_value(attribute)
                return numpy_helper.from_array(np.array(values, _CONSTANT_DTYPES[attribute.name]))
    return None
