"""The compiled signatures of one jitted function."""

from __future__ import annotations

import collections
import contextvars
import copy
import dataclasses
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ... import settings
from ...locks import Lock
from ...tensors.scope import TraceTooLong
from ..arguments import Call
from .compiled import Compilation, Compiled, Recipe
from .reasons import compilation_of
from .signatures import History, Signature, trace_call

_LOGGED = 100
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
        self._recipe, self._lock = recipe, Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock.held():
            self._families: dict[Hashable, _Family] = {}
            self.shortcuts: dict[Hashable, tuple[Compiled, tuple[int | float, ...], list[np.ndarray]]] = {}
            self.log: collections.deque[Compilation] = collections.deque(maxlen=_LOGGED)
            self.widened: dict[Hashable, frozenset[int]] = {}
            """The guesses about columns' dtypes that last held, by the kinds of that call's arguments."""
            self.hits = self._misses = 0

    def info(self) -> CacheInfo:
        return CacheInfo(self.hits, self._misses, settings.current().cache_size, len(self.members()))

    def members(self) -> list[Compiled]:
        """Return the signatures that are kept, the least recently used first."""
        kept = [compiled for family in list(self._families.values()) for compiled in family.members]
        return sorted(kept, key=lambda compiled: compiled.last_used)

    def compiled_for(self, call: Call) -> Compiled:
        key = settings.current(), call.structure, call.kinds
        if (compiled := self._find(key, call)) is None:
            with self._lock.held():
                compiled = self._find(key, call) or self._compile(key, call)
        compiled.last_numbers, compiled.last_used = call.numbers, tick()
        return compiled

    def _find(self, key: Hashable, call: Call) -> Compiled | None:
        family = self._families.get(key)
        for compiled in family.members if family else ():
            if compiled.signature.bind(call.numbers) is not None and compiled.is_current():
                self.hits += 1
                return compiled
        return None

    def _compile(self, key: Hashable, call: Call) -> Compiled:
        recipe, family = self._recipe, self._families.get(key) or _Family(History(call.numbers))
        names = call.names(recipe.parameters)
        history = copy.copy(family.history)  # a call that fails must leave no mark
        history.add(call.numbers)
        record = compilation_of(call, names, family.members, self.members(), self.log)
        # In a context of its own, so that a Ctrl-C inside `__exit__` cannot leave the thread tracing.
        signature = contextvars.copy_context().run(self._trace, call, names, history)
        compiled = Compiled(signature, call, recipe, record)
        compiled.last_used = tick()
        self._families[key] = _Family(history, [*family.members, compiled])
        self.log.append(record)
        self._misses += 1
        self._evict()
        return compiled

    def _trace(self, call: Call, names: list[str], history: History) -> Signature:
        function, dynamic = self._recipe.function, self._recipe.dynamic
        if dynamic is not False and not history.must_be_exact and (dynamic or any(history.has_changed)):
            try:
                return trace_call(function, call, names, history, dynamic)
            except TraceTooLong:
                raise
            except Exception:
                # Some code accepts only real ints and floats. Any other error comes again, in plainer words.
                history.must_be_exact = True
        return trace_call(function, call, names, history, False)

    def _evict(self) -> None:
        if dropped := self.members()[: -settings.current().cache_size]:
            for key, family in list(self._families.items()):
                family.members = [compiled for compiled in family.members if compiled not in dropped]
                if not family.members:
                    del self._families[key]
            self.shortcuts.clear()
