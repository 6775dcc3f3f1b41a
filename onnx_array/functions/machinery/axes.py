"""Reading axis and shape arguments."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...graph import primitives as p
from ...graph.node import INT64
from ...graph.sizes import to_int, to_size
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import dim_from, require_at_least, to_dim
from ...tensors.tensor import MAX_NDIM


def one_axis(axis: Any, ndim: int) -> int:
    return normalize_axis_index(to_int(axis), ndim)


def some_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """Return the axes that an int, a sequence of them or None (all) names."""
    if axis is None:
        return tuple(range(ndim))
    return normalize_axis_tuple(tuple(map(to_int, as_sequence(axis))), ndim)


def as_sequence(value: Any) -> list[Any]:
    """Return the items of an argument that is one integer or several."""
    several = isinstance(value, tuple | list | range) or (
        isinstance(value, Tensor | np.ndarray) and value.ndim
    )
    return list(value) if several else [value]


def as_int(value: Any) -> Any:
    """Return an int or a Dim. A traced integer gives a size that is known only when the graph runs."""
    if (
        isinstance(value, JitTensor)
        and value.dtype.kind in "iu"
        and not value.ndim
        and value.known_value() is None
    ):
        count = p.cast(value.node, INT64)
        if count.op is not p.size:
            count = p.require(
                p.maximum(count, 0), count >= 0, ValueError, "a computed size must not be negative"
            )
        return dim_from(count)
    return to_dim(to_size(value))


def as_shape(shape: Any) -> tuple[Any, ...]:
    """Return the sizes of a new array."""
    sizes = tuple(map(as_int, as_sequence(shape)))
    if len(sizes) > MAX_NDIM:
        raise ValueError(f"maximum supported dimension for an ndarray is {MAX_NDIM}, found {len(sizes)}")
    for size in sizes:
        require_at_least(size, 0, "negative dimensions are not allowed")
    return sizes


def read_order(order: Any, default: str, allowed: str = "CFAK") -> str:
    """Return the capital letter that an `order` argument stands for."""
    if order is None:
        return default
    if not isinstance(order, str | bytes):
        raise TypeError(f"order must be str, not {type(order).__name__}")
    letter = (order.decode() if isinstance(order, bytes) else order).upper()
    if letter not in tuple(allowed):
        raise ValueError(f"order must be one of {', '.join(map(repr, allowed))} (got {order!r})")
    return letter


def read_copy(copy: Any) -> bool | None:
    """Return True, False or None for a `copy` argument, which may be one of NumPy's modes."""
    if isinstance(copy, str):
        raise ValueError("strings are not allowed for 'copy' keyword. Use True/False/None instead.")
    return None if copy is None or copy is np._CopyMode.IF_NEEDED else bool(copy)
