"""Devices, and the arrays that lie on them."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..errors import Failure, located
from ..graph.primitives import real_dtype
from . import cuda

if TYPE_CHECKING:
    import onnxruntime as ort

CPU = "cpu"
PROVIDERS = {
    CPU: "CPUExecutionProvider",
    "cuda": cuda.PROVIDER,
    "webgpu": "WebGpuExecutionProvider",
}
"""The provider that serves each kind of device, unless another is named."""

DLPACK_CPU, DLPACK_CUDA, _DLPACK_WEBGPU = 1, 2, 15
_NAME = re.compile(rf"({'|'.join(PROVIDERS)})(?::(\d+))?")
_HOW_TO_GET = {
    cuda.PROVIDER: cuda.WHEN_MISSING,
    PROVIDERS["webgpu"]: "Install onnxruntime-ep-webgpu, and call onnxruntime.register_execution_provider_"
    'library("webgpu", onnxruntime_ep_webgpu.get_library_path())',
}


def device_name(device: Any) -> str:
    """Return the one spelling of a device. A `torch.device` will do too."""
    match = _NAME.fullmatch(str(device).lower())
    number = int(match[2] or 0) if match else 0
    if match is None or (number and match[1] != "cuda"):
        message = f"unknown device {device!r}; the devices here are {', '.join(available_devices())}"
        raise located(ValueError(f"{message}, from the providers {', '.join(_available_providers())}"))
    return f"{match[1]}:{number}" if number else match[1]


def kind_and_number(device: str) -> tuple[str, int]:
    kind, _, number = device.partition(":")
    return kind, int(number or 0)


def _available_providers() -> list[str]:
    import onnxruntime as ort

    return ort.get_available_providers()


def available_devices() -> tuple[str, ...]:
    return tuple(kind for kind, provider in PROVIDERS.items() if provider in _available_providers())


def require_provider(provider: str) -> None:
    if provider != PROVIDERS[CPU] and provider not in (available := _available_providers()):
        message = f"the provider {provider!r} is not available; those that are: {', '.join(available)}"
        raise located(ValueError(". ".join(filter(None, [message, _HOW_TO_GET.get(provider)]))))


def available_device(device: Any) -> str:
    """Return the name of a device that this process can use."""
    name = device_name(device)
    require_provider(PROVIDERS[kind_and_number(name)[0]])
    return name


class DeviceArray:
    """An array in a device's memory. A complex one is a real `value` with a last axis of 2."""

    __slots__ = ("device", "dtype", "shape", "value")

    def __init__(self, value: ort.OrtValue, device: str, dtype: np.dtype | None = None) -> None:
        from onnx import helper

        self.value, self.device = value, device
        self.dtype = helper.tensor_dtype_to_np_dtype(value.element_type()) if dtype is None else dtype
        self.shape = tuple(value.shape()[: -1 if self.dtype.kind == "c" else None])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dlpack_device(self) -> tuple[int, int]:
        kind, number = kind_and_number(self.device)
        return DLPACK_CUDA if kind == "cuda" else _DLPACK_WEBGPU, number


Array: TypeAlias = np.ndarray | DeviceArray


def as_pairs(array: Array) -> Array:
    """View a complex array as onnxruntime holds it."""
    if isinstance(array, DeviceArray):
        return DeviceArray(array.value, array.device)
    return array[..., None].view(real_dtype(array.dtype))


def from_pairs(array: Array, dtype: np.dtype) -> Array:
    if isinstance(array, DeviceArray):
        return DeviceArray(array.value, array.device, dtype)
    return array.view(dtype)[..., 0]


def with_plain_bools(array: np.ndarray) -> np.ndarray:
    """NumPy takes any byte but 0 for true, whereas onnxruntime relies on it being 1."""
    return array.view(np.uint8).astype(bool) if array.dtype.kind == "b" else array


def cuda_device_of(array: Any) -> str | None:
    """Return the device of another library's array, if that lies in CUDA's memory."""
    kind, number = array.__dlpack_device__() if hasattr(type(array), "__dlpack_device__") else (DLPACK_CPU, 0)
    return available_device(f"cuda:{number}") if kind == DLPACK_CUDA else None


def on_host(array: Array) -> np.ndarray:
    return moved(array, CPU)  # type: ignore[return-value]


def moved(array: Array, device: str) -> Array:
    """Return `array` if it is on `device`, and else a copy that is."""
    if array.device == device:
        return array
    if array.dtype.kind == "c":
        return from_pairs(moved(as_pairs(array), device), array.dtype)
    if isinstance(array, DeviceArray):
        return moved(array.value.numpy().view(array.dtype), device)
    import onnxruntime as ort

    _require_working(PROVIDERS[kind_and_number(device)[0]])
    data = np.asarray(with_plain_bools(array), order="C")
    return DeviceArray(ort.OrtValue.ortvalue_from_numpy(data, *kind_and_number(device)), device)


@functools.cache
def _require_working(provider: str) -> None:
    """Without a driver, starting a session raises, whereas allocating aborts the process."""
    from .starting import start_session  # onnx takes long to import
    from .versions import probe_model

    start_session(
        probe_model(), providers=[provider], failure=Failure(RuntimeError, f"{provider} could not start")
    )


def copy_into(target: Array, source: Array) -> None:
    """Both have one dtype and shape."""
    if isinstance(target, np.ndarray):
        np.copyto(target, on_host(source))
    elif 0 not in target.shape:
        import onnxruntime as ort

        near: Any = moved(source, target.device)
        if kind_and_number(target.device)[0] == "cuda":
            cuda.copy_within_device(target.value, near.value)
        else:
            ort.copy_tensors([near.value], [target.value])


def duplicate(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return array.copy()
    import onnxruntime as ort

    value = ort.OrtValue.ortvalue_from_shape_and_type(
        array.value.shape(), array.value.element_type(), *kind_and_number(array.device)
    )
    copy_into(copy := DeviceArray(value, array.device, array.dtype), array)
    return copy


def overlap(a: Array, b: Array) -> bool:
    """Whether the two may have a byte in common."""
    if isinstance(a, DeviceArray) and isinstance(b, DeviceArray):
        (start, length), (other, other_length) = (
            (x.value.data_ptr(), x.value.tensor_size_in_bytes()) for x in (a, b)
        )
        if a.device == "webgpu":  # its pointers are handles of whole buffers
            length = other_length = min(length, other_length, 1)
        return a.device == b.device and start < other + other_length and other < start + length
    try:
        return a.device == b.device and bool(np.shares_memory(a, b, max_work=10_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
