"""What rewritten code calls in place of each operation.

Such code may outlive its trace, as a stored closure does. Each hook then does what Python does.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import FrameType, FunctionType
from typing import Any

from . import calls
from .adapters.standard_library import implementation_for
from .calls import needs_callers_frame
from .control.comprehensions import Each, Item, When
from .control.hooks import (
    bound,
    choice,
    condition,
    for_,
    generated,
    if_,
    is_none,
    leaving,
    listed,
    result,
    short_circuit,
    then,
    unshared,
    while_,
)
from .control.jumps import returning
from .handlers import Clauses
from .semantics import attributes as _attributes
from .semantics import containers, exposure, operators, statements, text
from .semantics.functions import is_local
from .state.spaces import CELL, ITEMS, MISSING
from .syntax.conversion import converted
from .syntax.sites import Site
from .tracer import active, undisguised

__all__ = [
    "Each",
    "Item",
    "When",
    "choice",
    "condition",
    "for_",
    "generated",
    "if_",
    "is_local",
    "is_none",
    "leaving",
    "listed",
    "needs_callers_frame",
    "result",
    "returning",
    "then",
    "unshared",
    "while_",
]

Thunk = Callable[[], Any]


def callee(function: Any, is_discarded: bool = False) -> Any:
    tracer = active()
    return function if tracer is None else calls.callee(tracer, function, is_discarded)


class _Place:
    """Its items are places that a statement can read, assign and delete."""

    __slots__ = ("_owner", "_tracer")

    def __init__(self, owner: Any) -> None:
        self._owner, self._tracer = owner, active()

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def __delitem__(self, key: Any) -> None:
        self[key] = MISSING


class attributes(_Place):
    __slots__ = ()

    def __getitem__(self, name: str) -> Any:
        return (
            getattr(self._owner, name)
            if self._tracer is None
            else _attributes.get(self._tracer, self._owner, name)
        )

    def __setitem__(self, name: str, value: Any) -> None:
        if self._tracer is not None:
            _attributes.put(self._tracer, self._owner, name, undisguised(value))
        elif value is MISSING:
            delattr(self._owner, name)
        else:
            setattr(self._owner, name, value)


class items(_Place):
    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        return (
            self._owner[key] if self._tracer is None else containers.get_item(self._tracer, self._owner, key)
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._tracer is not None:
            containers.put_item(self._tracer, self._owner, key, undisguised(value))
        elif value is MISSING:
            del self._owner[key]
        else:
            self._owner[key] = value


class globals_(_Place):
    __slots__ = ("_builtins",)

    def __init__(self) -> None:
        frame, self._tracer = sys._getframe(1), active()
        self._owner, self._builtins = frame.f_globals, frame.f_builtins
        if self._tracer is not None:
            _attributes.namespace(self._tracer, self._owner)

    def __getitem__(self, name: str) -> Any:
        value = self._tracer.get(self._owner, ITEMS, name) if self._tracer else self._owner.get(name, MISSING)
        if value is MISSING and (value := self._builtins.get(name, MISSING)) is MISSING:
            raise NameError(f"name {name!r} is not defined", name=name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        if value is MISSING and name not in self._owner:
            raise NameError(f"name {name!r} is not defined", name=name)
        if self._tracer is None:
            ITEMS.put(self._owner, name, value)
        else:
            self._tracer.outside.put(self._owner, ITEMS, name, undisguised(value))


class cells(_Place):
    """The variable of an enclosing function that a thunk reads."""

    __slots__ = ()

    def __getitem__(self, name: str) -> Any:
        value = MISSING if self._tracer is None else self._tracer.get(self._owner.__closure__[0], CELL, None)
        return self._owner() if value is MISSING else bound(value, name)

    def __setitem__(self, name: str, value: Any) -> None:
        if self._tracer is None:
            CELL.put(self._owner.__closure__[0], None, value)
        else:
            self._tracer.outside.put(self._owner.__closure__[0], CELL, None, undisguised(value))


def stored(place: _Place, key: Any, value: Any) -> Any:
    place[key] = value
    return value


class _Operand:
    """The left side of an augmented assignment."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def apply(self, name: str, other: Any) -> Any:
        return binary(name, self.value, other)


for _name in operators.ARITHMETIC:
    setattr(_Operand, f"__i{_name}__", functools.partialmethod(_Operand.apply, f"i{_name}"))


class updating:
    __slots__ = ("_place",)

    def __init__(self, place: Any) -> None:
        self._place = place

    def __getitem__(self, key: Any) -> _Operand:
        return _Operand(self._place[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._place[key] = value


def subject_of(value: Any) -> Any:
    """Return the user's value, if `value` is the object by which a hook holds one."""
    if isinstance(value, updating):
        return subject_of(value._place)
    return value._owner if isinstance(value, _Place) else value.value if type(value) is _Operand else value


def imported(module: str, level: int, name: str, value: Any) -> Any:
    """Read again what `from module import name` gave."""
    if (tracer := active()) is None:
        return value
    source = importlib.import_module("." * level + module, sys._getframe(1).f_globals.get("__package__"))
    return _attributes.get(tracer, source, name) if hasattr(source, name) else value


def binary(name: str, a: Any, b: Any) -> Any:
    tracer = active()
    return operators.PLAIN[name](a, b) if tracer is None else operators.binary(tracer, name, a, b)


def unary(name: str, value: Any) -> Any:
    tracer = active()
    return operators.PLAIN[name](value) if tracer is None else operators.unary(tracer, name, value)


def truth(value: Any) -> bool:
    if type(value) is bool:
        return value
    tracer = active()
    return bool(value) if tracer is None else operators.truth(tracer, value)


def tested(value: Any) -> Any:
    """Guard the truth of a value that Python itself is about to test."""
    truth(value)
    return value


def chain(site: Site, names: tuple[str, ...], left: Any, right: Any, *rest: Thunk) -> Any:
    """`a < b < c`."""
    answer = binary(names[0], left, right)
    if not rest:
        return answer
    return short_circuit(site, False, answer, lambda: chain(site, names[1:], right, rest[0](), *rest[1:]))


def iterable(value: Any, pattern: tuple[Any, ...] | None = None) -> Any:
    """`pattern` says how a loop's target unpacks each item."""
    if (tracer := active()) is None:
        return value
    found = exposure.iterable(tracer, value)
    return (unpacked(item, pattern) for item in found) if pattern else found


def unpacked(value: Any, pattern: tuple[Any, ...]) -> Any:
    tracer = active()
    return value if tracer is None else exposure.unpacked(tracer, value, pattern)


def mapping(value: Any) -> Any:
    tracer = active()
    return value if tracer is None else exposure.mapping(tracer, value)


def key(value: Any) -> Any:
    tracer = active()
    return value if tracer is None else exposure.key(tracer, value)


def formatted(value: Any, conversion: str, spec: str) -> str:
    tracer = active()
    if tracer is None:
        return format(text.CONVERSIONS[conversion](value), spec)
    return text.formatted(tracer, value, conversion, spec)


def joined(*parts: str) -> str:
    tracer = active()
    return (
        tracer.taints.passed_on(tracer.taints.debts_of(parts), "".join(parts)) if tracer else "".join(parts)
    )


def context(manager: Any) -> Any:
    tracer = active()
    return manager if tracer is None else statements.context(tracer, manager)


def attempt(clauses: Clauses) -> AbstractContextManager[None]:
    tracer = active()
    return nullcontext() if tracer is None else statements.Attempt(tracer, clauses)


def swallowing() -> AbstractContextManager[None]:
    """Stands before a `finally` that returns, and so discards any error."""
    tracer = active()
    return (
        nullcontext()
        if tracer is None
        else statements.Attempt(tracer, lambda: ((None, None),), swallows=True)
    )


def caught() -> None:
    if (tracer := active()) is not None:
        tracer.handlers.caught(sys.exception())


def match_sequence(subject: Any, count: int, star: int | None) -> Any:
    return statements.match_sequence(active(), undisguised(subject), count, star)


def match_mapping(subject: Any, has_rest: bool, *keys: Any) -> Any:
    return statements.match_mapping(active(), undisguised(subject), has_rest, keys)


def match_class(subject: Any, kind: Any, count: int, names: tuple[str, ...]) -> Any:
    return statements.match_class(active(), undisguised(subject), kind, count, names)


def dispatching_method(method: Any, instance: Any) -> Callable[..., Any]:
    """`functools.singledispatchmethod`, bound."""

    def call(*args: Any, **kwargs: Any) -> Any:
        tracer = active()
        assert tracer is not None
        found = implementation_for(tracer, method.dispatcher, args[0])
        return tracer.call(found.__get__(instance, type(instance)), *args, **kwargs)

    call.__traces_itself__ = True  # type: ignore[attr-defined]
    return call


def has_source(function: FunctionType) -> bool:
    return type(function) is FunctionType and (
        is_local(function) or converted(function, sys.modules[__name__]) is not None
    )


def callers_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("onnx_array."):
        frame = frame.f_back
    return frame
