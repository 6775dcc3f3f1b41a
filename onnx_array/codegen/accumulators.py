"""The running results of reductions."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph.node import Primitive
from ..graph.primitives import identity
from .instructions import apply
from .ir_builder import IRBuilder, Register, Variable, literal

_SHORT_SUM, _RUN = 8, 4  # terms added plainly in a row; NumPy's pairwise sum adds 8 to 16


class Accumulator:
    def __init__(self, f: IRBuilder, combine: Primitive, dtype: np.dtype, lanes: int) -> None:
        self._f, self._combine = f, combine
        self._identity = literal(identity(combine, dtype), dtype, lanes)
        self._total = Variable(f, self._identity)

    def add(self, term: Register, mask: Register | None) -> None:
        term = term if mask is None else self._f.select(mask, term, self._identity)
        self._total.set(apply(self._f, self._combine, [self._total.get(), term]))

    def per_lane(self) -> Register:
        return self._total.get()

    def across_lanes(self) -> Register:
        f, total = self._f, self.per_lane()
        while total.lanes > 2:
            half = total.lanes // 2
            total = apply(
                f, self._combine, [f.shuffle(total, None, range(at, at + half)) for at in (0, half)]
            )
        pair = [Register(f.name(f"extractelement {total}, i64 {lane}"), total.dtype) for lane in (0, 1)]
        return apply(f, self._combine, pair)


class RunningTotal(Accumulator):
    """Its first value is the first term exactly, even if that is -0.0."""

    def __init__(self, f: IRBuilder, combine: Primitive, dtype: np.dtype, lanes: int) -> None:
        super().__init__(f, combine, dtype, lanes)
        if combine is p.add and dtype.kind == "f":
            self._total.set(literal(-0.0, dtype))


class LongSum(Accumulator):
    """Adds short runs plainly, and the runs with their rounding errors kept, so error does not grow."""

    def __init__(self, f: IRBuilder, dtype: np.dtype, lanes: int, run: int) -> None:
        super().__init__(f, p.add, dtype, lanes)
        self._run = literal(run)
        self._runs, self._error = Variable(f, self._identity), Variable(f, self._identity)
        self._left = Variable(f, self._run)

    def add(self, term: Register, mask: Register | None) -> None:
        super().add(term, mask)
        if self._run.literal == 1:
            self._end_run()
            return
        left = self._f.sub(self._left.get(), 1)
        self._left.set(left)
        with self._f.when(self._f.binary("icmp eq", left, 0), is_rare=True):
            self._end_run()
            self._left.set(self._run)

    def _end_run(self) -> None:
        """Knuth's two-sum."""
        f, a, b = self._f, self._runs.get(), self._total.get()
        total = f.binary("fadd", a, b)
        b_part = f.binary("fsub", total, a)
        error = f.binary(
            "fadd", f.binary("fsub", a, f.binary("fsub", total, b_part)), f.binary("fsub", b, b_part)
        )
        self._runs.set(total)
        self._error.set(f.binary("fadd", self._error.get(), error))
        self._total.set(self._identity)

    def per_lane(self) -> Register:
        self._end_run()
        f, total, error = self._f, self._runs.get(), self._error.get()
        return f.select(f.binary("fcmp uno", error, error), total, f.binary("fadd", total, error))


def accumulator(
    f: IRBuilder, combine: Primitive, dtype: np.dtype, lanes: int, most_terms: float, of_partials: bool
) -> Accumulator:
    # Partial sums are already rounded once, so every addition of them is compensated.
    if combine is p.add and dtype.kind == "f" and most_terms > (1 if of_partials else _SHORT_SUM):
        return LongSum(f, dtype, lanes, 1 if of_partials else _RUN)
    return Accumulator(f, combine, dtype, lanes)
