"""`for` and `while`: rolled where they are long, and else run step by step."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import user_location
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.bodies import Draft
from ...graph.shape_env import Condition
from ...tensors.body_scope import BodyScope
from ...tensors.numbers import Dim, to_dim
from ...tensors.scope import TraceTooLong, current_scope
from ..semantics import exposure
from ..state.bodies import Snapshot
from ..state.inputs import Retrace
from ..syntax.sites import Site
from ..tracer import Tracer
from . import branches, lists, recording
from .branches import Arm
from .decisions import CannotRecord, Grown, Unmergeable
from .jumps import NO_JUMP, Jump, outcome
from .places import Surroundings
from .rolling import Roll
from .rows import Rows, rows_of

_FEW_STEPS, _FEW_OPERATIONS = 32, 256
"""A loop within both is unrolled, so that its steps fuse."""
_PEELED_STEPS = 2
"""So many first steps are run apart, if a variable has another form before them."""
_STEPS_IN_PYTHON = 4096
"""A loop without arrays runs in Python up to so many steps, so that its results stay constants."""
_SLOW_OPERATIONS = 5000


def _left(jump: Jump | None) -> Jump | None:
    """Return a step's jump as one out of the loop, which a `continue` is not."""
    return jump and outcome(Jump(jump.leaves_loop, *jump[1:]))


def _ended(tracer: Tracer, site: Site, left: Jump | None, body: Any, orelse: Arm | None) -> Jump | None:
    """Run a loop's `else`, and return the jump that leaves the statement."""
    if left is None:
        return orelse() if orelse else None
    onward = outcome(Jump(left.leaves_function, left.leaves_function, left.leaves_function, left.value))
    if orelse is None:
        return onward
    return branches.block_for(tracer, site, left.leaves_block, (lambda: onward, orelse), [body])()


def _operations(tracer: Tracer) -> int:
    """Count the array operations so far."""
    scope = current_scope()
    return scope.root.operations - tracer.decisions.bodies_traced if scope else 0


class _Loop:
    def __init__(self, tracer: Tracer, site: Site, body: Callable[..., Jump | None]) -> None:
        self.tracer, self.site, self.body = tracer, site, body
        self.left: Jump | None = None
        self.steps = 0
        self.reason = None if tracer.lent is not None else recording.declined(tracer, site)
        """Why it is not rolled."""
        self.cause: Exception | None = None
        self._start, self._location = _operations(tracer), user_location()
        self._origin: Snapshot | None = None

    def roll(self, step: Callable[[Any], Any], blocks: list[Any], is_entered: bool) -> Roll:
        roll = Roll(self.tracer, self.site, step, blocks, is_entered, self._origin if self.steps else None)
        self._origin = self._origin or roll.snapshot
        return roll

    def rolled(self, record: Callable[[bool], Jump], has_a_step: bool) -> bool:
        """Try to record the steps that remain. `record` is told whether the next could run apart."""
        may_peel = has_a_step and self.steps < _PEELED_STEPS
        found = recording.attempt(self.tracer, self.site, lambda: record(may_peel))
        if not isinstance(found, Exception):
            self.left, self.tracer.decisions.has_rolled = outcome(found), True
            return True
        if not (may_peel and isinstance(found, Unmergeable | p.Mismatch)):
            self.cause, self.reason = found, recording.reason_for(found)
            self.tracer.decisions.declined[self.site, current_scope().depth] = self.reason  # type: ignore[union-attr]
        return False

    def decided(self, condition: Any) -> bool:
        """Answer a question on which a loop that is not rolled goes on or ends."""
        if type(condition) is bool:
            return condition
        reason = self.reason or "its first step differs from the rest"
        if not self.tracer.decisions.can_specialise:
            what = "the steps of this loop depend on values or on named sizes, and it cannot stay rolled"
            raise branches.refusal(what, reason, self.cause)
        return self.tracer.decisions.specialise(condition.as_node(), f"its loop is unrolled, as {reason}")

    def note_unrolling(self) -> None:
        decisions, operations = self.tracer.decisions, _operations(self.tracer) - self._start
        if operations > 0 and self.reason:
            decisions.note("unrolled", self.reason, self._location)
        if operations > _SLOW_OPERATIONS and self.reason and not decisions.speculation:
            message = f"this loop is unrolled, which makes compiling slow, as {self.reason}"
            decisions.cautions[message, self._location] = None


def for_(
    tracer: Tracer, site: Site, iterable: Any, body: Callable[[Any], Jump | None], orelse: Arm | None = None
) -> Jump | None:
    loop = _Loop(tracer, site, body)
    with tracer.decisions.in_a_loop():
        if (rows := rows_of(tracer, iterable)) is None:
            loop.reason = None
            items = exposure.iterable(tracer, iterable)
            _step_by_step(loop, iter(items), is_finite=not isinstance(items, Iterator))
        else:
            _over_rows(
                loop, rows, is_private=rows is not iterable or not site.may_leave or site.owns_iterator
            )
    return _ended(tracer, site, loop.left, body, orelse)


def _is_short(site: Site, count: int) -> bool:
    if count < 2 or site.has_loops or site.may_leave:
        return count < 2
    return count <= 4 or (count <= _FEW_STEPS and count * site.cost <= _FEW_OPERATIONS)


def _over_rows(loop: _Loop, rows: Rows, is_private: bool) -> None:
    tracer, site, present = loop.tracer, loop.site, sizes.hint(rows.count)
    if isinstance(rows.count, int) and _is_short(site, rows.count - rows.position):
        loop.reason = "it is short"
    elif present is not None and present <= tracer.decisions.policy.longest_unrolled:
        loop.reason = "later code needs the values of what it assigns"
    elif not is_private:
        loop.reason = "it may leave items in an iterator that has a name"
    while loop.reason is None and loop.left is None:
        rest = rows.rest()
        entered = Condition(rest.count - 1, ">=")
        is_entered = shape_env.decide(entered) if present is not None else shape_env.verdict(entered)
        if is_entered is False:
            return
        if loop.rolled(functools.partial(_roll_rows, loop, rest, bool(is_entered)), bool(is_entered)):
            rows.position = rows.count = 0
            return
        if loop.reason is None:
            rows.position, loop.steps = rows.position + 1, loop.steps + 1
            loop.left = _left(loop.body(rest.item(0)))
            if (
                loop.left is not None
                and type(loop.left.leaves_block) is not bool
                and tracer.decisions.can_specialise
            ):
                loop.left = loop.left.taken() if loop.decided(loop.left.leaves_block) else None
    loop.reason = loop.reason or "its first step differs from the rest"
    if present is None:
        _step_by_step(loop, _counted(loop, rows), is_finite=False)
    else:
        _step_by_step(
            loop, rows, is_finite=is_private and (loop.cause is None or not tracer.decisions.can_specialise)
        )
    loop.note_unrolling()


def _counted(loop: _Loop, rows: Rows) -> Iterator[Any]:
    """Yield the rows for as long as the traced call has some."""
    for position in itertools.count(rows.position):
        if not loop.decided(to_dim(rows.count) > position):
            return
        rows.position = position + 1
        yield rows.item(position)


def _roll_rows(loop: _Loop, rows: Rows, is_entered: bool, may_peel: bool) -> Jump:
    tracer, before = loop.tracer, _operations(loop.tracer)
    is_moderate = isinstance(rows.count, int) and rows.count <= _STEPS_IN_PYTHON and not loop.site.has_loops

    def step(counter: Any) -> tuple[Any, Jump]:
        left = _left(body(rows.item(counter))) or NO_JUMP
        if is_moderate and _operations(tracer) <= before and not _reads_traced_numbers(tracer.bodies[-1]):
            raise CannotRecord("it has no arrays")
        return tracer.hooks.unary("not", left.leaves_block), left

    body = loop.body
    return loop.roll(step, [body], is_entered).record(rows.count, True, NO_JUMP, may_peel)


def _reads_traced_numbers(snapshot: Snapshot) -> bool:
    """Whether a loop's results would be no constants or sizes, even if it ran in Python."""
    return any(type(x) is not Dim or sizes.is_computed(sizes.to_size(x)) for x in snapshot.numbers)


def _step_by_step(loop: _Loop, items: Iterator[Any], is_finite: bool) -> None:
    """After a step that may have left the loop, each further one is a branch. That needs finite items."""
    body = loop.body
    while loop.left is None or loop.left.leaves_block is not True:
        if loop.left is not None and not is_finite:
            loop.reason = loop.reason or "it takes its items from an iterator"
            loop.left = loop.left.taken() if loop.decided(loop.left.leaves_block) else None
        elif (item := next(items, _END)) is _END:
            return
        elif loop.left is None:
            loop.left = _left(body(item))
        else:
            loop.left = branches.unless_left(
                loop.tracer, loop.site, loop.left, lambda: _left(body(item)), [body]
            )()


_END = object()


def while_(tracer: Tracer, site: Site, test: Arm, body: Arm, orelse: Arm | None = None) -> Jump | None:
    with tracer.decisions.in_a_loop():
        return _while(tracer, site, test, body, orelse)


def _while(tracer: Tracer, site: Site, test: Arm, body: Arm, orelse: Arm | None) -> Jump | None:
    loop = _Loop(tracer, site, body)
    # A loop with no way out would hang if it were rolled. Unrolled, it meets the limit on operations.
    is_long = False if site.has_no_exit else None

    def goes_on(left: Jump | None) -> Any:
        if left is None:
            return test()
        return branches.arm_for(tracer, site, left.leaves_block, (lambda: False, test), [body])()

    def step(_: None) -> tuple[Any, Jump]:
        left = _left(body())
        return goes_on(left), left or NO_JUMP

    while (going := goes_on(loop.left)) is not False:
        if is_long is None and going is True and loop.reason is None:
            is_long = (
                tracer.lent is None
                and not tracer.decisions.policy.longest_unrolled
                and not _ends_soon(loop, test)
            )
        if loop.reason is None and (is_long or going is not True):

            def record(may_peel: bool) -> Jump:
                roll = loop.roll(step, [test, body], going is True)
                return roll.record(None, going, loop.left or NO_JUMP, may_peel)

            if loop.rolled(record, going is True or tracer.decisions.can_specialise):
                return _endless(site, _ended(tracer, site, loop.left, body, orelse))
        if loop.left is not None and loop.decided(loop.left.leaves_block):
            loop.left = loop.left.taken()
            break
        loop.left = None
        if not loop.decided(going):
            break
        loop.left, loop.steps = _left(body()), loop.steps + 1
    loop.note_unrolling()
    return _ended(tracer, site, loop.left, body, orelse)


def _endless(site: Site, jump: Jump | None) -> Jump | None:
    return jump.taken() if jump and site.only_returns else jump


def _ends_soon(loop: _Loop, test: Arm) -> bool:
    """Try a loop's first steps, and undo them. Return whether it is short, whatever the values are."""
    tracer, mark, before = loop.tracer, loop.tracer.handlers.mark(), _operations(loop.tracer)
    restore_lists = lists.saved(tracer.outside.stand_ins)
    try:
        with (
            Surroundings(tracer, loop.site, [test, loop.body]),
            Draft().recording(),
            BodyScope(repeats=False),
        ):
            tracer.decisions.bodies_traced += 1
            for steps in itertools.count(1):
                left = _left(loop.body())
                going = test() if left is None else tracer.hooks.unary("not", left.leaves_block)
                operations = _operations(tracer) - before
                if (
                    going is not True
                    or operations > _FEW_OPERATIONS
                    or steps >= (_FEW_STEPS if operations else 256)
                ):
                    return going is False
    except (Retrace, TraceTooLong):
        raise
    except Exception as error:
        return not isinstance(error, Grown)
    finally:
        tracer.handlers.go_back_to(mark)
        restore_lists()
    return False
