"""The table of adapters."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from ..tracer import Tracer

Function = Callable[..., Any]
Finder = Callable[[Tracer, Any], Function | None]
Adapter = TypeVar("Adapter", bound=Function)

_by_identity: dict[int, tuple[Any, Function]] = {}
_finders: dict[str, Finder] = {}


def adapts(*functions: Any) -> Callable[[Adapter], Adapter]:
    """Have a trace call the decorated function, with its tracer first, in place of each of these."""

    def register(adapter: Adapter) -> Adapter:
        _by_identity.update({id(function): (function, adapter) for function in functions})
        return adapter

    return register


def adapts_each(*functions: Any) -> Callable[[Adapter], Adapter]:
    """Like `adapts`, and the function that was called comes after the tracer."""

    def register(adapter: Adapter) -> Adapter:
        for function in functions:
            adapts(function)(
                lambda tracer, *args, _called=function, **kwargs: adapter(tracer, _called, *args, **kwargs)
            )
        return adapter

    return register


def named_in(module: ModuleType, names: str) -> list[Any]:
    """Return those of these functions that the installed version of `module` has."""
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


def finder(find: Finder) -> Finder:
    """Register a function that is asked about every other callable, and gives its replacement or None.

    That serves methods, and libraries that may not have been imported.
    """
    _finders[f"{find.__module__}.{find.__name__}"] = find
    return find


def replacement(tracer: Tracer, function: Any) -> Function | None:
    if (entry := _by_identity.get(id(function))) is not None:
        return functools.partial(entry[1], tracer)
    for find in _finders.values():
        if (found := find(tracer, function)) is not None:
            return found
    return None
