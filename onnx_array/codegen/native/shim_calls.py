"""Calls of the shim's C functions. Those that sort or transform share out a long row themselves."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ...errors import Failure
from ...graph import sizes
from ...graph.node import FLOAT64, Node
from ...graph.sizes import Size
from ..frame import Frame
from ..ir_builder import BYTE, Register, literal
from .node import Writer, require_equal, results_of
from .symbols import call_shim, functions_of, loop_of

_CYCLES_TO_SORT, _CYCLES_TO_SEARCH, _CYCLES_TO_TRANSFORM = 20, 40, 20  # for each element
_LONGEST_ROW_FOR_ONE_THREAD = 1 << 16


@dataclasses.dataclass(frozen=True)
class _OnRows(Writer):
    """Its first operand and its result are rows. Those that are few and long go one after another."""

    def extent(self, node: Node) -> Size:
        return results_of(node)[0].shape[0]

    def grain(self, node: Node) -> int:
        return 4 if sizes.estimate(node.inputs[0].shape[1]) > _LONGEST_ROW_FOR_ONE_THREAD else 1

    def rows(
        self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register
    ) -> tuple[str, str, Register]:
        """Return where the range starts in the operand and in the result, and its number of rows."""
        f, starts = frame.f, []
        for buffer, (dtype, shape) in ((buffers[0], node.inputs[0].type), (buffers[-1], results_of(node)[0])):
            row = frame.evaluate(sizes.product(shape[1:]) * dtype.itemsize)
            starts.append(f.offset(buffer, BYTE, f.mul(begin, row)))
        return starts[0], starts[1], f.sub(end, begin)


def _fail_unless_zero(frame: Frame, node: Node, status: Register) -> None:
    failure = Failure(MemoryError, "there is not enough memory to sort", node.source)
    frame.fail_if(frame.f.binary("icmp ne", status, 0), failure)


class Sort(_OnRows):
    def work(self, node: Node) -> Size:
        return node.inputs[0].size * _CYCLES_TO_SORT

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (x,) = frame.f, node.inputs
        rows = self.rows(frame, node, buffers, begin, end)
        _fail_unless_zero(
            frame, node, call_shim(f, "sort", functions_of(f, x.dtype), *rows, frame.evaluate(x.shape[1]))
        )


@dataclasses.dataclass(frozen=True)
class Argsort(_OnRows):
    """It gives as many of the first positions as the result has room for."""

    is_descending: bool = False

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * 2 + sizes.product(results_of(node)[0].shape) * _CYCLES_TO_SORT

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (x,) = frame.f, node.inputs
        length, count = frame.evaluate(x.shape[1]), frame.evaluate(results_of(node)[0].shape[1])
        frame.fail_if(
            f.binary("icmp sgt", count, length), Failure(ValueError, "the axis is too short", node.source)
        )
        dtypes = (functions_of(f, x.dtype), functions_of(f, FLOAT64))
        rows = self.rows(frame, node, buffers, begin, end)
        status = call_shim(f, "argsort", *dtypes, *rows, length, count, literal(int(self.is_descending)))
        _fail_unless_zero(frame, node, status)


@dataclasses.dataclass(frozen=True)
class Extreme(_OnRows):
    is_largest: bool

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * node.inputs[0].dtype.itemsize // 8

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (x,) = frame.f, node.inputs
        arguments = *self.rows(frame, node, buffers, begin, end), frame.evaluate(x.shape[1])
        call_shim(f, "extreme", functions_of(f, x.dtype), *arguments, literal(int(self.is_largest)))


@dataclasses.dataclass(frozen=True)
class Search(_OnRows):
    """Its operands are a vector of values and the sorted table."""

    is_from_right: bool

    def grain(self, node: Node) -> int:
        return 16

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * _CYCLES_TO_SEARCH

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, table = frame.f, node.inputs[1]
        arguments = buffers[1], frame.evaluate(table.size), *self.rows(frame, node, buffers, begin, end)
        call_shim(
            f, "searchsorted", functions_of(f, table.dtype), *arguments, literal(int(self.is_from_right))
        )


class CommonDivisors(_OnRows):
    """Its operands are two vectors of uint64."""

    def grain(self, node: Node) -> int:
        return 1

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * _CYCLES_TO_SEARCH

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, rows = frame.f, self.rows(frame, node, buffers, begin, end)
        call_shim(f, "gcd", *rows, f.offset(buffers[1], node.inputs[1].dtype, begin))


class Membership(Writer):
    """Its operands are integers to look for, and those to look among."""

    def work(self, node: Node) -> Size:
        return sum(x.size for x in node.inputs) * _CYCLES_TO_SORT

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (count, length) = frame.f, (frame.evaluate(x.size) for x in node.inputs)
        arguments = buffers[0], count, buffers[1], length, buffers[2]
        _fail_unless_zero(
            frame, node, call_shim(f, "isin", functions_of(f, node.inputs[0].dtype), *arguments)
        )


class Nonzero(Writer):
    def work(self, node: Node) -> Size:
        return node.inputs[0].size

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        length, count = map(frame.evaluate, (node.inputs[0].size, *results_of(node)[0].shape))
        call_shim(frame.f, "nonzero", buffers[0], length, buffers[1], count)


class Compress(Writer):
    """Its operands are a mask, and the array whose first axis it selects from."""

    def work(self, node: Node) -> Size:
        return node.inputs[1].size

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        mask, x = node.inputs
        require_equal(frame, node, mask.size, x.shape[0])
        row = sizes.product(x.shape[1:]) * x.dtype.itemsize
        length, size, count = map(frame.evaluate, (mask.size, row, results_of(node)[0].shape[0]))
        call_shim(frame.f, "compress", buffers[0], length, buffers[1], size, buffers[2], count)


@dataclasses.dataclass(frozen=True)
class LongTransform(_OnRows):
    """Its operands are rows of doubles and the scale."""

    is_real: bool
    is_inverse: bool

    def work(self, node: Node) -> Size:
        return node.inputs[0].size * _CYCLES_TO_TRANSFORM

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f = frame.f
        length = frame.evaluate((results_of(node)[0] if self.is_inverse else node.inputs[0]).shape[1])
        plain = complex_loop = loop_of(f, "ifft" if self.is_inverse else "fft", "Dd->D")
        if self.is_real and self.is_inverse:
            plain = loop_of(f, "irfft", "Dd->d")
        elif self.is_real:
            odd, even = (loop_of(f, f"rfft_n_{parity}", "dd->D") for parity in ("odd", "even"))
            plain = f.name(f"select {f.convert('trunc', length, bool)}, ptr {odd}, ptr {even}")
        kind = literal(int(self.is_real)), literal(int(self.is_inverse))
        rows = self.rows(frame, node, buffers, begin, end)
        call_shim(f, "fft", plain, complex_loop, *rows, length, buffers[1], *kind)
