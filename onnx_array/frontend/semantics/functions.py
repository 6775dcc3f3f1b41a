"""Calls of Python functions, which run in their rewritten form."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from ...tensors import JitTensor
from ...tensors.coded import ArrayLike
from .. import packages
from ..packages import Origin
from ..state.spaces import CELL, CONTAINERS
from ..syntax.conversion import converted, is_converted
from ..tracer import Tracer
from . import attributes, exposure, native, no_source, types

_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def is_local(function: FunctionType) -> bool:
    """Whether traced code defined `function`."""
    return is_converted(function) or no_source.made(function)


def rewritten(tracer: Tracer, function: FunctionType) -> Callable[..., Any]:
    """Return what to call in place of a Python function."""
    outside, origin = tracer.outside, packages.origin_of(function)
    if is_local(function) and not outside.watched(function):
        return function
    is_trusted = origin is Origin.TRUSTED
    tracer.watch(function)
    watched = outside.watched(function)
    assert watched is not None
    label = packages.name_of(function)
    outside.guards.pin(watched.source, function)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        outside.root(cell, name, watched.source.is_trusted)
    if is_local(function):
        return function
    if not is_trusted:
        source = outside.guards.fixed(function, f"the code of {label}")
        outside.guards.require(source, "{0}.__code__ is {1}", function.__code__)
    attributes.namespace(tracer, function.__globals__)
    defaults = _defaults(tracer, function, is_trusted)
    if (twin := converted(function, tracer.hooks)) is None:
        call = no_source.runner(tracer, function, *defaults)
    else:
        call, (twin.__defaults__, twin.__kwdefaults__) = twin, defaults
    is_library = origin is not Origin.USER and packages.package_of(function) not in sys.stdlib_module_names
    return _on_constants(tracer, call) if is_library and not function.__code__.co_flags & _PAUSES else call


def _defaults(tracer: Tracer, function: FunctionType, is_trusted: bool) -> tuple[Any, Any]:
    """A function without defaults needs no guard on them: a call that would use a new one fails now."""
    found = []
    for name in ("__defaults__", "__kwdefaults__"):
        if values := getattr(function, name):
            label = f"{packages.name_of(function)}.{name}"
            source = tracer.outside.guards.fixed(function, label, is_trusted)
            source = tracer.outside.guards.step(source, values, name, label, f"{{0}}.{name}")
            values = tracer.outside.seen(values, source)
            values = type(values)(tracer.outside.contents(values))
        found.append(values or None)
    return found[0], found[1]


def _on_constants(tracer: Tracer, function: Callable[..., Any]) -> Callable[..., Any]:
    """A library that is given only constants computes with NumPy itself, as it was written and tested to."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if tracer.lent is not None or not are_constant(tracer, [*args, *kwargs.values()]):
            return function(*args, **kwargs)
        with tracer.lending():
            result = function(*map(tracer.adopted, args), **{k: tracer.adopted(x) for k, x in kwargs.items()})
        for value in _reached(tracer, [result, *args]):
            tracer.adopted(value, is_fresh=True)  # now, so that its tensor belongs to the present body
        return native.adopted(tracer, result)

    return call


def _reached(tracer: Tracer, pending: list[Any]) -> Any:
    """Yield what these values hold, but not what the objects from outside do."""
    seen = set()
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        yield value
        kind = type(value)
        if kind is FunctionType:
            pending += [*(value.__closure__ or ()), *(value.__defaults__ or ())] if is_local(value) else []
        elif kind is MethodType:
            pending.append(value.__self__)
        elif kind is CellType:
            pending += [] if tracer.outside.watched(value) else [CELL.get(value, None)]
        elif issubclass(kind, CONTAINERS) or not (tracer.outside.watched(value) or kind is np.ndarray):
            pending += exposure.parts_of(tracer, value)


def are_constant(tracer: Tracer, values: list[Any]) -> bool:
    return all(_is_constant(tracer, value) for value in _reached(tracer, list(values)))


def _is_constant(tracer: Tracer, value: Any) -> bool:
    kind = type(value)
    if kind is JitTensor:
        return tracer.outside.inputs.is_constant(value.node)
    if types.is_traced(value) or issubclass(kind, ArrayLike):
        return False
    is_object = tracer.outside.watched(value) and not issubclass(kind, (*CONTAINERS, type))
    return not (
        is_object and packages.origin_of(kind) in (Origin.USER, Origin.LIBRARY)
    )  # its arrays are live
