"""Arrays leave a recorded branch or loop by value, where Python may have two names for one array.

That shows only if one of them is then written and the other read. Should the trace come to that, it starts
again, and does not record the site.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NoReturn

from ...errors import located
from ...tensors import JitTensor
from ...tensors.scope import Buffer
from ..state.inputs import Retrace
from .decisions import Decisions

SHARED = "it may give an array a second name, and one of the two is written later"


def buffer_of(value: Any) -> Buffer | None:
    return value._buffer if type(value) is JitTensor and not value._is_scalar else None


def is_open(buffer: Buffer) -> bool:
    return buffer.scope is not None and buffer.scope.is_open


def objection(decisions: Decisions, site: Hashable, reason: str = SHARED) -> Callable[[], NoReturn]:
    policy = decisions.policy

    def start_again() -> NoReturn:
        policy.declined[site] = reason
        raise located(Retrace(reason))

    return start_again


def entangle(buffer: Buffer, others: Iterable[Buffer], objects: Callable[[], NoReturn]) -> None:
    """Note that `buffer` may be the same memory as each of the others."""
    for other in dict.fromkeys(twin for x in others for twin in (x, *x.twins)):
        if other is not buffer:
            buffer.twins[other] = other.twins[buffer] = objects


def entangle_results(results: list[Any], sources: list[list[Any]], objects: Callable[[], NoReturn]) -> None:
    """`sources` has for each result the values that it may be."""
    by_source: dict[Buffer, list[Buffer]] = {}
    for result, values in zip(results, sources):
        if (buffer := buffer_of(result)) is None:
            continue
        for source in filter(None, map(buffer_of, values)):
            related = by_source.setdefault(source, [x for x in (source, *source.twins) if is_open(x)])
            entangle(buffer, related, objects)
            related.append(buffer)
