"""What the items of a traced list are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...tensors import JitTensor
from ...tensors.scope import Buffer, current_scope
from ..bodies.values import Kind, is_same_length
from ..tracer import Tracer, active
from .decisions import CannotRecord
from .layouts import Region, is_all_data, is_data, kind_of, open_layout, shape_of

_ITEMS = Region(None)


def as_item(value: Any) -> Any:
    """Return a list that nothing else has, as in `rows.append([i, x])`, as the array that it will become."""
    tracer = active()
    if tracer is None or type(value) is not list or id(value) not in tracer.unshared:
        return value
    if id(value) not in tracer.outside.stand_ins:
        items = list(map(as_item, value))
        if not items or not all(map(is_data, items)) or len(set(map(shape_of, items))) > 1:
            return value
    array = tracer.adopted(tracer.call(np.array, value))
    tracer.unshared[id(array)] = array
    return array


def _was_a_list(item: Any) -> bool:
    return (tracer := active()) is not None and id(item) in tracer.unshared


class NumbersAmongScalars:
    """Whether a list has got a Python number that looks like a narrow scalar, which widens its array."""

    def __init__(self) -> None:
        self._dtype: np.dtype | None = None
        self._is_met: JitTensor | None = None

    def __bool__(self) -> bool:
        return self._is_met is not None

    def note(self, items: list[Any]) -> None:
        if (tracer := active()) is None or tracer.is_for_a_model:
            return
        for item in items:
            if (dtype := tracer.merges.wider_dtype(item)) is not None:
                if self._is_met is None:
                    self._is_met = tracer.outside.inputs.in_root(JitTensor(p.constant(False)))
                self._dtype = dtype
                self._is_met._write(JitTensor(self._is_met.node | tracer.merges.is_number(item)))

    def widened(self, tracer: Tracer, array: Any) -> Any:
        if self._is_met is None or not tracer.decisions.can_specialise:
            return array
        if (dtype := np.result_type(array.dtype, self._dtype)) == array.dtype:
            return array
        reason = "a Python number among its items makes an array's dtype wider"
        return array.astype(dtype) if tracer.decisions.specialise(self._is_met.node, reason) else array


class ListForm:
    def __init__(
        self,
        items: list[Any],
        objection: Callable[[str], Callable[[], NoReturn]],
        start: int,
    ) -> None:
        self.scope = current_scope()
        self.examples, self.objection = items, objection
        self.memory = Buffer(p.constant(False), None, None)
        """Stands for the arrays in the list, which others may have too."""
        self.numbers = NumbersAmongScalars()
        self.layout = open_layout(items[0], _ITEMS)
        try:
            is_alike = is_all_data(self.layout) and all(
                self.layout.widened(x, _ITEMS) is self.layout for x in items
            )
        except CannotRecord:
            is_alike = False
        if not is_alike:
            raise CannotRecord("it grows a list of other things than numbers, arrays or tuples of those")
        columns = list(zip(*map(self.leaves, items)))
        self._met = [set(map(kind_of, column)) for column in columns]
        self.shapes = [shape_of(column[0]) for column in columns]
        if any(s.serial > start for shape in self.shapes for s in sizes.symbols_of(shape)):
            raise CannotRecord("it grows a list of arrays whose sizes differ from step to step")
        self.kinds = [
            Kind(
                np.result_type(*(x.dtype for x in met)),
                all(x.is_weak for x in met),
                any(x.is_array for x in met),
            )
            for met in self._met
        ]
        self.is_uniform = not any(map(_was_a_list, items)) and all(
            x.is_weak or x.dtype == kind.dtype for kind, met in zip(self.kinds, self._met) for x in met
        )
        """Whether an item that is read back has the type with which it went in."""

    def has_room_for(self, item: Any) -> bool:
        try:
            fits = self.layout.widened(item, _ITEMS) is self.layout
        except CannotRecord:
            fits = False
        if not fits or not all(map(_are_alike, map(shape_of, self.leaves(item)), self.shapes)):
            self.objection("the list that it grows gets items of several forms")()
        has_kinds = all(kind_of(leaf) in met for leaf, met in zip(self.leaves(item), self._met))
        return has_kinds and not (self.is_uniform and _was_a_list(item))

    def leaves(self, item: Any) -> Iterator[Any]:
        return self.layout.leaves(item, _ITEMS)


def _are_alike(a: sizes.Shape, b: sizes.Shape) -> bool:
    return len(a) == len(b) and all(map(is_same_length, a, b))
