"""Run every compiled loop on memory that lies against an unreadable page, so that a stray access crashes.

Each call of a kernel gets copies of its inputs, its outputs and its lists of addresses and sizes, whether
they came from the caller or from onnxruntime's arena. Arrays on its stack move too, as do those that a loop
allocates. It runs twice: with all these just after a guard page, and then just before one. A range that
threads could share is run in two halves, one after the other; only the shim's C functions use the pool.
Call from one thread at a time.
"""

import ctypes
import functools
import itertools
import math
import mmap
import re

import numpy as np

from onnx_array.codegen import ir_builder
from onnx_array.codegen.statements import storage
from onnx_array.runtime import kernels, shim

_LARGEST_BUFFER, _NEVER_SHARED = 1 << 27, 1 << 62
_WORD = ctypes.sizeof(ctypes.c_int64)
_ITEM_BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}
_at_end = ctypes.c_bool()
_depth = 0


class _Fence:
    """Memory between two guard pages. Only what is touched of it is ever mapped."""

    def __init__(self, length):
        length = -(-length // mmap.PAGESIZE) * mmap.PAGESIZE
        self._memory = np.frombuffer(mmap.mmap(-1, length + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE), "u1")
        self.start = self._memory.ctypes.data + mmap.PAGESIZE
        self.end = self.start + length
        for page in (self.start - mmap.PAGESIZE, self.end):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0) == 0


@functools.cache
def _fence(*identity):
    return _Fence(_LARGEST_BUFFER)


def _fenced_copy(identity, source, length):
    assert length <= _LARGEST_BUFFER
    fence = _fence(_depth, identity)
    return ctypes.memmove(fence.end - length if _at_end else fence.start, source, length)


def _in_halves(run, data, sizes, extent, grain):
    middle = extent // 2 // grain * grain
    return (middle and run(data, sizes, 0, middle)) or run(data, sizes, middle, extent)


@ctypes.CFUNCTYPE(ctypes.c_int64, shim.RunFunction, *shim.RunFunction._argtypes_[:2], *[ctypes.c_int64] * 3)
def _share(run, data, sizes, extent, work, grain):
    return _in_halves(run, data, sizes, extent, grain) if extent > 0 else 0


def _fenced_run(run, inputs, outputs, grain):
    types = [*inputs, *outputs]
    ends = list(itertools.accumulate((rank for _, rank in types), initial=0))

    def once(data, sizes, begin, end):
        lengths = [
            t.dtype.itemsize * math.prod(max(size, 0) for size in sizes[a:b])
            for t, (a, b) in zip(types, itertools.pairwise(ends))
        ]
        copies = [_fenced_copy(index, data[index], length) for index, length in enumerate(lengths)]
        addresses = (ctypes.c_void_p * (len(types) + 1))(*copies, data[len(types)])
        failure = _in_halves(
            run,
            ctypes.cast(_fenced_copy("data", addresses, ctypes.sizeof(addresses)), type(data)),
            ctypes.cast(_fenced_copy("sizes", sizes, ends[-1] * _WORD), type(sizes)),
            end,
            grain,
        )
        return failure, list(zip(data[: len(types)], copies, lengths))[len(inputs) :]

    def twice(*arguments):
        global _depth
        _depth += 1
        for side in (False, True) if _depth == 1 else (bool(_at_end),):
            _at_end.value = side
            failure, results = once(*arguments)
        for target, copy, length in results:
            ctypes.memmove(target, copy, length)
        _depth -= 1
        return failure

    return shim.RunFunction(twice)


_allocated = {}


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)
def _malloc(length):
    fence = _Fence(length)
    address = fence.end - length if _at_end else fence.start
    _allocated[address] = fence
    return address


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _free(address):
    _allocated.pop(address, None)


def allocations():
    """Return how many arrays loops have allocated and not freed."""
    return len(_allocated)


def _fence_the_heap():
    """Give each array of a loop exactly the room that it asks for."""
    storage.FIRST_CAPACITY, heap = 0, storage.HEAP.replace("shl i64 %had, 1", "add i64 0, 0")
    for name, function in (("malloc", _malloc), ("free", _free)):
        address = ctypes.cast(function, ctypes.c_void_p).value
        heap = re.sub(rf"(?<=call )(\w+) @{name}\b", rf"\1 inttoptr (i64 {address} to ptr)", heap)
    storage.HEAP = heap


class _FencedKernel(shim.Kernel):
    def __init__(self, inputs, outputs, plan, run, grain, owner):
        self._run = _fenced_run(run, inputs, outputs, grain)
        super().__init__(inputs, outputs, plan, self._run, _NEVER_SHARED, owner)


def install():
    """Call this before the process compiles its first loop."""
    make_slot, address_of, scratch = ir_builder.IRBuilder.slot, shim.address_of, []

    def with_our_share(symbol):
        return (
            ctypes.cast(_share, ctypes.c_void_p).value if symbol == "onnx_array.share" else address_of(symbol)
        )

    def make_fenced_slot(self, type_, initial=None):
        if not (array := re.fullmatch(r"\[(\d+) x (\w+)\]", type_)):
            return make_slot(self, type_, initial)
        length, name = int(array[1]) * _ITEM_BYTES[array[2]], f"%fenced{len(self._slots)}"
        scratch.append(fence := _Fence(length))
        flag, last, first = (
            f"ptr inttoptr (i64 {address} to ptr)"
            for address in (ctypes.addressof(_at_end), fence.end - length, fence.start)
        )
        self._slots.append(f"{name}.side = load i1, {flag}\n{name} = select i1 {name}.side, {last}, {first}")
        return name

    _fence_the_heap()
    kernels.Kernel, shim.address_of, ir_builder.IRBuilder.slot = (
        _FencedKernel,
        with_our_share,
        make_fenced_slot,
    )
