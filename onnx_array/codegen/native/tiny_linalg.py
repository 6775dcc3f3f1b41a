"""Solving and factorising tiny real matrices in registers, with no loop and no call.

Whether LAPACK finds a nearly singular matrix singular depends on its rounding. So a matrix that is close to
that, or that has extreme or non-finite elements, goes to LAPACK after all, and gets NumPy's answer or error.
"""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Sequence

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, FLOAT64, Node
from ...graph.sizes import Size
from ..frame import Frame
from ..instructions import apply
from ..ir_builder import IRBuilder, Register, literal, type_of
from .node import Writer
from .numpy_loops import NumpyLoop
from .stacks import broadcast, item_addresses, stacks_of

LARGEST_ORDER = 8

_SMALLEST_PIVOT = 2.0**-24  # as a share of the matrix's size
_LARGEST_SIZE = 2.0**90  # between its reciprocal and this, a product of pivots stays in range


@dataclasses.dataclass(frozen=True)
class _Tiny(Writer):
    lapack: NumpyLoop

    def extent(self, node: Node) -> Size:
        return self.lapack.extent(node)

    def work(self, node: Node) -> Size:
        return self.extent(node) * node.inputs[0].shape[-1] * sum(x.shape[-1] for x in node.inputs) * 6

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, batch = frame.f, (self.extent(node),)
        stacks = broadcast(frame, node, stacks_of(node, self.lapack.axes), batch)
        with f.counting(begin, end, 1) as item:
            addresses = item_addresses(frame, buffers, stacks, batch, item)
            is_safe = self._compute(f, addresses, *(sizes.estimate(x.shape[-1]) for x in node.inputs))
            with f.when(f.binary("xor", is_safe, True), is_rare=True):
                self.lapack.write(frame, node, buffers, item, f.add(item, 1))

    @abc.abstractmethod
    def _compute(self, f: IRBuilder, addresses: Sequence[str], *widths: int) -> Register:
        """Do one matrix, and return whether the result can be trusted."""


class Solve(_Tiny):
    def _compute(self, f: IRBuilder, addresses: Sequence[str], *widths: int) -> Register:
        order = widths[0]
        a, b = (_load_rows(f, address, order, width) for address, width in zip(addresses, widths))
        pivots, _, is_safe = _eliminate(f, a, b)
        for k in reversed(range(order)):
            for later in range(k + 1, order):
                b[k] = _minus_product(f, b[k], _lane(f, a[k], later), b[later])
            b[k] = f.binary("fdiv", b[k], pivots[k])
            f.do(f"store {b[k]}, ptr {f.offset(addresses[2], FLOAT64, literal(k * widths[1]))}, align 8")
        return f.binary("and", is_safe, f.binary("fcmp olt", _size_of(f, b), float("inf")))


class Determinant(_Tiny):
    """It gives the determinant, or if there are two results its sign and the logarithm of its modulus."""

    def _compute(self, f: IRBuilder, addresses: Sequence[str], *widths: int) -> Register:
        pivots, is_odd, is_safe = _eliminate(f, _load_rows(f, addresses[0], *widths * 2))
        sign = f.select(is_odd, literal(-1, FLOAT64), 1)
        results = [product := functools.reduce(functools.partial(f.binary, "fmul"), pivots, sign)]
        if len(addresses) == 3:
            results = [
                f.intrinsic("copysign", sign, product),
                apply(f, p.log, [f.intrinsic("fabs", product)]),
            ]
        for address, result in zip(addresses[1:], results):
            f.do(f"store {result}, ptr {address}")
        return is_safe


@dataclasses.dataclass(frozen=True)
class Cholesky(_Tiny):
    is_upper: bool

    def _compute(self, f: IRBuilder, addresses: Sequence[str], *widths: int) -> Register:
        (order,), is_safe = widths, literal(True, BOOL)

        def place(buffer: int, row: int, column: int) -> str:
            position = column * order + row if self.is_upper else row * order + column
            return f.offset(addresses[buffer], FLOAT64, literal(position))

        factor: dict[tuple[int, int], Register] = {}
        for row in range(order):
            for column in range(row + 1):
                given = rest = Register(f.name(f"load double, ptr {place(0, row, column)}"), FLOAT64)
                for k in range(column):
                    rest = _minus_product(f, rest, factor[row, k], factor[column, k])
                if row == column:
                    least = f.binary("fmul", f.intrinsic("fabs", given), _SMALLEST_PIVOT)
                    is_safe = f.binary("and", is_safe, f.binary("fcmp ogt", rest, least))
                    factor[row, row] = f.intrinsic("sqrt", rest)
                else:
                    factor[row, column] = f.binary("fdiv", rest, factor[column, column])
            for column in range(order):
                f.do(f"store {factor.get((row, column), literal(0, FLOAT64))}, ptr {place(1, row, column)}")
        return is_safe


def _eliminate(f: IRBuilder, *matrices: list[Register]) -> tuple[list[Register], Register, Register]:
    """Make the first matrix upper triangular, with partial pivoting, and do the same to the others' rows.

    Return the pivots, whether the number of exchanges was odd, and whether all pivots are safely large.
    """
    a, pivots, is_odd = matrices[0], [], literal(False, BOOL)
    size = _size_of(f, a)
    tests = [f.binary("fcmp olt", size, _LARGEST_SIZE), f.binary("fcmp ogt", size, 1 / _LARGEST_SIZE)]
    for k in range(len(a)):
        for later in range(k + 1, len(a)):
            leads = f.binary("fcmp ogt", *(f.intrinsic("fabs", _lane(f, a[row], k)) for row in (later, k)))
            is_odd = f.binary("xor", is_odd, leads)
            for rows in matrices:
                rows[k], rows[later] = (
                    f.select(leads, rows[later], rows[k]),
                    f.select(leads, rows[k], rows[later]),
                )
        pivots.append(pivot := _lane(f, a[k], k))
        tests.append(
            f.binary("fcmp ogt", f.intrinsic("fabs", pivot), f.binary("fmul", size, _SMALLEST_PIVOT))
        )
        for later in range(k + 1, len(a)):
            multiplier = f.binary("fdiv", _lane(f, a[later], k), pivot)
            for rows in matrices:
                rows[later] = _minus_product(f, rows[later], multiplier, rows[k])
    return pivots, is_odd, functools.reduce(functools.partial(f.binary, "and"), tests)


def _load_rows(f: IRBuilder, address: str, height: int, width: int) -> list[Register]:
    """Each row is one vector, so the code grows only with the square of the order."""
    starts = (f.offset(address, FLOAT64, literal(row * width)) for row in range(height))
    return [
        Register(f.name(f"load {type_of(FLOAT64, width)}, ptr {x}, align 8"), FLOAT64, width) for x in starts
    ]


def _lane(f: IRBuilder, row: Register, column: int) -> Register:
    return row if row.lanes == 1 else Register(f.name(f"extractelement {row}, i64 {column}"), FLOAT64)


def _minus_product(f: IRBuilder, total: Register, a: Register, b: Register) -> Register:
    return f.intrinsic("fmuladd", f.compute(f"fneg {a}", a), b, total)


def _size_of(f: IRBuilder, rows: Sequence[Register]) -> Register:
    """The sum of the elements' moduli."""
    add = functools.partial(f.binary, "fadd")
    columns = functools.reduce(add, [f.intrinsic("fabs", row) for row in rows])
    return functools.reduce(add, [_lane(f, columns, column) for column in range(columns.lanes)])
