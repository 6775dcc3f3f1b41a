"""What a trace has decided about its branches and loops, and the checks that its run makes in order."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import Failure, Location, TracingError, located, user_location
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...tensors import JitTensor
from ...tensors.scope import current_scope

_MOST_GUARDS = 200
_MODERATE_COUNT = 256
_EARLIER_CHECK = Failure(ValueError, "a check failed", None)


class CannotRecord(TracingError):
    """A branch or a loop has no exact form in a graph. `reason` reads on from "as"."""

    def __init__(self, reason: str, message: str | None = None) -> None:
        super().__init__(message or reason)
        self.reason = reason


class Unmergeable(CannotRecord):
    """The values of a variable on two paths have no common form."""


class Grown(CannotRecord):
    """A block has changed the lengths of lists. With each come items that it was given."""

    def __init__(self, lists: list[tuple[list[Any], list[Any]]]) -> None:
        super().__init__("it changes the length of a list")
        self.lists = lists


class BrokenGuard(ValueError):
    """A run went another way than the call that was traced. The message ends in the guard's number."""

    @property
    def number(self) -> int:
        return int(str(self).partition("guard ")[2].partition(")")[0])


class Choice(NamedTuple):
    location: Location | None
    is_taken: bool


@dataclasses.dataclass
class Recording:
    """What earlier traces of a function have found that they could not record."""

    longest_unrolled: float = 0
    """A loop of at most so many steps is not rolled."""
    records_branches: bool = True
    needs_tags: bool = False
    """Whether merged values must tell what they really are; see `merges`."""
    with_plain_lists: set[Hashable] = dataclasses.field(default_factory=set)
    """The sites whose lists later code needs as Python lists, so that their lengths are specialised."""
    declined: dict[Hashable, str] = dataclasses.field(default_factory=dict)
    """The sites that turned out, later in a trace, to need Python's own semantics; with the reasons."""

    def retreat(self, has_rolled: bool, has_branched: bool) -> bool:
        """Record less, after a trace that failed for want of a value. Return whether that may help."""
        if has_rolled and self.longest_unrolled < math.inf:
            self.longest_unrolled = math.inf if self.longest_unrolled else _MODERATE_COUNT
        elif has_branched and self.records_branches:
            self.records_branches = False
        else:
            return False
        return True


class Decisions:
    def __init__(self, policy: Recording, known: Sequence[Choice]) -> None:
        self.policy, self._known = policy, known
        self.evaluate: Callable[[Node], np.ndarray] | None = None
        """Gives the value of a node in the call that is being traced, if there is such a call."""
        self.may_specialise: Callable[[], bool] = lambda: True
        self.choices: list[Choice] = []
        self.declined: dict[Hashable, str] = {}
        """The sites that this trace has tried to record, and not managed."""
        self.notes: dict[str, None] = {}
        self.cautions: dict[tuple[str, Location | None], None] = {}
        self.speculation = 0
        """How many branches and loops are being recorded around the running code, which may never run."""
        self.is_in_an_optional_branch = False
        """Whether the outermost site being recorded is a branch that could be specialised instead."""
        self.loop_depth = 0
        """How many loops the running code is in, rolled or not."""
        self.has_rolled = self.has_branched = False
        self.bodies_traced = 0
        self.shows_values = False
        self.warnings: dict[Hashable, tuple[JitTensor, tuple[Any, ...]]] = {}
        """For each warning: whether the run reached it, and the arguments of `warnings.warn_explicit`."""
        self._passed = JitTensor(p.constant(True))
        """An array that each check writes, so that loops and branches carry their checks out."""

    @contextlib.contextmanager
    def in_a_loop(self) -> Iterator[None]:
        self.loop_depth += 1
        try:
            yield
        finally:
            self.loop_depth -= 1

    @contextlib.contextmanager
    def in_an_optional_branch(self) -> Iterator[None]:
        self.is_in_an_optional_branch = True
        try:
            yield
        finally:
            self.is_in_an_optional_branch = False

    @property
    def passed(self) -> Node:
        """True, once the checks so far have been made."""
        return self._passed.node

    @property
    def check_count(self) -> int:
        return self._passed._buffer.version

    def after_checks(self, node: Node) -> Node:
        """Return `node`, made to wait for the checks so far."""
        return p.check(node, self.passed, _EARLIER_CHECK)

    def require(self, holds: Node, failure: Failure) -> None:
        """Have the run fail here unless the scalar `holds`."""
        scope = current_scope()
        if scope is not None and not scope.may_write(self._passed._buffer):
            reason = "it may raise inside a mapped function"
            raise located(
                CannotRecord(reason, "a mapped function cannot raise on a condition that depends on values")
            )
        self._passed._write(JitTensor(p.check(self.passed, holds, failure)))

    @property
    def can_specialise(self) -> bool:
        scope = current_scope()
        has_answer = self.evaluate is not None or len(self.choices) < len(self._known)
        return has_answer and scope is not None and not scope.depth and self.may_specialise()

    def specialise(self, predicate: Node, reason: str, answer: bool | None = None) -> bool:
        """Return the answer that the traced call gives, and have each run check that it gives the same."""
        location, number = user_location(), len(self.choices)
        if number >= _MOST_GUARDS:
            raise located(
                TracingError(f"more than {_MOST_GUARDS} branches had to be specialised, as {reason}")
            )
        is_known = number < len(self._known) and self.choices == list(self._known[:number])
        if is_known and self._known[number].location == location:
            is_taken = self._known[number].is_taken
        elif self.evaluate is None:
            raise located(
                TracingError(f"this condition depends on values, and cannot be recorded, as {reason}")
            )
        else:
            is_taken = bool(self.evaluate(predicate & self.passed)) if answer is None else answer
        self.choices.append(Choice(location, is_taken))
        message = f"the graph was traced for values that make this condition {is_taken} (guard {number})"
        self.require(predicate if is_taken else ~predicate, Failure(BrokenGuard, message))
        self.note("specialised", reason, location)
        return is_taken

    def specialise_count(self, count: Node, reason: str) -> int:
        """Return a count by a binary search, so that traces ask the same until their answers differ."""
        assert self.evaluate is not None
        present, low, high = int(self.evaluate(self.after_checks(count))), 0, None
        while low != high:
            middle = 2 * low if high is None else (low + high) // 2
            is_above = self.specialise(count > middle, reason, present > middle)
            low, high = (middle + 1, high) if is_above else (low, middle)
        return low

    def note(self, what: str, reason: str, location: Location | None) -> None:
        self.notes[f"{what}{f' ({location.brief()})' if location else ''}: {reason}"] = None


def contradicts(choices: Sequence[Choice], known: Sequence[Choice]) -> bool:
    """Whether a trace went another way than a call is known to go."""
    return next((a.location == b.location for a, b in zip(choices, known) if a != b), False)


def with_checks(outputs: Sequence[Node], passed: Node) -> list[Node]:
    """Have the smallest output wait for the checks, so that a model makes them."""
    numeric = [y for y in outputs if y.dtype.kind in "biufc"]
    chosen = min(numeric, key=lambda y: sizes.estimate(y.size), default=None)
    return [p.check(y, passed, _EARLIER_CHECK) if y is chosen else y for y in outputs]
