"""What the host calls have done so far in one call of a jitted function.

A graph may run more than once in such a call: in part while it is traced, and again if a result's type has
changed. The journal answers the repeats, so that each host call happens once.
"""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from ...errors import TracingError

_MOST_BYTES, _BYTES_OF_AN_ENTRY = 1 << 28, 1 << 12
_MOST_REPEATS = 16

Result = TypeVar("Result")

_journals: weakref.WeakValueDictionary[int, Journal] = weakref.WeakValueDictionary()
_current: ContextVar[Journal | None] = ContextVar("onnx_array.journal", default=None)


class TypesChanged(TracingError):
    """A host call's results are not of the types that were compiled for."""


@dataclasses.dataclass
class Outcome:
    result: Any
    written: dict[int, np.ndarray]
    """The operands that the call changed, by their positions."""
    operands: list[Any]
    """All of them, as the call got them: its result may be one."""
    nbytes: int


@dataclasses.dataclass
class _Entry:
    site: Hashable
    outcome: Outcome
    guessed: Sequence[np.ndarray] | None
    """The operands of a call that was made for a body being traced, which the run may never make."""

    def answers(self, site: Hashable, operands: Sequence[np.ndarray]) -> bool:
        return site == self.site and (self.guessed is None or all(map(_are_close, self.guessed, operands)))


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two graphs may have computed one value, which they need not round alike."""
    tolerance = 16 * np.finfo(a.dtype).eps if a.dtype.kind in "fc" else 0
    is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
    return is_alike and (np.allclose(a, b, tolerance, 0, True) if tolerance else np.array_equal(a, b))


class Journal:
    def __init__(self, room: float = _MOST_BYTES) -> None:
        self._entries: list[_Entry] = []
        self._position, self._room, self._is_guessing = 0, room, False
        self.pending: list[np.ndarray] = []
        """Results that wait for the graph to make room for them."""
        self.is_whole = True
        """Whether it can answer every call so far. It cannot if one has raised, or it is full."""
        _journals[id(self)] = self

    def token(self, is_guessing: bool = False) -> np.ndarray:
        """Start a run, and return the input by which its host calls find this journal, from any thread."""
        self._position, self._is_guessing = 0, is_guessing
        return np.array([id(self)], np.int64)

    def once(self, site: Hashable, operands: Sequence[np.ndarray], call: Callable[[], Outcome]) -> Outcome:
        while self._position < len(self._entries):
            entry = self._entries[self._position]
            self._position += 1
            if entry.answers(site, operands):
                return entry.outcome
            if entry.guessed is None:  # this run has gone another way
                del self._entries[self._position - 1 :]
        self.is_whole, was_whole = False, self.is_whole
        outcome = call()
        self.is_whole = was_whole and self._room > 0
        if self._room > 0:
            self._room -= outcome.nbytes + _BYTES_OF_AN_ENTRY
            guessed = [x.copy() for x in operands] if self._is_guessing else None
            self._entries.append(_Entry(site, outcome, guessed))
        self._position = len(self._entries)
        return outcome


_FORGETFUL = Journal(room=0)
"""It serves the runs that are no calls, such as a profile's."""


def journal_of(token: np.ndarray) -> Journal:
    return _journals.get(int(token[0]), _FORGETFUL)


def current_journal() -> Journal:
    return _current.get() or _FORGETFUL


def next_token() -> np.ndarray:
    return current_journal().token()


def journalled(call: Callable[[], Result]) -> Result:
    """Keep one journal for all that `call` traces and runs, and repeat it while types change."""
    reset = _current.set(Journal())
    try:
        for _ in range(_MOST_REPEATS):
            with contextlib.suppress(TypesChanged):
                return call()
        return call()
    finally:
        _current.reset(reset)
