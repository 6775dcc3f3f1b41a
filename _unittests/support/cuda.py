"""The CUDA provider where there is one, and elsewhere an imitation of its Python interface on the CPU.

The imitation shows that our calls fit that interface. It says nothing of CUDA's kernels.
"""

import functools

import numpy as np
import onnxruntime as ort
import pytest

import onnx_array as ox

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@functools.cache
def has_cuda():
    try:
        return ox.zeros(1, device="cuda").device == "cuda"
    except (ValueError, RuntimeError):
        return False


def real_cuda():
    return "cuda" if has_cuda() else pytest.skip("there is no CUDA device")


def any_cuda(monkeypatch):
    if not has_cuda():
        _imitate(monkeypatch)
    return "cuda"


def _imitate(monkeypatch):
    from_numpy, of_shape = ort.OrtValue.ortvalue_from_numpy, ort.OrtValue.ortvalue_from_shape_and_type
    replacements = {
        "get_available_providers": lambda: [CUDA, CPU],
        "preload_dlls": lambda: None,
        "InferenceSession": _Session,
        "OrtValue.ortvalue_from_numpy": lambda array, device="cpu", number=0: (
            from_numpy(array) if device == "cpu" else _DeviceValue.holding(from_numpy(array.copy()))
        ),
        "OrtValue.ortvalue_from_shape_and_type": lambda shape, dtype, device, number: _DeviceValue.holding(
            of_shape(shape, dtype)
        ),
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(f"onnxruntime.{name}", replacement)
    monkeypatch.delattr(ort, "copy_tensors", raising=False)  # the GPU wheel has no data transfer for it


class _DeviceValue(ort.OrtValue):
    @classmethod
    def holding(cls, value):
        value.__class__ = cls
        return value

    def device_name(self):
        return "cuda"

    def numpy(self):
        return super().numpy().copy()


class _Binding(ort.IOBinding):
    def __init__(self, session):
        super().__init__(session)
        self._devices = []

    def bind_output(self, name, device, number):
        self._devices.append(device)
        super().bind_output(name)

    def bind_ortvalue_output(self, name, value):
        self._devices.append(value.device_name())
        super().bind_ortvalue_output(name, value)

    def get_outputs(self):
        outputs = zip(super().get_outputs(), self._devices, strict=True)
        return [value if device == "cpu" else _DeviceValue.holding(value) for value, device in outputs]


class _Session(ort.InferenceSession):
    def __init__(self, model, options, providers, provider_options, **more):
        super().__init__(model, options, [CPU], **more)
        self._asked = dict(zip(providers, provider_options))

    def get_providers(self):
        return list(self._asked)

    def get_provider_options(self):
        return self._asked

    def io_binding(self):
        return _Binding(self)


class ImitatedArray:
    """Another library's CUDA array, which reaches the host in one of the ways that libraries offer."""

    def __init__(self, array, way_to_host):
        self._array, self._copies_by_dlpack = array, way_to_host == "dlpack"
        if not self._copies_by_dlpack:
            setattr(self, way_to_host, array.copy)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device is not None and not self._copies_by_dlpack:
            raise BufferError("this array cannot move")
        return (self._array if dl_device is None else np.array(self._array)).__dlpack__(**options)
