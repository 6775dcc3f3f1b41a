"""The compiled signatures of one jitted function."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ... import settings
from ...errors import Location, warn_at
from ...frontend.entry import Following
from ...frontend.state import generators
from ...frontend.state.guards import Reading
from ...functions.host.calls import Policy
from ...functions.host.journal import TypesChanged
from ...locks import Lock
from ...tensors.scope import TraceTooLong
from ..arguments import Call
from .compiled import Compilation, Compiled, Recipe
from .paths import known_path
from .reasons import compilation_of
from .signatures import History, Signature, trace_call

_LOGGED = 100
_TRACE_WAIT_SECONDS = 1.0
tick = itertools.count(1).__next__


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    """The number of compilations."""
    maxsize: int
    currsize: int


@dataclasses.dataclass
class _Family:
    """The signatures that differ only in sizes, in numbers, or in the outside values that they read."""

    history: History
    members: list[Compiled] = dataclasses.field(default_factory=list)


class SignatureCache:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._lock, self._trace_lock = recipe, Lock(), Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock.held():
            self._families: dict[Hashable, _Family] = {}
            self.shortcuts: dict[Hashable, tuple[Compiled, tuple[int | float, ...], list[np.ndarray]]] = {}
            self.log: collections.deque[Compilation] = collections.deque(maxlen=_LOGGED)
            self.widened: dict[Hashable, frozenset[int]] = {}
            """The guesses about columns' dtypes that last held, by the kinds of that call's arguments."""
            self._host = Policy(self._recipe.host_calls)
            self._cautioned: set[tuple[str, Location | None]] = set()
            self.hits = self._misses = 0

    def info(self) -> CacheInfo:
        return CacheInfo(self.hits, self._misses, settings.current().cache_size, len(self.members()))

    def members(self) -> list[Compiled]:
        """Return the signatures that are kept, the least recently used first."""
        kept = [compiled for family in list(self._families.values()) for compiled in family.members]
        return sorted(kept, key=lambda compiled: compiled.last_used)

    def compiled_for(self, call: Call) -> tuple[Compiled, Reading]:
        """Return the signature that serves a call, with what it reads from outside the function."""
        key = settings.current(), call.structure, call.kinds
        reset = generators.arguments.set(call.generators())
        try:
            compiled, reading = self._find(key, call) or self._add(key, call)
        finally:
            generators.arguments.reset(reset)
        compiled.last_numbers, compiled.last_used = call.numbers, tick()
        return compiled, reading

    def _find(self, key: Hashable, call: Call) -> tuple[Compiled, Reading] | None:
        family = self._families.get(key)
        for compiled in family.members if family else ():
            if (reading := compiled.reading_for(call)) is not None:
                self.hits += 1
                if compiled.trace.state.choices and family:  # the next call is likely to go the same way
                    family.members = [compiled, *(x for x in family.members if x is not compiled)]
                return compiled, reading
        return None

    def _add(self, key: Hashable, call: Call) -> tuple[Compiled, Reading]:
        """Other threads wait for a compilation, but only briefly for a trace, as it may wait for them."""
        lock, is_locked, seen = self._trace_lock.held(), False, self._misses
        try:
            is_locked = lock.acquire(timeout=_TRACE_WAIT_SECONDS)
            with self._lock.held():
                if self._misses != seen and (found := self._find(key, call)) is not None:
                    return found
                family, seen = self._families.get(key) or _Family(History(call.numbers)), self._misses
            names, history = call.names(self._recipe.parameters), family.history.copy()
            history.add(call.numbers)  # to a copy, as a call that fails must leave no mark
            record = compilation_of(call, names, family.members, self.members(), self.log)
            signature = self._trace(call, names, history)
            with self._lock.held():
                found = self._find(key, call) if self._misses != seen else None
                return found or self._compile(key, call, signature, record)
        finally:
            if is_locked:
                lock.release()

    def _compile(
        self, key: Hashable, call: Call, signature: Signature, record: Compilation
    ) -> tuple[Compiled, Reading]:
        trace, family = signature.trace, self._families.get(key)
        reading, trace.reading = trace.reading, None
        assert reading is not None
        record = dataclasses.replace(record, number=self.log[-1].number + 1 if self.log else 1)
        compiled = Compiled(signature, call, self._recipe, record)
        compiled.last_used = tick()
        kept = [x for x in family.members if not x.is_spent()] if family else []
        if family and len(kept) < len(family.members):
            self.shortcuts.clear()
        elif trace.state.volatile is not None:
            _warn_of_volatile(*trace.state.volatile)
        for caution in set(trace.state.cautions) - self._cautioned:
            self._cautioned.add(caution)
            warn_at(*caution)
        members = [compiled, *kept] if trace.state.choices else [*kept, compiled]
        self._families[key] = _Family(signature.history, members)
        self.log.append(record)
        self._misses += 1
        self._evict()
        return compiled, reading

    def _trace(self, call: Call, names: list[str], history: History) -> Signature:
        """Some code accepts only real numbers, or only constant arrays, so a trace may be repeated."""
        function, dynamic = self._recipe.function, self._recipe.dynamic
        while True:
            is_symbolic = dynamic is not False and not history.must_be_exact
            following = Following(
                history.outside,
                history.capture,
                is_symbolic,
                False,
                call.given(),
                self._host,
                has_call=True,
                path=known_path.get(),
            )
            try:
                return trace_call(function, call, names, history, is_symbolic and dynamic, following)
            except Exception as error:
                attempt = following.attempt
                if attempt.has_consumed or isinstance(error, TraceTooLong | TypesChanged):
                    raise
                if is_symbolic and (dynamic or any(history.has_changed) or attempt.has_symbols):
                    history.must_be_exact = True
                elif attempt.fallback is not None:
                    history.capture, history.must_be_exact = attempt.fallback, False
                else:
                    raise

    def _evict(self) -> None:
        if dropped := self.members()[: -settings.current().cache_size]:
            for key, family in list(self._families.items()):
                family.members = [compiled for compiled in family.members if compiled not in dropped]
                if not family.members:
                    del self._families[key]
            self.shortcuts.clear()


def _warn_of_volatile(what: str, location: Location | None) -> None:
    message = f"the result depends on {what}, so the function is compiled at every call; pass that value in"
    warn_at(message, location)
