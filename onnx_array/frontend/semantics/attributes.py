"""Python's lookup of attributes, step by step, so that each step is guarded and each descriptor traced."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...functions.host.classes import is_python_class
from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from .. import packages
from ..packages import Origin
from ..state.guards import ATOMS
from ..state.rebuilding import traced_within
from ..state.spaces import CLASS, ITEMS, MISSING, POSITIONS, SLOTS, Space
from ..tracer import Tracer
from . import types

_FIELD_OF_A_TUPLE = type(vars(collections.namedtuple("_", "field"))["field"])
_BOUND = (MethodType, BuiltinMethodType, MethodWrapperType)


def lookup(tracer: Tracer, kind: type, name: str, after: type | None = None) -> Any:
    """Return what a class defines or inherits, or MISSING."""
    bases = kind.__mro__
    for base in bases[bases.index(after) + 1 :] if after else bases:
        found = vars(base).get(name, MISSING)
        is_special = name.startswith("__") and type(found) is not FunctionType  # these are not added later
        if not is_special and is_python_class(base) and packages.origin_of(base) is not Origin.NATIVE:
            tracer.watch(base)
            found = tracer.get(base, CLASS, name)
        if found is not MISSING:
            return found
    return MISSING


def special(tracer: Tracer, value: Any, name: str) -> Callable[..., Any] | None:
    """Return a special method of `value`, ready to call, if its code is ours to run."""
    kind = type(value)
    if not is_python_class(kind) or issubclass(kind, Tensor | TracedNumber):
        return None
    method = lookup(tracer, kind, name)
    if packages.is_rewritten(method) or hasattr(method, "__traces_itself__"):
        return tracer.hooks.callee(MethodType(method, value))
    return None


def get(tracer: Tracer, owner: Any, name: str) -> Any:
    owner = tracer.adopted(owner)
    kind = type(owner)
    if kind in ATOMS:
        return getattr(owner, name)
    if name == "bit_generator":
        tracer.generators.opened[id(owner)] = owner
    if types.is_traced(owner):
        return types.traced_attribute(tracer, owner, name)
    if issubclass(kind, ModuleType):
        return _of_module(tracer, owner, name)
    if tracer.taints and (debts := tracer.taints.debts_of([owner])):
        found = getattr(owner, name)
        return found if callable(found) else tracer.taints.passed_on(debts, found)
    if kind is super and name != "__class__":
        member = lookup(tracer, owner.__self_class__, name, owner.__thisclass__)
        instance = None if owner.__self__ is owner.__self_class__ else owner.__self__
        return (
            getattr(owner, name)
            if member is MISSING
            else _bound(tracer, member, instance, owner.__self_class__, name)
        )
    try:
        hook = special(tracer, owner, "__getattribute__")
        return hook(name) if hook else get_plainly(tracer, owner, name)
    except AttributeError:
        if (fallback := special(tracer, owner, "__getattr__")) is None:
            raise
    return fallback(name)


def get_plainly(tracer: Tracer, owner: Any, name: str) -> Any:
    """`object.__getattribute__`, or for a class `type.__getattribute__`."""
    kind = type(owner)
    member = lookup(tracer, kind, name)
    if member is not MISSING and _is_data_descriptor(member):
        return _bound(tracer, member, owner, kind, name)
    if isinstance(owner, type) and issubclass(kind, type):
        if (own := lookup(tracer, owner, name)) is not MISSING:
            return _bound(tracer, own, None, owner, name)
    elif (space := _dict_of(tracer, owner)) is not None and (
        own := tracer.get(space, ITEMS, name)
    ) is not MISSING:
        return own
    if member is not MISSING:
        return _bound(tracer, member, owner, kind, name)
    if packages.is_rewritten(getattr(kind, "__getattribute__", None)) or _falls_back_on_python(kind):
        raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}", name=name, obj=owner)
    return _natively(tracer, owner, name)


def _falls_back_on_python(kind: type) -> bool:
    return packages.is_rewritten(getattr(kind, "__getattr__", None))


def _dict_of(tracer: Tracer, owner: Any) -> dict[str, Any] | None:
    if type(owner) is FunctionType and not tracer.hooks.is_local(owner):
        tracer.watch(owner)
    if packages.package_of(type(owner)) in packages.TABLE_LIBRARIES:
        return None
    return tracer.outside.attributes(owner)


def _is_data_descriptor(member: Any) -> bool:
    kind = type(member)
    return (
        kind is not FunctionType
        and hasattr(kind, "__get__")
        and (hasattr(kind, "__set__") or hasattr(kind, "__delete__"))
    )


def _is_slot(member: Any) -> bool:
    return type(member) is MemberDescriptorType and "__slots__" in vars(member.__objclass__)


def _bound(tracer: Tracer, member: Any, instance: Any, kind: type, name: str) -> Any:
    """Apply the descriptor protocol. `instance` is None for an attribute of the class itself."""
    descriptor = type(member)
    if descriptor is FunctionType:
        return member if instance is None else MethodType(member, instance)
    if not hasattr(descriptor, "__get__"):
        return member
    if (getter := special(tracer, member, "__get__")) is not None:
        return getter(instance, kind)
    if descriptor is functools.singledispatchmethod and instance is not None:
        return tracer.hooks.dispatching_method(member, instance)
    if instance is None:
        return member.__get__(None, kind)
    if isinstance(member, property) and packages.is_rewritten(member.fget):
        return tracer.call(member.fget, instance)
    if isinstance(member, functools.cached_property) and packages.is_rewritten(member.func):
        put_plainly(tracer, instance, name, value := tracer.call(member.func, instance))
        return value
    if descriptor is _FIELD_OF_A_TUPLE:
        return tracer.get(instance, POSITIONS, member.__reduce__()[1][0])
    if _is_slot(member):
        value = tracer.get(instance, SLOTS, member)
        return member.__get__(instance) if value is MISSING else value
    if name == "__class__" and not isinstance(member, property):
        return types.type_of(tracer, instance)
    if name == "__dict__" and not isinstance(instance, type):
        return tracer.outside.attributes(instance)
    return (
        _natively(tracer, instance, name) if _is_data_descriptor(member) else member.__get__(instance, kind)
    )


def _natively(tracer: Tracer, owner: Any, name: str) -> Any:
    """Let Python get the attribute. If the owner is from outside, each later call gets it again."""
    watched = tracer.outside.watched(owner)
    if (
        watched is None
        or isinstance(owner, np.ndarray | type)
        or name in ("__name__", "__qualname__", "__doc__")
    ):
        return tracer.adopted(getattr(owner, name))
    with tracer.suspended():
        found = getattr(owner, name, MISSING)
        if type(found) in _BOUND and found.__self__ is owner:
            return found
        is_fresh = found is not MISSING and getattr(owner, name, None) is not found
    label, code = f"{watched.source.label}.{name}", "getattr({0}, {1}, MISSING)"
    seen = tracer.outside.derived(watched, found, name, label, code, name, is_fresh=is_fresh)
    return getattr(owner, name) if found is MISSING else tracer.adopted(seen)


def namespace(tracer: Tracer, space: dict[str, Any], label: str = "") -> dict[str, Any]:
    """Follow the globals of a module."""
    if tracer.outside.watched(space) is None:
        origin = packages.origin_of_module(space.get("__name__") or "")
        tracer.outside.root(space, label, is_trusted=origin is Origin.TRUSTED)
    return space


def _of_module(tracer: Tracer, module: ModuleType, name: str) -> Any:
    space = vars(module)
    if name == "__dict__":
        return namespace(tracer, space, f"{module.__name__}.")
    if name not in space:
        if packages.is_rewritten(space.get("__getattr__")) and packages.origin_of(module) is Origin.USER:
            tracer.get(namespace(tracer, space, f"{module.__name__}."), ITEMS, name)
            return tracer.call(space["__getattr__"], name)
        with tracer.suspended():  # it may import a submodule
            found = getattr(module, name, MISSING)
        if found is not MISSING and name not in space:
            return found
    value = space.get(name, MISSING)
    if packages.origin_of(module) is Origin.NATIVE:
        if value is not MISSING and (callable(value) or isinstance(value, ModuleType)):
            return value
        if packages.package_of(module) in packages.ARRAY_LIBRARIES | {"math"}:
            return getattr(module, name)
    value = tracer.get(namespace(tracer, space, f"{module.__name__}."), ITEMS, name)
    return getattr(module, name) if value is MISSING else value


def put(tracer: Tracer, owner: Any, name: str, value: Any) -> None:
    """Assign an attribute; with MISSING, delete it."""
    owner, hook_name = tracer.adopted(owner), "__delattr__" if value is MISSING else "__setattr__"
    if (hook := special(tracer, owner, hook_name)) is not None:
        hook(name, *([] if value is MISSING else [value]))
    elif isinstance(owner, Tensor | np.ndarray) or type(getattr(type(owner), hook_name)) is FunctionType:
        _put_natively(tracer, owner, name, value)
    else:
        put_plainly(tracer, owner, name, value)


def put_plainly(tracer: Tracer, owner: Any, name: str, value: Any) -> None:
    """`object.__setattr__` and `object.__delattr__`."""
    member, extra = lookup(tracer, type(owner), name), [] if value is MISSING else [value]
    place: tuple[Any, Space, Any]
    if _is_slot(member):
        place = owner, SLOTS, member
    elif member is not MISSING and _is_data_descriptor(member):
        accessor = special(tracer, member, "__set__" if extra else "__delete__")
        if isinstance(member, property) and not accessor:
            function = member.fset if extra else member.fdel
            accessor = tracer.hooks.callee(function) if packages.is_rewritten(function) else None
        accessor(owner, *extra) if accessor else _put_natively(tracer, owner, name, value)
        return None
    elif isinstance(owner, type) and is_python_class(owner):
        tracer.watch(owner)
        place = owner, CLASS, name
    elif isinstance(owner, ModuleType):
        place = namespace(tracer, vars(owner), f"{owner.__name__}."), ITEMS, name
    elif not isinstance(owner, type) and (space := _dict_of(tracer, owner)) is not None:
        place = space, ITEMS, name
    else:
        return _put_natively(tracer, owner, name, value)
    holder, kind, key = place
    if not extra and tracer.outside.get(holder, kind, key) is MISSING:
        raise AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}")
    return tracer.outside.put(holder, kind, key, value)


def _put_natively(tracer: Tracer, owner: Any, name: str, value: Any) -> None:
    if tracer.outside.watched(owner) and (
        packages.package_of(type(owner)) in packages.TABLE_LIBRARIES
        or next(traced_within([value], tracer.outside), None) is not None
    ):
        raise unfollowed_write(owner)
    delattr(owner, name) if value is MISSING else setattr(owner, name, value)


def unfollowed_write(owner: Any) -> TracingError:
    return located(
        TracingError(
            f"the function changes a {type(owner).__name__} from outside it, which later calls would not do. "
            "Return the value, and store it outside the function"
        )
    )
