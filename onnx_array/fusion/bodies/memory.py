"""The buffers of one block: allocating, reusing, copying and moving them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import Location
from ...graph import sizes
from ...graph.node import ArrayType
from ...graph.sizes import Size
from ...loops.ir import Alloc, Block, Buffer, Copy, Store, Swap, View, is_tiny


class Move(NamedTuple):
    target: Buffer
    source: Buffer
    type: ArrayType


class Memory:
    """`owned` are the buffers from around the block that it may overwrite."""

    def __init__(self, owned: Iterable[Buffer] = ()) -> None:
        self.block = Block()
        self.source: Location | None = None
        """The line that is being compiled."""
        self._owned = set(owned)
        self._spare: list[Buffer] = []

    def owns(self, buffer: Buffer) -> bool:
        return buffer in self._owned

    def declare(self, type_: ArrayType) -> Buffer:
        """Return a new buffer that has no memory yet."""
        self.block.buffers.append(buffer := Buffer(type_.dtype, sizes.product(type_.shape)))
        self._owned.add(buffer)
        return buffer

    def allocate(self, type_: ArrayType) -> Buffer:
        wanted = type_.dtype, sizes.product(type_.shape)
        buffer = next((x for x in self._spare if (x.dtype, x.size) == wanted and not x.moves), None)
        if buffer is not None:
            self._spare.remove(buffer)
            return buffer
        self.block.add(Alloc(buffer := self.declare(type_), type_.shape, self.source))
        return buffer

    def release(self, buffer: Buffer) -> None:
        """Let a later array have the memory. Tiny buffers are not reused, as they may be in registers."""
        if buffer in self.block.buffers and not is_tiny(buffer.size) and buffer not in self._spare:
            self._spare.append(buffer)

    def resize(self, buffer: Buffer, type_: ArrayType, *, keeps: bool) -> None:
        buffer.moves = True
        self.block.add(Alloc(buffer, type_.shape, self.source, keeps))

    def copy(self, target: Buffer, source: Buffer, count: Size, row: Size | None = None) -> None:
        """Copy `count` elements, to the start of `target` or to one of its rows of that length."""
        rows: tuple[Size, ...] = (target.size // count if count else 0, count)
        if not is_tiny(count):
            self.block.add(Copy(View(target) if row is None else View(target, rows, (row,)), source, count))
            return
        for at in range(sizes.estimate(count)):
            element = View.flat(target, at) if row is None else View(target, rows, (row, at))
            self.block.add(Store(element, self.block.load(View.flat(source, at))))

    def copy_of(self, source: Buffer, type_: ArrayType) -> Buffer:
        self.copy(buffer := self.allocate(type_), source, sizes.product(type_.shape))
        return buffer

    def move(self, moves: Iterable[Move]) -> None:
        """Do the moves as if all at once: one move's target may be another's source."""
        moves = list(moves)
        readers = Counter(move.source for move in moves)
        stores: list[Store] = []
        swaps: dict[Buffer, Buffer] = {}
        for target, source, type_ in (move for move in moves if move.target is not move.source):
            count = sizes.product(type_.shape)
            if is_tiny(target.size) and is_tiny(count) and not target.moves:
                elements = range(sizes.estimate(count))
                stores += (
                    Store(View.flat(target, at), self.block.load(View.flat(source, at))) for at in elements
                )
            elif self.owns(source) and readers[source] == 1 and not is_tiny(source.size):
                swaps[target] = source
            elif readers[target]:
                swaps[target] = self.copy_of(source, type_)
            else:
                if target.moves:
                    self.resize(target, type_, keeps=False)
                self.copy(target, source, count)
        while swaps:
            target, source = swaps.popitem()
            if target is not source:
                target.moves = source.moves = True
                self.block.add(Swap(target, source))
                swaps = {other: source if held is target else held for other, held in swaps.items()}
        self.block.add(*stores)
