"""What a trace calls in place of each kind of callable."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    WrapperDescriptorType,
)
from typing import Any

from ..tensors import Tensor
from . import adapters, packages
from .adapters.builtins import as_it_is
from .adapters.reporting import is_silenced
from .control.lists import TracedList
from .packages import Origin
from .semantics import attributes, containers, exposure, functions, native, types
from .semantics.callbacks import Callback
from .state.spaces import CONTAINERS, MISSING
from .tracer import Tracer, undisguised

Function = Callable[..., Any]

_OF_THE_FRAME = frozenset(map(id, (super, dir, breakpoint, sys._getframe, sys.exc_info)))
_FRAME_MODULES = frozenset(["inspect", "typing", "enum", "abc", "importlib"])
_BUILTIN_METHODS = (BuiltinMethodType, MethodWrapperType)
_UNBOUND_METHODS = (MethodDescriptorType, WrapperDescriptorType)
_ATTRIBUTE_METHODS: dict[str, Function] = {
    "__getattribute__": attributes.get_plainly,
    "__setattr__": attributes.put_plainly,
    "__delattr__": lambda tracer, owner, name: attributes.put_plainly(tracer, owner, name, MISSING),
}


def needs_callers_frame(function: Any) -> bool:
    """Whether a function must be called by the user's own frame. These compute nothing on arrays."""
    if id(function) in _OF_THE_FRAME:
        return True
    package = packages.package_of(function) if type(function) in (FunctionType, MethodType) else ""
    is_query = package == "logging" and function.__name__.startswith(("is", "getEffective"))
    return (package in packages.REPORTING_LIBRARIES and not is_query) or package in _FRAME_MODULES


def callee(tracer: Tracer, function: Any, is_discarded: bool = False) -> Function:
    """`is_discarded` says that the call is a statement, and so is made for its effects alone."""
    if (known := tracer.callees.get(id(function))) is not None:
        return known[1]
    function = undisguised(function)
    if (
        type(function) is FunctionType
        and functions.is_local(function)
        and not tracer.outside.watched(function)
    ):
        return function
    if needs_callers_frame(function) or not callable(function):
        is_report = packages.package_of(function) in packages.REPORTING_LIBRARIES and is_discarded
        return (lambda *args, **kwargs: None) if is_report and is_silenced(tracer, function) else function
    found = adapters.replacement(tracer, function) or _callee(tracer, function, is_discarded)
    if isinstance(function, FunctionType | type) or (
        type(function) is BuiltinMethodType and native.receiver_of(function) is None
    ):
        tracer.callees[id(function)] = function, found
    return found


def _callee(tracer: Tracer, function: Any, is_discarded: bool) -> Function:
    kind, receiver = type(function), native.receiver_of(function)
    if type(receiver) is TracedList:
        return functools.partial(containers.call_method, tracer, receiver, function.__name__)
    if kind is Callback:
        return callee(tracer, function.__wrapped__, is_discarded)
    if hasattr(kind, "__traces_itself__") or (
        kind is FunctionType and hasattr(function, "__traces_itself__")
    ):
        return function
    if kind is FunctionType and packages.is_rewritten(function) and not _is_generated(function):
        return functions.rewritten(tracer, function)
    if kind is MethodType and (bound := _method(tracer, function)) is not None:
        return bound
    if issubclass(kind, functools.partial):
        return _partial(tracer, function)
    if issubclass(kind, type):
        return attributes.special(tracer, function, "__call__") or functools.partial(
            _construct, tracer, function
        )
    if (call := attributes.special(tracer, function, "__call__")) is not None:
        return call
    if kind in _UNBOUND_METHODS:
        return lambda owner, /, *args, **kwargs: tracer.call(_bound(tracer, function, owner), *args, **kwargs)
    if (
        kind in _BUILTIN_METHODS
        and receiver is not None
        and (found := _builtin_method(tracer, function, receiver))
    ):
        return found
    if kind is FunctionType and _is_generated(function):
        return functools.partial(as_it_is, tracer, function)
    package, wrapper = native.package_of_callable(function), function
    while tracer.outside.watched(wrapper) and packages.package_of(type(wrapper)) == "onnx_array":
        wrapper = "__wrapped__" in getattr(wrapper, "__dict__", ()) and attributes.get(
            tracer, wrapper, "__wrapped__"
        )
    if (
        types.is_traced(receiver)
        or package in packages.ARRAY_LIBRARIES - {"numpy"}
        or "array_api_compat" in packages.module_name(function)
    ):
        return functools.partial(native.array_call, tracer, function)
    return functools.partial(native.call, tracer, function, is_discarded)


def _is_generated(function: FunctionType) -> bool:
    return packages.module_name(function).startswith("namedtuple_")


def _bound(tracer: Tracer, method: Any, owner: Any) -> Any:
    """Bind a builtin class's method, as in `object.__setattr__(self, ...)` or `np.ndarray.sum(x)`."""
    owner = tracer.adopted(owner)
    return (
        getattr(owner, method.__name__)
        if types.is_traced(owner) or type(owner) is TracedList
        else method.__get__(owner)
    )


def _method(tracer: Tracer, method: MethodType) -> Function | None:
    function, owner = method.__func__, method.__self__
    if (watched := tracer.outside.watched(method)) is not None:
        tracer.outside.guards.pin(watched.source, method)
        owner = tracer.outside.root(
            owner, watched.source.label.rpartition(".")[0] or "self", watched.source.is_trusted
        )
    if type(function) is FunctionType and not packages.is_rewritten(function):
        return None
    return MethodType(callee(tracer, function), owner)


def _partial(tracer: Tracer, partial: functools.partial[Any]) -> Function:
    function, args, keywords = partial.func, partial.args, partial.keywords
    if (watched := tracer.outside.watched(partial)) is not None:
        tracer.outside.guards.pin(watched.source, partial)
        label, is_trusted = watched.source.label, watched.source.is_trusted
        function, args, keywords = (
            tracer.outside.root(getattr(partial, name), f"{label}.{name}", is_trusted)
            for name in ("func", "args", "keywords")
        )
    return functools.partial(
        callee(tracer, function), *exposure.iterable(tracer, args), **exposure.mapping(tracer, keywords)
    )


def _builtin_method(tracer: Tracer, method: Any, receiver: Any) -> Function | None:
    name = method.__name__
    if name in _ATTRIBUTE_METHODS:
        return functools.partial(_ATTRIBUTE_METHODS[name], tracer, receiver)
    if isinstance(receiver, type):
        if name == "__call__":
            return functools.partial(_construct, tracer, receiver)
        return functools.partial(_new, tracer, method) if name == "__new__" else None
    if issubclass(type(receiver), CONTAINERS):
        if (watched := tracer.outside.watched(method)) is not None:
            tracer.outside.root(receiver, f"{watched.source.label}.__self__")
        return functools.partial(containers.call_method, tracer, receiver, name)
    if name == "__init__" and not tracer.outside.watched(receiver):
        return functools.partial(as_it_is, tracer, method)
    if (watched := tracer.outside.watched(method)) is not None:
        receiver = tracer.outside.root(receiver, f"{watched.source.label}.__self__")
        if isinstance(receiver, Tensor):  # a method of a captured array
            return callee(tracer, getattr(receiver, name))
    return None


def _new(tracer: Tracer, new: Function, kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if issubclass(kind := undisguised(kind), tuple | frozenset) and args:
        return new(kind, exposure.iterable(tracer, args[0]))
    return new(kind, *args, **kwargs)


def _construct(tracer: Tracer, kind: type, /, *args: Any, **kwargs: Any) -> Any:
    """`type.__call__`."""
    new, initialise = (attributes.lookup(tracer, kind, name) for name in ("__new__", "__init__"))
    new = getattr(new, "__func__", new)
    if not any(packages.is_rewritten(x) and not _is_generated(x) for x in (new, initialise)) or (
        type(kind).__call__ is not type.__call__ and packages.origin_of(type(kind)) is Origin.NATIVE
    ):
        if (
            issubclass(kind, BaseException)
            or hasattr(kind, "_fields")
            or packages.package_of(kind) in packages.REPORTING_LIBRARIES
        ):
            return as_it_is(tracer, kind, *args, **kwargs)
        if issubclass(kind, CONTAINERS) and len(args) == 1:
            items = (
                containers.pairs_of(tracer, *args)
                if issubclass(kind, dict)
                else exposure.iterable(tracer, *args)
            )
            return kind(items, **kwargs)
        return native.call(tracer, kind, False, *args, **kwargs)
    instance = tracer.call(new, kind, *args, **kwargs) if new is not object.__new__ else object.__new__(kind)
    if issubclass(type(instance), kind):
        initialise = attributes.lookup(tracer, type(instance), "__init__")
        if initialise is not object.__init__:
            tracer.call(initialise.__get__(instance, type(instance)), *args, **kwargs)
    return instance
