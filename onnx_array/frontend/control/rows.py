"""The iterables over which a loop can stay rolled: those whose items follow from their positions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...functions.machinery.methods import FlatView
from ...graph import sizes
from ...graph.sizes import Size
from ...tensors import JitTensor
from ...tensors.numbers import require_equal, to_dim
from ..bodies.loops import steps_in
from ..tracer import Tracer, active, undisguised
from .lists import TracedList
from .ranges import TracedRange


class Rows:
    """An iterator. `count` is its whole length, or any size below 1 if that is 0."""

    __slots__ = ("count", "item", "position")

    def __init__(self, count: Size, item: Callable[[Any], Any]) -> None:
        self.count, self.item, self.position = count, item, 0

    def __iter__(self) -> Rows:
        return self

    def __next__(self) -> Any:
        if sizes.hint(self.count) is not None:
            self.count = int(to_dim(self.count))
        has_more, tracer = to_dim(self.count) > self.position, active()
        if not (tracer.hooks.truth(has_more) if tracer else has_more):
            raise StopIteration
        self.position += 1
        return self.item(self.position - 1)

    def rest(self) -> Rows:
        """Return the items that have not been taken, without taking them."""
        start, item = self.position, self.item
        return Rows(self.count - start, (lambda k: item(k + start)) if start else item)


def rows_of(tracer: Tracer, value: Any) -> Rows | None:
    if tracer.lent is not None:
        return None
    value = undisguised(value)
    if type(value) is range and max(map(abs, (value.start, value.stop, value.step))) < 2**62:
        return Rows(len(value), lambda k: value.start + value.step * k)
    if type(value) is TracedRange:
        start, stop, step = value.bounds
        return Rows(steps_in((start, stop, step)), lambda k: start + step * k)
    value = tracer.adopted(value)
    if type(value) is Rows:
        tracer.require_made_in_this_body(value, "advances an iterator that was made before it")
        return value
    if type(value) is JitTensor and value.ndim:
        return Rows(sizes.to_size(value.shape[0]), lambda k: value[k])
    if type(value) is FlatView and type(value.base) is JitTensor:
        pairs = elements(value.base)
        return Rows(pairs.count, lambda k: pairs.item(k)[1])
    if type(value) is TracedList:
        columns = value.columns
        return Rows(
            sizes.to_size(value.length), lambda k: value[k] if value.columns is columns else value.refuse()
        )
    return None


def _fresh(tracer: Tracer, value: Any) -> Rows | None:
    """Return the rows of an iterable, or of an iterator that nothing else can have advanced."""
    rows = rows_of(tracer, value)
    return None if rows is None or rows.position else rows


def _taking(rows: Rows) -> Callable[[Any], Any]:
    def item(k: Any) -> Any:
        if type(k) is int:
            rows.position = k + 1
        return rows.item(k)

    return item


def enumerated(tracer: Tracer, iterable: Any, start: Any = 0) -> Rows | None:
    if (rows := _fresh(tracer, iterable)) is None or not (
        type(start) is int or isinstance(start, sizes.SizeLike)
    ):
        return None
    item = _taking(rows)
    return Rows(rows.count, lambda k: (k + start, item(k)))


def zipped(tracer: Tracer, *iterables: Any, strict: bool = False) -> Rows | None:
    found = [_fresh(tracer, iterable) for iterable in iterables]
    columns = [rows for rows in found if rows is not None]
    if not columns or len(set(map(id, columns))) < len(found):
        return None
    if strict:
        for rows in columns[1:]:
            if isinstance(difference := rows.count - columns[0].count, int) and difference:
                return None
            count, first = (to_dim(sizes.ramp(x.count)) for x in (rows, columns[0]))
            require_equal(count, first, "zip() arguments differ in length")
    items = list(map(_taking, columns))
    count = functools.reduce(sizes.minimum, (rows.count for rows in columns))
    return Rows(count, lambda k: tuple(item(k) for item in items))


def backwards(tracer: Tracer, sequence: Any) -> Rows | None:
    if type(sequence) is Rows or (rows := rows_of(tracer, sequence)) is None:
        return None
    last, item = to_dim(rows.count - 1), rows.item
    return Rows(rows.count, lambda k: item(last - k))


def positions(shape: Sequence[Size]) -> Rows:
    """Return the index of each element of an array, in C order."""
    divisors = [to_dim(sizes.maximum(size, 1)) for size in shape[1:]]

    def item(k: Any) -> tuple[Any, ...]:
        index = []
        for divisor in reversed(divisors):
            k, within = k // divisor, k % divisor
            index.append(within)
        return (k, *reversed(index)) if shape else ()

    return Rows(math.prod(map(sizes.ramp, shape)), item)


def elements(array: JitTensor) -> Rows:
    """Return each element with its index, as `np.ndenumerate` does."""
    indices = positions(sizes.to_shape(array.shape))
    return Rows(indices.count, lambda k: (index := indices.item(k), array[index]))


def product(tracer: Tracer, *iterables: Any) -> Rows | None:
    """Only ranges will do, as `itertools.product` reads all its items beforehand."""
    found = [rows_of(tracer, x) for x in iterables if type(x) in (range, TracedRange)]
    ranges = [rows for rows in found if rows is not None]
    if not ranges or len(ranges) < len(iterables):
        return None
    indices = positions([rows.count for rows in ranges])
    return Rows(indices.count, lambda k: tuple(x.item(at) for x, at in zip(ranges, indices.item(k))))
