"""Matrix products on the shim's threads, a tile of the result at a time in registers.

A task is a block of the result. For each stretch of the inner dimension it packs its part of the right
operand onto the stack, and then streams the left operand's rows past that. The order of each sum does not
depend on how the blocks fall.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size
from ...loops import target
from .. import memory
from ..frame import Frame
from ..ir_builder import IRBuilder, Register, Variable, element_type, literal
from ..memory import Place
from .node import Writer, require_equal, results_of
from .stacks import Axes, broadcast, item_addresses, stacks_of

_PACKED_BYTES = 1 << 17  # stays in the L2 cache, and suits the stack of any thread
_STRETCH, _STRETCH_FOR_FEW_ROWS, _FEW_ROWS = 256, 32, 32
_BLOCK_ROWS = 256  # so many make up for the cost of packing
_ENOUGH_TASKS, _SMALLEST_BLOCK = 4, 64


class _Layout(NamedTuple):
    tile_rows: int
    vectors: int
    """In each row of a tile."""
    lanes: int
    block_rows: int
    block_columns: int
    stretch: int

    @property
    def tile_columns(self) -> int:
        return self.vectors * self.lanes


def _even_share(length: Size, most: int, multiple: int) -> int:
    """Return a block's length, at most about `most`, that splits `length` evenly if that is known."""
    if isinstance(length, int):
        most = -(-length // -(-length // most))
    return -(-most // multiple) * multiple


def _layout(node: Node) -> _Layout:
    ((dtype, (*batch, rows, columns)),) = results_of(node)
    lanes, registers = target.vector_bytes() // dtype.itemsize, target.vector_registers()
    is_short = sizes.bounds(rows)[1] <= _FEW_ROWS
    tile_rows = _even_share(rows, 6, 1) if is_short else 6
    vectors = min((registers - 1) // (tile_rows + 1), 4)
    vectors = min(
        (n for n in range(2, vectors + 1)), key=lambda n: (_padded(columns, n * lanes) * (8 + 1 / n), -n)
    )
    vectors = 1 if sizes.bounds(columns)[1] <= lanes else vectors
    # With few rows the time goes into reading the right operand, which is quickest in long runs.
    stretch, packed = (_STRETCH_FOR_FEW_ROWS, _PACKED_BYTES // 4) if is_short else (_STRETCH, _PACKED_BYTES)
    height, width = _BLOCK_ROWS, packed // stretch // dtype.itemsize

    def is_coarse() -> bool:
        count = sizes.estimate(sizes.product(batch))
        return (
            count * -(-sizes.estimate(rows) // height) * -(-sizes.estimate(columns) // width) < _ENOUGH_TASKS
        )

    while width > _SMALLEST_BLOCK and is_coarse():
        width //= 2
    while height > _SMALLEST_BLOCK and is_coarse():
        height //= 2
    block = _even_share(rows, height, tile_rows), _even_share(columns, width, vectors * lanes)
    return _Layout(tile_rows, vectors, lanes, *block, stretch)


def _padded(length: Size, multiple: int) -> int:
    return -(-length // multiple) * multiple if isinstance(length, int) else 1


@dataclasses.dataclass(frozen=True)
class Product(Writer):
    axes: tuple[Axes, ...]

    def _blocks(self, node: Node) -> tuple[Size, Size]:
        layout, (*_, rows, columns) = _layout(node), results_of(node)[0].shape
        return sizes.divide_up(rows, layout.block_rows), sizes.divide_up(columns, layout.block_columns)

    def extent(self, node: Node) -> Size:
        return sizes.product((*results_of(node)[0].shape[:-2], *self._blocks(node)))

    def work(self, node: Node) -> Size:
        a, b, c = stacks_of(node, self.axes)
        multiplications = sizes.product(c.shape) * a.shape[-1]
        return multiplications // (2 * _layout(node).lanes) + sizes.product(b.shape) + sizes.product(c.shape)

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, layout, ((dtype, (*batch, rows, columns)),) = frame.f, _layout(node), results_of(node)
        a, b, _ = stacks = broadcast(frame, node, stacks_of(node, self.axes), tuple(batch))
        require_equal(frame, node, a.shape[-1], b.shape[-2])
        strides = [[frame.evaluate(stride // dtype.itemsize) for stride in x.strides[-2:]] for x in stacks]
        down, across = map(frame.evaluate, self._blocks(node))
        with f.counting(begin, end, 1) as task:
            band = f.binary("udiv", task, across)
            row = f.mul(f.binary("urem", band, down), layout.block_rows)
            column = f.mul(f.binary("urem", task, across), layout.block_columns)
            addresses = item_addresses(frame, buffers, stacks, tuple(batch), f.binary("udiv", band, down))
            left, right, result = (_Matrix(f, x, dtype, *steps) for x, steps in zip(addresses, strides))
            _Block(
                f,
                layout,
                _up_to(f, layout.block_rows, frame.evaluate(rows), row),
                _up_to(f, layout.block_columns, frame.evaluate(columns), column),
            ).multiply(
                left.moved(row, 0),
                right.moved(0, column),
                result.moved(row, column),
                frame.evaluate(a.shape[-1]),
            )


def _up_to(f: IRBuilder, most: int, end: Register, start: Register) -> Register:
    return f.min(f.sub(end, start), most)


class _Matrix(NamedTuple):
    f: IRBuilder
    address: str
    dtype: np.dtype
    down: Register
    across: Register

    def moved(self, row: Register | int, column: Register | int) -> _Matrix:
        f = self.f
        position = f.add(f.mul(self.down, row), f.mul(self.across, column))
        return self._replace(address=f.offset(self.address, self.dtype, position))

    def run(self, row: Register | int, column: Register | int, lanes: int) -> Place:
        return Place(self.moved(row, column).address, literal(0), lanes, self.across)


class _Block:
    def __init__(self, f: IRBuilder, layout: _Layout, height: Register, width: Register) -> None:
        self._f, self._layout, self._height, self._width = f, layout, height, width

    def multiply(self, left: _Matrix, right: _Matrix, result: _Matrix, depth: Register) -> None:
        f, layout, dtype = self._f, self._layout, result.dtype
        packed = f.slot(f"[{layout.stretch * layout.block_columns} x {element_type(dtype)}]")
        panels = _Matrix(f, packed, dtype, literal(layout.tile_columns), literal(1))
        # An empty inner dimension takes one stretch too, which writes the zeros.
        with f.counting(literal(0), f.max(depth, 1), layout.stretch) as start:
            length = _up_to(f, layout.stretch, depth, start)
            self._pack(right.moved(start, 0), panels, length)
            with (
                f.counting(literal(0), self._height, layout.tile_rows) as row,
                f.counting(literal(0), self._width, layout.tile_columns) as column,
            ):
                sums = self._tile(left.moved(0, start), row, self._panel(panels, column), length)
                self._store(sums, result.moved(row, column), row, column, f.binary("icmp ne", start, 0))

    def _panel(self, panels: _Matrix, column: Register) -> _Matrix:
        return panels.moved(0, self._f.mul(column, self._layout.stretch))

    def _within(self, column: Register) -> Register:
        return self._f.first_lanes(self._f.sub(self._width, column), self._layout.lanes)

    def _pack(self, right: _Matrix, panels: _Matrix, length: Register) -> None:
        """Copy each tile's columns into a panel of its own, and fill the last up with zeros."""
        f, layout = self._f, self._layout
        with (
            f.counting(literal(0), length, 1) as k,
            f.counting(literal(0), self._width, layout.tile_columns) as column,
        ):
            for first in range(0, layout.tile_columns, layout.lanes):
                at = f.add(column, first)
                values = memory.load(f, right.run(k, at, layout.lanes), right.dtype, self._within(at))
                memory.store(f, self._panel(panels, column).run(k, first, layout.lanes), values, None)

    def _tile(self, left: _Matrix, row: Register, panel: _Matrix, length: Register) -> list[list[Register]]:
        """Rows beyond the block repeat its last."""
        f, layout, dtype = self._f, self._layout, left.dtype
        last = f.sub(self._height, 1)
        rows = [left.moved(f.min(f.add(row, i), last), 0) for i in range(layout.tile_rows)]
        sums = [[Variable(f, literal(0, dtype, layout.lanes)) for _ in range(layout.vectors)] for _ in rows]
        with f.counting(literal(0), length, 1) as k:
            firsts = range(0, layout.tile_columns, layout.lanes)
            vectors = [memory.load(f, panel.run(k, first, layout.lanes), dtype, None) for first in firsts]
            for source, totals in zip(rows, sums):
                factor = f.splat(memory.load(f, source.run(0, k, 1), dtype, None), layout.lanes)
                for vector, total in zip(vectors, totals):
                    if dtype.kind == "f":
                        total.set(f.intrinsic("fmuladd", factor, vector, total.get()))
                    else:
                        total.set(f.add(f.mul(factor, vector), total.get()))
        return [[total.get() for total in totals] for totals in sums]

    def _store(
        self, sums: list[list[Register]], tile: _Matrix, row: Register, column: Register, adds: Register
    ) -> None:
        f, layout, dtype = self._f, self._layout, tile.dtype
        add = "fadd" if dtype.kind == "f" else "add"
        firsts = range(0, layout.tile_columns, layout.lanes)
        height = _up_to(f, layout.tile_rows, self._height, row)
        is_whole = f.binary(
            "and",
            f.binary("icmp eq", height, layout.tile_rows),
            f.binary("icmp eq", _up_to(f, layout.tile_columns, self._width, column), layout.tile_columns),
        )
        with f.when(is_whole):
            for index, totals in enumerate(sums):
                for first, total in zip(firsts, totals):
                    place = tile.run(index, first, layout.lanes)
                    before = f.select(adds, memory.load(f, place, dtype, None), 0)
                    memory.store(f, place, f.binary(add, before, total), None)
        with f.when(f.binary("xor", is_whole, True)):  # through the stack, to keep the code short
            room = f.slot(f"[{layout.tile_rows * layout.tile_columns} x {element_type(dtype)}]")
            spilled = _Matrix(f, room, dtype, literal(layout.tile_columns), literal(1))
            for index, totals in enumerate(sums):
                for first, total in zip(firsts, totals):
                    memory.store(f, spilled.run(index, first, layout.lanes), total, None)
            with (
                f.counting(literal(0), height, 1) as i,
                f.counting(literal(0), _up_to(f, layout.tile_columns, self._width, column), 1) as j,
            ):
                before, total = (memory.load(f, x.run(i, j, 1), dtype, None) for x in (tile, spilled))
                memory.store(f, tile.run(i, j, 1), f.binary(add, f.select(adds, before, 0), total), None)
