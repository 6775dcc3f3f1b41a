"""Tensors that hold data, in the host's memory or on a device."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..errors import TracingError, located
from ..graph.node import Node, constant
from ..runtime import cuda
from ..runtime.devices import CPU, DLPACK_CPU, DLPACK_CUDA, Array, DeviceArray, cuda_device_of, moved, on_host
from .device import read_only, viewer
from .host_arrays import fetched, native_array
from .scope import current_scope
from .tensor import Tensor
from .views import ViewStep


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

    def _view(self, step: ViewStep) -> Self:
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


class DeviceTensor(EagerTensor):
    """It is read-only, as a device has no strided views: slicing or reshaping one makes a copy."""

    __slots__ = ("_data",)
    _data: DeviceArray

    def __init__(self, data: DeviceArray, is_scalar: bool = False) -> None:
        self._data, self._is_scalar = data, is_scalar

    @property
    def _array(self) -> np.ndarray:  # type: ignore[override]
        array = on_host(self._data)
        array.flags.writeable = False  # a write would not reach the device
        return array

    @property
    def dtype(self) -> np.dtype:
        return self._data.dtype

    @property  # type: ignore[misc]
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def device(self) -> str:
        return self._data.device

    def numpy(self) -> np.ndarray:
        """Return a copy of the data, in the host's memory."""
        return on_host(self._data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise located(ValueError(f"a tensor on {self.device!r} reaches NumPy only as a copy"))
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return self._data.dlpack_device

    def __dlpack__(self, /, *, stream: Any = None, dl_device: Any = None, **options: Any) -> Any:
        if dl_device == (DLPACK_CPU, 0) and options.get("copy") is not False:
            return super().__dlpack__(dl_device=dl_device, **options)
        is_plain = self._data.dlpack_device[0] == DLPACK_CUDA and self.dtype.kind != "c"
        if not is_plain or options.get("copy") or (capsule := cuda.capsule_of(self._data.value)) is None:
            raise located(BufferError(f"cannot share this tensor on {self.device!r}; use .to_device('cpu')"))
        return capsule

    def _view(self, step: ViewStep) -> Any:
        return tensor_of(viewer(step, self.dtype, self.shape, self.device)([self._data])[0])

    def _write(self, value: Tensor) -> None:
        raise read_only(self.device)

    def _give_up_data(self) -> None:
        del self._data

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.numpy()
        return Tensor.to_device, (EagerTensor(array[()] if self._is_scalar else array), self.device)


DeviceTensor.__name__ = EagerTensor.__name__  # users know one class, with a device


def wrap(array: np.ndarray, is_scalar: bool = False) -> EagerTensor:
    """Make a tensor of an array that needs no checking."""
    tensor = object.__new__(EagerTensor)
    tensor._array, tensor._is_scalar = array, is_scalar
    return tensor


def tensor_of(array: Array, is_scalar: bool = False) -> EagerTensor:
    return DeviceTensor(array, is_scalar) if isinstance(array, DeviceArray) else wrap(array, is_scalar)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.number | np.bool | Tensor) or hasattr(type(value), "__dlpack__")


def data_of(value: Any, may_copy: bool = True) -> Array:
    """Return the data of a tensor or of any library's array, where it lies, and if possible not a copy.

    `may_copy` allows a copy of a CUDA array that onnxruntime cannot share.
    """
    if isinstance(value, Tensor):
        return value._data if isinstance(value, DeviceTensor) else value.numpy()
    if type(value) is np.ndarray or (device := cuda_device_of(value)) is None:
        return native_array(value)
    if (shared := cuda.shared_value(value)) is not None:
        return DeviceArray(shared, device)
    if not may_copy:
        message = f"onnxruntime cannot use this {type(value).__name__} on {device!r} without a copy"
        raise located(ValueError(f"{message}; it takes only contiguous arrays of real numbers"))
    return moved(fetched(value), device)
