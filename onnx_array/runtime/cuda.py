"""What onnxruntime's CUDA provider needs that the others do not."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .release import onnxruntime_release

if TYPE_CHECKING:
    import onnxruntime as ort

PROVIDER = "CUDAExecutionProvider"
DEFAULT_OPTIONS = {"use_tf32": "0"}  # TF32 would round the factors of a float32 product to 11 bits

# The two packages write the same files, so removing or installing one breaks the other.
INSTALL = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'
WHEN_MISSING = f"For CUDA, run: {INSTALL}"
WHEN_NOT_STARTING = f"CUDA needs NVIDIA's driver, and the libraries that this installs: {INSTALL}"


@functools.cache
def load_libraries() -> None:
    """The provider does not find the NVIDIA libraries that pip has installed."""
    import onnxruntime as ort

    ort.preload_dlls()


def shared_value(array: Any) -> ort.OrtValue | None:
    """Return a value in the memory of another library's array, or None if onnxruntime cannot hold it there.

    It takes no strides, no complex numbers, and before 1.32 no bools.
    """
    import onnxruntime as ort
    from onnxruntime.capi import _pybind_state  # only from 1.26 on has the public class a `from_dlpack`

    if getattr(array, "is_neg", bool)():  # PyTorch's pending negation is lost in DLPack
        return None
    try:
        return ort.OrtValue(_pybind_state.OrtValue.from_dlpack(array.__dlpack__()))
    except (BufferError, RuntimeError, TypeError):
        return None


def capsule_of(value: ort.OrtValue) -> Any:
    """Return a DLPack capsule, or None for bools before onnxruntime 1.32, which would arrive as uint8."""
    is_mislabelled = value.data_type() == "tensor(bool)" and onnxruntime_release() < (1, 32)
    return None if is_mislabelled else value._get_c_value().__dlpack__()


def copy_within_device(target: ort.OrtValue, source: ort.OrtValue) -> None:
    """`copy_tensors` needs a data transfer that only plug-ins register."""
    target.update_inplace(source if onnxruntime_release() >= (1, 26) else source.numpy())
