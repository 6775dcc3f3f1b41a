"""Calls of code that runs as it is: builtins, compiled code, and libraries that are not rewritten."""

from __future__ import annotations

import io
import pickle
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from types import BuiltinMethodType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from ...functions.host.classes import is_python_class
from ...functions.machinery.eager import map_tensors
from ...tensors.coded import ArrayLike
from ...tensors.numbers import plain
from .. import packages
from ..state.rebuilding import traced_within
from ..tracer import Tracer
from . import attributes, exposure, host, text

Function = Callable[..., Any]

_TABLE_METHODS_WITH_STATE = frozenset(["pop", "sample"])
_EXTENSION_FUNCTIONS = ("builtin_function_or_method", "fortran")
"""An extension need not tell the module of these, as OpenCV and f2py do not."""
_READ_AT_EACH_CALL = (Mapping, weakref.ref)


def receiver_of(function: Any) -> Any:
    """Return the object that a method is bound to, or None."""
    if type(function) not in (MethodType, BuiltinMethodType, MethodWrapperType):
        return None
    return None if isinstance(function.__self__, ModuleType) else function.__self__


def package_of_callable(function: Any) -> str:
    receiver = receiver_of(function)
    if receiver is not None and type(function) is not MethodType:
        return packages.package_of(receiver if isinstance(receiver, type) else type(receiver))
    if isinstance(function, np.ufunc):
        return "numpy"
    if is_python_class(type(function)) and not isinstance(function, type):
        return packages.package_of(type(function))  # and not of the function that it may wrap
    named = getattr(function, "__objclass__", function)
    if not packages.package_of(named) and type(function).__name__ in _EXTENSION_FUNCTIONS:
        return ""
    return packages.package_of(named) or packages.package_of(type(function))


def exposed(
    tracer: Tracer, args: tuple[Any, ...], kwargs: dict[str, Any], freezes: bool = False, receiver: Any = None
) -> tuple[list[Any], dict[str, Any]]:
    keeps_tables = any(issubclass(type(x), ArrayLike) for x in (receiver, *args))  # which would align on them
    return (
        [exposure.values(tracer, arg, freezes, keeps_tables) for arg in args],
        {name: exposure.values(tracer, value, freezes, keeps_tables) for name, value in kwargs.items()},
    )


def adopted(tracer: Tracer, result: Any) -> Any:
    """Turn the arrays that untraced code has just made into tensors."""
    if tracer.lent is not None or not isinstance(result, np.ndarray | tuple | list):
        return result
    found: list[Any] = []
    map_tensors(found.append, result if not isinstance(result, tuple) else tuple(result), np.ndarray)
    return (
        map_tensors(lambda array: tracer.adopted(array, is_fresh=True), result, np.ndarray)
        if found
        else result
    )


def array_call(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that takes tensors."""
    tracer.handlers.operation = getattr(function, "__name__", "")
    positional, keywords = exposed(tracer, args, kwargs, receiver=receiver_of(function))
    return adopted(tracer, function(*positional, **keywords))


def call(tracer: Tracer, function: Function, is_discarded: bool, /, *args: Any, **kwargs: Any) -> Any:
    receiver = receiver_of(function)
    receiver = (
        function
        if receiver is None and tracer.outside.watched(function) and _is_object(function)
        else receiver
    )
    operands = [*([] if receiver is None else [receiver]), *args, *kwargs.values()]
    if tracer.taints and (debts := tracer.taints.debts_of(operands)) and exposure.is_known(tracer, operands):
        return tracer.taints.passed_on(debts, function(*args, **kwargs))
    if tracer.outside.watched(receiver) and not isinstance(receiver, type | np.ndarray):
        return _on_an_outside_object(tracer, function, receiver, is_discarded, args, kwargs)
    if any(tracer.outside.watched(x) and exposure.is_table(x) for x in args) and exposure.is_known(
        tracer, operands
    ):
        return exposure.read_again(tracer, function, args, f"{packages.name_of(function)}(...)", **kwargs)
    if isinstance(receiver, Iterator) and not isinstance(receiver, io.IOBase):
        exposure.iterator(tracer, receiver)
    if (
        receiver is not None
        and _hashes_by_identity_at_most(type(receiver))
        and not isinstance(receiver, np.ndarray)
    ):
        tracer.require_made_in_this_body(
            receiver, f"may change a {type(receiver).__name__} that was made before it"
        )
    package = package_of_callable(function)
    calls_back = any(map(exposure.runs_users_code, (*args, *kwargs.values())))
    if package in sys.stdlib_module_names or packages.origin_of_module(package) is packages.Origin.NATIVE:
        positional, keywords = exposed(tracer, args, kwargs, freezes=not calls_back)
        if package in packages.TABLE_LIBRARIES and exposure.is_known(tracer, operands):
            positional, keywords = exposure.known(tracer, positional), exposure.known(tracer, keywords)
        return adopted(tracer, function(*positional, **keywords))
    return compiled_call(tracer, function, args, kwargs)


def _is_object(function: Any) -> bool:
    """Whether a callable has state of its own, as a function, a class or a ufunc has not."""
    return not (isinstance(function, type | np.ufunc) or hasattr(function, "__name__"))


def compiled_call(tracer: Tracer, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call into an extension, which needs real arrays."""
    positional, keywords = exposed(tracer, args, kwargs, freezes=True)
    if exposure.is_known(tracer, [positional, keywords]):
        with tracer.lending():
            positional, keywords = exposed(tracer, tuple(positional), keywords)
            result = function(*map(plain, positional), **{name: plain(x) for name, x in keywords.items()})
        return adopted(tracer, result)
    # Some compiled code takes any object that behaves as an array.
    return host.traced_or_on_the_host(
        tracer, lambda: adopted(tracer, function(*positional, **keywords)), function, args, kwargs
    )


def _on_an_outside_object(
    tracer: Tracer,
    function: Function,
    receiver: Any,
    is_discarded: bool,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    name = "__call__" if function is receiver else function.__name__
    watched = tracer.outside.watched(receiver)
    assert watched is not None
    label = watched.source.label + ("" if function is receiver else f".{name}") + "()"
    if isinstance(receiver, io.IOBase) and name in ("write", "writelines", "flush"):
        tracer.require_certain("writes to a file")
        return function(*(text.shown(tracer, arg, []) for arg in args))
    if isinstance(receiver, Iterator):
        exposure.iterator(tracer, receiver)
    operands, is_table = [args, kwargs], exposure.is_table(receiver)
    if not exposure.is_known(tracer, operands) or any(
        map(exposure.runs_users_code, (*args, *kwargs.values()))
    ):
        if packages.origin_of(type(receiver)) is not packages.Origin.NATIVE and not is_table:
            result = host.call(tracer, label.removesuffix("()"), function, args, kwargs)
            tracer.host_calls.warn(label.removesuffix("()"))
            return result
        exposure.freeze(tracer, receiver)
        positional, keywords = exposed(tracer, args, kwargs)
        result = function(*positional, **keywords)
        if result is None and next(traced_within(operands, tracer.outside), None) is not None:
            raise attributes.unfollowed_write(receiver)
        return adopted(tracer, result)
    if is_table and (is_discarded or kwargs.get("inplace")):
        raise attributes.unfollowed_write(receiver)

    def method(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs)

    is_query = isinstance(receiver, _READ_AT_EACH_CALL) or name.startswith(("is", "getEffective"))
    if not is_discarded and (is_query or is_table) and name not in _TABLE_METHODS_WITH_STATE:
        return exposure.read_again(tracer, method, [receiver, *args], label, **kwargs)
    tracer.require_certain(f"calls {label}")
    before = None if is_discarded or is_table else _state_of(receiver)
    real_args, real_kwargs = exposure.known(tracer, args), exposure.known(tracer, kwargs)
    with tracer.suspended():
        result = function(*real_args, **real_kwargs)
    if is_discarded or result is None:
        return None
    if before is not None and before == _state_of(receiver):
        return exposure.read_again(tracer, method, [receiver, *args], label, **kwargs)
    tracer.has_consumed = True
    return adopted(tracer, tracer.taints.passed_on([tracer.depends_on(label)], result))


def _state_of(value: Any) -> bytes | None:
    try:
        return pickle.dumps(value)
    except Exception:  # a class may refuse in any way
        return None


def _hashes_by_identity_at_most(kind: Any) -> bool:
    return kind.__hash__ in (None, object.__hash__)
