"""What the processor that loops are compiled for can do."""

from __future__ import annotations

import functools
import platform
from typing import Any

LINE_BYTES = 64


@functools.cache
def llvm_binding() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
def processor() -> tuple[str, str]:
    """Return LLVM's name for the processor, and its features."""
    llvm = llvm_binding()
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        return llvm.get_host_cpu_name(), ""


def is_arm() -> bool:
    return platform.machine().lower() in ("aarch64", "arm64")


def _has(feature: str) -> bool:
    return f"+{feature}" in _features()


@functools.cache
def _features() -> frozenset[str]:
    return frozenset(processor()[1].split(","))


def vector_bytes() -> int:
    return 64 if _has("avx512bw") else 32 if _has("avx2") else 16


def has_cheap_masks() -> bool:
    return _has("avx512bw")


def has_half() -> bool:
    """Whether float16 converts without a helper library, which there may be none of."""
    return _has("f16c") or is_arm()


def vector_registers() -> int:
    return 32 if _has("avx512bw") or is_arm() else 16
