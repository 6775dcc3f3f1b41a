"""The outside state that a trace may have read: globals, closure variables, attributes and items.

If any of it is rebound later, the trace is stale. The scan errs on the side of watching too much, which
can only cost a compilation.
"""

from __future__ import annotations

import argparse
import functools
import operator
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Iterable, Mapping
from types import (
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ...errors import TracingError, located
from . import randomness, user_code

_MISSING = object()
_PLAIN = (int, float, complex, str, bytes, type(None), np.generic)
_MUTABLE = (list, dict, set, deque, UserList, UserDict, ChainMap, MappingProxyType)
_DEEPEST = 12
_READS_ANY_ATTRIBUTE = frozenset(["getattr", "vars", "__dict__"])


def _same(now: Any, then: Any) -> bool:
    return now is then or (type(now) is type(then) and isinstance(now, _PLAIN) and repr(now) == repr(then))


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else list(container)


class _Attributes:
    """Lets a closure cell, or an object with slots, be read like a dict."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def get(self, name: str, default: Any) -> Any:
        try:
            return getattr(self.owner, name, default)
        except ValueError:  # an empty cell
            return default


class StateGuards:
    """Enter it around the trace; afterwards `is_current` tells whether the trace still holds."""

    def __init__(self, callables: list[Any], arguments: Iterable[Any]) -> None:
        self._roots = [*callables, *arguments]
        self._packages = user_code.home_packages(callables[0])
        self._bindings: list[tuple[Any, str, Any]] = []
        self._containers: list[tuple[Any, list[Any]]] = []

    def __enter__(self) -> StateGuards:
        self._scan()
        self._random_states = randomness.States(self._generators)
        return self

    def __exit__(self, kind: type | None, *rest: object) -> None:
        if kind is not None:
            return
        if self._random_states.have_changed():
            raise located(TracingError(randomness.REFUSAL))
        # What the function itself changes is a side effect, such as a count of its calls, and no input.
        counters = {
            (id(_owner(s)), name) for s, name, then in self._bindings if self._is_counter(s, name, then)
        }
        logs = {id(container) for container, then in self._containers if not _unchanged(container, then)}
        self._scan()
        self._bindings = [b for b in self._bindings if (id(_owner(b[0])), b[1]) not in counters]
        self._containers = [entry for entry in self._containers if id(entry[0]) not in logs]
        del self._roots, self._seen, self._random_states

    @staticmethod
    def _is_counter(space: Any, name: str, then: Any) -> bool:
        now = space.get(name, _MISSING)
        return isinstance(now, _PLAIN) and not _same(now, then) and then is not None

    def is_current(self) -> bool:
        for space, name, then in self._bindings:
            now = space.get(name, _MISSING)
            if now is not then and not _same(now, then):
                return False
        return not self._containers or all(_unchanged(*entry) for entry in self._containers)

    def change(self) -> str:
        """Say why the trace no longer holds."""
        for space, name, then in self._bindings:
            if not _same(space.get(name, _MISSING), then):
                what = "a closure variable" if name == "cell_contents" else f"the outside value {name}"
                return f"{what}, which the function reads, was rebound"
        return "a list, dict or set that the function reads has changed"

    def _scan(self) -> None:
        # Code that is found late may name attributes of objects that were found early.
        self._names: set[str] = set()
        while True:
            known = len(self._names)
            self._bindings, self._containers = [], []
            self._generators: list[Any] = []
            self._seen: dict[Any, Any] = {}
            pending = deque((root, 0) for root in self._roots)
            while pending:
                value, depth = pending.popleft()
                if not issubclass(type(value), _PLAIN) and id(value) not in self._seen and depth <= _DEEPEST:
                    self._seen[id(value)] = value
                    further = 0 if isinstance(value, FunctionType) else depth + 1
                    pending.extend((part, further) for part in self._parts(value))
            if len(self._names) == known:
                return

    def _bind(self, space: Any, names: Iterable[str]) -> list[Any]:
        values = []
        for name in names:
            if (id(_owner(space)), name) not in self._seen:
                self._seen[id(_owner(space)), name] = space
                values.append(space.get(name, _MISSING))
                self._bindings.append((space, name, values[-1]))
        return values

    def _mentioned(self, space: Mapping[str, Any]) -> list[str]:
        if self._names & _READS_ANY_ATTRIBUTE:
            return [name for name in space if not name.startswith("__")]
        return [name for name in space if name in self._names]

    def _parts(self, value: Any) -> list[Any]:
        """Watch what can change in `value`, and return the values that it leads to."""
        kind = type(value)
        if randomness.is_generator(value):
            self._generators.append(value)
            return []
        if kind is FunctionType:
            return self._parts_of_function(value)
        if kind in (MethodType, staticmethod, classmethod):
            return [value.__func__, getattr(value, "__self__", None)]
        if kind is functools.partial:
            return [value.func, *value.args, *value.keywords.values()]
        if kind in (property, functools.cached_property):
            return [getattr(value, "fget", None) or value.func]
        if issubclass(kind, ModuleType):
            is_users = user_code.is_users(value, self._packages)
            return self._bind(vars(value), self._mentioned(vars(value))) if is_users else []
        if issubclass(kind, type):
            return self._parts_of_class(value)
        parts = [getattr(value, name, None) for name in getattr(kind, "_watched_attributes", ())]
        if issubclass(kind, _MUTABLE):
            self._containers.append((value, _items(value)))
        if issubclass(kind, (*_MUTABLE, tuple, frozenset)):
            parts += _items(value)
        if user_code.is_opaque(kind) and kind not in (SimpleNamespace, argparse.Namespace):
            bound_to = getattr(value, "__self__", None) if callable(value) else None
            wrapped = (getattr(value, name, None) for name in ("__wrapped__", "pyfunc") if callable(value))
            return [*parts, *wrapped, None if isinstance(bound_to, ModuleType) else bound_to]
        return [*parts, kind, *self._parts_of_instance(value)]

    def _parts_of_function(self, function: FunctionType) -> list[Any]:
        cells = [_Attributes(cell) for cell in function.__closure__ or ()]
        if not user_code.is_users(function, self._packages):  # it may be a decorator around the user's code
            contents = (cell.get("cell_contents", None) for cell in cells)
            return [value for value in contents if callable(value)]
        names = user_code.names_in(function.__code__)
        self._names |= names.attributes
        space = function.__globals__
        return [
            *self._bind(space, (name for name in sorted(names.read) if name in space)),
            *(value for cell in cells for value in self._bind(cell, ["cell_contents"])),
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
            *self._bind(vars(function), self._mentioned(vars(function))),
            *(sys.modules.get(name) for name in names.attributes),
        ]

    def _parts_of_class(self, kind: type) -> list[Any]:
        parts = []
        for base in (base for base in kind.__mro__ if user_code.is_users(base, self._packages)):
            parts += self._bind(_Attributes(kind), self._data_names(base))
            parts += [
                v
                for name, v in vars(base).items()
                if name in self._names or (name.startswith("__") and callable(v))
            ]
        return parts

    def _data_names(self, base: type) -> list[str]:
        is_stable = lambda value: isinstance(value, FunctionType) or not hasattr(value, "__get__")  # noqa: E731
        return [name for name in self._mentioned(vars(base)) if is_stable(vars(base)[name])]

    def _parts_of_instance(self, value: Any) -> list[Any]:
        kind, space = type(value), getattr(value, "__dict__", {})
        slots = [n for base in kind.__mro__ for n, v in vars(base).items() if type(v) is MemberDescriptorType]
        parts = self._bind(_Attributes(value), (name for name in slots if not name.startswith("__")))
        if not all(
            user_code.is_opaque(base) or user_code.is_users(base, self._packages) for base in kind.__mro__
        ):
            return parts + self._bind(space, list(space))  # a library's methods may read anything
        shadowable = (name for base in kind.__mro__[:-1] for name in self._mentioned(vars(base)))
        return parts + self._bind(space, [*self._mentioned(space), *shadowable])


def _owner(space: Any) -> Any:
    return space.owner if type(space) is _Attributes else space


def _unchanged(container: Any, then: list[Any]) -> bool:
    now = _items(container)
    return len(now) == len(then) and (all(map(operator.is_, now, then)) or all(map(_same, now, then)))
