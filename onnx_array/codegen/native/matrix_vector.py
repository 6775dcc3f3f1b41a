"""Large products with a vector. Memory limits them, and reading several rows at once is fastest."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size
from ...loops import target
from .. import memory
from ..accumulators import Accumulator
from ..frame import Frame
from ..ir_builder import IRBuilder, Register, literal
from ..memory import Place
from .node import Writer, require_equal, results_of

BLOCK_ROWS, BLOCK_LENGTH = 128, 1024
_TERMS_IN_A_RUN = 8  # as in NumPy's pairwise sum
_ROWS_AT_ONCE, _REGISTERS_PER_ROW = 4, 2
_STRETCH = 1 << 10  # of a row, after which its sum is set aside, so that rounding errors grow slowly


class _MatrixVector(Writer):
    """Its operands are the matrix and the vector."""

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * node.inputs[0].dtype.itemsize // 8


class RowSums(_MatrixVector):
    """`matrix @ vector`."""

    def extent(self, node: Node) -> Size:
        return node.inputs[0].shape[0]

    def grain(self, node: Node) -> int:
        return _ROWS_AT_ONCE

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (matrix, vector), dtype = frame.f, node.inputs, node.inputs[0].dtype
        require_equal(frame, node, matrix.shape[1], vector.size)
        width, lanes = frame.evaluate(vector.size), _lanes(dtype)
        with f.counting(begin, end, _ROWS_AT_ONCE) as first:
            rows = _rows_from(f, first, end)
            totals = [Accumulator(f, p.add, dtype, lanes) for _ in rows]
            with f.counting(literal(0), width, _STRETCH) as start:
                sums = [Accumulator(f, p.add, dtype, lanes) for _ in rows]
                stop = f.min(f.add(start, _STRETCH), width)
                for at, mask in _vectors(f, start, stop, lanes):
                    factors = _load(f, buffers[1], at, dtype, mask)
                    for row, sum_ in zip(rows, sums):
                        elements = _load(f, buffers[0], f.add(f.mul(row, width), at), dtype, mask)
                        sum_.add(f.binary("fmul", elements, factors), None)
                for total, sum_ in zip(totals, sums):
                    total.add(sum_.per_lane(), None)
            for row, total in zip(rows, totals):
                memory.store(f, Place(buffers[2], row), total.across_lanes(), None)


class ColumnSums(_MatrixVector):
    """`vector @ matrix` within each block of `BLOCK_ROWS` rows."""

    def extent(self, node: Node) -> Size:
        return sizes.divide_up(node.inputs[0].shape[0], BLOCK_ROWS)

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (matrix, vector), dtype = frame.f, node.inputs, node.inputs[0].dtype
        require_equal(frame, node, matrix.shape[0], vector.size)
        (height, width), lanes = map(frame.evaluate, matrix.shape), _lanes(dtype)
        with f.counting(begin, end, 1) as block:
            sums = f.offset(buffers[2], dtype, f.mul(block, width))
            top = f.mul(block, BLOCK_ROWS)
            f.call(
                "llvm.memset.p0.i64",
                "void",
                f"ptr {sums}",
                "i8 0",
                f.mul(width, dtype.itemsize),
                "i1 false",
            )
            bottom = f.min(f.add(top, BLOCK_ROWS), height)
            whole = f.binary("and", bottom, -_ROWS_AT_ONCE)
            for low, high, count in ((top, whole, _ROWS_AT_ONCE), (whole, bottom, 1)):
                with f.counting(low, high, count) as first:
                    rows = [f.add(first, index) for index in range(count)]
                    factors = [
                        f.splat(memory.load(f, Place(buffers[1], row), dtype, None), lanes) for row in rows
                    ]
                    starts = [f.offset(buffers[0], dtype, f.mul(row, width)) for row in rows]
                    for at, mask in _vectors(f, literal(0), width, lanes):
                        terms = (
                            f.binary("fmul", _load(f, x, at, dtype, mask), k) for x, k in zip(starts, factors)
                        )
                        total = functools.reduce(functools.partial(f.binary, "fadd"), terms)
                        total = f.binary("fadd", _load(f, sums, at, dtype, mask), total)
                        memory.store(f, Place(sums, at, lanes, literal(1)), total, mask)


class BlockDots(Writer):
    """The dot product of two vectors within each block of `BLOCK_LENGTH` elements."""

    def extent(self, node: Node) -> Size:
        return results_of(node)[0].shape[0]

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * node.inputs[0].dtype.itemsize // 4

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (a, b), dtype = frame.f, node.inputs, node.inputs[0].dtype
        require_equal(frame, node, a.size, b.size)
        length, lanes = frame.evaluate(a.size), _lanes(dtype)
        with f.counting(begin, end, 1) as block:
            first, total = f.mul(block, BLOCK_LENGTH), Accumulator(f, p.add, dtype, lanes)
            last = f.min(f.add(first, BLOCK_LENGTH), length)
            with f.counting(first, last, _TERMS_IN_A_RUN * lanes) as start:
                run = Accumulator(f, p.add, dtype, lanes)
                stop = f.min(f.add(start, _TERMS_IN_A_RUN * lanes), last)
                for at, mask in _vectors(f, start, stop, lanes):
                    x = _load(f, buffers[0], at, dtype, mask)
                    run.add(f.binary("fmul", x, x if a is b else _load(f, buffers[1], at, dtype, mask)), None)
                total.add(run.per_lane(), None)
            memory.store(f, Place(buffers[2], block), total.across_lanes(), None)


def _lanes(dtype: np.dtype) -> int:
    return _REGISTERS_PER_ROW * target.vector_bytes() // dtype.itemsize


def _load(f: IRBuilder, address: str, at: Register, dtype: np.dtype, mask: Register | None) -> Register:
    return memory.load(f, Place(address, at, _lanes(dtype), literal(1)), dtype, mask)


def _rows_from(f: IRBuilder, first: Register, end: Register) -> list[Register]:
    """Rows beyond the end repeat the last."""
    last = f.sub(end, 1)
    return [f.min(f.add(first, index), last) for index in range(_ROWS_AT_ONCE)]


def _vectors(
    f: IRBuilder, start: Register, stop: Register, lanes: int
) -> Iterator[tuple[Register, Register | None]]:
    """Yield a position and a mask inside a loop over whole vectors, and then for what is left."""
    whole = f.binary("and", stop, -lanes)
    with f.counting(start, whole, lanes) as at:
        yield at, None
    with f.when(f.binary("icmp slt", whole, stop)):
        yield whole, f.first_lanes(f.sub(stop, whole), lanes)
