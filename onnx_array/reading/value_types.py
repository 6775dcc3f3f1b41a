"""Making, reading and merging TypeProtos. None of it fails on a broken one."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import onnx
from onnx import TypeProto, helper

from .protos import decoded

Dimension = int | str | None
"""A size as ONNX has it: a number, a name, or unknown."""
T = TypeVar("T")

_TYPES_KEPT = 1024


def sizes_in(type_: TypeProto) -> tuple[Dimension, ...] | None:
    """Return the sizes that a tensor type requires, or None if even its rank is open."""
    if not type_.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in type_.tensor_type.shape.dim
    )


def shape_of(type_: TypeProto | None) -> list[Dimension] | None:
    """Like `sizes_in`, for people: a -1 stays as it is written, and a made-up name is unknown."""
    shape = None if type_ is None else _described(type_.SerializeToString())[1]
    return None if shape is None else list(shape)


def dtype_in(type_: TypeProto) -> np.dtype | None:
    """Return a tensor type's dtype, or None for a sequence, a map or an open type."""
    element = type_.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(element) if element in helper.get_all_tensor_dtypes() else None


def dtype_named(text: str) -> np.dtype | None:
    """Return the dtype that schemas and sessions write as "tensor(float)"."""
    element = dict(onnx.TensorProto.DataType.items()).get(
        text.removeprefix("tensor(").removesuffix(")").upper()
    )
    return helper.tensor_dtype_to_np_dtype(element) if element else None


def tensor_type(element_type: int, shape: Iterable[Dimension] | None) -> TypeProto:
    """The result is shared, so it must stay as it is."""
    return _tensor_type(element_type, None if shape is None else tuple(shape))


def type_of_tensor(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> TypeProto:
    dense = tensor if isinstance(tensor, onnx.TensorProto) else tensor.values
    return tensor_type(dense.data_type, tensor.dims)


def merged_shape(
    first: Sequence[T | None] | None, second: Sequence[T | None] | None
) -> tuple[T | None, ...] | None:
    """Return `first`, with its gaps filled from `second` if their ranks agree."""
    if first is None:
        return None if second is None else tuple(second)
    if second is None or len(first) != len(second):
        return tuple(first)
    return tuple(b if a is None else a for a, b in zip(first, second))


def merged_type(first: TypeProto | None, second: TypeProto | None) -> TypeProto | None:
    """Return `first`, with the gaps in its shape filled from `second`."""
    if first is None or not first.WhichOneof("value"):
        return second
    own, other = shape_of(first), shape_of(second)
    if second is None or other is None or not first.HasField("tensor_type"):
        return first
    if own is not None and (None not in own or len(own) != len(other)):
        return first
    return tensor_type(first.tensor_type.elem_type or second.tensor_type.elem_type, merged_shape(own, other))


@functools.cache
def dtype_text(element_type: int) -> str:
    try:
        return str(helper.tensor_dtype_to_np_dtype(element_type)).replace("object", "string")
    except KeyError:
        return "?"


def type_text(type_: TypeProto | None) -> str:
    """Return text such as `float32[n, ?]`, with no brackets if the rank is unknown, or "" if all is."""
    return "" if type_ is None else _described(type_.SerializeToString())[0]


# A graph has few distinct types, and protobuf's fields are slow to read and write.
_tensor_type = functools.lru_cache(_TYPES_KEPT)(helper.make_tensor_type_proto)


@functools.lru_cache(_TYPES_KEPT)
def _described(serialised: bytes) -> tuple[str, list[Dimension] | None]:
    type_ = TypeProto.FromString(serialised)
    return _type_text(type_), _shape(type_.tensor_type)


def _shape(tensor: TypeProto.Tensor | TypeProto.SparseTensor) -> list[Dimension] | None:
    if not tensor.HasField("shape"):
        return None
    # onnx and onnxruntime make up a name such as unk__7 for a size that they do not know.
    return [
        dim.dim_value
        if dim.HasField("dim_value")
        else (name if (name := decoded(dim.dim_param)) and not name.startswith("unk__") else None)
        for dim in tensor.shape.dim
    ]


def _type_text(type_: TypeProto) -> str:
    kind = type_.WhichOneof("value")
    if kind is None:
        return ""
    inner = getattr(type_, kind)
    if kind in ("tensor_type", "sparse_tensor_type"):
        text = dtype_text(inner.elem_type)
        if (shape := _shape(inner)) is not None:
            text += f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
        return text if kind == "tensor_type" else f"sparse({text})"
    if kind == "map_type":
        return f"map({dtype_text(inner.key_type)}, {type_text(inner.value_type)})"
    return (
        "opaque" if kind == "opaque_type" else f"{kind.removesuffix('_type')}({type_text(inner.elem_type)})"
    )
