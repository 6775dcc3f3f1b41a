"""Proofs that the steps of a loop do not touch what another step writes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..graph import sizes
from ..graph.sizes import Size, Symbol
from .ir import Buffer, For, View, buffers_in, statements_in, symbols_in


class TwoSteps:
    """Compares accesses in two steps, each of which has its own values of the `inner` symbols."""

    def __init__(self, inner: Iterable[Symbol]) -> None:
        self._other: dict[Symbol, Size] = {}
        for symbol in sizes.in_order(set(inner)):
            limit = None if symbol.limit is None else sizes.substitute(symbol.limit, self._other)
            self._other[symbol] = Symbol(symbol.name, *symbol.bounds, limit=limit).expr

    def _distance(self, a: Size, b: Size) -> Size:
        return a - sizes.substitute(b, self._other)

    def never_meet(self, a: View, b: View) -> bool:
        """Whether the two have no element in common, whichever the steps are."""
        distances = (sizes.bounds(self._distance(x, y)) for x, y in _positions(a, b))
        return any(low > 0 or high < 0 for low, high in distances)

    def meet_only_within_a_step(self, a: View, b: View, counter: Symbol) -> bool:
        """Whether, along some axis, both stay inside a stretch that is the step's own."""
        for x, y in _positions(a, b):
            stride = sizes.linear_factor(x, counter)
            if not stride or stride != sizes.linear_factor(y, counter):
                continue
            if not sizes.symbols_of([stride]).isdisjoint(self._other):
                continue
            distance = self._distance(x - stride * counter.expr, y - stride * counter.expr)
            width = -stride if sizes.bounds(stride)[1] < 0 else stride
            if all(sizes.bounds(margin)[0] > 0 for margin in (width - distance, width + distance)):
                return True
        return False


def _positions(a: View, b: View) -> Sequence[tuple[Size, Size]]:
    """Pair the indices of two views, axis by axis if they see the buffer alike."""
    if a.shape == b.shape:
        return list(zip(a.index, b.index))
    are_elements = all(view.index and len(view.index) == len(view.shape) for view in (a, b))
    return [(a.address, b.address)] if are_elements else []


def carried_buffer(loop: For) -> Buffer | None:
    """Return a buffer through which one step may affect another, or None if the steps are independent."""
    private, statements = set(buffers_in(loop.body)), list(statements_in(loop.body))
    written = dict.fromkeys(view for x in statements for view in x.writes() if view.buffer not in private)
    accessed = written | dict.fromkeys(view for x in statements for view in x.reads())
    steps = TwoSteps([loop.counter, *symbols_in(loop.body)])
    for write in written:
        for other in (view for view in accessed if view.buffer is write.buffer):
            if not (
                steps.meet_only_within_a_step(write, other, loop.counter) or steps.never_meet(write, other)
            ):
                return write.buffer
    return None
