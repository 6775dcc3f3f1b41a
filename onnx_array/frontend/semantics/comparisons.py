"""`in`, and comparisons of sequences, whose answers only a run can tell."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...tensors import JitTensor
from ...tensors.numbers import is_unknown, number_from
from ...tensors.promotion import WEAK_TYPES, to_node
from ..control.layouts import is_data
from ..control.lists import TracedList
from ..control.ranges import TracedRange
from ..state.guards import ATOMS
from ..tracer import Tracer

_STRICT = {"le": "lt", "ge": "gt"}
_FEW_ITEMS = 8


def is_open(tracer: Tracer, value: Any) -> bool:
    """Whether `value` is a scalar that only a run can tell, or a tuple or a list with one."""
    if type(value) in (tuple, list) and not tracer.outside.watched(value):
        return any(is_open(tracer, item) for item in value)
    if type(value) is JitTensor:
        return not value.ndim and not tracer.outside.inputs.is_decided(value.node)
    return is_unknown(value)


def _answer(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    return tracer.hooks.condition(tracer.hooks.binary(name, a, b))


def _are_equal(tracer: Tracer, a: Any, b: Any) -> Any:
    """Containers take an object to equal itself, even a NaN."""
    if any(is_data(x) and type(y) in (str, bytes, type(None)) for x, y in ((a, b), (b, a))):
        return False
    return a is b or _answer(tracer, "eq", a, b)


def _any(answers: Iterable[Any]) -> Any:
    unknown = []
    for answer in answers:
        if answer is True:
            return True
        unknown += [] if answer is False else [answer]
    return functools.reduce(operator.or_, unknown) if unknown else False


def _both(a: Any, b: Any) -> Any:
    return (a and b) if type(a) is bool else (b and a) if type(b) is bool else a & b


def is_among(tracer: Tracer, item: Any, items: Iterable[Any]) -> Any:
    if isinstance(items, list):
        if type(item) in ATOMS and ATOMS.issuperset(map(type, items)):
            return item in items
        if (table := _as_an_array(items)) is not None and is_data(item) and is_open(tracer, item):
            return is_an_element(tracer, item, table)
        return _any(_are_equal(tracer, item, other) for other in items)
    return any(tracer.hooks.truth(_are_equal(tracer, item, other)) for other in items)  # it must not run on


def _as_an_array(items: list[Any]) -> np.ndarray | None:
    is_many_ints = len(items) > _FEW_ITEMS and all(type(x) is int and abs(x) < 2**24 for x in items)
    return np.array(items) if is_many_ints else None


def is_an_element(tracer: Tracer, item: Any, array: Any) -> Any:
    return tracer.hooks.condition(tracer.call(np.any, tracer.hooks.binary("eq", array, item)))


def is_in_a_traced_list(tracer: Tracer, item: Any, items: TracedList) -> Any:
    parts = item if type(item) is tuple else (item,)
    if not all(is_data(x) and not np.ndim(x) for x in parts) or not items.has_items_like(item):
        items.refuse()
    hits = (tracer.hooks.binary("eq", column, part) for column, part in zip(items.read(), parts))
    return tracer.hooks.condition(functools.reduce(operator.and_, hits).any())


def is_in_a_range(tracer: Tracer, item: Any, numbers: range | TracedRange) -> Any:
    bounds = numbers.bounds if type(numbers) is TracedRange else (numbers.start, numbers.stop, numbers.step)  # type: ignore[union-attr]
    start, stop, step = bounds
    number = item if type(item) in WEAK_TYPES else number_from(to_node(item))
    is_within = _any(
        [
            _both(step > 0, _both(start <= number, number < stop)),
            _both(step < 0, _both(stop < number, number <= start)),
        ]
    )
    return _both(is_within, (number - start) % step == 0)


def compare(tracer: Tracer, name: str, a: Sequence[Any], b: Sequence[Any]) -> Any:
    """Compare two tuples or two lists, item by item."""
    if name in ("eq", "ne"):
        pairs = (_are_equal(tracer, x, y) for x, y in zip(a, b))
        differs = len(a) != len(b) or _any(tracer.hooks.unary("not", answer) for answer in pairs)
        return differs if name == "ne" else tracer.hooks.unary("not", differs)
    decided: Any = False
    is_tied: Any = True
    for x, y in zip(a, b):
        if (is_equal := _are_equal(tracer, x, y)) is not True:
            decided = _any([decided, _both(is_tied, _answer(tracer, _STRICT.get(name, name), x, y))])
        if (is_tied := _both(is_tied, is_equal)) is False:
            return decided
    return _any([decided, _both(is_tied, getattr(operator, name)(len(a), len(b)))])
