"""From what users pass to nodes, by NumPy's rules for promotion."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import UnsupportedTypeError, located
from ..graph import primitives as p
from ..graph.node import Node
from .host_arrays import native_array, supported
from .numbers import Dim, TracedBool, TracedComplex, TracedFloat, TracedNumber
from .numbers.python_ints import int_node
from .tensor import Tensor

WEAK_TYPES: dict[type, type] = {
    bool: bool,
    int: int,
    float: float,
    complex: complex,
    Dim: int,
    TracedBool: bool,
    TracedFloat: float,
    TracedComplex: complex,
}
"""The types of Python scalars, which take the dtype of arrays that they meet, and what each stands for."""


def holds_tensor(value: Any, kinds: Any = (Tensor, TracedNumber)) -> bool:
    if isinstance(value, list | tuple):
        return any(holds_tensor(item, kinds) for item in value)
    return isinstance(value, kinds)


def dtype_of(value: Any) -> np.dtype:
    if isinstance(value, Tensor | Node):
        return value.dtype
    if isinstance(value, TracedNumber):
        return np.dtype(WEAK_TYPES[type(value)])
    return to_node(value).dtype if holds_tensor(value) else native_array(value).dtype


def result_dtype(*operands: Any) -> np.dtype:
    """Return NumPy's common dtype of arrays, dtypes and Python scalars."""

    def stand_in(operand: Any) -> Any:
        if type(operand) in WEAK_TYPES:
            return WEAK_TYPES[type(operand)](0)
        return operand if isinstance(operand, np.dtype | type | str) else dtype_of(operand)

    return supported(np.result_type(*map(stand_in, operands)))


def to_node(value: Any, dtype: np.dtype | None = None) -> Node:
    """Return the node of an array-like, cast to `dtype`. A Python int that does not fit raises."""
    if isinstance(value, Tensor):
        node = value.node
    elif isinstance(value, Node):
        node = value
    elif type(value) is Dim:
        node = int_node(value.expr, dtype)
    elif isinstance(value, TracedNumber):
        node = value.as_node()
    elif holds_tensor(value):
        common = dtype if dtype is not None else np.result_type(*map(dtype_of, value))
        rows = [to_node(item, common) for item in value]
        if len({row.ndim for row in rows}) > 1:
            raise located(ValueError("setting an array element with a sequence: the rows differ in shape"))
        node = p.concat(*(p.reshape(row, (1, *row.shape)) for row in rows), axis=0)
    elif dtype is not None and not isinstance(value, np.ndarray | np.generic):
        if value is None or isinstance(value, str | bytes):
            raise located(UnsupportedTypeError(f"expected a number or an array, not {type(value).__name__}"))
        try:
            node = p.constant(value, dtype)
        except TypeError as error:  # such as a complex number for a real dtype, which some functions take
            raise located(UnsupportedTypeError(*error.args)) from None
    else:
        node = p.constant(native_array(value))
    return node if dtype is None else p.cast(node, dtype)
