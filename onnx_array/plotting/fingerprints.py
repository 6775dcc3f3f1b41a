"""What a node does and what a constant holds, whatever they are called and however they are stored."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Hashable, Iterable, Mapping

from onnx import AttributeProto, SparseTensorProto, TensorProto, numpy_helper

from ..reading.ir import Node, Value
from ..reading.onnx_inference import schema_of
from ..reading.protos import copy_of
from ..reading.tensors import is_external
from .formatting import fused_operations, plain_attributes


def of_initializers(values: Iterable[Value]) -> dict[Value, Hashable]:
    """External data is not read, so its name stands for it, also in a model that has that weight inside."""
    tensors = {value: value.tensor for value in values if value.tensor is not None}
    external = {value.name for value, tensor in tensors.items() if is_external(tensor)}
    return {
        value: (value.type_text, value.name) if value.name in external else _of_tensor(tensor)
        for value, tensor in tensors.items()
    }


def _of_tensor(tensor: TensorProto | SparseTensorProto) -> Hashable:
    if isinstance(tensor, SparseTensorProto):
        return tuple(tensor.dims), _of_tensor(tensor.values), _of_tensor(tensor.indices)
    data = b"" if is_external(tensor) else _data(tensor)
    return tensor.data_type, tuple(tensor.dims), hashlib.sha256(data).digest()


def _data(tensor: TensorProto) -> bytes:
    if tensor.HasField("raw_data"):
        return tensor.raw_data
    if tensor.data_type != TensorProto.STRING:
        with contextlib.suppress(ValueError, TypeError, KeyError, IndexError, OverflowError):
            return numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
    return _serialised(tensor)


def _serialised(message: TensorProto | AttributeProto) -> bytes:
    bare = copy_of(message)
    bare.ClearField("name")
    bare.ClearField("doc_string")
    return bare.SerializeToString(deterministic=True)


def of_attributes(node: Node, opsets: Mapping[str, int]) -> dict[str, Hashable]:
    """Leave out bodies, and defaults, which onnxruntime spells out when it saves a model."""
    if node.results and node.results[0].tensor is not None:
        return {"value": _of_tensor(node.results[0].tensor)}
    if not node.written_attributes:
        return {}
    defaults = _defaults(node, opsets)
    found: dict[str, Hashable] = {}
    for name, attribute in plain_attributes(node).items():
        content = _of_attribute(attribute)
        if name not in defaults or content != _of_attribute(defaults[name]):
            found[name] = content
    if node.computes:  # its source lines may have moved
        found |= {"computes": fused_operations(node), "loop": found.pop("key", None)}
    return found


def _defaults(node: Node, opsets: Mapping[str, int]) -> dict[str, AttributeProto]:
    schema = schema_of(node, opsets)
    defaults = {} if schema is None else {name: a.default_value for name, a in schema.attributes.items()}
    return {name: attribute for name, attribute in defaults.items() if attribute.type}


def _of_attribute(attribute: AttributeProto) -> Hashable:
    if attribute.HasField("t"):
        return _of_tensor(attribute.t)
    if attribute.type == AttributeProto.INT and not attribute.ref_attr_name:
        return attribute.i  # some writers leave a zero out
    return _serialised(attribute)
