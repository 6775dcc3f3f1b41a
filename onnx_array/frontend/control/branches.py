"""A choice between two blocks, or between two expressions."""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from types import FunctionType
from typing import Any

from ...errors import Failure, Location, located
from ...graph import shape_env
from ...graph.node import Node
from ...tensors import JitTensor
from ...tensors.body_scope import BodyScope
from ...tensors.scope import current_scope
from ..bodies import record_branch
from ..bodies.values import Kind
from ..handlers import refusal_in
from ..state.spaces import CELL
from ..syntax.sites import Site
from ..tracer import Tracer
from . import aliases, recording
from .decisions import CannotRecord, Unmergeable
from .jumps import NO_JUMP, Jump, outcome
from .layouts import Fixed, Layout, Optional, kind_of, nullable
from .merges import OF_TWO_TYPES
from .narrowing import narrowed
from .places import Place, Surroundings

Arm = Callable[[], Any]


def arm_for(
    tracer: Tracer, site: Site, condition: Any, arms: tuple[Arm, Arm], roots: Iterable[Any] = ()
) -> Arm:
    """Return what gives the first arm's value if `condition`, a bool or a traced one, and else the second's.

    `roots` are the blocks that the arms run, if they are not blocks themselves.
    """
    if type(condition) is bool:
        return arms[not condition]
    decisions, predicate = tracer.decisions, condition.as_node()
    reason = recording.declined(tracer, site)
    if reason is None and not decisions.policy.records_branches and decisions.can_specialise:
        reason = "later code needs the values of what it assigns"
    cause = None
    if reason is None:
        found = recording.attempt(tracer, site, lambda: _Branch(tracer, site, arms, roots).record(predicate))
        if not isinstance(found, Exception):
            decisions.has_branched = True
            return lambda: found[0]
        if not isinstance(found, _Raises):
            cause, reason = found, recording.reason_for(found)
            decisions.declined[site, current_scope().depth] = reason  # type: ignore[union-attr]
        elif (reason := _as_a_check(tracer, predicate, found)) is None:
            return arms[found.arm]
        elif decisions.can_specialise:
            is_taken = decisions.specialise(predicate, reason)
            decisions.shows_values |= is_taken == found.arm
            return arms[not is_taken]
    if not decisions.can_specialise:
        raise refusal("this condition depends on values, and its branches cannot be merged", reason, cause)
    return arms[not decisions.specialise(predicate, reason)]


def refusal(what: str, reason: str, cause: BaseException | None) -> BaseException:
    if cause is not None and not isinstance(cause, CannotRecord) and refusal_in(cause) is not None:
        return cause  # it says more, and names its own line
    error = located(CannotRecord(reason, f"{what}, as {reason}"))
    error.__cause__ = cause
    return error


def as_jump(block: Arm | None) -> Arm:
    return lambda: (block() if block else None) or NO_JUMP


def block_for(
    tracer: Tracer,
    site: Site,
    condition: Any,
    blocks: tuple[Arm | None, Arm | None],
    roots: Iterable[Any] = (),
) -> Arm:
    """`arm_for`, for blocks, which return their jumps."""
    if type(condition) is bool:
        return blocks[not condition] or (lambda: None)
    arm = arm_for(tracer, site, condition, (as_jump(blocks[0]), as_jump(blocks[1])), (*blocks, *roots))
    return lambda: outcome(arm())


def unless_left(tracer: Tracer, site: Site, jump: Jump | None, rest: Arm, roots: Iterable[Any] = ()) -> Arm:
    """Return what runs `rest` on the paths that have not jumped."""
    if jump is None:
        return rest
    return block_for(tracer, site, jump.leaves_block, (lambda: jump.taken(), rest), roots)


class _Raises(Exception):
    """An arm ends in an error that the plain function raises too."""

    def __init__(self, arm: bool, error: Exception, location: Location) -> None:
        self.arm, self.error, self.location = arm, error, location


def raised_at(error: BaseException) -> Location | None:
    """Return the user's line, if `error` comes from their `raise` or from an index that is out of bounds."""
    *_, last = _entries(error)
    frame = last.tb_frame
    if type(error) is IndexError and frame.f_code is shape_env.assume.__code__:
        return getattr(error, "location", None)
    is_raise = dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_ours = frame.f_globals.get("__name__", "").partition(".")[0] in ("onnx_array", "numpy")
    return (
        Location(frame.f_code.co_filename, last.tb_lineno)
        if is_raise and not is_ours and not refusal_in(error)
        else None
    )


def _entries(error: BaseException) -> Iterable[Any]:
    entry = error.__traceback__
    while entry is not None:
        yield entry
        entry = entry.tb_next


def _as_a_check(tracer: Tracer, predicate: Node, raises: _Raises) -> str | None:
    """Have the run raise in place of an arm. Return why not, if only Python can raise that error."""
    error, kind = raises.error, type(raises.error)
    if vars(error).get("location") == raises.location:  # the check will name the line again
        error = kind(str(error).rpartition(" (at ")[0])
    if tracer.handlers.reacts_to(kind):
        return f"one raises {kind.__name__}, which a handler takes"
    is_plain = all(type(arg) is str for arg in error.args) and len(error.args) < 2 and not vars(error)
    if not is_plain and tracer.decisions.can_specialise and not tracer.is_for_a_model:
        return f"one raises {kind.__name__} with values of the call"
    message = str(tracer.taints.forgiven(error.args[0])) if len(error.args) == 1 else str(error)
    if not is_plain or type(kind.__init__) is FunctionType:
        kind = _like(error)
    tracer.decisions.require(~predicate if raises.arm else predicate, Failure(kind, message, raises.location))
    return None


def _like(error: Exception) -> Any:
    """Return a subclass whose instances are copies of `error`, whatever its constructor takes."""
    kind, args, attributes = type(error), error.args, dict(vars(error))

    def initialise(self: Exception, message: str) -> None:
        self.args = args
        vars(self).update(attributes)

    return type(kind.__name__, (kind,), {"__init__": initialise, "__module__": kind.__module__})


class _Branch:
    def __init__(self, tracer: Tracer, site: Site, arms: tuple[Arm, Arm], roots: Iterable[Any]) -> None:
        self._tracer, self._site, self._arms = tracer, site, arms
        self._around = Surroundings(tracer, site, [*arms, *roots])
        self._is_exacting = tracer.decisions.can_specialise and not tracer.is_for_a_model
        self._merges_none = not tracer.decisions.can_specialise
        self._layouts: dict[Place | None, Layout] = {}
        self._pairs: dict[tuple[int, int], tuple[Any, Any]] = {}
        self._order: list[tuple[int, int]] = []

    def record(self, predicate: Node) -> list[Any]:
        """Return the branch's value in a list, and assign what it assigns."""
        first = self._site.raising is not False  # an arm that raises is best found before the other is traced
        decisions = self._tracer.decisions
        with (
            self._around as around,
            decisions.in_an_optional_branch() if self._is_exacting else nullcontext(),
        ):
            arms = (lambda: self._arm(predicate, first)), (lambda: self._arm(predicate, not first))
            merged = record_branch(predicate if first else ~predicate, *arms, paired=self._paired)
        tracer, sources = self._tracer, list(map(list, self._pairs.values()))
        aliases.entangle_results(merged, sources, aliases.objection(decisions, self._site))
        tracer.merges.note(merged, sources, aliases.objection(decisions, self._site, OF_TWO_TYPES))
        by_pair = dict(zip(self._pairs, merged))
        leaves = (by_pair[pair] for pair in self._order)
        values = {place: layout.build(leaves) for place, layout in self._layouts.items()}
        around.forget_dead_variables()
        for place, value in values.items():
            if place is not None:
                around.put(place, value)
        return [values[None]]

    def _arm(self, predicate: Node, is_true: bool) -> tuple[dict[Place | None, Any], Any]:
        decisions = self._tracer.decisions
        checks, decisions.bodies_traced = decisions.check_count, decisions.bodies_traced + 1
        try:
            with narrowed(self._around, predicate, is_true):
                value = self._tracer.adopted(self._arms[not is_true]())
        except Exception as error:
            if (location := raised_at(error)) is None:
                raise
            if decisions.check_count != checks:
                raise CannotRecord("one raises, after it may have raised something else") from error
            raise _Raises(is_true, error, location) from None
        values: dict[Place | None, Any] = {None: value, **self._around.changes()}  # type: ignore[dict-item]
        self._around.restore()
        return values, current_scope()

    def _paired(
        self, first: tuple[Any, BodyScope], second: tuple[Any, BodyScope]
    ) -> tuple[list[Any], list[Any]]:
        """Return the data in which the arms differ."""
        around, region = self._around, self._around.region
        for place in first[0] | second[0]:
            a, b = (values[place] if place in values else around.get(place) for values, _ in (first, second))
            name = "its value" if place is None else around.label(place)
            layout = self._layouts[place] = widened(Fixed(a), b, around, place, self._merges_none)
            for pair in zip(layout.leaves(a, region), layout.leaves(b, region)):
                self._order.append(key := (id(pair[0]), id(pair[1])))  # what is one on both paths stays one
                self._pairs[key] = pair
                if self._is_exacting and not self._are_alike(*map(kind_of, pair)):
                    raise Unmergeable(
                        f"{name} is {' on one path and '.join(map(_type_text, pair))} on the other"
                    )
        for values, _ in (first, second):
            around.require_unshared(self._layouts, values)
        a, b = (self._tracer.merges.with_tags([pair[at] for pair in self._pairs.values()]) for at in (0, 1))
        return [_after(x, first[1]) for x in a], [_after(x, second[1]) for x in b]

    def _are_alike(self, a: Kind, b: Kind) -> bool:
        """In a loop a number may become a scalar, as specialising would double the paths at each step."""
        if a.is_weak == b.is_weak or a.dtype == b.dtype == bool:
            return a.dtype == b.dtype
        scalar = b if a.is_weak else a
        is_exact = scalar.dtype.name in ("int64", "float64", "complex128") and not scalar.is_array
        return is_exact and self._tracer.decisions.loop_depth > 0


def widened(
    layout: Layout, value: Any, around: Surroundings, place: Place | None, merges_none: bool
) -> Layout:
    name = "its value" if place is None else around.label(place)
    meets_none = (value is None) != (type(layout) is Fixed and layout.value is None)
    try:
        try:
            layout = layout.widened(value, around.region)
        except Unmergeable:
            if not (merges_none and meets_none and around.is_variable(place)):
                raise
            layout = nullable(layout, value, around.region)
    except Unmergeable as error:
        raise Unmergeable(f"{name} {error.reason}") from None
    if type(layout) is Optional and place is not None and place.space is not CELL:
        raise Unmergeable(f"{name} exists on only one path")
    return layout


def _type_text(value: Any) -> str:
    kind = kind_of(value)
    return f"a Python {type(kind.dtype.type().item()).__name__}" if kind.is_weak else str(kind.dtype)


def _after(value: Any, arm: BodyScope) -> Any:
    """Return a tensor as it was at the end of an arm, which has ended."""
    if type(value) is not JitTensor:
        return value
    buffer = value._buffer
    if buffer.spoiled is not None:
        buffer.spoiled()
    if buffer not in arm.loans and aliases.is_open(buffer):
        return JitTensor(value.node, value._is_scalar)
    node = arm.loans[buffer].final if buffer in arm.loans else buffer.node
    if node is value._read_from:
        return JitTensor(value._node, value._is_scalar)
    for step in value._steps:
        node = step.on_node(node)
    return JitTensor(node, value._is_scalar)
