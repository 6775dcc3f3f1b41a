"""The builtins that make or consume a sequence of items, which stay rolled over a long one."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

import numpy as np

from ... import functions
from ...errors import TracingError, located, user_location
from ...graph import primitives as p
from ...graph import sizes
from ...graph.sizes import to_shape
from ...tensors import JitTensor
from ...tensors.numbers import Dim, Sum, TracedNumber, larger, number_from, require_at_least, smaller, to_dim
from ...tensors.promotion import WEAK_TYPES, to_node
from ..control import aliases, branches, comprehensions, rows
from ..control.jumps import Jump, returning
from ..control.layouts import is_data
from ..control.lists import TracedList
from ..control.merges import OF_TWO_TYPES
from ..control.ranges import TracedRange
from ..semantics import exposure, native, operators
from ..state.guards import ATOMS
from ..state.spaces import MISSING
from ..syntax.sites import Site
from ..tracer import Tracer
from . import numpy
from .builtins import over_items, reversed_items
from .numbers import as_number
from .registry import Function, adapts, adapts_each


@adapts(range)
def _range(tracer: Tracer, /, *args: Any) -> Any:
    bounds = [tracer.taints.observed(as_number(tracer, arg)) for arg in args]
    if not 0 < len(bounds) < 4 or not any(issubclass(type(x), TracedNumber) for x in bounds):
        return range(*bounds)
    return TracedRange(*(tracer.call(operator.index, x) for x in bounds))


@adapts(enumerate)
def _enumerate(tracer: Tracer, iterable: Any, start: Any = 0) -> Any:
    return rows.enumerated(tracer, iterable, start) or over_items(tracer, enumerate, iterable, start)


@adapts(zip)
def _zip(tracer: Tracer, /, *iterables: Any, **options: Any) -> Any:
    return rows.zipped(tracer, *iterables, **options) or over_items(tracer, zip, *iterables, **options)


@adapts(reversed)
def _reversed(tracer: Tracer, sequence: Any) -> Any:
    return rows.backwards(tracer, sequence) or reversed_items(tracer, sequence)


@adapts(itertools.product)
def _product(tracer: Tracer, /, *iterables: Any, repeat: Any = 1) -> Any:
    found = rows.product(tracer, *iterables * repeat) if type(repeat) is int else None
    return found or over_items(tracer, itertools.product, *iterables, repeat=repeat)


@adapts(np.ndindex)
def _ndindex(tracer: Tracer, /, *args: Any) -> Any:
    shape = exposure.iterable(tracer, args[0]) if len(args) == 1 and isinstance(args[0], tuple) else args
    lengths = [tracer.call(operator.index, length) for length in shape]
    for length in lengths:
        require_at_least(length, 0, "negative dimensions are not allowed")
    return np.ndindex(*lengths) if tracer.lent is not None else rows.positions(to_shape(lengths))


@adapts(np.ndenumerate)
def _ndenumerate(tracer: Tracer, arr: Any) -> Any:
    array = tracer.adopted(tracer.call(np.asarray, arr))
    return rows.elements(array) if type(array) is JitTensor else np.ndenumerate(array)


@adapts(np.nditer)
def _nditer(tracer: Tracer, op: Any, *args: Any, **kwargs: Any) -> Any:
    operands = map(tracer.adopted, tracer.outside.contents(op) if type(op) in (list, tuple) else [op])
    if any(type(x) is JitTensor and not tracer.is_constant(x) for x in operands):
        raise located(TracingError("np.nditer cannot be traced; loop over x.flat or np.ndindex(x.shape)"))
    return native.call(tracer, np.nditer, False, op, *args, **kwargs)


@adapts(list)
def _list(tracer: Tracer, /, *args: Any) -> Any:
    if len(args) == 1 and type(traced := tracer.adopted(args[0])) is TracedList:
        return traced[:]
    is_open = len(args) == 1 and (id(args[0]) in tracer.generated or _has_open_length(tracer, args[0]))
    clause = comprehensions.clauses_of(tracer, args[0]) if is_open else None
    return over_items(tracer, list, *args) if clause is None else comprehensions.as_list(tracer, clause)


def _has_open_length(tracer: Tracer, value: Any) -> bool:
    found = rows.rows_of(tracer, value)
    return found is not None and sizes.hint(found.count) is None


@adapts(sum)
def _sum(tracer: Tracer, items: Any, /, start: Any = 0) -> Any:
    add = functools.partial(Sum.plus, add=functools.partial(operators.binary, tracer, "add"))
    if type(items) is not range and (clause := comprehensions.clauses_of(tracer, items)) is not None:
        return comprehensions.folded(tracer, clause, Sum(start), add).result()
    items = list(exposure.iterable(tracer, items))
    if type(start) in ATOMS and ATOMS.issuperset(map(type, items)):
        return sum(items, start)
    return functools.reduce(add, items, Sum(start)).result()


@adapts(np.count_nonzero)
def _count_nonzero(tracer: Tracer, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    """In NumPy 2.2, the count of a whole array is a Python int, which takes the dtype of what it meets."""
    count = numpy.call(tracer, np.count_nonzero, a, axis, keepdims=keepdims)
    is_int = axis is None and not keepdims and not isinstance(np.count_nonzero(0), np.integer)
    return as_number(tracer, count) if is_int else count


@adapts_each(any, all)
def _any_or_all(tracer: Tracer, function: Function, items: Any) -> Any:
    site, decisive = Site(), function is any

    def take(item: Any) -> Jump | None:
        ends = (lambda: returning(None)), None
        return branches.block_for(
            tracer, site, operators.condition(tracer, item), ends if decisive else ends[::-1]
        )()

    clause = comprehensions.clauses_of(tracer, items, may_stop=True) or comprehensions.each(items)
    jump = comprehensions.visit(tracer, clause, take)
    has_ended = False if jump is None else jump.leaves_function
    return has_ended if decisive else operators.unary(tracer, "not", has_ended)


@adapts_each(min, max)
def _extreme(
    tracer: Tracer, function: Function, /, *args: Any, key: Any = None, default: Any = MISSING
) -> Any:
    options = {} if default is MISSING else {"default": default}
    if not args or (len(args) > 1 and options):
        return function(*args, **options)
    name, site = "gt" if function is max else "lt", Site()

    def scored(item: Any) -> tuple[Any, Any]:
        return item, item if key is None else tracer.call(key, item)

    def better(best: tuple[Any, Any], item: Any) -> tuple[Any, Any]:
        other = scored(item)
        if key is None and Dim in (kinds := {type(best[0]), type(item)}) and kinds <= {int, Dim}:
            return scored((larger if function is max else smaller)(best[0], item))
        wins = operators.condition(tracer, operators.binary(tracer, name, other[1], best[1]))
        if type(wins) is not bool and key is None and _is_scalar(item) and _is_scalar(best[0]):
            call = function, user_location()
            if call in tracer.decisions.policy.declined:
                return other if operators.truth(tracer, wins) else best
            sources = list(zip(*(tracer.merges.with_tags([x]) for x in (item, best[0]))))
            merged = [_chosen(wins, *pair) for pair in sources]
            tracer.merges.note(merged, sources, aliases.objection(tracer.decisions, call, OF_TWO_TYPES))
            return scored(merged[0])
        return branches.arm_for(tracer, site, wins, (lambda: other, lambda: best))()

    items = args if len(args) > 1 else _list(tracer, args[0]) if id(args[0]) in tracer.generated else args[0]
    if type(items) is not range and (found := rows.rows_of(tracer, items)) is not None:
        rest = found.rest()
        if options and not operators.truth(tracer, to_dim(rest.count) > 0):
            return default
        require_at_least(to_dim(rest.count), 1, f"{function.__name__}() arg is an empty sequence")
        first, rest.position = scored(rest.item(0)), 1
        return comprehensions.folded(tracer, comprehensions.each(rest), first, better)[0]
    values = list(exposure.iterable(tracer, items))
    if not values or (key is None and ATOMS.issuperset(map(type, values))):
        return function(values, **options)
    return functools.reduce(better, values[1:], scored(values[0]))[0]


def _is_scalar(value: Any) -> bool:
    return is_data(value) and not np.ndim(value)


def _chosen(wins: Any, a: Any, b: Any) -> Any:
    result = functions.where(wins, a, b)[()]
    return number_from(result.node) if type(a) in WEAK_TYPES and type(b) in WEAK_TYPES else result


@adapts_each(np.stack, np.concatenate, np.vstack, np.hstack, np.column_stack)
def _join(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    items = tracer.adopted(args[0]) if args else None
    if type(items) is not TracedList:
        return numpy.call(tracer, function, *args, **kwargs)
    if len(args) > 2 or kwargs.keys() - {"axis"} or (axis := (*args, kwargs.get("axis", 0))[1]) is None:
        items.refuse()
    require_at_least(
        items.length, 1, f"need at least one array to {'stack' if function is np.stack else 'concatenate'}"
    )
    stacked = items.stacked()
    if function is np.stack:
        return functions.moveaxis(stacked, 0, axis).copy()
    if function is np.column_stack:
        stacked, axis = stacked if stacked.ndim > 2 else stacked.reshape(items.length, -1, 1), 1
    elif function is np.vstack:
        stacked = stacked if stacked.ndim > 2 else stacked.reshape(items.length, 1, -1)
    elif function is np.hstack:
        stacked, axis = stacked if stacked.ndim > 1 else stacked[:, None], int(stacked.ndim > 2)
    axis = np.lib.array_utils.normalize_axis_index(axis, stacked.ndim - 1)
    moved = functions.moveaxis(stacked, 0, axis)
    shape = moved.shape
    joined = (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
    return JitTensor(p.reshape(to_node(moved, moved.dtype), to_shape(joined)))
