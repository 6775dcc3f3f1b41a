"""Small helpers on protos, for work that needs no names resolved."""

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


def decoded(name: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def normal_domain(domain: str) -> str:
    """The standard domain has two names, of which we use the empty one."""
    return "" if domain == "ai.onnx" else decoded(domain)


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
