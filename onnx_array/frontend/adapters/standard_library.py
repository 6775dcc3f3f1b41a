"""The parts of the standard library that read or keep state, or call back."""

from __future__ import annotations

import bisect
import builtins
import contextvars
import datetime
import functools
import heapq
import itertools
import operator
import os
import time
import types
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from .. import packages
from ..semantics import attributes, containers, exposure, native, text
from ..semantics import types as traced_types
from ..state.spaces import CONTEXT, MISSING
from ..tracer import Tracer
from . import numpy
from .builtins import as_it_is
from .registry import Function, adapts, adapts_each, finder, named_in

_CLOCKS = "time monotonic perf_counter process_time thread_time clock_gettime".split()
_CLOCKS_BY_DEFAULT = {time.localtime: 0, time.gmtime: 0, time.ctime: 0, time.asctime: 0, time.strftime: 1}
"""These read the clock unless they have more than so many arguments."""
_UNREPEATABLE = {
    ("uuid", "uuid1"),
    ("uuid", "uuid4"),
    ("posix", "urandom"),
    ("nt", "urandom"),
    ("builtins", "input"),
}
_QUERIES = frozenset(
    """getpid getcwd cpu_count get_ident get_native_id current_thread active_count exists isfile isdir getsize
    getmtime listdir is_file is_dir""".split()
)
_QUERYING_MODULES = frozenset("posix nt os genericpath posixpath ntpath threading _thread pathlib".split())
_CACHED = type(functools.lru_cache(len))

adapts_each(types.SimpleNamespace, types.MethodType, weakref.ref)(as_it_is)


def _unrepeatable(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*exposure.known(tracer, args), **exposure.known(tracer, kwargs))
    if len(args) > _CLOCKS_BY_DEFAULT.get(function, len(args)):
        return result
    tracer.has_consumed |= function is input
    return tracer.taints.passed_on([tracer.depends_on(f"{packages.name_of(function)}()")], result)


adapts_each(
    *(getattr(time, name + unit) for name in _CLOCKS for unit in ("", "_ns") if hasattr(time, name)),
    *_CLOCKS_BY_DEFAULT,
)(_unrepeatable)


@adapts(os.getenv)
def _getenv(tracer: Tracer, key: str, default: Any = None) -> Any:
    environment = attributes.get(tracer, os, "environ")
    return (
        containers.get_item(tracer, environment, key)
        if containers.contains(tracer, environment, key)
        else default
    )


def _stamp(path: Any) -> Any:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _follow_file(tracer: Tracer, path: Any) -> None:
    if isinstance(path := tracer.taints.observed(path), str | os.PathLike):
        source = tracer.outside.guards.fixed(_stamp, f"the file {os.fspath(path)}")
        tracer.outside.guards.require(source, "{0}({1}) == {2}", os.fspath(path), _stamp(path))


@adapts_each(builtins.open, Path.open, Path.read_text, Path.read_bytes)
def _open(tracer: Tracer, function: Function, file: Any, /, *args: Any, **kwargs: Any) -> Any:
    mode = kwargs.get("mode", args[0] if args and function.__name__ == "open" else "r")
    if "r" in mode:
        _follow_file(tracer, file)
    return function(file, *args, **kwargs)


@adapts_each(np.load, np.loadtxt, np.genfromtxt, np.fromfile)
def _load(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    _follow_file(tracer, (*args, *kwargs.values(), None)[0])
    return numpy.call(tracer, function, *args, **kwargs)


@adapts_each(
    *named_in(heapq, "heappush heappop heapify heapreplace heappushpop"),
    *named_in(heapq, "heappush_max heappop_max heapify_max heapreplace_max heappushpop_max"),
    *(bisect.insort_left, bisect.insort_right),
)
def _reordering(tracer: Tracer, function: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    tracer.outside.take_over(items)
    return function(*exposure.freeze(tracer, (items, *args)), **native.exposed(tracer, (), kwargs)[1])


@finder
def _by_kind(tracer: Tracer, function: Any) -> Function | None:
    kind, receiver = type(function), native.receiver_of(function)
    if kind is _CACHED:
        return functools.partial(_cached, tracer, function)
    if kind in (operator.itemgetter, operator.attrgetter, operator.methodcaller):
        return functools.partial(_getter, tracer, function)
    if (
        kind is types.FunctionType
        and hasattr(function, "dispatch")
        and packages.package_of(function) == "functools"
    ):
        return functools.partial(dispatched, tracer, function)
    name = (
        getattr(function, "__name__", None)
        if receiver is not None or kind in (types.FunctionType, type(len))
        else None
    )
    if not isinstance(name, str):
        return None
    if type(receiver) is contextvars.ContextVar:
        return functools.partial(_context_variable, tracer, receiver, name)
    if receiver is itertools.chain:
        return lambda rows: function(
            exposure.iterable(tracer, row) for row in exposure.iterable(tracer, rows)
        )
    if isinstance(receiver, str) and name in ("format", "format_map", "join"):
        return functools.partial(_string_method, tracer, receiver, name)
    if isinstance(receiver, Path) and name in ("open", "read_text", "read_bytes"):
        return functools.partial(_open, tracer, function.__func__, receiver)
    module = packages.package_of(function)
    is_today = receiver in (datetime.datetime, datetime.date) if type(receiver) is type else False
    if (
        (module, name) in _UNREPEATABLE
        or module == "secrets"
        or (is_today and name in ("now", "utcnow", "today"))
    ):
        return functools.partial(_unrepeatable, tracer, function)
    if module in _QUERYING_MODULES and name in _QUERIES and not tracer.outside.watched(receiver):
        return lambda *args, **kwargs: exposure.read_again(tracer, function, args, f"{name}()", **kwargs)
    return None


def _string_method(tracer: Tracer, string: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name != "format" and len(args) == 1:
        args = (
            list(exposure.iterable(tracer, *args)) if name == "join" else exposure.mapping(tracer, *args),
        )
    return text.call(tracer, getattr(str, name), string, *args, **kwargs)


def _cached(tracer: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A cache sees only real values. What it gives may be shared, so each call asks it again."""
    if packages.origin_of(function) is packages.Origin.NATIVE:
        return native.array_call(tracer, function, *args, **kwargs)
    if not exposure.is_known(tracer, [args, kwargs]):
        hash(
            tuple(
                x
                for x in (*args, *kwargs.values())
                if not traced_types.is_traced(x) or getattr(x, "ndim", 0) > 0
            )
        )
        return tracer.call(function.__wrapped__, *args, **kwargs)
    keys = [exposure.key(tracer, arg) for arg in args]
    return exposure.read_again(tracer, function, keys, f"{packages.name_of(function)}(...)", **kwargs)


def _getter(tracer: Tracer, getter: Any, owner: Any) -> Any:
    maker, parts = getter.__reduce__()
    if type(getter) is operator.methodcaller:
        name, *args = itertools.chain(getattr(maker, "args", []), parts)
        return tracer.call(attributes.get(tracer, owner, name), *args, **getattr(maker, "keywords", {}))
    if type(getter) is operator.itemgetter:
        found = [containers.get_item(tracer, owner, key) for key in parts]
    else:
        found = [
            functools.reduce(functools.partial(attributes.get, tracer), x.split("."), owner) for x in parts
        ]
    return found[0] if len(found) == 1 else tuple(found)


def implementation_for(tracer: Tracer, generic: Any, value: Any) -> Any:
    kind = traced_types.type_of(tracer, tracer.adopted(value))
    return exposure.read_again(
        tracer, generic.dispatch, [kind], f"what {packages.name_of(generic)} dispatches to"
    )


def dispatched(tracer: Tracer, generic: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`functools.singledispatch`."""
    return (
        tracer.call(implementation_for(tracer, generic, args[0]), *args, **kwargs)
        if args
        else generic(**kwargs)
    )


def _context_variable(tracer: Tracer, variable: Any, name: str, /, *args: Any) -> Any:
    watched = tracer.outside.watched(variable)
    if name == "get" and (value := tracer.get(variable, CONTEXT, None)) is not MISSING:
        return value
    if name == "get" and watched is not None and not args:
        return tracer.adopted(tracer.outside.root(variable.get(), f"the default of {variable.name}"))
    if name in ("set", "reset"):
        tracer.require_certain("sets a context variable")
    if name == "set" and watched is not None:
        is_first = not watched.writes
        token = variable.set(variable.get(MISSING))
        tracer.outside.put(variable, CONTEXT, None, *args)
        if is_first:
            watched.derived["first token"] = token, token
        return token
    if name == "reset" and watched is not None and watched.derived.get("first token", [None])[0] is args[0]:
        watched.writes.clear()
    return getattr(variable, name)(*args)
