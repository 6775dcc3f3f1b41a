"""Dtypes and questions about them."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import Tensor, layout
from ...tensors.host_arrays import supported
from ...tensors.promotion import result_dtype
from ..machinery.axes import read_copy, read_order
from ..machinery.definition import Array, array_function, takes_device, view_function

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype: NumPy's, as the Python numbers that the standard asks for."""

    dtype: np.dtype

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(np.finfo(self.dtype), name)
        return value.item() if isinstance(value, np.generic) else value


def _dtype(value: Any) -> Any:
    return value.dtype if isinstance(value, Tensor | np.ndarray) else value


@array_function(scalar=False)
def _cast(x: Array, dtype: np.dtype) -> Node:
    return p.cast(x.node, dtype)


@takes_device
@view_function
def astype(
    x: Array,
    dtype: Any,
    /,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: Any = None,
) -> Tensor:
    """Convert to another dtype."""
    order, copy = read_order(order, "K"), bool(read_copy(copy))
    dtype = supported(dtype)
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(
            f"Cannot cast array data from {x.dtype!r} to {dtype!r} according to the rule {casting!r}"
        )
    if x.dtype == dtype:
        return x.copy(order) if copy else layout.contiguous(x, order) if order in "CF" else x
    if x.dtype.kind == "c" and dtype.kind in "iuf":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
    result = _cast(x, dtype) if order == "K" else _cast(x, dtype).copy(order)
    return result[()] if x._is_scalar else result


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> bool:
    """Whether one dtype converts to another under the casting rule."""
    return np.can_cast(_dtype(from_), to, casting)


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating-point dtype."""
    return FloatInfo(np.finfo(_dtype(type)).dtype)


def iinfo(type: Any, /) -> Any:
    """The limits of an integer dtype."""
    return np.iinfo(_dtype(type))


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether `dtype` is of a kind such as "real floating", is another dtype, or matches any of a tuple."""
    return np.isdtype(dtype, kind)


def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    """The dtype that promotion gives."""
    return result_dtype(*arrays_and_dtypes)
