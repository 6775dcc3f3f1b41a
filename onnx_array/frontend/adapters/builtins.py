"""The builtins that ask about types and attributes, iterate, or make text."""

from __future__ import annotations

import builtins
import collections
import functools
import inspect
import itertools
import operator
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..control.lists import TracedList
from ..semantics import attributes, containers, exposure, native, operators, text, types
from ..semantics.callbacks import Callback
from ..state.guards import ATOMS
from ..state.spaces import MISSING
from ..tracer import Tracer, undisguised
from .registry import Function, adapts, adapts_each, named_in

adapts(len)(containers.length)
adapts(setattr)(attributes.put)
adapts(delattr)(lambda tracer, owner, name: attributes.put(tracer, owner, name, MISSING))
adapts_each(repr, ascii, format)(text.call)
adapts(operator.getitem)(containers.get_item)
adapts(operator.setitem)(containers.put_item)
adapts(operator.delitem)(lambda tracer, owner, key: containers.put_item(tracer, owner, key, MISSING))
adapts(operator.contains)(containers.contains)
adapts(operator.call)(Tracer.call)

for _name, _function in operators.PLAIN.items():
    _apply = operators.unary if _name in ("neg", "pos", "invert", "abs", "not") else operators.binary
    adapts(_function)(lambda tracer, *args, _name=_name, _apply=_apply: _apply(tracer, _name, *args))
adapts(abs)(lambda tracer, value: operators.unary(tracer, "abs", value))


@adapts(pow)
def _pow(tracer: Tracer, base: Any, exp: Any, mod: Any = None) -> Any:
    return (
        operators.binary(tracer, "pow", base, exp)
        if mod is None
        else pow(*exposure.known(tracer, (base, exp, mod)))
    )


@adapts(str)
def _str(tracer: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    return (
        text.call(tracer, str, *args)
        if len(args) == 1 and not kwargs
        else native.call(tracer, str, False, *args, **kwargs)
    )


@adapts(type)
def _type(tracer: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    return types.type_of(tracer, tracer.adopted(args[0])) if len(args) == 1 else type(*args, **kwargs)


@adapts(isinstance)
def _isinstance(tracer: Tracer, value: Any, kinds: Any) -> bool:
    return types.is_instance(tracer, tracer.adopted(value), exposure.key(tracer, kinds))


@adapts(getattr)
def _getattr(tracer: Tracer, owner: Any, name: str, default: Any = MISSING) -> Any:
    if type(name := tracer.taints.observed(name)) is not str:
        return getattr(owner, name)
    if default is MISSING:
        return attributes.get(tracer, owner, name)
    if types.is_traced(owner) and not types.has_attribute(tracer, owner, name):
        return default
    try:
        return attributes.get(tracer, owner, name)
    except AttributeError as error:
        tracer.handlers.caught(error)
        return default


@adapts(hasattr)
def _hasattr(tracer: Tracer, owner: Any, name: str) -> bool:
    if types.is_traced(owner):
        return types.has_attribute(tracer, owner, name)
    return _getattr(tracer, owner, name, absent := object()) is not absent


@adapts(vars)
def _vars(tracer: Tracer, *owner: Any) -> Any:
    if not owner:
        return _locals(tracer)
    if isinstance(owner[0], type):
        return exposure.read_again(tracer, dict, [vars(owner[0])], f"vars({owner[0].__name__})")
    return attributes.get(tracer, owner[0], "__dict__") if hasattr(owner[0], "__dict__") else vars(*owner)


@adapts(locals)
def _locals(tracer: Tracer) -> Any:
    """The variables of a comprehension, which have primes in their names, hide their namesakes."""
    frame = tracer.hooks.callers_frame()
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a class body
        return frame.f_locals
    variables = sorted(frame.f_locals.items(), key=lambda item: "'" in item[0])
    return {name.partition("'")[0]: value for name, value in variables if not name.startswith(".")}


@adapts(globals)
def _globals(tracer: Tracer) -> Any:
    frame = tracer.hooks.callers_frame()
    return attributes.namespace(tracer, getattr(frame.f_builtins, "real_globals", frame.f_globals))


@adapts_each(eval, exec)
def _evaluate(
    tracer: Tracer, function: Function, code: Any, /, globals: Any = None, locals: Any = None, **more: Any
) -> Any:
    """The code runs as it is, on what the function would see under the names in it."""
    space, local = globals, locals
    if space is None and local is None:
        # From Python 3.13 on, a write to `f_locals` would assign the variable, which `exec` never does.
        local = tracer.hooks.callers_frame().f_locals
        if sys.version_info >= (3, 13) or any("'" in name for name in local):
            local = _locals(tracer)
    space = _globals(tracer) if space is None else space
    if tracer.outside.watched(space):
        code = compile(code.strip(), "<string>", function.__name__) if isinstance(code, str) else code
        for name in code.co_names:
            if not isinstance(space.get(name), ModuleType):
                exposure.freeze(tracer, [containers.call_method(tracer, space, "get", name)], is_outside=True)
    return function(code, space, local, **more)


@adapts_each(id, hash)
def _identity(tracer: Tracer, function: Function, value: Any) -> Any:
    if function is hash and (method := attributes.special(tracer, value, "__hash__")) is not None:
        return method()
    if (watched := tracer.outside.watched(value)) is not None:
        tracer.outside.guards.pin(watched.source, value)
    return function(exposure.key(tracer, value) if function is hash else value)


@adapts(iter)
def _iter(tracer: Tracer, value: Any, *sentinel: Any) -> Any:
    return iter(Callback(tracer, value), *sentinel) if sentinel else iter(exposure.iterable(tracer, value))


def next_item(tracer: Tracer, value: Any, *default: Any) -> Any:
    value = tracer.adopted(value)
    if (step := attributes.special(tracer, value, "__next__")) is None:
        return tracer.adopted(
            next(exposure.iterator(tracer, value) if isinstance(value, Iterator) else value, *default)
        )
    try:
        return step()
    except StopIteration:
        if not default:
            raise
        return default[0]


def reversed_items(tracer: Tracer, value: Any) -> Any:
    if (method := attributes.special(tracer, value, "__reversed__")) is not None:
        return method()
    is_hooked = tracer.outside.watched(value) or attributes.special(tracer, value, "__getitem__")
    return reversed(list(exposure.iterable(tracer, value)) if is_hooked else value)


def _items(tracer: Tracer, value: Any) -> Any:
    kind = type(value := tracer.adopted(value))
    return (
        exposure.iterable(tracer, value)
        if hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")
        else value
    )


_ITERTOOLS = """batched chain combinations combinations_with_replacement compress cycle islice pairwise
permutations tee zip_longest"""


@adapts_each(tuple, collections.deque, *named_in(itertools, _ITERTOOLS))
def over_items(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """These pass items on without looking at them."""
    if function is tuple and len(args) == 1 and type(args[0]) is tuple:
        return args[0]
    return function(*(_items(tracer, arg) for arg in args), **kwargs)


@adapts_each(set, frozenset)
def _set(tracer: Tracer, function: Function, items: Any = ()) -> Any:
    return function(exposure.key(tracer, item) for item in exposure.iterable(tracer, items))


@adapts_each(dict, collections.OrderedDict)
def _dict(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(containers.pairs_of(tracer, *args, **kwargs))


@adapts(collections.defaultdict)
def _defaultdict(tracer: Tracer, factory: Any = None, /, *args: Any, **kwargs: Any) -> Any:
    return collections.defaultdict(factory, containers.pairs_of(tracer, *args, **kwargs))


@adapts_each(itertools.starmap)
def applying(tracer: Tracer, function: Function, each: Any, items: Any, *rest: Any, **kwargs: Any) -> Any:
    items = exposure.iterable(tracer, items)
    if function is itertools.starmap:
        items = (exposure.iterable(tracer, row) for row in items)
    rest = tuple(exposure.iterable(tracer, x) for x in rest) if function is map else rest
    return function(Callback(tracer, each), items, *rest, **kwargs)


@adapts_each(itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
def filtering(tracer: Tracer, function: Function, test: Any, items: Any) -> Any:
    answer = (lambda item: item) if test is None else Callback(tracer, test)
    return function(lambda item: operators.truth(tracer, answer(item)), exposure.iterable(tracer, items))


@adapts(itertools.accumulate)
def _accumulate(tracer: Tracer, iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    combine = Callback(tracer, operator.add if func is None else func)
    return itertools.accumulate(exposure.iterable(tracer, iterable), combine, initial=initial)


@adapts(itertools.groupby)
def _groupby(tracer: Tracer, iterable: Any, key: Any = None) -> Any:
    of = (lambda item: item) if key is None else Callback(tracer, key)
    return itertools.groupby(
        exposure.iterable(tracer, iterable), lambda x: exposure.values(tracer, of(x), True)
    )


@adapts(sorted)
def _sorted(tracer: Tracer, items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if type(traced := tracer.adopted(items)) is TracedList:
        (ordered := traced[:]).sort(key=key, reverse=reverse)
        return ordered
    items = list(exposure.iterable(tracer, items))
    is_plain = key is None and ATOMS.issuperset(map(type, items))
    return sorted(items, key=None if is_plain else containers.sort_key(tracer, key), reverse=reverse)


def as_it_is(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """For what only keeps its arguments, or looks at nothing but their classes."""
    return function(*map(undisguised, args), **{name: undisguised(x) for name, x in kwargs.items()})


adapts_each(
    *(callable, issubclass, slice, property, staticmethod, classmethod, object, builtins.__build_class__),
    *(
        itertools.repeat,
        functools.partial,
        functools.wraps,
        functools.update_wrapper,
        functools.partialmethod,
    ),
    *(functools.lru_cache, functools.cache, functools.cached_property, functools.singledispatch),
)(as_it_is)
