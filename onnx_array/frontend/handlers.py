"""The `try` statements that a trace is inside. They cannot catch what the graph raises when it runs."""

from __future__ import annotations

import dataclasses
import functools
import operator
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..errors import Location, TracingError, UnsupportedTypeError, located, user_location
from ..graph import primitives as p
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import Node, TupleNode, node_observer
from ..tensors.scope import current_scope

_INDEXING = ("subscript", "take", "put", "choose", "at", "delete", "insert", "compress")
_NEVER_WARN = frozenset("where maximum minimum negative absolute copysign check real imag complex".split())

Clauses = Callable[[], tuple[tuple[Any, str | None], ...]]
"""Gives, for each `except`, its classes and whether it goes on to raise the "same" error or an "other"."""


def refusal_in(error: BaseException | None) -> BaseException | None:
    """Return the error by which we refused something that NumPy does, if that is what `error` comes from."""
    if isinstance(error, TracingError | UnsupportedTypeError):
        return None if getattr(error, "is_numpys_too", False) else error
    if isinstance(error, NotImplementedError | AttributeError) and error.__traceback__:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_ours = frame.f_globals.get("__name__", "").startswith("onnx_array.functions")
        if is_ours and (isinstance(error, NotImplementedError) or "not supported" in str(error)):
            return error
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(refusal_in, error.exceptions)), None)
    return error and error.__cause__ and refusal_in(error.__cause__)


@dataclasses.dataclass(eq=False)
class Attempt:
    clauses: Clauses
    location: Location | None
    depth: int

    def reaction(self, kind: type[BaseException]) -> str | None:
        """Say what becomes of such an error: "caught", "other" if another is raised, or None."""
        try:
            clauses = self.clauses()
        except NameError:  # Python looks a class up only when there is an error
            return "caught"
        for kinds, raises in clauses:
            if kinds is None or issubclass(kind, kinds):
                return None if raises == "same" else raises or "caught"
        return None


@dataclasses.dataclass(frozen=True)
class Catch:
    """An error that a run may raise, and that the function's own code would have caught."""

    kind: type[BaseException]
    source: Location | None
    handler: Location | None


def translated(error: Exception, catches: list[Catch]) -> TracingError | None:
    """Return the refusal to raise in place of a run's error, if the function would not have raised that."""
    where = getattr(error, "location", None)
    for catch in catches:
        if (
            isinstance(error, catch.kind)
            and not isinstance(error, TracingError)
            and where in (None, catch.source)
        ):
            message = (
                f"the run raised {type(error).__name__}, which the function's own handler would have "
                f"caught; compiled code cannot go on there. Test for that case first. The cause: {error}"
            )
            return located(TracingError(message), catch.handler)
    return None


class Handlers:
    def __init__(self, is_for_a_model: bool, read_again: Callable[[], dict[str, str]]) -> None:
        self._is_for_a_model, self._error_modes = is_for_a_model, read_again
        self._active: list[Attempt] = []
        self._outer_modes = np.geterr()
        self._kept: list[Node] = []
        self.catches: list[Catch] = []
        self.swallowed: BaseException | None = None
        """A refusal that the function's code caught."""
        self.operation = ""
        """The name of what the user's code is doing."""
        self.watches_floats = False
        """Whether the function has changed NumPy's treatment of floating-point errors."""

    def enter(self, clauses: Clauses) -> Attempt:
        scope = current_scope()
        self._active.append(attempt := Attempt(clauses, user_location(), scope.depth if scope else 0))
        return attempt

    def leave(self, attempt: Attempt) -> None:
        self._active.remove(attempt)  # not always the last, as a generator may pause inside a `try`

    def caught(self, error: BaseException | None) -> None:
        """Fail the trace if the user's code is about to hide a refusal."""
        if (refusal := refusal_in(error)) is None:
            return
        if not isinstance(refusal, TracingError):
            cause, refusal = refusal, TracingError(*refusal.args)
            vars(refusal).update(vars(cause))
            refusal.__cause__ = cause
        self.swallowed = self.swallowed or refusal
        raise refusal

    def may_raise(self, kind: type[BaseException], source: Location | None, node: Node | None = None) -> bool:
        """Note that the graph may raise here. Return whether the function would catch that."""
        attempt = next((x for x in reversed(self._active) if x.reaction(kind)), None)
        if attempt is None or (self._is_for_a_model and attempt.reaction(kind) == "other"):
            return False
        if self._is_for_a_model or (attempt.depth and attempt.reaction(kind) == "caught"):
            self.refuse(kind, attempt.location)
        self.catches.append(Catch(kind, source, attempt.location))
        if node is not None:
            self._kept.append(node)
        return True

    def may_raise_anything(self, source: Location | None) -> None:
        for attempt in list(self._active):
            for kinds, _ in attempt.clauses():
                for kind in kinds if isinstance(kinds, tuple) else [kinds or Exception]:
                    self.may_raise(kind, source)

    def refuse(self, kind: type[BaseException], location: Location | None) -> None:
        message = (
            f"this handler would catch the {kind.__name__} that some values cause, and compiled code cannot "
            "go on after an error. Test for that case with an `if` or np.where"
        )
        self.caught(located(TracingError(message), location))

    def reacts_to(self, kind: type[BaseException]) -> bool:
        return any(
            x.reaction(kind) in ("caught", *([] if self._is_for_a_model else ["other"])) for x in self._active
        )

    def mark(self) -> tuple[Any, ...]:
        return self.swallowed, len(self._kept), len(self.catches)

    def go_back_to(self, mark: tuple[Any, ...]) -> None:
        """Forget what was noted of code whose trace is discarded."""
        self.swallowed = mark[0]
        del self._kept[mark[1] :], self.catches[mark[2] :]

    def would_catch(self, kind: type[BaseException]) -> Attempt | None:
        return next((x for x in reversed(self._active) if x.reaction(kind) == "caught"), None)

    def on_node(self, node: Node) -> None:
        if not (self._active or self.watches_floats):
            return
        token = node_observer.set(None)
        try:
            if node.op.can_fail and self._active:
                for kind in self._errors_of(node):
                    self.may_raise(
                        kind, node.params["failure"].location if node.op is p.check else node.source, node
                    )
            elif node.op.kinds and not isinstance(node, TupleNode) and node.op.name not in _NEVER_WARN:
                self._check_arithmetic(node)
        finally:
            node_observer.reset(token)

    def _errors_of(self, node: Node) -> Iterator[type[BaseException]]:
        if node.op is p.check:
            yield node.params["failure"].kind
        elif node.op is p.routine:
            yield np.linalg.LinAlgError
        elif node.op in (p.take, p.take_along, p.scatter):
            indices = node.inputs[1]
            if self.operation.startswith(_INDEXING) and indices.value is None and indices.op is not p.size:
                yield IndexError
        elif self.catches:
            self._kept.append(node)  # a loop or a branch, which may hold one of the above

    def assumed(self, before: int) -> None:
        """Note the checks on sizes that were added to the `before` that there were."""
        known = shape_env.current()
        for failure in list(known.assumptions.values())[before:] if known else ():
            self.may_raise(failure.kind, failure.location)

    def _check_arithmetic(self, node: Node) -> None:
        """Where NumPy would raise FloatingPointError, have the run fail. It errs on the side of failing."""
        divides = node.op in (p.floor_divide, p.remainder)
        if node.dtype.kind not in "fc" and not divides:
            return
        is_expected = any(x.reaction(FloatingPointError) and not x.reaction(KeyError) for x in self._active)
        if not (self.watches_floats or is_expected or self.would_catch(FloatingPointError)):
            return
        modes = np.geterr() if self.watches_floats else self._error_modes()
        raising = {name for name, mode in modes.items() if mode == "raise"}
        if not raising:
            return
        scope = current_scope()
        if self._is_for_a_model or (scope and scope.depth):
            if attempt := self.would_catch(FloatingPointError):
                self.refuse(FloatingPointError, attempt.location)
            return
        message = "NumPy may raise FloatingPointError here, as np.errstate asks, and compiled code cannot"
        fine = ~_suspect(node, raising)
        self._kept.append(p.require(p.constant(True), fine, TracingError, message))

    def kept_alive(self, parameters: set[Node]) -> list[Node]:
        """Return outputs that make each such check run, even if nothing uses the value that it checks."""
        kept = (p.pick(x, 0) if isinstance(x, TupleNode) else x for x in dict.fromkeys(self._kept))
        return [
            node
            for node in kept
            if node.value is None
            and all(x in parameters for x in Graph.closing((), [node]).nodes if x.op is p.parameter)
        ]


def _suspect(node: Node, raising: set[str]) -> Node:
    """Where the result is such as only a division by zero, an overflow, an underflow or a NaN gives."""
    if node.dtype.kind in "iu":
        return p.equal(node.inputs[1], 0)
    size = abs(node)
    operands = [abs(x) for x in node.inputs if x.dtype.kind in "fc"] if node.op.is_elementwise else []

    def with_operands(found: Node, test: Callable[[Node], Node]) -> Node:
        return functools.reduce(operator.and_, map(test, operands), found)

    tests: list[Any] = []
    if "invalid" in raising:
        tests.append(with_operands(p.isnan(size), lambda x: ~p.isnan(x)))
    if raising & {"divide", "over"}:
        tests.append(with_operands(p.isinf(size), p.isfinite))
    if "under" in raising and node.op.name in ("multiply", "divide", "power", "exp", "exp2", "cast"):
        tiny = size < float(np.finfo(size.dtype).tiny)
        tests.append(with_operands(tiny, lambda x: (x > 0) & p.isfinite(x)))
    return functools.reduce(operator.or_, tests, p.constant(False))
