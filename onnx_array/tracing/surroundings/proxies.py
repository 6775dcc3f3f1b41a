"""Stand-ins for the user's objects and modules, through which attributes and methods get stand-ins too."""

from __future__ import annotations

import inspect
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any, Protocol

_KEPT = frozenset(
    ["__new__", "__init__", "__del__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__"]
)
_DATACLASS_MARKS = ("__dataclass_fields__", "__dataclass_params__")
_OF_THE_TARGET = frozenset(["__eq__", "__hash__", "__repr__"])


class Converter(Protocol):
    def of(self, value: Any) -> Any: ...
    def original(self, value: Any) -> Any: ...
    def storable(self, value: Any, place: str) -> Any: ...


def proxy(target: Any, stand_ins: Converter, is_local: bool = False) -> Any:
    """Return an object that behaves as `target`, and passes for an instance of its class.

    A local target was made during the trace, and so may keep traced values.
    """
    kind = type(target)

    def get(self: Any, name: str) -> Any:
        if name in ("__class__", "__dict__"):
            return getattr(target, name)
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, property) and member.fget is not None:
            return stand_ins.of(member.fget)(self)
        value = getattr(target, name)
        if type(value) is MethodType and value.__self__ is target:
            return MethodType(stand_ins.of(value.__func__), self)
        is_own = name in getattr(target, "__dict__", ()) or type(member) is MemberDescriptorType
        return value if is_local and is_own else stand_ins.of(value)

    def assign(self: Any, name: str, value: Any) -> None:
        setattr(target, name, value if is_local else stand_ins.storable(value, f"the attribute {name}"))

    def forward(name: str) -> Any:
        if name in _OF_THE_TARGET:
            return lambda self, *args: getattr(target, name)(*map(stand_ins.original, args))
        return lambda self, *args, **kwargs: get(self, name)(*args, **kwargs)

    special = {
        name
        for base in kind.__mro__[:-1]
        for name, member in vars(base).items()
        if name.startswith("__") and name not in _KEPT and isinstance(member, FunctionType)
    }
    members = {name: forward(name) for name in special | _OF_THE_TARGET if getattr(kind, name)}
    members |= {
        "__getattribute__": get,
        "__setattr__": assign,
        "__delattr__": lambda _, name: delattr(target, name),
    }
    members |= {name: getattr(kind, name) for name in _DATACLASS_MARKS if hasattr(kind, name)}
    return type(kind.__name__, (), {"__slots__": (), **members})()


def parent_proxy(parent: super, stand_ins: Converter) -> Any:
    """Return a stand-in for what `super()` gave."""

    def get(self: Any, name: str) -> Any:
        if name == "__init__" and not isinstance(parent.__init__, MethodType):  # type: ignore[misc]
            return lambda: None  # object's, which does nothing
        return stand_ins.of(getattr(parent, name))

    return type("super", (), {"__getattribute__": get})()
