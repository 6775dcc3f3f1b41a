"""Calls that cannot be traced, which the graph then makes on the host."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import pickle
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ...errors import TracingError, user_location
from ...functions.host import nesting
from ...functions.host.journal import TypesChanged
from ...functions.host.sites import Live, changes_an_object, is_constant, is_data
from ...functions.random.states import is_generator, words_of
from ...graph import shape_env
from ...tensors import JitTensor
from ...tensors.scope import current_scope
from .. import packages
from ..control.lists import TracedList
from ..handlers import refusal_in
from ..state.inputs import Retrace
from ..state.rebuilding import traced_within
from ..tracer import Tracer, undisguised
from . import types
from .callbacks import Callback

Function = Callable[..., Any]


def public_name(function: Any) -> str:
    """Return a name such as "scipy.signal.find_peaks", without the private modules that it lies in."""
    name, module = (
        packages.name_of(function),
        getattr(getattr(function, "__objclass__", function), "__module__", None),
    )
    if not isinstance(module, str):  # an extension need not tell
        loaded = [(key, vars(x)) for key, x in list(sys.modules.items()) if type(x) is ModuleType]
        module = min((key for key, space in loaded if space.get(name) is function), key=len, default="")
    public = itertools.takewhile(lambda part: part and not part.startswith("_"), module.split("."))
    return ".".join([*public, name])


@dataclasses.dataclass
class _Lent:
    """A generator for a host call, which moves its traced state on."""

    kind: Any
    state: Any


def _with_generators(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    made: dict[int, tuple[Any, Any]] = {}

    def real(leaf: Any) -> Any:
        if type(leaf) is _Lent and id(leaf.state) not in made:
            made[id(leaf.state)] = leaf.state, leaf.kind.made(leaf.state)
        return made[id(leaf.state)][1] if type(leaf) is _Lent else leaf

    function, args, kwargs = nesting.mapped(real, (function, args, kwargs), lambda x: type(x) is _Lent)
    result = function(*args, **kwargs)
    for state, generator in made.values():
        state[...] = words_of(generator)
    return result


def _for_the_host(tracer: Tracer, value: Any) -> Any:
    """Return `value` with tensors for its arrays. What is from outside stays itself, and is live."""

    def is_live(leaf: Any) -> bool:
        watched = tracer.outside.watched(leaf)
        return watched is not None and not watched.is_changed

    def is_traced_list(leaf: Any) -> bool:
        return type(leaf) is TracedList or id(leaf) in tracer.outside.stand_ins

    def convert(leaf: Any) -> Any:
        leaf = tracer.taints.observed(undisguised(leaf))
        if is_traced_list(leaf):
            tracer.adopted(leaf).refuse()
        if type(leaf) is Callback:
            return _for_the_host(tracer, leaf.__wrapped__)
        if is_generator(leaf) and (stream := tracer.stream_of(leaf)) is not None:
            return _Lent(Live(stream.kind), stream.state)
        if (watched := tracer.outside.watched(leaf)) is not None:
            tracer.outside.guards.pin(watched.source, leaf)
            return Live(leaf)
        return (
            tracer.outside.inputs.local(leaf, False) if type(leaf) is np.ndarray and is_data(leaf) else leaf
        )

    return nesting.mapped(
        convert, value, lambda leaf: is_live(leaf) or is_traced_list(leaf) or type(leaf) is Callback
    )


def _states(name: str, arguments: Any) -> list[bytes]:
    """Return the states of the objects that the trace made and we cannot look into."""
    leaves = nesting.leaves_of(arguments)
    opaque = (
        x for x in leaves if not (type(x) is Live or types.is_traced(x) or is_constant(x) or is_data(x))
    )
    try:
        return [pickle.dumps(x) for x in opaque if not callable(x) or hasattr(x, "__self__")]
    except Exception:  # a class may refuse in any way
        raise changes_an_object(name) from None


def call(tracer: Tracer, name: str, function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Record a call of `function` on the host."""
    if (receiver := getattr(function, "__self__", None)) is not None and tracer.outside.watched(receiver):
        function, args = _call_method, (receiver, function.__name__, *args)
    arguments = _for_the_host(tracer, (function, args, kwargs))
    if any(type(leaf) is _Lent for leaf in nesting.leaves_of(arguments, lambda x: type(x) is _Lent)):
        arguments = _with_generators, (arguments[0], *arguments[1]), arguments[2]
    before = _states(name, arguments)
    result = tracer.host_calls.call(name, *arguments)
    if _states(name, arguments) != before:
        raise changes_an_object(name)
    tracer.handlers.may_raise_anything(user_location())
    return result


def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(owner, name)(*args, **kwargs)


def effect(
    tracer: Tracer, name: str, function: Callable[..., None], args: Any, kwargs: dict[str, Any]
) -> None:
    tracer.host_calls.effect(name, *_for_the_host(tracer, (function, args, kwargs)))


@contextlib.contextmanager
def _undone_on_failure(tracer: Tracer, operands: Any) -> Iterator[None]:
    scope, known = current_scope(), shape_env.active()
    assert scope is not None
    tensors = [x for x in traced_within(operands, tracer.outside) if type(x) is JitTensor]
    buffers = [(x._buffer, _borrowed(x)) for x in tensors]
    before = scope.root.operations, tracer.handlers.swallowed, dict(known.assumptions)
    tracer.may_go_to_the_host = False
    try:
        yield
    except Exception:
        scope.root.operations, tracer.handlers.swallowed, known.assumptions = before
        for buffer, node in buffers:
            buffer.node = node
        raise
    finally:
        tracer.may_go_to_the_host = True


def _borrowed(tensor: JitTensor) -> Any:
    tensor._require_live()
    return tensor._buffer.node


def traced_or_on_the_host(
    tracer: Tracer,
    attempt: Callable[[], Any],
    function: Function,
    args: Any,
    kwargs: dict[str, Any],
    name: str = "",
    is_ours: bool = False,
) -> Any:
    """Return `attempt()`, which traces a call of `function`. If that fails, make the whole call on the host.

    Our own version of a function tells its refusals from the user's mistakes. Other code fails in any way.
    """
    if not tracer.may_go_to_the_host:
        return attempt()
    try:
        with _undone_on_failure(tracer, [function, args, kwargs]):
            return attempt()
    except (Retrace, TypesChanged, Warning, RecursionError):
        raise
    except Exception as error:
        if is_ours and refusal_in(error) is None and not isinstance(error, TypeError | NotImplementedError):
            raise
        cause = error
    name = name or public_name(function)
    try:
        result = call(tracer, name, function, args, kwargs)
    except TracingError as refusal:
        refusal.add_note(f"Tracing {name} had raised {type(cause).__name__}: {cause}")
        raise refusal from cause
    tracer.host_calls.warn(name)
    return result
