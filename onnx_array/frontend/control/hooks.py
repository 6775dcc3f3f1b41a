"""What rewritten code calls for its branches and loops. With no trace, each does what Python does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...errors import Failure, located
from ...tensors.promotion import to_node
from ..semantics import operators
from ..syntax.sites import Site
from ..tracer import active
from . import branches, comprehensions, loops
from .branches import Arm
from .comprehensions import Clause, Each
from .decisions import Unmergeable
from .jumps import BREAK, CONTINUE, Jump, Maybe, OrNone

Block = Callable[..., Jump | None]


def _nothing() -> None:
    return None


def condition(value: Any) -> Any:
    """Return the truth of `value`: a bool, or a traced one."""
    if type(value) is bool:
        return value
    tracer = active()
    return bool(value) if tracer is None else operators.condition(tracer, value)


def choice(site: Site, test: Any, if_true: Arm, if_false: Arm) -> Any:
    if type(test) is bool or (tracer := active()) is None:
        return if_true() if test else if_false()
    return branches.arm_for(tracer, site, test, (if_true, if_false))()


def short_circuit(site: Site, stops_on: bool, value: Any, *rest: Arm) -> Any:
    """`or` if it `stops_on` True, and else `and`."""
    for position, following in enumerate(rest):
        if (test := condition(value)) is stops_on:
            break
        if type(test) is not bool:
            return _either(site, stops_on, value, test, rest[position:])
        value = following()
    return value


def _either(site: Site, stops_on: bool, value: Any, test: Any, rest: tuple[Arm, ...]) -> Any:
    arms = (
        (lambda: stops_on if value is test else value),
        lambda: short_circuit(site, stops_on, rest[0](), *rest[1:]),
    )
    return choice(site, test, *(arms if stops_on else arms[::-1]))


def if_(site: Site, test: Any, body: Block, orelse: Block | None = None) -> Block:
    if type(test) is bool or (tracer := active()) is None:
        return body if test else orelse or _nothing
    return branches.block_for(tracer, site, test, (body, orelse))


def then(site: Site, jump: Jump | None, rest: Block) -> Block:
    """Go on with the statements after one that may have jumped."""
    if jump is None or (tracer := active()) is None:
        return rest if jump is None else lambda: jump
    return branches.unless_left(tracer, site, jump, rest)


def _plain_loop(steps: Iterator[Jump | None], orelse: Block | None) -> Block:
    for jump in steps:
        if jump is not None and jump.leaves_loop:
            return (lambda: jump) if jump.leaves_function else _nothing  # noqa: B023
    return orelse or _nothing


def for_(site: Site, iterable: Any, body: Block, orelse: Block | None = None) -> Block:
    if (tracer := active()) is None:
        return _plain_loop((body(item) for item in iterable), orelse)
    jump = loops.for_(tracer, site, iterable, body, orelse)
    return lambda: jump


def while_(site: Site, test: Arm, body: Block, orelse: Block | None = None) -> Block:
    if (tracer := active()) is None:
        return _plain_loop((body() for _ in iter(test, False)), orelse)
    jump = loops.while_(tracer, site, test, body, orelse)
    return lambda: jump


def leaving(is_break: bool) -> Jump:
    return BREAK if is_break else CONTINUE


def result(jump: Jump | None) -> Any:
    """Return the value of a function whose last statement has returned on every path."""
    return jump and jump.value


def bound(value: Any, name: str | None) -> Any:
    """Read a variable that a branch or a loop assigns. With `name`, some paths to here may not have."""
    if type(value := _assigned(value, name)) is not OrNone:
        return value
    tracer, has_value = active(), value.has_value
    if type(has_value) is not bool and tracer is not None:
        reason = "it uses a variable that may be None without asking `is None` first"
        if not tracer.decisions.can_specialise:
            raise located(Unmergeable(reason, f"this cannot be recorded, as {reason}"))
        has_value = tracer.decisions.specialise(has_value.as_node(), reason)
    return value.value if has_value else None


def is_none(value: Any, name: str | None) -> Any:
    """`x is None`, for a variable that `bound` would read."""
    if type(value := _assigned(value, name)) is not OrNone or (tracer := active()) is None:
        return value is None
    return operators.unary(tracer, "not", value.has_value)


def _assigned(value: Any, name: str | None) -> Any:
    if type(value) is not Maybe:
        return value
    if name is None or (tracer := active()) is None:
        return value.value
    message = f"cannot access local variable {name!r} where it is not associated with a value"
    if tracer.handlers.reacts_to(UnboundLocalError):
        if not operators.truth(tracer, value.is_assigned):
            raise UnboundLocalError(message)
    elif value.is_assigned is not True:
        tracer.decisions.require(to_node(value.is_assigned), Failure(UnboundLocalError, message))
    return value.value


def unshared(value: Any) -> Any:
    if (tracer := active()) is not None:
        tracer.unshared[id(value)] = value
    return value


def listed(clause: Clause) -> Any:
    tracer = active()
    return (
        list(comprehensions.items(None, clause)) if tracer is None else comprehensions.as_list(tracer, clause)
    )


def generated(clause: Each) -> Iterator[Any]:
    return comprehensions.generator(active(), clause)
