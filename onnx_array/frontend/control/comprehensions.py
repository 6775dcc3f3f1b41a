"""List comprehensions and generator expressions, as the loops and branches that they are."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...errors import user_location
from ..semantics import exposure
from ..syntax.sites import Site
from ..tracer import Tracer
from . import aliases, branches, loops
from .jumps import Jump
from .rows import rows_of


class Each(NamedTuple):
    """`for`. The body takes the names of the target, in order."""

    site: Site
    iterable: Any
    pattern: Any
    body: Callable[..., Clause]


class When(NamedTuple):
    site: Site
    condition: Any
    body: Callable[[], Clause]


class Item(NamedTuple):
    value: Any


Clause = Each | When | Item


def _iterable(tracer: Tracer | None, value: Any) -> Any:
    return exposure.iterable(tracer, value) if tracer and tracer.is_open else value


def _names(tracer: Tracer | None, item: Any, pattern: Any) -> list[Any]:
    if pattern is None:
        return [item]
    parts = list(_iterable(tracer, item))
    if len(parts) != len(pattern):
        many = (
            "too many values to unpack (expected {})"
            if len(parts) > len(pattern)
            else "not enough values to unpack (expected {}, got {})"
        )
        raise ValueError(many.format(len(pattern), len(parts)))
    return [name for part, inner in zip(parts, pattern) for name in _names(tracer, part, inner)]


def items(tracer: Tracer | None, clause: Clause) -> Iterator[Any]:
    """Yield the items one by one, as Python does."""
    if isinstance(clause, Item):
        yield clause.value
    elif isinstance(clause, When):
        if tracer.hooks.truth(clause.condition) if tracer else clause.condition:
            yield from items(tracer, clause.body())
    else:
        for item in _iterable(tracer, clause.iterable):
            yield from items(tracer, clause.body(*_names(tracer, item, clause.pattern)))


def visit(tracer: Tracer, clause: Clause, take: Callable[[Any], Jump | None]) -> Jump | None:
    """Call `take` for each item, as the body of loops that may stay rolled. It may return from them."""
    if isinstance(clause, Item):
        return take(clause.value)
    if isinstance(clause, When):
        then = clause.body
        return branches.block_for(
            tracer, clause.site, clause.condition, (lambda: visit(tracer, then(), take), None)
        )()
    body, pattern = clause.body, clause.pattern
    return loops.for_(
        tracer, clause.site, clause.iterable, lambda x: visit(tracer, body(*_names(tracer, x, pattern)), take)
    )


def as_list(tracer: Tracer, clause: Clause) -> Any:
    made: list[Any] = []
    visit(tracer, clause, lambda item: tracer.adopted(made).append(item))
    return made


@dataclasses.dataclass(slots=True)
class _Running:
    value: Any


def folded(tracer: Tracer, clause: Clause, start: Any, combine: Callable[[Any, Any], Any]) -> Any:
    running = _Running(start)

    def take(item: Any) -> None:
        running.value = combine(running.value, item)

    visit(tracer, clause, take)
    return running.value


def each(iterable: Any) -> Each:
    return Each(Site(cost=2), iterable, None, Item)


def generator(tracer: Tracer | None, clause: Each) -> Iterator[Any]:
    """Return an iterator over the items, which `clauses_of` can turn into loops again."""

    def lazily() -> Iterator[Any]:
        if tracer is not None and tracer.is_open and id(made) not in tracer.generated:
            aliases.objection(tracer.decisions, origin, "its generator is used again")()
        yield from items(tracer, clause)

    made, origin = lazily(), user_location()
    if tracer is not None and origin not in tracer.decisions.policy.declined:
        tracer.generated[id(made)] = made, clause
        return made
    return items(tracer, clause)


def clauses_of(tracer: Tracer, iterable: Any, may_stop: bool = False) -> Clause | None:
    """Return the loops that give all the items of an iterable, if they may stay rolled.

    That uses it up, unless the caller `may_stop` early. Then the trace starts again if more items are taken.
    """
    made, clause = tracer.generated.get(id(iterable), (None, None))
    if made is not None and inspect.getgeneratorstate(made) == inspect.GEN_CREATED:
        tracer.require_made_in_this_body(made, "advances an iterator that was made before it")
        tracer.generated.pop(id(made)) if may_stop else made.close()
        return clause
    rows = rows_of(tracer, iterable)
    return None if rows is None else each(rows)
