"""From what users pass to the NumPy arrays that tensors can hold."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from ..errors import TracingError, UnsupportedTypeError, located
from ..graph.node import DTYPES
from .scope import current_scope
from .tensor import Tensor

_PLAIN = (np.ndarray, np.generic)
_BOOKKEEPING = frozenset(
    """__new__ __init__ __init_subclass__ __doc__ __dict__ __module__ __array_finalize__
    __array_priority__ __repr__ __str__
    __reduce__ __reduce_ex__ __getstate__ __setstate__ __hash__ __class_getitem__""".split()
)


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
    return _converted(value)


def _converted(value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise located(UnsupportedTypeError(f"cannot read this {type(value).__name__}: {error}")) from None


def fetched(value: Any) -> np.ndarray:
    """Return a copy of another library's array that lies on a GPU."""
    if hasattr(value, "cpu"):  # PyTorch, whose reasons to refuse are then the same as on the host
        return native_array(value.cpu())
    try:
        return native_array(np.from_dlpack(value, device="cpu"))
    except (BufferError, RuntimeError, TypeError, ValueError):  # its DLPack is older, and does not copy
        return native_array(_converted(value.get() if hasattr(value, "get") else value))


def require_plain_behaviour(array: np.ndarray) -> None:
    """Refuse an instance of a subclass that changes what arrays do, as a trace sees only its data."""
    own = [base for base in type(array).__mro__ if base not in (np.memmap, np.ndarray, object)]
    if names := sorted(
        {name for base in own for name in vars(base) if hasattr(np.ndarray, name)} - _BOOKKEEPING
    ):
        message = f"{type(array).__name__} is not supported, as it overrides ndarray's {names[0]}"
        raise located(TracingError(f"{message}; pass np.asarray(...) of it"))


def native_array(value: Any) -> np.ndarray:
    """Return `value` as a plain array that onnxruntime reads correctly, without a copy if possible."""
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise located(
            UnsupportedTypeError(
                f"{type(value).__name__} is not supported, as its arithmetic is not ndarray's"
            )
        )
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and current_scope() is not None:
        require_plain_behaviour(value)
    array = np.asarray(value) if isinstance(value, _PLAIN) else _foreign(value)
    return array if array.dtype in DTYPES else array.astype(supported(array.dtype))
