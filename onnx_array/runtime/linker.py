"""Compiling LLVM IR, and linking it into this process."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Mapping
from typing import Any

from ..codegen.kernel_code import OPTIMISE
from ..loops import target
from . import disk_cache
from .side_thread import is_main_thread, on_side_thread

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
_OPTIONS = {"opt": 2, "reloc": "pic", "codemodel": "small" if _HAS_JIT_LINK else "jitdefault", "jit": True}

_lock = threading.Lock()
_unwanted: list[Any] = []
_library_numbers = itertools.count()

if hasattr(os, "register_at_fork"):  # so that no child inherits LLVM in the middle of a compilation
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def _machine() -> Any:
    return (
        target.llvm_binding()
        .Target.from_default_triple()
        .create_target_machine(*target.processor(), **_OPTIONS)
    )


@functools.cache
def _toolchain() -> tuple[Any, ...]:
    """All that decides the machine code, but for its source."""
    import llvmlite

    versions = (
        sys.modules["onnx_array"].__version__,
        llvmlite.__version__,
        target.llvm_binding().llvm_version_info,
    )
    return versions, _machine().triple, target.processor(), _OPTIONS


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps 9 KB for each library that it ever had, so each serves only a few."""
    return target.llvm_binding().create_lljit_compiler(use_jit_link=_HAS_JIT_LINK)


class _Code:
    """Machine code, for as long as this object lives."""

    def __init__(self, library: Any, linker: Any) -> None:
        library.linker = linker  # which must outlive it
        # The next compilation frees it: a Ctrl-C in a finaliser could leave llvmlite's lock held.
        weakref.finalize(self, _unwanted.append, library).atexit = False


def try_compiler() -> None:
    """Raise if this process cannot compile and link code, as where memory may not be made executable."""
    compile_functions(_TRIAL, ("trial",), {})


def compile_functions(
    source: str, names: tuple[str, ...], imports: Mapping[str, int]
) -> tuple[Any, list[int]]:
    """Return an object that owns the machine code for as long as it lives, and the functions' addresses.

    `imports` has the addresses of the functions that it calls, but for the C library's.
    """
    work = functools.partial(_compile, source, names, imports, disk_cache.current())
    # Between two calls of llvmlite, Ctrl-C would free LLVM's objects out of order.
    return on_side_thread(work, "onnx_array compiler") if is_main_thread() else work()


def _emit(source: str) -> bytes:
    llvm, machine = target.llvm_binding(), _machine()
    # A context never frees its constants, so each module has its own.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if source.startswith(OPTIMISE):
            _optimise(module)
        return machine.emit_object(module)


def _optimise(module: Any) -> None:
    llvm = target.llvm_binding()
    with (
        llvm.create_pipeline_tuning_options(speed_level=2) as options,
        llvm.create_pass_builder(_machine(), options) as builder,
    ):
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        # Its own `close` frees nothing, which would leak 80 KB each time.
        llvm.newpassmanagers.NewPassManager._dispose(passes)
        passes.detach()


def _machine_code(source: str, cache: disk_cache.DiskCache | None) -> bytes:
    if cache is None:
        return _emit(source)
    key = disk_cache.key_of(_toolchain(), source)
    if (code := cache.get(key)) is None:
        cache.put(key, code := _emit(source))
    return code


def _compile(
    source: str, names: tuple[str, ...], imports: Mapping[str, int], cache: disk_cache.DiskCache | None
) -> tuple[Any, list[int]]:
    with _lock:
        while _unwanted:
            _unwanted.pop().close()
        code, number = _machine_code(source, cache), next(_library_numbers)
        library = target.llvm_binding().JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            library.export_symbol(name)
        for name, address in imports.items():
            library.import_symbol(name, address)
        linker = _linker(number // _LIBRARIES_PER_LINKER)
        linked = library.link(linker, f"loop{number}")
        return _Code(linked, linker), [linked[name] for name in names]
