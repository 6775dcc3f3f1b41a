"""Copies of the user's functions, for one trace, that see stand-ins for what they refer to.

NumPy becomes a module whose creation functions record, captured arrays become constants that a traced
value can index, and helpers become copies in turn. Nothing of the user's or of NumPy's is patched.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import math
import random
import sys
from abc import ABCMeta
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...functions.machinery.dispatch import lift
from ...tensors import JitTensor
from ...tensors.numbers import plain
from ...tensors.scope import current_scope
from . import estimators, libraries, numpy_stand_in, randomness, user_code
from .proxies import parent_proxy, proxy

_LARGEST_COPIED_CONTAINER = 10_000
_current: ContextVar[StandIns | None] = ContextVar("onnx_array.stand_ins", default=None)


def stand_in(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the present trace's copy of a function that is called inside it."""
    stand_ins = _current.get()
    return function if stand_ins is None else stand_ins.of(function)


class StandIns:
    def __init__(self, function: Any) -> None:
        self._packages = user_code.home_packages(function) | libraries.SEEN_AS_USERS
        self._made: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Any] = {}
        self._write_backs: list[Callable[[], None]] = []

    def __enter__(self) -> StandIns:
        self._token = _current.set(self)
        self._scope = current_scope()
        return self

    def __exit__(self, kind: type | None, *rest: object) -> None:
        _current.reset(self._token)
        for write_back in self._write_backs if kind is None else ():
            write_back()

    def original(self, value: Any) -> Any:
        """Return what `value` stands in for. A captured array stays a tensor."""
        return value if isinstance(value, JitTensor) else self._originals.get(id(value), value)

    def storable(self, value: Any, place: str) -> Any:
        """Return what to keep, outside the trace, for a value that the function assigned to `place`."""
        if id(value) in self._originals:
            return self._originals[id(value)]
        if not isinstance(value, JitTensor):
            return plain(value)
        if (known := value.known_value()) is None:
            raise located(
                TracingError(
                    f"the function stores a traced value in {place}, which later calls would not update; "
                    "return the value instead"
                ),
                value.node.source,
            )
        return known[()] if value._is_scalar else known.copy()

    def of(self, value: Any, is_called: bool = False) -> Any:
        if isinstance(value, type):
            return numpy_stand_in.numpy_value(self._constructor(value) if is_called else value, is_called)
        if id(value) not in self._made:
            self._made[id(value)] = value, value  # what a cycle finds, unless the copy is noted sooner
            self._note(value, self._make(value))
        return self._made[id(value)][1]

    def _note(self, value: Any, copy: Any) -> None:
        self._made[id(value)] = value, copy
        self._made.setdefault(id(copy), (copy, copy))
        if copy is not value:
            self._originals[id(copy)] = value

    def _make(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return self._array(value)
        if (adapted := estimators.stand_in(value, self.of)) is not value:
            return adapted
        if (adapted := libraries.stand_in(value)) is not value:
            return adapted
        if value is math:
            return numpy_stand_in.MATH
        if value is random or randomness.is_generator(value):
            return randomness.DrawDetector(value)
        if callable(value) and randomness.is_generator(getattr(value, "__self__", None)):
            return randomness.guarded(value, "draw")
        if (replacement := numpy_stand_in.numpy_value(value, False)) is not value:
            return replacement
        if kind is FunctionType:
            return self._function(value) if self.is_users(value) else value
        if kind is MethodType:
            is_users = isinstance(value.__func__, FunctionType) and self.is_users(value.__func__)
            return MethodType(self.of(value.__func__), self.of(value.__self__)) if is_users else value
        if kind is functools.partial:
            keywords = {name: self.of(item) for name, item in value.keywords.items()}
            return functools.partial(self.of(value.func), *map(self.of, value.args), **keywords)
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            return self._container(value)
        if self._is_worth_a_proxy(value):
            return proxy(value, self)
        return value

    def is_users(self, value: Any) -> bool:
        return user_code.is_users(value, self._packages)

    def _is_all_users(self, kind: type) -> bool:
        bases = kind.__mro__[:-1]
        return bool(bases) and all(
            self.is_users(base) or base.__module__ in ("abc", "typing") for base in bases
        )

    def _is_worth_a_proxy(self, value: Any) -> bool:
        if isinstance(value, ModuleType):
            return self.is_users(value)
        has_content = getattr(value, "__dict__", None) or _has_methods(type(value))  # unlike a sentinel
        return type(value) is SimpleNamespace or (self._is_all_users(type(value)) and bool(has_content))

    def adopt(self, instance: Any) -> Any:
        """Return a stand-in for an instance that belongs to the trace, and so may hold tensors."""
        if not (self._is_all_users(type(instance)) and _has_methods(type(instance))):
            return instance
        self._note(instance, stand_in := proxy(instance, self, is_local=True))
        return stand_in

    def _constructor(self, kind: Any) -> Any:
        """Return a stand-in for calling a class."""
        is_plain = kind.__new__ is object.__new__ and isinstance(kind.__init__, FunctionType)
        if not is_plain or type(kind) not in (type, ABCMeta) or not self._is_all_users(kind):
            return kind

        def construct(*args: Any, **kwargs: Any) -> Any:
            if hasattr(kind, "__dataclass_fields__"):  # a frozen one can initialise only itself
                return self.adopt(kind(*args, **kwargs))
            instance = self.adopt(object.__new__(kind))
            instance.__init__(*args, **kwargs)
            return instance

        return construct

    def _super(self, *args: Any) -> Any:
        if not args:
            caller = sys._getframe(1)
            args = caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]]
        return parent_proxy(super(*args), self)

    def _array(self, array: np.ndarray) -> Any:
        tensor = lift(array)
        if tensor is array:
            return array
        tensor._buffer.scope = self._scope  # even if it is first reached inside a branch or a loop
        snapshot = tensor._buffer.node

        def write_back() -> None:
            if tensor._buffer.node is not snapshot:
                array[...] = self.storable(JitTensor(tensor.node), "an array from outside it")

        self._write_backs.append(write_back)
        return tensor

    def _container(self, container: Any) -> Any:
        keys = list(container) if type(container) is dict else range(len(container))
        if len(keys) > _LARGEST_COPIED_CONTAINER:
            return container
        items = [self.of(container[key]) for key in keys]
        if all(item is container[key] for key, item in zip(keys, items)):
            return container
        if isinstance(container, tuple):
            return tuple.__new__(type(container), items)
        copy: Any = dict(zip(keys, items)) if type(container) is dict else items

        def write_back() -> None:
            now = copy.items() if type(copy) is dict else enumerate(copy)
            stored = {
                key: self.storable(item, f"a {type(copy).__name__} from outside it") for key, item in now
            }
            if list(stored) != list(keys) or any(stored[key] is not container[key] for key in keys):
                container.clear()
                container.update(stored) if type(copy) is dict else container.extend(stored.values())

        self._write_backs.append(write_back)
        return copy

    def _function(self, function: FunctionType) -> FunctionType:
        code, real = function.__code__, function.__globals__
        names = user_code.names_in(code)
        if real.get("__stand_ins__") is self:
            return function  # made by a copy, so it sees stand-ins already
        called = {name: f for name, f in numpy_stand_in.BUILTIN_TYPES.items() if name in names.only_called}
        called |= {"__import__": self._import, "super": self._super}
        space = real | {
            "__stand_ins__": self,
            "__builtins__": vars(builtins) | numpy_stand_in.BUILTINS | called,
        }
        originals = function.__closure__ or ()
        cells = [
            cell if name in names.rebound else CellType() for name, cell in zip(code.co_freevars, originals)
        ]
        copy = FunctionType(code, space, function.__name__, None, tuple(cells) or None)
        self._note(function, copy)

        space.update(
            {name: self.of(real[name], name in names.only_called) for name in names.read if name in real}
        )
        for cell, original in zip(cells, originals):
            if cell is not original:
                with contextlib.suppress(ValueError):  # not assigned yet
                    cell.cell_contents = self.of(original.cell_contents)
        copy.__defaults__ = function.__defaults__ and tuple(map(self.of, function.__defaults__))
        copy.__kwdefaults__ = function.__kwdefaults__ and {
            k: self.of(v) for k, v in function.__kwdefaults__.items()
        }
        copy.__qualname__, copy.__dict__ = function.__qualname__, function.__dict__
        before = {name: space.get(name) for name in names.rebound}

        def write_back() -> None:
            for name, value in before.items():
                if space.get(name, value) is not value:
                    real[name] = self.storable(space[name], f"the global {name}")

        self._write_backs.append(write_back)
        return copy

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        return self.of(builtins.__import__(name, globals, locals, fromlist, level))


def _has_methods(kind: type) -> bool:
    members = (member for base in kind.__mro__[:-1] for member in vars(base).values())
    return any(
        isinstance(member, FunctionType | property) or hasattr(member, "__wrapped__") for member in members
    )
