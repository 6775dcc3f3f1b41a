"""This processor, and compiling LLVM IR for it."""

from __future__ import annotations

import functools
import itertools
import os
import platform
import queue
import sys
import threading
import weakref
from typing import Any

LINE_BYTES = 64

# Like a loop, it needs the C library, and on Windows the routine that probes a large frame.
_TRIAL = """define double @trial(double %x) nounwind noinline optnone {
%room = alloca [8192 x i8]
%rest = frem double %x, %x
store double %rest, ptr %room
ret double %rest
}"""

# JITLink keeps code and constants together. The older linker aborts if they land 2 GB apart, so on
# Windows, where llvmlite has no other, addresses must be of full width.
_HAS_JIT_LINK = sys.platform != "win32"
_LIBRARIES_PER_LINKER = 32

_lock = threading.Lock()
_unwanted: list[Any] = []
_library_numbers = itertools.count()

if hasattr(os, "register_at_fork"):  # so that no child inherits LLVM in the middle of a compilation
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
def processor() -> tuple[str, str]:
    """Return LLVM's name for the processor, and its features."""
    llvm = _llvm()
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        return llvm.get_host_cpu_name(), ""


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
    return _has("f16c") or platform.machine().lower() in ("aarch64", "arm64")


@functools.cache
def _machine() -> Any:
    name, features = processor()
    return (
        _llvm()
        .Target.from_default_triple()
        .create_target_machine(
            name, features, opt=2, reloc="pic", codemodel="small" if _HAS_JIT_LINK else "jitdefault", jit=True
        )
    )


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps 9 KB for each library that it ever had, so each serves only a few."""
    return _llvm().create_lljit_compiler(use_jit_link=_HAS_JIT_LINK)


class _Code:
    """Machine code, for as long as this object lives."""

    def __init__(self, library: Any, linker: Any) -> None:
        library.linker = linker  # which must outlive it
        # The next compilation frees it: a Ctrl-C in a finaliser could leave llvmlite's lock held.
        weakref.finalize(self, _unwanted.append, library).atexit = False


def try_compiler() -> None:
    """Raise if this process cannot compile and link code, as where memory may not be made executable."""
    compile_functions(_TRIAL, ("trial",))


def compile_functions(source: str, names: tuple[str, ...]) -> tuple[Any, list[int]]:
    """Return an object that owns the machine code for as long as it lives, and the functions' addresses."""
    if threading.current_thread() is not threading.main_thread():
        return _compile(source, names)
    # Only the main thread gets Ctrl-C, which between two calls would free LLVM's objects out of order.
    outcome: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def work() -> None:
        try:
            outcome.put(_compile(source, names))
        except Exception as error:
            outcome.put(error)

    thread = threading.Thread(target=work, name="onnx_array compiler")
    try:
        thread.start()
    except RuntimeError:  # the interpreter is exiting, or has no thread to give
        return _compile(source, names)
    thread.join()
    if isinstance(result := outcome.get(), Exception):
        raise result
    return result


def _compile(source: str, names: tuple[str, ...]) -> tuple[Any, list[int]]:
    with _lock:
        while _unwanted:
            _unwanted.pop().close()
        llvm, machine, number = _llvm(), _machine(), next(_library_numbers)
        # A context never frees its constants, so each module has its own.
        with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            code = machine.emit_object(module)
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            library.export_symbol(name)
        linker = _linker(number // _LIBRARIES_PER_LINKER)
        linked = library.link(linker, f"loop{number}")
        return _Code(linked, linker), [linked[name] for name in names]
