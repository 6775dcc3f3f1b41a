"""What `with`, `try` and `match` need at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...graph import shape_env
from ..handlers import Clauses
from ..state.spaces import MISSING
from ..tracer import Tracer
from . import attributes, containers, exposure, types

_MATCH_THEMSELVES = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


class Attempt:
    """Stands around the body of a `try`. With `swallows`, no handler is entered before an error is lost."""

    def __init__(self, tracer: Tracer, clauses: Clauses, swallows: bool = False) -> None:
        self._handlers, self._clauses, self._swallows = tracer.handlers, clauses, swallows

    def __enter__(self) -> None:
        known = shape_env.current()
        self._assumed = len(known.assumptions) if known else 0
        self._attempt = self._handlers.enter(self._clauses)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: Any) -> None:
        try:
            if kind is not GeneratorExit:
                self._handlers.assumed(self._assumed)
        finally:
            self._handlers.leave(self._attempt)
        if self._swallows:
            self._handlers.caught(error)


class Context:
    """A context manager whose methods are traced, and that cannot hide a refusal."""

    def __init__(self, tracer: Tracer, manager: Any) -> None:
        self._tracer, self._manager = tracer, manager
        self._attempt: Attempt | None = None

    def _method(self, name: str) -> Any:
        manager = self._manager
        return attributes.special(self._tracer, manager, name) or getattr(type(manager), name).__get__(
            manager
        )

    def __enter__(self) -> Any:
        handlers, manager = self._tracer.handlers, self._manager
        self._watched_floats = handlers.watches_floats
        handlers.watches_floats |= isinstance(manager, np.errstate)
        value = self._method("__enter__")()
        if suppressed := _suppressed_by(self._tracer, manager):
            self._attempt = Attempt(self._tracer, lambda: ((suppressed, None),))
            self._attempt.__enter__()
        return value

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: Any) -> bool:
        if isinstance(self._manager, np.errstate):
            self._tracer.handlers.watches_floats = self._watched_floats
        try:
            if self._attempt is not None:
                self._attempt.__exit__(kind, error, traceback)
        finally:
            answer = self._method("__exit__")(kind, error, traceback)
        if is_suppressed := error is not None and bool(answer):
            self._tracer.handlers.caught(error)
        return is_suppressed


def _suppressed_by(tracer: Tracer, manager: Any) -> Any:
    """Return the errors that a context manager may suppress. One made from a generator has its own `try`."""
    kind = type(manager)
    if kind.__module__ == "contextlib":
        return getattr(manager, "_exceptions", None)
    leave = getattr(kind.__exit__, "__code__", None)
    returns_true = leave is not None and any(x is True for x in leave.co_consts)
    tests_the_error = leave is not None and not {"issubclass", "isinstance"}.isdisjoint(leave.co_names)
    return (
        Exception
        if (returns_true or tests_the_error) and attributes.special(tracer, manager, "__exit__")
        else None
    )


def context(tracer: Tracer, manager: Any) -> Any:
    manager = tracer.adopted(manager)
    return (
        Context(tracer, manager)
        if hasattr(type(manager), "__enter__") and hasattr(type(manager), "__exit__")
        else manager
    )


def match_sequence(tracer: Tracer | None, subject: Any, count: int, star: int | None) -> list[Any] | None:
    if not isinstance(subject, Sequence) or isinstance(subject, str | bytes | bytearray):
        return None
    items = list(exposure.iterable(tracer, subject) if tracer else subject)
    if star is None:
        return items if len(items) == count else None
    end = len(items) - (count - star - 1)
    return [*items[:star], items[star:end], *items[end:]] if end >= star else None


def match_mapping(
    tracer: Tracer | None, subject: Any, has_rest: bool, keys: tuple[Any, ...]
) -> list[Any] | None:
    if not isinstance(subject, Mapping):
        return None
    if not all(containers.contains(tracer, subject, key) if tracer else key in subject for key in keys):
        return None
    values = [containers.get_item(tracer, subject, key) if tracer else subject[key] for key in keys]
    if has_rest:
        items = exposure.mapping(tracer, subject) if tracer else subject
        values.append({key: items[key] for key in items if key not in keys})
    return values


def match_class(
    tracer: Tracer | None, subject: Any, kind: Any, count: int, names: tuple[str, ...]
) -> list[Any] | None:
    if not isinstance(kind, type):
        raise TypeError("called match pattern must be a class")
    if not (types.is_instance(tracer, subject, kind) if tracer else isinstance(subject, kind)):
        return None
    positional = getattr(kind, "__match_args__", (MISSING,) if issubclass(kind, _MATCH_THEMSELVES) else ())
    if count > len(positional):
        raise TypeError(
            f"{kind.__name__}() accepts {len(positional)} positional sub-patterns ({count} given)"
        )
    try:
        return [
            subject
            if name is MISSING
            else attributes.get(tracer, subject, name)
            if tracer
            else getattr(subject, name)
            for name in (*positional[:count], *names)
        ]
    except AttributeError:
        return None
