"""Functions that are comprehensions or loops in disguise, and stay rolled over the rows of an array too."""

from __future__ import annotations

import functools
import itertools
import math
from types import MethodType
from typing import Any

import numpy as np

from ...errors import Failure
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import apply_float, require_at_least, require_equal, to_dim
from ..control import branches, comprehensions, rows
from ..control.comprehensions import Each, Item, When
from ..control.jumps import returning
from ..control.lists import TracedList
from ..semantics import exposure, native, operators
from ..syntax.sites import Site
from ..tracer import Tracer
from . import numpy
from .builtins import applying, filtering, next_item
from .numbers import as_number
from .registry import Function, adapts, adapts_each, finder, named_in

_CALL = 8  # the operations that a function of the user's is taken to have


def _rows_of_an_array(tracer: Tracer, value: Any) -> rows.Rows | None:
    is_array = type(tracer.adopted(value)) in (JitTensor, TracedList)
    return rows.rows_of(tracer, value) if is_array else None


@adapts(map)
def _map(tracer: Tracer, function: Any, /, *iterables: Any, **options: Any) -> Any:
    is_on_arrays = all(_rows_of_an_array(tracer, x) for x in iterables)
    if not is_on_arrays or (found := rows.zipped(tracer, *iterables, **options)) is None:
        return applying(tracer, map, function, *iterables, **options)
    clause = Each(Site(cost=_CALL), found, None, lambda row: Item(tracer.call(function, *row)))
    return comprehensions.generator(tracer, clause)


@adapts(filter)
def _filter(tracer: Tracer, test: Any, iterable: Any) -> Any:
    if (found := _rows_of_an_array(tracer, iterable)) is None:
        return filtering(tracer, filter, test, iterable)
    site = Site()

    def kept(item: Any) -> When:
        answer = item if test is None else tracer.call(test, item)
        return When(site, operators.condition(tracer, answer), lambda: Item(item))

    return comprehensions.generator(tracer, Each(Site(cost=_CALL), found, None, kept))


@adapts(functools.reduce)
def _reduce(tracer: Tracer, function: Any, iterable: Any, /, *start: Any, **options: Any) -> Any:
    if (found := _rows_of_an_array(tracer, iterable)) is None or len(start) > 1 or options:
        return applying(tracer, functools.reduce, function, iterable, *start, **options)
    if not start:
        require_at_least(
            to_dim(found.count), 1, "reduce() of empty iterable with no initial value", TypeError
        )
        start, found.position = (found.item(0),), 1
    clause = Each(Site(cost=_CALL), found, None, Item)
    return comprehensions.folded(tracer, clause, start[0], lambda a, b: tracer.call(function, a, b))


@adapts(next)
def _next(tracer: Tracer, iterator: Any, *default: Any) -> Any:
    """The first item of a generator expression is a search, which a loop leaves once it has found one."""
    is_fresh = id(iterator) in tracer.generated and len(default) < 2
    if not is_fresh or (clause := comprehensions.clauses_of(tracer, iterator, may_stop=True)) is None:
        return next_item(tracer, iterator, *default)
    found = comprehensions.visit(tracer, clause, returning)
    if found is None or found.leaves_function is True:
        return next(iter(()), *default) if found is None else found.value
    if default:
        arms = (lambda: found.value), (lambda: default[0])
        return branches.arm_for(tracer, Site(), found.leaves_function, arms)()
    if tracer.handlers.reacts_to(StopIteration):
        return found.value if operators.truth(tracer, found.leaves_function) else next(iter(()))
    tracer.decisions.require(found.leaves_function.as_node(), Failure(StopIteration, "there is no such item"))
    return found.value


@adapts(np.fromiter)
def _fromiter(tracer: Tracer, iter: Any, dtype: Any, count: Any = -1) -> Any:
    if type(count) is int and count < 0:
        items = tracer.call(list, iter)
    elif id(iter) in tracer.generated and not exposure.is_known(tracer, count):
        items = tracer.adopted(tracer.call(list, iter))[:count]
        require_at_least(tracer.call(len, items), count, "iterator too short")
    else:
        items = list(itertools.islice(exposure.iterable(tracer, iter), count))
        require_at_least(len(items), count, "iterator too short")
    if exposure.is_known(tracer, tracer.adopted(items)):
        return numpy.call(tracer, np.fromiter, items, dtype)
    return numpy.call(tracer, np.array, items, dtype)


@finder
def _tolist(tracer: Tracer, method: Any) -> Function | None:
    if type(method) is not MethodType or method.__func__ is not Tensor.tolist:
        return None
    if type(tensor := method.__self__) is not JitTensor or exposure.is_known(tracer, tensor):
        return None

    def listed(x: Any) -> Any:
        if not x.ndim:
            return as_number(tracer, x)
        return comprehensions.as_list(tracer, Each(Site(cost=_CALL), x, None, lambda row: Item(listed(row))))

    return lambda: listed(tensor)


def _items_of(tracer: Tracer, iterable: Any) -> tuple[Any, bool]:
    """Return the items of an iterable in a sequence, and whether they are all known."""
    items = iterable if _rows_of_an_array(tracer, iterable) else tracer.call(list, iterable)
    return items, exposure.is_known(tracer, tracer.adopted(items))


@adapts(math.prod)
def _prod(tracer: Tracer, iterable: Any, /, *, start: Any = 1) -> Any:
    clause = comprehensions.clauses_of(tracer, iterable) or comprehensions.each(iterable)
    return comprehensions.folded(tracer, clause, start, functools.partial(operators.binary, tracer, "mul"))


@adapts(math.fsum)
def _fsum(tracer: Tracer, iterable: Any, /) -> Any:
    """Each addition's error is added back, which is exact unless those errors cancel in their turn."""
    items, is_known = _items_of(tracer, iterable)
    if is_known:
        return native.call(tracer, math.fsum, False, items)

    def add(state: tuple[Any, Any], item: Any) -> tuple[Any, Any]:
        total, x = state[0], tracer.call(float, item)
        return total + x, state[1] + apply_float("rounding_error", total, x)

    return apply_float(
        "corrected", *comprehensions.folded(tracer, comprehensions.each(items), (0.0, 0.0), add)
    )


@adapts(math.dist)
def _dist(tracer: Tracer, first: Any, second: Any, /) -> Any:
    (a, knows_a), (b, knows_b) = (_items_of(tracer, x) for x in (first, second))
    if knows_a and knows_b:
        return native.call(tracer, math.dist, False, a, b)
    a, b = (numpy.call(tracer, np.asarray, x, float) for x in (a, b))
    require_equal(a.shape[0], b.shape[0], "both points must have the same number of dimensions")
    return as_number(tracer, np.hypot.reduce(a - b, initial=0.0))


@adapts_each(*named_in(math, "sumprod"))
def _sumprod(tracer: Tracer, function: Function, first: Any, second: Any, /) -> Any:
    (a, knows_a), (b, knows_b) = (_items_of(tracer, x) for x in (first, second))
    if knows_a and knows_b:
        return native.call(tracer, function, False, a, b)
    pairs = tracer.call(zip, a, b, strict=True)
    products = Each(Site(cost=2), pairs, None, lambda pair: Item(operators.binary(tracer, "mul", *pair)))
    return tracer.call(sum, comprehensions.generator(tracer, products))
