"""What ONNX can do with its own string tensors.

These take and give tensors of dtype object, which never reach users, and which only ONNX operators read.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, INT64, ArrayType, Node
from ...runtime.codec import STRING
from ...tensors import JitTensor, Tensor
from ...tensors.eager import wrap
from ...tensors.scope import current_scope
from ..machinery.definition import Array, array_function
from ..machinery.onnx_nodes import ML_DOMAIN, onnx_node

_constants: weakref.WeakKeyDictionary[Node, np.ndarray] = weakref.WeakKeyDictionary()
"""We fold what moves these, as onnxruntime 1.24 and 1.25 fail when they try."""


def tensor_of_strings(strings: np.ndarray | Tensor) -> Tensor:
    if isinstance(strings, Tensor):
        return strings
    return wrap(strings) if current_scope() is None else JitTensor(_constant(strings))


def _constant(strings: np.ndarray) -> Node:
    from onnx import numpy_helper  # it takes long to import

    node = onnx_node("Constant", [], ArrayType(STRING, strings.shape), value=numpy_helper.from_array(strings))
    _constants[node] = strings.copy()
    return node


def _flat(strings: Node) -> Node:
    if strings.ndim == 1:
        return strings
    if strings in _constants:
        return _constant(_constants[strings].reshape(-1))
    return onnx_node("Reshape", [strings, p.constant([-1], INT64)], ArrayType(STRING, (strings.size,)))


def _joined(parts: Sequence[Node]) -> Node:
    flat = list(map(_flat, parts))
    if all(part in _constants for part in flat):
        return _constant(np.concatenate([_constants[part] for part in flat]))
    length = sizes.to_size(sum(part.size for part in flat))
    return flat[0] if len(flat) == 1 else onnx_node("Concat", flat, ArrayType(STRING, (length,)), axis=0)


@array_function(scalar=False)
def gather(parts: Sequence[Array], positions: Array) -> Node:
    """The strings at these positions, counted through all the parts."""
    table = _joined([part.node for part in parts])
    if table in _constants and (known := positions.node.value) is not None:
        return _constant(_constants[table][known.reshape(-1)].reshape(known.shape))
    return onnx_node("Gather", [table, positions.node], ArrayType(STRING, positions.node.shape))


@array_function(scalar=False)
def look_up(strings: Array, keys: tuple[str, ...], values: tuple[int, ...]) -> Node:
    """The value of each string among distinct keys, or -1."""
    if not keys:
        return p.full(strings.node.shape, -1, INT64)
    table: dict[str, Any] = {"keys_strings": keys, "values_int64s": values, "default_int64": -1}
    return onnx_node("LabelEncoder", [strings.node], ArrayType(INT64, strings.node.shape), ML_DOMAIN, **table)


@array_function(scalar=False)
def ranks(parts: Sequence[Array]) -> Node:
    """For the strings of all the parts in a row, integers that compare as they do."""
    # onnxruntime orders UTF-8 bytes, which is the order of code points. Its Unique needs an element.
    table = _joined([*(part.node for part in parts), _constant(np.array([""], STRING))])
    return onnx_node("Unique", [table], ArrayType(INT64, table.shape), index=2)


@array_function(scalar=False)
def equal(first: Array, second: Array) -> Node:
    """The operands have one shape."""
    return onnx_node("Equal", [first.node, second.node], ArrayType(BOOL, first.node.shape))


@array_function(scalar=False)
def concatenate(first: Array, second: Array) -> Node:
    """Each string of `first` followed by its counterpart. The operands have one shape."""
    return onnx_node("StringConcat", [first.node, second.node], first.node.type)
