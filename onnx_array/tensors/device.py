"""Eager tensors whose data is not in the host's memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import located
from ..graph import facts
from ..graph.graph import Graph
from ..graph.node import parameter
from ..runtime.devices import DLPACK_CPU, DLPACK_CUDA, Array, DeviceArray, on_host
from ..runtime.placement import ON_CPU
from .eager import EagerTensor, native_array, wrap
from .tensor import Tensor
from .views import Step

Runner = Callable[[Sequence[Array]], list[Array]]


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
        if self._data.dlpack_device[0] != DLPACK_CUDA or self.dtype.kind == "c" or options.get("copy"):
            raise located(BufferError(f"cannot share this tensor on {self.device!r}; use .to_device('cpu')"))
        return self._data.value.__dlpack__(stream=stream)

    def _view(self, step: Step) -> Any:
        return tensor_of(_viewer(step, self.dtype, self.shape, self.device)([self._data])[0])

    def _write(self, value: Tensor) -> None:
        raise read_only(self.device)

    def _give_up_data(self) -> None:
        del self._data

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.numpy()
        return Tensor.to_device, (EagerTensor(array[()] if self._is_scalar else array), self.device)


DeviceTensor.__name__ = EagerTensor.__name__  # users know one class, with a device


def read_only(device: str) -> ValueError:
    message = f"a tensor on {device!r} is read-only; compute a new one, as in x = x + 1"
    return located(ValueError(f"{message}, or write into a copy of it inside a jitted function"))


@functools.lru_cache(maxsize=64)
def _viewer(step: Step, dtype: np.dtype, shape: tuple[int, ...], device: str) -> Runner:
    with facts.recording(facts.Facts()):
        source = parameter(dtype, shape)
        return on_device(Graph((source,), (step.on_node(source),)), device)


def on_device(graph: Graph, device: str) -> Runner:
    """Compile `graph` for one eager operation, whose results stay on the device."""
    from ..runtime.executable import Executable  # onnx takes long to import

    executable = Executable(graph, fuse=False, threads=1, arena=False, placement=ON_CPU.changed(device))
    return functools.partial(executable.run_with_buffers, out={}, donated=(), binds=True, on_device=True)


def tensor_of(array: Array, is_scalar: bool = False) -> EagerTensor:
    return DeviceTensor(array, is_scalar) if isinstance(array, DeviceArray) else wrap(array, is_scalar)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.number | np.bool | Tensor) or hasattr(type(value), "__dlpack__")


def data_of(value: Any) -> Array:
    """Return the data of a tensor or of any library's array, where it lies, and if possible not a copy."""
    if isinstance(value, Tensor):
        return value._data if isinstance(value, DeviceTensor) else value.numpy()
    if hasattr(type(value), "__dlpack_device__") and value.__dlpack_device__()[0] == DLPACK_CUDA:
        return DeviceArray.from_dlpack(value)
    return native_array(value)
