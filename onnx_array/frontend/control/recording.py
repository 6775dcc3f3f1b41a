"""An attempt to record a branch or a loop, which leaves no mark if it fails."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ...errors import TracingError
from ...graph import primitives as p
from ...graph import sizes
from ...tensors.scope import TraceTooLong, current_scope
from ..state.inputs import Retrace
from ..syntax.sites import Site
from ..tracer import Tracer
from . import aliases, lists
from .decisions import CannotRecord, Grown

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
    grown: list[tuple[list[Any], list[Any]]] = []
    for _ in range(_MOST_PROMOTIONS):
        try:
            for real, examples in grown:
                objection = functools.partial(aliases.objection, tracer.decisions, site)
                if id(real) in stand_ins:
                    stand_ins[id(real)].widen(examples, start)
                else:
                    stand_ins[id(real)] = lists.promoted(real, examples, objection, start)
            return record()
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
