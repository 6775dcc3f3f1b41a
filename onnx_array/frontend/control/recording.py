"""An attempt to record a branch or a loop, which leaves no mark if it fails."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph import sizes
from ...tensors.promotion import to_node
from ...tensors.scope import TraceTooLong, current_scope
from ..state import spaces
from ..state.inputs import Retrace
from ..syntax.sites import Site
from ..tracer import Tracer
from . import aliases, lists
from .decisions import CannotRecord, Decisions, Grown

Result = TypeVar("Result")
_MOST_PROMOTIONS = 32


def reason_for(error: BaseException) -> str:
    """Say, after "as", why a site was not recorded."""
    text = str(error).partition("\n")[0]
    if isinstance(error, CannotRecord):
        return error.reason
    if isinstance(error, p.Mismatch):
        return text
    return (
        f"tracing it failed: {text}"
        if isinstance(error, TracingError)
        else f"it raised {type(error).__name__}: {text}"
    )


def declined(tracer: Tracer, site: Site) -> str | None:
    """Return why a site is not to be recorded here, if that is known."""
    scope, decisions = current_scope(), tracer.decisions
    return decisions.policy.declined.get(site) or decisions.declined.get((site, scope and scope.depth))


def attempt(tracer: Tracer, site: Site, record: Callable[[], Result]) -> Result | Exception:
    """Return what `record` gives, or the error that stopped it. Lists that it grows become traced ones."""
    handlers, stand_ins, start = tracer.handlers, tracer.outside.stand_ins, sizes.next_serial()
    restore_lists, mark = lists.saved(stand_ins), handlers.mark()
    older = set(stand_ins)
    grown: list[tuple[list[Any], list[Any]]] = []
    for _ in range(_MOST_PROMOTIONS):
        try:
            for real, examples in grown:
                objection = functools.partial(_objection, tracer.decisions, site)
                if id(real) in stand_ins:
                    stand_ins[id(real)].widen(examples, start)
                else:
                    stand_ins[id(real)] = lists.promoted(real, examples, objection, start)
            result = record()
            if site in tracer.decisions.policy.with_plain_lists and tracer.decisions.can_specialise:
                for key in [key for key in stand_ins if key not in older]:  # in one order in every trace
                    _make_plain(tracer, key)
            return result
        except (Retrace, TraceTooLong):
            raise
        except Exception as error:
            handlers.go_back_to(mark)
            outcome = error
        if not isinstance(outcome, Grown):
            break
        grown = outcome.lists
        if any(real in snapshot for real, _ in grown for snapshot in tracer.bodies):
            break
    restore_lists()
    if isinstance(outcome, Grown) and tracer.decisions.speculation:
        raise outcome  # for the site around this one, which is older than the list
    return outcome


def _objection(decisions: Decisions, site: Site, reason: str) -> Callable[[], NoReturn]:
    """Return what to do if a list that the site has grown is misused. After the site, a plain one may do."""
    decline, plain = aliases.objection(decisions, site, reason), decisions.policy.with_plain_lists

    def start_again() -> NoReturn:
        if reason != lists.ONLY_A_LIST or site in plain or not decisions.can_specialise:
            decline()
        plain.add(site)
        raise located(Retrace(reason))

    return start_again


def _make_plain(tracer: Tracer, key: int) -> None:
    traced = tracer.outside.stand_ins[key]
    if traced.columns[0]._buffer.scope is not current_scope():
        return  # it was made in a body that has ended
    length = tracer.decisions.specialise_count(to_node(traced.length), lists.ONLY_A_LIST)
    spaces.fill(traced.real, [traced[index] for index in range(length)])
    del tracer.outside.stand_ins[key]
