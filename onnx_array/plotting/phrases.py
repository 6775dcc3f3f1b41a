"""Short text for the parts of a model: types, constants and attributes. None of it fails on a broken one."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

MOST_ELEMENTS = 8
"""A constant with more is shown by its type alone, and a list is cut there."""

_LONGEST_STRING = 40
_TYPES_KEPT = 1024
_NAMING_A_DTYPE = frozenset(["to", "dtype", "output_dtype", "output_datatype"])

Size = int | str | None


def decoded(name: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def printable(text: str) -> str:
    """Spell out line breaks, terminal escapes and the like, as Python does."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, longest: int) -> str:
    """Leave out the middle, as names differ most at their ends."""
    if len(text) <= longest:
        return text
    head = (longest - 3) // 3
    return f"{text[:head]}...{text[len(text) - (longest - 3 - head) :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tallied(names: Iterable[str]) -> str:
    """Return text such as "2 Add, 1 Exp"."""
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


@functools.cache
def dtype_text(element_type: int) -> str:
    try:
        return str(helper.tensor_dtype_to_np_dtype(element_type)).replace("object", "string")
    except KeyError:
        return "?"


def shape_of(type_: onnx.TypeProto | None) -> list[Size] | None:
    shape = None if type_ is None else _described(type_.SerializeToString())[1]
    return None if shape is None else list(shape)


def type_text(type_: onnx.TypeProto | None) -> str:
    """Return text such as `float32[n, ?]`, with no brackets if the rank is unknown, or "" if all is."""
    return "" if type_ is None else _described(type_.SerializeToString())[0]


def tensor_type(element_type: int, shape: Iterable[Size] | None) -> onnx.TypeProto:
    """The result is shared, so it must stay as it is."""
    return _tensor_type(element_type, None if shape is None else tuple(shape))


# A graph has few distinct types, and protobuf's fields are slow to read and write.
_tensor_type = functools.lru_cache(_TYPES_KEPT)(helper.make_tensor_type_proto)


@functools.lru_cache(_TYPES_KEPT)
def _described(serialised: bytes) -> tuple[str, list[Size] | None]:
    type_ = onnx.TypeProto.FromString(serialised)
    return _type_text(type_), _sizes(type_.tensor_type.shape) if type_.tensor_type.HasField("shape") else None


def _sizes(shape: onnx.TensorShapeProto) -> list[Size]:
    # onnx and onnxruntime make up a name such as unk__7 for a size that they do not know.
    return [
        dim.dim_value
        if dim.HasField("dim_value")
        else (name if (name := decoded(dim.dim_param)) and not name.startswith("unk__") else None)
        for dim in shape.dim
    ]


def _array_text(element_type: int, shape: Sequence[Size] | None) -> str:
    if shape is None:
        return dtype_text(element_type)
    return f"{dtype_text(element_type)}[{', '.join('?' if size is None else str(size) for size in shape)}]"


def _type_text(type_: onnx.TypeProto) -> str:
    kind = type_.WhichOneof("value")
    if kind is None:
        return ""
    inner = getattr(type_, kind)
    if kind in ("tensor_type", "sparse_tensor_type"):
        text = _array_text(inner.elem_type, _sizes(inner.shape) if inner.HasField("shape") else None)
        return text if kind == "tensor_type" else f"sparse({text})"
    if kind == "map_type":
        return f"map({dtype_text(inner.key_type)}, {type_text(inner.value_type)})"
    return (
        "opaque" if kind == "opaque_type" else f"{kind.removesuffix('_type')}({type_text(inner.elem_type)})"
    )


def small_array(tensor: TensorProto, most: int = MOST_ELEMENTS) -> np.ndarray | None:
    """Return the tensor's values if they are few, are in the model itself, and are sound."""
    if tensor.data_location != TensorProto.EXTERNAL and math.prod(tensor.dims) <= most:
        with contextlib.suppress(ValueError, TypeError, KeyError, IndexError, OverflowError):
            return numpy_helper.to_array(tensor)
    return None


def contents_text(tensor: TensorProto) -> str:
    array = small_array(tensor)
    return "" if array is None else _nested(array) if array.size else "[]"


def _nested(array: Any) -> str:
    if not isinstance(array, np.ndarray):
        return _element(array)
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _element(array[()])


def _element(value: Any) -> str:
    if isinstance(value, str | bytes):
        return f'"{shortened(decoded(value), _LONGEST_STRING)}"'
    if isinstance(value, TensorProto):
        return contents_text(value) or _array_text(value.data_type, value.dims)
    if isinstance(value, onnx.SparseTensorProto):
        return f"sparse({_array_text(value.values.data_type, value.dims)})"
    if isinstance(value, onnx.TypeProto):
        return type_text(value)
    return str(np.float32(value) if type(value) is float else value)


_FIELDS = {
    AttributeProto.FLOAT: "f", AttributeProto.INT: "i", AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t", AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.TYPE_PROTO: "tp",
}  # fmt: skip
_LIST_FIELDS = {
    AttributeProto.FLOATS: "floats", AttributeProto.INTS: "ints", AttributeProto.STRINGS: "strings",
    AttributeProto.TENSORS: "tensors", AttributeProto.SPARSE_TENSORS: "sparse_tensors",
    AttributeProto.TYPE_PROTOS: "type_protos",
}  # fmt: skip


def attribute_text(attribute: AttributeProto) -> str:
    if attribute.ref_attr_name:
        return f"@{decoded(attribute.ref_attr_name)}"
    if attribute.type == AttributeProto.INT and attribute.name in _NAMING_A_DTYPE:
        return dtype_text(attribute.i).replace("?", str(attribute.i))
    if attribute.type in _FIELDS:
        return _element(getattr(attribute, _FIELDS[attribute.type]))
    if attribute.type not in _LIST_FIELDS:
        return "?"
    items = getattr(attribute, _LIST_FIELDS[attribute.type])
    if len(items) <= MOST_ELEMENTS:
        return f"[{', '.join(map(_element, items))}]"
    return f"[{', '.join(map(_element, items[: MOST_ELEMENTS // 2]))}, ... {len(items):,} in all]"
