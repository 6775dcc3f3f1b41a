"""From what users pass to the NumPy arrays that tensors can hold."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from ..errors import UnsupportedTypeError, located
from ..graph.node import DTYPES
from .tensor import Tensor

_PLAIN = (np.ndarray, np.generic)


def supported(dtype: Any) -> np.dtype:
    """Return the native-endian NumPy dtype that `dtype` names, if tensors can have it."""
    dtype = np.dtype(dtype)
    if dtype.kind in "biufc" and (native := np.dtype(dtype.str[1:])) in DTYPES:
        return native
    raise located(
        UnsupportedTypeError(
            f"dtype {dtype} is not supported; use bool, an integer, float16/32/64 or complex64/128"
        )
    )


def _foreign(value: Any) -> np.ndarray:
    if not hasattr(type(value), "__dlpack__") or isinstance(value, Tensor):
        return np.asarray(value)
    with contextlib.suppress(BufferError, RuntimeError, TypeError):
        if not getattr(value, "is_neg", bool)():  # PyTorch's pending negation is lost in DLPack
            return np.from_dlpack(value)
    try:
        return np.asarray(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise located(UnsupportedTypeError(f"cannot read this {type(value).__name__}: {error}")) from None


def native_array(value: Any) -> np.ndarray:
    """Return `value` as a plain array that onnxruntime reads correctly, without a copy if possible."""
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise located(
            UnsupportedTypeError(
                f"{type(value).__name__} is not supported, as its arithmetic is not ndarray's"
            )
        )
    array = np.asarray(value) if isinstance(value, _PLAIN) else _foreign(value)
    return array if array.dtype in DTYPES else array.astype(supported(array.dtype))
