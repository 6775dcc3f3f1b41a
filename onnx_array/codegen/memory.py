"""Loads and stores of vectors, at any stride. A lane that its mask turns off touches no memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..graph.node import BOOL
from ..loops import target
from ..loops.schedule import LONGEST_SHUFFLED_STRIDE
from .ir_builder import BYTE, IRBuilder, Register, element_type, literal, sequence, suffix, type_of

_WIDEST_TILE = 16


@dataclasses.dataclass
class Place:
    """Elements of a buffer: lane `k` is at `position + k * stride`, or at lane `k` of `position`."""

    base: str
    position: Register
    lanes: int = 1
    stride: Register | None = None

    def known_stride(self) -> int | None:
        return None if self.stride is None else self.stride.literal

    def at(self, f: IRBuilder, dtype: np.dtype, shift: int = 0) -> str:
        return f.offset(self.base, dtype, f.add(self.position, shift) if shift else self.position)

    def each(self, f: IRBuilder, dtype: np.dtype) -> str:
        """Return a vector of every lane's address."""
        base, positions = self.base, self.position
        if self.stride is not None:
            base, positions = self.at(f, dtype), f.mul(sequence(range(self.lanes)), self.stride)
        return f"<{self.lanes} x ptr> {f.offset(base, dtype, positions)}"


def load(f: IRBuilder, place: Place, dtype: np.dtype, mask: Register | None) -> Register:
    if dtype == BOOL:
        return f.binary("icmp ne", load(f, place, BYTE, mask), 0)
    lanes, stride = place.lanes, place.known_stride()
    if lanes == 1 or (stride == 1 and mask is not None and mask.lanes == 1):
        address = place.at(f, dtype)
        if mask is not None:  # read zeros elsewhere; a masked load of an unmapped page is slow
            zeros = f.slot(type_of(dtype, lanes), initial="zeroinitializer")
            address = f.name(f"select {f.any(mask)}, ptr {address}, ptr {zeros}")
        return _load_run(f, address, dtype, lanes, None)
    mask = mask and f.splat(mask, lanes)
    if stride == 1:
        return _load_run(f, place.at(f, dtype), dtype, lanes, mask)
    if stride == -1:
        run = _load_run(f, place.at(f, dtype, 1 - lanes), dtype, lanes, mask and _reversed(f, mask))
        return _reversed(f, run)
    if mask is None and stride is not None and 1 < stride <= LONGEST_SHUFFLED_STRIDE:
        result = None
        for start in _run_starts(lanes, stride):
            run = _load_run(f, place.at(f, dtype, start), dtype, lanes, None)
            picks = [
                lanes + k * stride - start if 0 <= k * stride - start < lanes else k for k in range(lanes)
            ]
            result = f.shuffle(result or run, run, picks)
        assert result is not None
        return result
    arguments = place.each(f, dtype), "i32 1", mask or literal(True, BOOL, lanes), literal(0, dtype, lanes)
    name = f"llvm.masked.gather.{suffix(dtype, lanes)}.v{lanes}p0"
    return Register(f.call(name, type_of(dtype, lanes), *arguments), dtype, lanes)


def store(f: IRBuilder, place: Place, value: Register, mask: Register | None) -> None:
    lanes, stride = place.lanes, place.known_stride()
    value = f.splat(f.convert("zext", value, BYTE) if value.dtype == BOOL else value, lanes)
    if lanes == 1 or stride == 1:
        _store_run(f, place.at(f, value.dtype), value, mask)
    elif mask is None and stride is not None and 1 < stride <= LONGEST_SHUFFLED_STRIDE:
        for start in range(0, lanes * stride, lanes):
            picks = [None if (start + k) % stride else (start + k) // stride for k in range(lanes)]
            used = sequence([pick is not None for pick in picks], BOOL)
            _store_run(f, place.at(f, value.dtype, start), f.shuffle(value, None, picks), used)
    else:
        name = f"llvm.masked.scatter.{suffix(value.dtype, lanes)}.v{lanes}p0"
        f.call(name, "void", value, place.each(f, value.dtype), "i32 1", mask or literal(True, BOOL, lanes))


def store_interleaved(f: IRBuilder, place: Place, parts: Sequence[Register]) -> None:
    """Store two to four vectors, such that each lane's elements lie side by side from its place on."""
    lanes, count = place.lanes, len(parts)
    a, b, c, d = (f.splat(x, lanes) for x in (*parts, *parts)[:4])
    halves = f.shuffle(a, b, range(2 * lanes)), f.shuffle(c, d, range(2 * lanes))
    rows = f.shuffle(*halves, [k % count * lanes + k // count for k in range(count * lanes)])
    store(f, Place(place.base, place.position, rows.lanes, literal(1)), rows, None)


def can_transpose(place: Place, dtype: np.dtype, width: int) -> bool:
    is_strided = place.lanes > 1 and place.stride is not None and place.known_stride() not in (1, -1)
    return is_strided and dtype.itemsize >= 4 and width.bit_count() == 1 and 1 < width <= _WIDEST_TILE


def transposed(f: IRBuilder, place: Place, dtype: np.dtype, width: int, used: Register) -> Place:
    """Copy to the stack the `used` elements from each lane's place on, so that the lanes lie side by side."""
    assert place.stride is not None
    mask = None if used.literal == width else f.binary("icmp slt", sequence(range(width)), used)
    starts = (f.add(place.position, f.mul(place.stride, k)) for k in range(place.lanes))
    runs = [_load_run(f, f.offset(place.base, dtype, start), dtype, width, mask) for start in starts]
    interleaved, half = [k // 2 + k % 2 * width for k in range(2 * width)], place.lanes // 2
    for _ in range(half.bit_length()):
        pairs = zip(runs[:half], runs[half:])
        runs = [f.shuffle(a, b, interleaved[at : at + width]) for a, b in pairs for at in (0, width)]
    tile = Place(
        f.slot(f"[{place.lanes * width} x {element_type(dtype)}]"), literal(0), place.lanes, literal(1)
    )
    for index, run in enumerate(runs):
        _store_run(f, tile.at(f, dtype, index * width), run, None)
    return tile


def prefetch(f: IRBuilder, place: Place, dtype: np.dtype, distance: int, for_writing: bool) -> None:
    """Ask for the cache lines that are needed later. Hardware does too, but stops at each page's end."""
    stride = place.known_stride()
    if stride is not None and 1 <= stride <= LONGEST_SHUFFLED_STRIDE:
        for ahead in range(0, place.lanes * stride * dtype.itemsize, target.LINE_BYTES):
            address = place.at(f, dtype, (distance + ahead) // dtype.itemsize)
            prefetch_line(f, address, for_writing)


def prefetch_line(f: IRBuilder, address: str, for_writing: bool) -> None:
    f.call("llvm.prefetch.p0", "void", f"ptr {address}", f"i32 {int(for_writing)}", "i32 3", "i32 1")


def _run_starts(lanes: int, stride: int) -> list[int]:
    """Cover the strided elements with whole vectors. The last ends on the last element, and so in bounds."""
    last = (lanes - 1) * stride + 1 - lanes
    return [*range(0, last, lanes), last]


def _reversed(f: IRBuilder, x: Register) -> Register:
    return f.shuffle(x, None, range(x.lanes)[::-1])


def _load_run(f: IRBuilder, address: str, dtype: np.dtype, lanes: int, mask: Register | None) -> Register:
    vector = type_of(dtype, lanes)
    if mask is None:
        return Register(f.name(f"load {vector}, ptr {address}, align 1"), dtype, lanes)
    arguments = f"ptr {address}", "i32 1", mask, literal(0, dtype, lanes)
    return Register(f.call(f"llvm.masked.load.{suffix(dtype, lanes)}.p0", vector, *arguments), dtype, lanes)


def _store_run(f: IRBuilder, address: str, value: Register, mask: Register | None) -> None:
    if mask is None:
        f.do(f"store {value}, ptr {address}, align 1")
        return
    if target.has_cheap_masks() and element_type(value.dtype) in ("i8", "i16", "i32"):
        # Seeing a mask of one lane, LLVM 22 stores an integer that was just narrowed at its former width.
        mask = f.hidden(mask)
    name = f"llvm.masked.store.{suffix(value.dtype, value.lanes)}.p0"
    f.call(name, "void", value, f"ptr {address}", "i32 1", mask)
