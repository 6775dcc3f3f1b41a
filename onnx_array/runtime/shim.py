"""The Python side of shim.c: finding the library, and its table of kernels."""

from __future__ import annotations

import ctypes
import functools
import importlib
import itertools
import secrets
import warnings
import weakref
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from onnx import helper

from ..codegen.kernel_code import MAX_BUFFERS, BufferType
from ..locks import Lock
from . import linker

TABLE_SIZE, MAX_SIZES = 1 << 20, 4096

_POINTERS, _INTS = ctypes.POINTER(ctypes.c_void_p), ctypes.POINTER(ctypes.c_int64)
PlanFunction = ctypes.CFUNCTYPE(ctypes.c_int64, _POINTERS, _INTS, _INTS)
RunFunction = ctypes.CFUNCTYPE(ctypes.c_int64, _POINTERS, _INTS, ctypes.c_int64, ctypes.c_int64)


class _Entry(ctypes.Structure):
    _fields_ = (
        ("key", ctypes.c_int64),
        ("inputs", ctypes.c_int64),
        ("outputs", ctypes.c_int64),
        ("grain", ctypes.c_int64),
        ("types", ctypes.POINTER(ctypes.c_int32)),
        ("ranks", ctypes.POINTER(ctypes.c_int32)),
        ("item_sizes", ctypes.POINTER(ctypes.c_int32)),
        ("plan", PlanFunction),
        ("run", RunFunction),
    )


_loading = Lock()
_new_slots = itertools.count()
_freed_slots: list[int] = []


def extension() -> ModuleType:
    try:
        return importlib.import_module("._shim", __package__)
    except ModuleNotFoundError:
        reason = "its C shim was not built; reinstall it with a C compiler and pip's --no-cache-dir"
        raise ModuleNotFoundError(reason) from None


def library_path() -> str:
    return str(extension().__file__)


@functools.cache
def _load() -> ctypes.CDLL | None:
    import onnxruntime as ort

    try:
        library = ctypes.CDLL(library_path())
        library.set_kernel.argtypes, library.set_kernel.restype = (ctypes.c_int64, ctypes.c_void_p), None
        ort.SessionOptions().register_custom_ops_library(library_path())
        linker.try_compiler()
    except Exception as error:
        warnings.warn(f"onnx_array runs without fused loops, and so more slowly: {error}", RuntimeWarning, 2)
        return None
    return library


def is_available() -> bool:
    """Whether fused loops can run. The first answer of no comes with a warning that says why."""
    with _loading.held():
        return _load() is not None


def address_of(symbol: str) -> int:
    """Return where the C function lies that kernels call as "onnx_array.<name>"."""
    return _address(getattr(_load(), symbol.replace(".", "_")))


def stop_when(flag: ctypes.c_bool) -> None:
    """Make the loops that kernels run on this thread give up once `flag` is set."""
    if (library := _load()) is not None:
        library.set_stop_flag(ctypes.byref(flag))


class Kernel:
    """An entry in the shim's table, for as long as this object lives. `owner` keeps its code alive."""

    def __init__(
        self,
        inputs: Sequence[BufferType],
        outputs: Sequence[BufferType],
        plan: Any,
        run: Any,
        grain: int,
        owner: Any,
    ) -> None:
        library, buffers = _load(), [*inputs, *outputs]
        ranks = [buffer.rank for buffer in buffers]
        assert library is not None and len(buffers) <= MAX_BUFFERS and sum(ranks) <= MAX_SIZES
        try:
            slot = _freed_slots.pop()
        except IndexError:
            slot = next(_new_slots)
        if slot >= TABLE_SIZE:
            raise MemoryError(f"more than {TABLE_SIZE} fused loops are alive at once")
        self.key = secrets.randbits(42) * TABLE_SIZE + slot  # a saved model cannot hit on a later kernel
        self.run_address = _address(run)
        int_array = ctypes.c_int32 * len(buffers)
        types = int_array(*(helper.np_dtype_to_tensor_dtype(buffer.dtype) for buffer in buffers))
        item_sizes = int_array(*(buffer.dtype.itemsize for buffer in buffers))
        entry = _Entry(
            self.key, len(inputs), len(outputs), grain, types, int_array(*ranks), item_sizes, plan, run
        )
        library.set_kernel(self.key, ctypes.addressof(entry))
        weakref.finalize(self, _release, library, slot, entry, owner).atexit = False


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _release(library: ctypes.CDLL, slot: int, *kept_until_now: Any) -> None:
    library.set_kernel(slot, None)
    _freed_slots.append(slot)
