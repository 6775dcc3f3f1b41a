"""Telling that two function objects are the same function, or the same but for the data that they hold."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from ..frontend import trees
from ..tensors.eager import is_array
from ..tracing.arguments import Identity
from ..tracing.jit.function import JitFunction

Fill = Callable[[Iterator[Any]], Any]
"""Makes the function again, around the data that it takes from the iterator."""

_DEEPEST = 8  # a function may hold itself


class Parts(NamedTuple):
    label: Hashable
    held: Sequence[Any]
    build: Callable[..., Any]
    """Returns the like of the function from what it holds, as `build(*held)`."""


@functools.singledispatch
def parts_of(function: Any) -> Parts | None:
    return None


@parts_of.register
def _parts_of_jitted(function: JitFunction) -> Parts:
    return Parts(JitFunction, [function.__wrapped__], lambda inner: inner)


@parts_of.register
def _parts_of_method(method: MethodType) -> Parts:
    return Parts((Identity(method.__func__), Identity(method.__self__)), [], lambda: method)


@parts_of.register
def _parts_of_partial(partial: functools.partial) -> Parts:
    names, count = tuple(partial.keywords), len(partial.args)

    def build(function: Any, *values: Any) -> Any:
        return functools.partial(function, *values[:count], **dict(zip(names, values[count:])))

    return Parts(names, [partial.func, *partial.args, *partial.keywords.values()], build)


@parts_of.register
def _parts_of_function(function: FunctionType) -> Parts | None:
    code, cells, defaults = function.__code__, function.__closure__ or (), function.__defaults__ or ()
    if function.__dict__ or function.__kwdefaults__:
        return None

    def build(*held: Any) -> Any:
        if not held:
            return function
        return FunctionType(
            code, function.__globals__, function.__name__, held[len(cells) :], held[: len(cells)]
        )

    return Parts((Identity(code), Identity(function.__globals__)), [*cells, *defaults], build)


def key_of(function: Any, depth: int = 0) -> Hashable:
    """Return what is equal for two functions if they have the same code, variables and defaults."""
    if depth < _DEEPEST and (parts := parts_of(function)):
        return parts.label, *(key_of(value, depth + 1) for value in parts.held)
    if type(function) in (str, bool, int, float):
        return repr(function)
    return Identity(function)


def pattern_of(function: Any, data: list[Any]) -> tuple[Hashable, Fill]:
    """Like `key_of`, but the arrays and numbers that the function holds go into `data` instead."""
    try:
        return _pattern_of(function, data, 0)
    except _NotACopy:
        data.clear()
        return key_of(function), lambda _: function


class _NotACopy(Exception):
    """A function with new cells would not act as this one does."""


def _pattern_of(value: Any, data: list[Any], depth: int) -> tuple[Hashable, Fill]:
    if type(value) is CellType:
        try:
            key, fill = _pattern_of(value.cell_contents, data, depth)
        except ValueError:  # not assigned yet
            raise _NotACopy from None
        return key, lambda given: CellType(fill(given))
    if type(value) is FunctionType and _assigns_nonlocals(value.__code__):
        raise _NotACopy
    if depth < _DEEPEST and (parts := parts_of(value)):
        inner = [_pattern_of(held, data, depth + 1) for held in parts.held]
        key = parts.label, *(key for key, _ in inner)
        return key, lambda given: parts.build(*(fill(given) for _, fill in inner))
    leaves = trees.flattened(value)[0]
    if type(value) in (int, float) or (leaves and all(map(is_array, leaves))):
        data.append(value)
        return None, next
    return key_of(value, _DEEPEST), lambda _: value


@functools.lru_cache(maxsize=256)
def _assigns_nonlocals(code: CodeType) -> bool:
    writes = (step for step in dis.get_instructions(code) if step.opname in ("STORE_DEREF", "DELETE_DEREF"))
    return any(step.argval in code.co_freevars for step in writes) or any(
        _assigns_nonlocals(inner) for inner in code.co_consts if type(inner) is CodeType
    )
