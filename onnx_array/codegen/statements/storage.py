"""Where the buffers of one function lie: in the kernel's arguments, on the stack, or on the heap.

A buffer on the heap has a slot with its address and capacity. It starts with a little room on the stack, and
only ever grows, so a loop allocates at most a few times however many steps it takes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator

from ...errors import Failure
from ...graph import sizes
from ...graph.node import BOOL, INT64
from ...loops.ir import Alloc, Buffer, Statement, Swap, statements_in
from ..frame import Frame
from ..ir_builder import Register, literal

FIRST_CAPACITY = 512
_LARGEST_ON_STACK, _MOST_STACK_BYTES = 1 << 12, 1 << 15
_MOST_BYTES = 2.0**60

HEAP = """declare ptr @malloc(i64)
declare void @free(ptr)
define private i1 @grow(ptr %slot, i64 %bytes, i1 %keeps) nounwind noinline optnone {
%capacity = getelementptr i64, ptr %slot, i64 1
%had = load i64, ptr %capacity
%twice = shl i64 %had, 1
%is_enough = icmp sgt i64 %twice, %bytes
%wanted = select i1 %is_enough, i64 %twice, i64 %bytes
%new = call ptr @malloc(i64 %wanted)
%failed = icmp eq ptr %new, null
br i1 %failed, label %end, label %move
move:
%old = load ptr, ptr %slot
%kept = select i1 %keeps, i64 %had, i64 0
call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 %kept, i1 false)
call void @release(ptr %slot)
store ptr %new, ptr %slot
store i64 %wanted, ptr %capacity
br label %end
end:
ret i1 %failed
}
define private void @release(ptr %slot) nounwind noinline optnone {
%capacity = getelementptr i64, ptr %slot, i64 1
%had = load i64, ptr %capacity
%is_on_heap = icmp sgt i64 %had, FIRST_CAPACITY
%old = load ptr, ptr %slot
%freed = select i1 %is_on_heap, ptr %old, ptr null
call void @free(ptr %freed)
ret void
}"""
MEMCPY = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"


class Storage:
    """`own` are the buffers that belong to this function. `outside` gives the address of any other."""

    def __init__(self, frame: Frame, own: Collection[Buffer], outside: Callable[[Buffer], str]) -> None:
        self._frame, self._f, self._own, self._outside = frame, frame.f, set(own), outside
        self._fixed: dict[Buffer, str] = {}
        self._slots: dict[Buffer, str] = {}
        self._loaded: dict[Buffer, str] = {}
        """The addresses that were loaded from slots, and are still valid here."""
        self._stack_bytes = 0

    def address(self, buffer: Buffer) -> str:
        self._place(buffer)
        if buffer in self._fixed:
            return self._fixed[buffer]
        if buffer not in self._loaded:
            self._loaded[buffer] = self._f.name(f"load ptr, ptr {self._slots[buffer]}")
        return self._loaded[buffer]

    def _place(self, buffer: Buffer) -> None:
        if buffer in self._fixed or buffer in self._slots:
            return
        f, most = self._f, sizes.bounds(buffer.size * buffer.dtype.itemsize)[1]
        if buffer not in self._own or buffer.argument is not None:
            self._fixed[buffer] = self._outside(buffer)
        elif not buffer.moves and most <= min(_LARGEST_ON_STACK, _MOST_STACK_BYTES - self._stack_bytes):
            self._stack_bytes += max(int(most), 0)
            self._fixed[buffer] = f.slot(f"[{max(int(most), 0)} x i8]")
        else:
            f.declarations[MEMCPY] = f.declarations[HEAP.replace("FIRST_CAPACITY", str(FIRST_CAPACITY))] = (
                None
            )
            slot = self._slots[buffer] = f.at_entry("alloca [2 x i64]")
            f.do_at_entry(f"store ptr {f.slot(f'[{FIRST_CAPACITY} x i8]')}, ptr {slot}")
            f.do_at_entry(
                f"store i64 {FIRST_CAPACITY}, ptr {f.at_entry(f'getelementptr i64, ptr {slot}, i64 1')}"
            )

    def allocate(self, statement: Alloc) -> None:
        f, frame, buffer = self._f, self._frame, statement.buffer
        self._place(buffer)
        if buffer not in self._slots:
            return
        slot, length = self._slots[buffer], sizes.product(statement.shape) * buffer.dtype.itemsize
        failure = Failure(MemoryError, "cannot allocate an array in this loop", statement.source)
        if sizes.bounds(length)[1] > _MOST_BYTES:
            frame.fail_if(f.binary("fcmp ogt", frame.estimate(length), _MOST_BYTES), failure)
        wanted = frame.evaluate(length)
        capacity = Register(f.name(f"load i64, ptr {f.offset(slot, INT64, literal(1))}"), INT64)
        with f.when(f.binary("icmp sgt", wanted, capacity), is_rare=True):
            failed = f.name(f"call i1 @grow(ptr {slot}, {wanted}, i1 {str(statement.keeps).lower()})")
            frame.fail_if(Register(failed, BOOL), failure)
        self._loaded.pop(buffer, None)

    def swap(self, statement: Swap) -> None:
        buffers = statement.first, statement.second
        for buffer in buffers:
            self._place(buffer)
            self._loaded.pop(buffer, None)
        slots = [self._slots[buffer] for buffer in buffers]
        contents = [self._f.name(f"load {{ptr, i64}}, ptr {slot}") for slot in slots]
        for slot, content in zip(slots, reversed(contents)):
            self._f.do(f"store {{ptr, i64}} {content}, ptr {slot}")

    def before(self, statement: Statement) -> None:
        """Load, ahead of a loop or a branch, the addresses that it does not change."""
        inside = list(statements_in(*statement.blocks()))
        moved = {view.buffer for x in inside if isinstance(x, Alloc | Swap) for view in x.writes()}
        self._loaded = {buffer: name for buffer, name in self._loaded.items() if buffer not in moved}
        for buffer in dict.fromkeys(view.buffer for x in inside for view in (*x.reads(), *x.writes())):
            if buffer in self._slots and buffer not in moved:
                self.address(buffer)

    @contextlib.contextmanager
    def within_a_block(self) -> Iterator[None]:
        outer = dict(self._loaded)
        yield
        self._loaded = outer

    def release(self) -> None:
        for slot in self._slots.values():
            self._f.do(f"call void @release(ptr {slot})")
