"""Running a function through the front end, and what its trace then knows of the world outside."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType, TracebackType
from typing import Any

from ..errors import TracingError, located
from ..functions.host.calls import Policy
from ..graph.node import Node
from ..tensors.scope import current_scope
from . import hooks, packages
from .control.decisions import Choice, Decisions, Recording
from .control.places import Untouched
from .semantics import exposure
from .semantics.callbacks import Callback
from .state.inputs import Capture, Changes
from .syntax.conversion import is_block
from .tracer import Tracer, active

Function = Callable[..., Any]


def traced(function: Function) -> Function:
    """Return what to call for a function of the user's that our own code calls during a trace."""
    return lambda *args, **kwargs: returned(hooks.callee(function)(*args, **kwargs))


def returned(value: Any) -> Any:
    """Return what a function of the user's gave, for our own code to look into."""
    return value if (tracer := active()) is None else exposure.result(tracer, value)


def inlined(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call the function that `owner` wraps, as if the user had."""
    return hooks.callee(hooks.attributes(owner)["__wrapped__"])(*args, **kwargs)


def traced_body(function: Function) -> Function:
    """`traced`, for a loop's body or a branch, which must leave the Python objects around it as they are."""
    if (tracer := active()) is None:
        return function
    target = function.__wrapped__ if type(function) is Callback else function

    def call(*args: Any) -> Any:
        with Untouched(tracer, (target, args)):
            return traced(target)(*args)

    return call


@dataclasses.dataclass
class Attempt:
    """What a trace that has failed tells of itself, for choosing whether and how to trace again."""

    has_consumed: bool = False
    has_symbols: bool = False
    has_rolled: bool = False
    has_branched: bool = False
    has_checks: bool = False
    is_too_deep: bool = False
    fallback: Capture | None = None
    """A way to capture arrays that makes more of them constant, if it had any that were not."""


@dataclasses.dataclass(frozen=True)
class Following:
    """How a trace treats what it reads from outside."""

    changes: Changes = dataclasses.field(default_factory=Changes)
    capture: Capture = Capture.SNAPSHOT
    is_symbolic: bool = False
    """Whether a number or size that has changed becomes an input."""
    is_for_a_model: bool = True
    originals: Sequence[Any] = ()
    """The caller's arrays, and then the containers around them."""
    host: Policy = dataclasses.field(default_factory=Policy)
    examples: dict[Node, Any] = dataclasses.field(default_factory=dict)
    """The value of each argument's parameter."""
    has_call: bool = False
    """Whether `examples` are those of a call, to which a branch may be specialised."""
    path: Sequence[Choice] = ()
    """The ways that this call's first specialised branches are known to go."""
    attempt: Attempt = dataclasses.field(default_factory=Attempt)


@contextlib.contextmanager
def front_end(following: Following, policy: Recording) -> Iterator[Tracer]:
    """Enter it inside the trace's scope. On leaving, whatever the function wrote outside itself is undone."""
    outer, scope = active(), current_scope()
    capture = Capture.NONE if outer is not None and not outer.is_for_a_model else following.capture
    decisions = Decisions(policy, following.path)
    tracer = Tracer(
        hooks,
        following.changes,
        capture,
        following.is_symbolic,
        following.is_for_a_model,
        following.host,
        decisions,
    )
    tracer.examples = following.examples
    if following.has_call:
        decisions.evaluate = tracer.present_value
    decisions.may_specialise = lambda: tracer.may_go_to_the_host or tracer.is_for_a_model
    tracer.originals, tracer.outer, inputs = list(following.originals), outer, tracer.outside.inputs
    assert scope is not None
    scope.specialise, scope.flag_of = inputs.specialise, tracer.flag_of
    try:
        with tracer.activated():
            yield tracer
    except Exception:
        attempt = following.attempt
        attempt.has_consumed = (
            tracer.has_consumed or decisions.shows_values or tracer.host_calls.raised is not None
        )
        attempt.has_symbols = inputs.has_symbols
        attempt.has_rolled, attempt.has_branched = decisions.has_rolled, decisions.has_branched
        attempt.has_checks, attempt.is_too_deep = bool(decisions.check_count), scope.is_too_deep
        attempt.fallback = inputs.fallback()
        raise
    finally:
        tracer.close()
        scope.specialise = lambda node: None


def call(tracer: Tracer, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call the function that is being traced."""
    try:
        tracer.outside.root(function, packages.name_of(function))
        for wrapped in wrapped_by_us(function):
            tracer.outside.root(wrapped, packages.name_of(wrapped))
        result = tracer.call(function, *args, **kwargs)
    except Exception as error:
        if (swallowed := tracer.handlers.swallowed) is not None and swallowed is not error:
            raise swallowed from None
        raise
    if tracer.handlers.swallowed is not None:
        raise tracer.handlers.swallowed
    if (site := tracer.host_calls.raised) is not None:
        message = f"the function caught what {site.name} raised, which other values may not make it raise"
        raise located(TracingError(f"{message}. Catch that inside a function for ox.callback"), site.location)
    tracer.generators.require_untouched(bool(tracer.host_calls.sites))
    return exposure.result(tracer, result)


def wrapped_by_us(function: Any) -> Iterator[Any]:
    """Yield what lies inside the wrappers that our own code has put around a function."""
    while type(function) is FunctionType and packages.package_of(function) == "onnx_array":
        if (function := getattr(function, "__wrapped__", None)) is not None:
            yield function


def as_written(entry: TracebackType | None) -> TracebackType | None:
    """Return a traceback without our hooks, and with one frame for each call of the user's functions."""
    kept: list[TracebackType] = []
    while entry is not None:
        frame = entry.tb_frame
        if is_block(frame.f_code) and kept and kept[-1].tb_frame.f_globals is frame.f_globals:
            kept.pop()
        if entry.tb_next is None or not frame.f_globals.get("__name__", "").startswith(__package__):
            kept.append(entry)
        entry = entry.tb_next
    for part in reversed(kept):
        entry = TracebackType(entry, part.tb_frame, part.tb_lasti, part.tb_lineno)
    return entry
