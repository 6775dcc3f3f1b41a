"""Work on finished models."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper

Message = TypeVar("Message", bound=Any)

SMALLEST_WEIGHT_BYTES = 1024  # shape inference reads the values of smaller constants
LARGE_WEIGHT_BYTES = 1 << 20  # a session takes larger ones straight from NumPy's memory


def copy_of(message: Message) -> Message:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def bodies_in(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Yield `graph`, and the bodies in it at any depth."""
    yield graph
    for node in graph.node:
        for body in bodies_in(node):
            yield from graphs_in(body)


def every(kind: type[Message], message: Any) -> Iterator[Message]:
    """Yield each part of `message` that is a `kind`, in whichever field and at whatever depth."""
    if isinstance(message, kind):
        yield message
    for name in _fields_leading_to(kind.DESCRIPTOR, message.DESCRIPTOR):
        field = getattr(message, name)
        for part in field if hasattr(field, "extend") else [field] * message.HasField(name):
            yield from every(kind, part)


@functools.cache
def _fields_leading_to(goal: Any, descriptor: Any) -> list[str]:
    def leads_there(start: Any, seen: set[Any]) -> bool:
        if start is None or start in seen:
            return False
        seen.add(start)
        return start is goal or any(leads_there(f.message_type, seen) for f in start.fields)

    return [field.name for field in descriptor.fields if leads_there(field.message_type, set())]


def sizes_in(type_: onnx.TypeProto) -> tuple[int | str | None, ...] | None:
    """Return a tensor type's sizes, as numbers, names or None; or None if even its rank is open."""
    if not type_.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in type_.tensor_type.shape.dim
    )


def dtype_in(type_: onnx.TypeProto) -> np.dtype | None:
    """Return a tensor type's dtype, or None for a sequence, a map or an open type."""
    element = type_.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(element) if element in helper.get_all_tensor_dtypes() else None


def dtype_named(text: str) -> np.dtype | None:
    """Return the dtype that schemas and sessions write as "tensor(float)"."""
    element = dict(onnx.TensorProto.DataType.items()).get(
        text.removeprefix("tensor(").removesuffix(")").upper()
    )
    return helper.tensor_dtype_to_np_dtype(element) if element else None


def declare_as_inputs(graph: onnx.GraphProto, weights: Mapping[str, np.ndarray]) -> None:
    graph.input.extend(
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in weights.items()
    )


def declare_without_data(graph: onnx.GraphProto, weights: Mapping[str, np.ndarray]) -> None:
    for name, array in weights.items():
        graph.initializer.add(
            name=name, data_type=helper.np_dtype_to_tensor_dtype(array.dtype), dims=array.shape
        )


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

    model = onnx.shape_inference.infer_shapes(model, **options)

    for body in list(graphs_in(model.graph))[1:]:
        del body.initializer[:]
    del model.graph.input[count:]
    return model
