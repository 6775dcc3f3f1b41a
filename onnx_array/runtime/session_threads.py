"""Rationing onnxruntime's threads, of which each session that has any has a pool of its own.

Its global pool would make every session that the user starts later fail. So only the few sessions that ran
last keep their pools. Another is closed, starts again on one thread when it is next run, and takes a pool
back once it has run for much longer than it takes to start.
"""

from __future__ import annotations

import itertools
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..locks import Lock

Engine = TypeVar("Engine")

MOST_POOLS = 4
_RUN_TIME_PER_START = 10

_holders: weakref.WeakSet[Rationed[Any]] = weakref.WeakSet()
_changing = Lock()
_clock = itertools.count()


class Rationed(Generic[Engine]):
    """Holds what `start(with_threads)`, a method of its owner, returns."""

    def __init__(self, start: Callable[[bool], Engine]) -> None:
        self._start = weakref.WeakMethod(start)
        self._engine: Engine | None = None
        self._last_used = next(_clock)
        self._restart(with_threads=True)

    def engine(self) -> Engine:
        self._last_used = next(_clock)
        if not self._has_threads and self._seconds_without > _RUN_TIME_PER_START * self._start_seconds:
            return self._restart(with_threads=True)
        return self._engine or self._restart(with_threads=False)

    def use(self, run: Callable[[Engine], Any]) -> Any:
        engine, began = self.engine(), time.perf_counter()
        result = run(engine)
        if not self._has_threads:
            self._seconds_without += time.perf_counter() - began
        return result

    def _restart(self, with_threads: bool) -> Engine:
        start, began = self._start(), time.perf_counter()
        assert start is not None
        engine = start(with_threads)
        with _changing.held():
            self._engine, self._has_threads = engine, with_threads
            self._start_seconds, self._seconds_without = time.perf_counter() - began, 0.0
            (_holders.add if with_threads else _holders.discard)(self)
            for holder in sorted(_holders, key=lambda holder: -holder._last_used)[MOST_POOLS:]:
                _holders.discard(holder)
                holder._engine, holder._has_threads = None, False  # a run under way keeps it until it ends
        return engine
