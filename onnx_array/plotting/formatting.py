"""Short text for the parts of a model: names, constants and attributes. None of it fails on a broken one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto

from ..reading.ir import Node
from ..reading.protos import decoded
from ..reading.tensors import small_array
from ..reading.value_types import dtype_text, type_of_tensor, type_text

MOST_ELEMENTS = 8
"""A constant with more is shown by its type alone, and a list is cut there."""

_LONGEST_STRING = 40
_NAMING_A_DTYPE = frozenset(["to", "dtype", "output_dtype", "output_datatype"])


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


def contents_text(tensor: TensorProto | onnx.SparseTensorProto | None) -> str:
    """Return the values of a small constant, and nothing for anything else."""
    array = small_array(tensor, MOST_ELEMENTS)
    return "" if array is None else _nested(array) if array.size else "[]"


def _nested(array: Any) -> str:
    if not isinstance(array, np.ndarray):
        return _element(array)
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _element(array[()])


def _element(value: Any) -> str:
    if isinstance(value, str | bytes):
        return f'"{shortened(decoded(value), _LONGEST_STRING)}"'
    if isinstance(value, TensorProto):
        return contents_text(value) or type_text(type_of_tensor(value))
    if isinstance(value, onnx.SparseTensorProto):
        return f"sparse({type_text(type_of_tensor(value))})"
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


def plain_attributes(node: Node) -> dict[str, AttributeProto]:
    """Return the attributes other than bodies, with references as the model has them."""
    return {k: a for k, a in node.written_attributes.items() if not (a.HasField("g") or a.graphs)}


def fused_operations(node: Node) -> tuple[str, ...]:
    return tuple(name for names in node.computes.values() for name in names)


def attribute_texts(node: Node) -> list[str]:
    """Return "name=value" for each. A Fused node's key means nothing outside this process."""
    hidden = ("computes", "key") if node.computes else ()
    return [f"{k}={_attribute_text(v)}" for k, v in plain_attributes(node).items() if k not in hidden]


def _attribute_text(attribute: AttributeProto) -> str:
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
