"""Tensors that hold data."""

from __future__ import annotations

import contextlib
from typing import Any, Self

import numpy as np

from ..errors import TracingError, located
from ..graph.node import DTYPES, Node, constant
from ..runtime.devices import CPU, Array, moved
from .scope import current_scope
from .tensor import Tensor
from .views import Step

_PLAIN = (np.ndarray, np.generic)


def supported(dtype: Any) -> np.dtype:
    """Return the native-endian NumPy dtype that `dtype` names, if tensors can have it."""
    dtype = np.dtype(dtype)
    if dtype.kind in "biufc" and (native := np.dtype(dtype.str[1:])) in DTYPES:
        return native
    raise located(
        TypeError(f"dtype {dtype} is not supported; use bool, an integer, float16/32/64 or complex64/128")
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
        raise located(TypeError(f"cannot read this {type(value).__name__}: {error}")) from None


def native_array(value: Any) -> np.ndarray:
    """Return `value` as a plain array that onnxruntime reads correctly, without a copy if possible."""
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise located(
            TypeError(f"{type(value).__name__} is not supported, as its arithmetic is not ndarray's")
        )
    array = np.asarray(value) if isinstance(value, _PLAIN) else _foreign(value)
    return array if array.dtype in DTYPES else array.astype(supported(array.dtype))


class EagerTensor(Tensor):
    """A tensor that holds data. Each function called on it runs a small ONNX graph at once."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = native_array(array)
        self._is_scalar = isinstance(array, np.generic)

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Wrap a NumPy array, sharing its memory."""
        return cls(array)

    @property
    def dtype(self) -> np.dtype:
        return self._array.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._array = self._array.reshape(shape, copy=False)

    @property
    def node(self) -> Node:
        return constant(self._array)

    def numpy(self) -> np.ndarray:
        """Return the data as a NumPy array that shares this tensor's memory."""
        return self._array.copy() if self._is_scalar else self._array

    def _concrete(self, use: str) -> np.ndarray:
        return self.numpy()

    def _view(self, step: Step) -> Self:
        return type(self)(step.on_array(self.numpy()))

    def _write(self, value: Tensor) -> None:
        if current_scope() is not None:
            raise located(
                TracingError(
                    "cannot write into a tensor from outside the traced function; pass it as an argument"
                )
            )
        self._array[...] = value._concrete("assignment")

    def _moved(self, device: str) -> Tensor:
        from .device import tensor_of

        return self if device == self.device else tensor_of(moved(self._data, device), self._is_scalar)

    @property
    def _data(self) -> Array:
        """The array where it lies, which `_array` has on the host."""
        return self._array

    def _give_up_data(self) -> None:
        del self._array

    def __getattr__(self, name: str) -> Any:
        if name in ("_array", "_data"):
            message = "this tensor was donated to a call, which reused its memory; use that call's result"
            raise located(ValueError(message))
        return super().__getattr__(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._array[()] if self._is_scalar else self._array,)

    def __repr__(self) -> str:
        prefix = f"{type(self).__name__}("
        text = np.array2string(self._array, separator=", ", prefix=prefix)
        hides_shape = self.size > np.get_printoptions()["threshold"] or (not self.size and self.ndim > 1)
        shape = f", shape={self.shape}" if hides_shape else ""
        device = "" if self.device == CPU else f", device={self.device!r}"
        return f"{prefix}{text}{shape}, dtype={self.dtype}{device})"

    def __str__(self) -> str:
        return str(self._array)

    def __format__(self, spec: str) -> str:
        return format(self._array, spec)


def wrap(array: np.ndarray, is_scalar: bool = False) -> EagerTensor:
    """Make a tensor of an array that needs no checking."""
    tensor = object.__new__(EagerTensor)
    tensor._array, tensor._is_scalar = array, is_scalar
    return tensor
