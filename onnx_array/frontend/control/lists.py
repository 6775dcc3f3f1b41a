"""A list whose length only a run can tell, held as arrays with one row for each item."""

from __future__ import annotations

import copy
import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ... import functions
from ...errors import Failure, TracingError, located
from ...graph import primitives as p
from ...graph import sizes
from ...tensors import JitTensor
from ...tensors.numbers import larger, require_at_least
from ...tensors.promotion import to_node
from ...tensors.scope import current_scope
from ..state.guards import ATOMS
from ..tracer import active
from . import aliases
from .decisions import CannotRecord, Grown
from .layouts import Data, Group, Layout
from .list_items import ListForm, NumbersAmongScalars, as_item

ONLY_A_LIST = "the list that it grows is then used as only a Python list can be"


class TracedList:
    """It stands for `real`, a list or a deque of numbers, of arrays of one shape, or of tuples of those."""

    __slots__ = ("_form", "columns", "real")

    def __init__(self, real: Any, form: ListForm, columns: tuple[JitTensor, ...]) -> None:
        self.real, self._form, self.columns = real, form, columns

    @property
    def length(self) -> Any:
        return self.read()[0].shape[0]

    @property
    def kind(self) -> type:
        return type(self.real)

    @property
    def maxlen(self) -> int | None:
        return self.real.maxlen

    @property
    def numbers(self) -> NumbersAmongScalars:
        return self._form.numbers

    def has_items_like(self, scalars: Any) -> bool:
        """Whether each item is a scalar, or a flat tuple of as many scalars."""
        layout = self._form.layout
        is_flat = type(layout) is Group and all(type(x) is Data for x in layout.children.values())
        is_alike = (
            is_flat and len(scalars) == len(self.columns) if type(scalars) is tuple else type(layout) is Data
        )
        return is_alike and not any(self._form.shapes)

    def read(self) -> tuple[JitTensor, ...]:
        if (objection := self._form.memory.spoiled) is not None:
            objection()
        return self.columns

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._form.objection(ONLY_A_LIST)()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(f"{self.kind.__name__!r} object has no attribute {name!r}")
        self.refuse()

    __add__ = __radd__ = __mul__ = __rmul__ = __eq__ = __contains__ = __delitem__ = __repr__ = refuse
    __hash__ = None  # type: ignore[assignment]

    def _rows(self, item: Any) -> list[JitTensor]:
        if not self._form.has_room_for(item := as_item(item)):
            if self._form.scope is not current_scope():
                raise Grown([(self.real, [item])])
            self.widen([item], sizes.next_serial())
        form = self._form
        leaves = list(form.leaves(item))
        form.numbers.note(leaves)
        for buffer in filter(None, map(aliases.buffer_of, leaves)):
            aliases.entangle(form.memory, [buffer], form.objection(aliases.SHARED))
        return [JitTensor(to_node(leaf, column.dtype))[None] for leaf, column in zip(leaves, self.read())]

    def widen(self, examples: list[Any], start: int) -> None:
        """Make room for items such as these."""
        old, columns = self._form, self.read()
        self._form = ListForm([*old.examples, *examples], old.objection, start)
        self._form.memory, self._form.numbers = old.memory, old.numbers
        self.columns = tuple(x.astype(kind.dtype) for x, kind in zip(columns, self._form.kinds))

    def append(self, item: Any) -> None:
        rows = self._rows(item)
        self.columns = tuple(functions.concatenate(pair) for pair in zip(self.columns, rows))
        if (most := getattr(self.real, "maxlen", None)) is not None:
            self._keep(slice(-most, None) if most else slice(0))

    def insert(self, index: Any, item: Any) -> None:
        if getattr(self.real, "maxlen", None) is not None:
            self.refuse()
        rows = self._rows(item)
        self.columns = tuple(
            functions.concatenate([x[:index], row, x[index:]]) for x, row in zip(self.columns, rows)
        )

    def appendleft(self, item: Any) -> None:
        self.insert(0, item)

    def _keep(self, part: slice) -> None:
        self.columns = tuple(column[part].copy() for column in self.read())

    def reverse(self) -> None:
        self._keep(slice(None, None, -1))

    def clear(self) -> None:
        self._keep(slice(0))

    def copy(self) -> TracedList:
        return _standing_in(TracedList(copy.copy(self.real), self._form, self.read()))

    def extend(self, items: Any) -> None:
        if type(items) is TracedList and self.kind is list:
            both = joined(self, items[:])
            if both._form.kinds != self._form.kinds and self._form.scope is not current_scope():
                raise Grown([(self.real, items._form.examples)])
            self._form = both._form if both._form.kinds != self._form.kinds else self._form
            self.columns = both.columns
            return
        for item in items:
            self.append(item)

    def sort(self, *, key: Any = None, reverse: Any = False) -> None:
        """A NaN is refused, as the order that Python then gives depends on its algorithm."""
        (column, *others), tracer = self.read(), active()
        if (
            key is not None
            or others
            or column.ndim > 1
            or type(self._form.layout) is not Data
            or tracer is None
        ):
            self.refuse()
        if column.dtype.kind == "c" or not self._form.is_uniform:
            self.refuse()
        message = "a list with NaN in it cannot be sorted in compiled code; use np.sort"
        tracer.decisions.require((column == column).all().node, Failure(TracingError, message))
        step = -1 if reverse else 1
        self.columns = (functions.sort(column[::step], stable=True)[::step].copy(),)

    def pop(self, index: Any = -1) -> Any:
        if type(index) is not int or index not in (0, -1):
            self.refuse()
        require_at_least(self.length, 1, f"pop from empty {self.kind.__name__}", IndexError)
        item = self[index]
        self._keep(slice(1, None) if index == 0 else slice(-1))
        return item

    def popleft(self) -> Any:
        return self.pop(0)

    def __getitem__(self, key: Any) -> Any:
        form = self._form
        if type(key) is slice:
            return _standing_in(TracedList([], form, tuple(column[key].copy() for column in self.read())))
        if not form.is_uniform or np.ndim(key):
            self.refuse()
        items = [kind.holding(column[key].node) for kind, column in zip(form.kinds, self.read())]
        for buffer in filter(None, map(aliases.buffer_of, items)):
            aliases.entangle(buffer, [form.memory], form.objection(aliases.SHARED))
        return form.layout.build(iter(items))

    def __setitem__(self, key: Any, item: Any) -> None:
        if type(key) is slice:
            self.refuse()
        rows = self._rows(item)
        columns = tuple(column.copy() for column in self.read())
        for column, row in zip(columns, rows):
            column[key] = row[0]
        self.columns = columns

    def __len__(self) -> int:
        return int(self.length)

    def __iter__(self) -> Iterator[Any]:
        if sizes.hint(sizes.to_size(self.length)) is None:
            self.refuse()
        return (self[index] for index in range(len(self)))

    def stacked(self) -> JitTensor:
        """Return what `np.array` makes of a list that is not empty."""
        return _stacked(self._form.layout, iter(self.read()))

    def rebuilding(self) -> Callable[[list[np.ndarray]], Any]:
        """Return what makes the Python list from the values of the columns."""
        if not self._form.is_uniform:
            self.refuse()
        layout, kinds = self._form.layout, self._form.kinds
        make: Any = list if self.kind is list else functools.partial(deque, maxlen=self.maxlen)

        def rebuild(columns: list[np.ndarray]) -> Any:
            lists = (
                column.tolist() if kind.is_weak else list(column) for kind, column in zip(kinds, columns)
            )
            return make(layout.build(iter(row)) for row in zip(*lists))

        return rebuild


def _standing_in(traced: TracedList) -> TracedList:
    """Make a new list known to the trace, so that a later loop can give it items of a wider type."""
    if (tracer := active()) is not None:
        tracer.outside.stand_ins[id(traced.real)] = traced
    return traced


def _stacked(layout: Layout, columns: Iterator[JitTensor]) -> JitTensor:
    if isinstance(layout, Group):
        return functions.stack([_stacked(child, columns) for child in layout.children.values()], 1)
    return next(columns).copy()


def promoted(real: Any, examples: list[Any], objection: Any, start: int) -> TracedList:
    """Return a traced list with the items of `real`, and room for such as the examples."""
    form = ListForm([*map(as_item, real), *examples], objection, start)
    empty = (JitTensor(p.full((0, *shape), 0, kind.dtype)) for kind, shape in zip(form.kinds, form.shapes))
    traced = TracedList(real, form, tuple(empty))
    if real:
        traced.columns = tuple(map(functions.concatenate, zip(*map(traced._rows, real))))
    return traced


def saved(stand_ins: dict[int, TracedList]) -> Callable[[], None]:
    """Return what brings back the traced lists as they are now."""
    before = {key: (traced, traced._form, traced.columns) for key, traced in stand_ins.items()}

    def restore() -> None:
        stand_ins.clear()
        for key, (traced, form, columns) in before.items():
            stand_ins[key], traced._form, traced.columns = traced, form, columns

    return restore


def _refusing(reason: str) -> Callable[[str], Callable[[], NoReturn]]:
    """Return the objection of a list that no loop has grown, so that there is no site to leave unrecorded."""

    def refuse() -> NoReturn:
        raise located(CannotRecord(reason))

    return lambda _: refuse


def table_of(items: list[Any]) -> TracedList:
    """Return a traced list with these items, which are all alike, to read by a position."""
    objection = _refusing("it writes into an item of a list that it indexes by a traced position")
    if ATOMS.issuperset(map(type, items)):
        form = ListForm(items[:1], objection, sizes.next_serial())
        return TracedList([], form, (JitTensor(p.constant(items, form.kinds[0].dtype)),))
    return promoted(items, [], objection, sizes.next_serial())


def repeated(item: Any, count: Any) -> TracedList:
    """`[item] * count`."""
    objection = _refusing("it uses a list whose length only a run can tell as only a Python list can be used")
    traced = promoted([item], [], objection, sizes.next_serial())
    length = larger(count, 0)
    traced.columns = tuple(functions.broadcast_to(x, (length, *x.shape[1:])).copy() for x in traced.columns)
    return _standing_in(traced)


def joined(first: Any, second: Any) -> TracedList:
    """`first + second`, of which at least one is traced."""
    traced = (first if type(first) is TracedList else second).copy()
    if traced.kind is not list:
        traced.refuse()
    try:
        traced.widen([x for part in (first, second) for x in _examples(part)], sizes.next_serial())
    except CannotRecord:
        traced.refuse()
    blocks: list[Any] = []
    for part in (first, second):
        blocks += [part.read()] if type(part) is TracedList else map(traced._rows, part)
        if type(part) is TracedList and any(part._form.shapes):  # its arrays are in both lists
            aliases.entangle(traced._form.memory, [part._form.memory], traced._form.objection(aliases.SHARED))
    traced.columns = tuple(map(functions.concatenate, zip(*blocks)))
    return traced


def _examples(items: Any) -> list[Any]:
    return items._form.examples if type(items) is TracedList else items
