"""Reading a list or a dict by a key that only a run can tell."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import functions
from ...errors import Failure
from ...tensors import JitTensor
from ...tensors.numbers import Dim, TracedBool
from ..control import lists
from ..control.layouts import is_data, kind_of, shape_of
from ..control.lists import TracedList
from ..state.spaces import MISSING
from ..tracer import Tracer
from . import comparisons


def looked_up(tracer: Tracer, owner: dict[Any, Any], key: Any, default: Any = MISSING) -> Any:
    """Read a dict from ints to like values by a key that only a run can tell. For any other, give MISSING."""
    key = +key if type(key) is TracedBool else key
    if not (is_open_position(tracer, key) and comparisons.is_open(tracer, key)):
        return MISSING
    items = dict(tracer.outside.contents(owner))
    values = [*items.values(), *([] if default is MISSING else [default])]
    if (
        not all(type(x) in (bool, int) and is_data(x) for x in items)
        or (table := as_a_table(tracer, values)) is None
    ):
        return MISSING
    hits = functions.append(functions.asarray(list(items), np.int64) == key, True)
    position = hits.argmax()
    if default is MISSING:
        tracer.decisions.require((position < len(items)).node, Failure(KeyError, "the dict has no such key"))
    return table[functions.minimum(position, len(values) - 1)]


def is_open_position(tracer: Tracer, key: Any) -> bool:
    """Whether `key` is an integer that only a run can tell."""
    if type(key) is JitTensor:
        return key.dtype.kind in "iu" and not key.ndim and not tracer.is_constant(key)
    return type(key) is Dim and key.evaluate() is None


def as_a_table(tracer: Tracer, sequence: Any) -> TracedList | None:
    """Return a sequence of like numbers or arrays in a form that a run can index."""
    items = tracer.outside.contents(sequence)
    if not all(map(is_data, items)) or len({(kind_of(x), shape_of(x)) for x in items}) != 1:
        return None
    return lists.table_of(items)
