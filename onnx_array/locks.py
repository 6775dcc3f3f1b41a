"""Synchronisation that survives `fork`: the thread that held a lock does not exist in the child."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any


class Lock:
    """A re-entrant lock that a forked child finds released."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def held(self) -> threading.RLock:
        """Return the context manager, which is native, so that Ctrl-C cannot come between its steps."""
        return self._lock


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()


def _release_all() -> None:
    for lock in _locks:
        lock._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_all)

if TYPE_CHECKING or sys.version_info >= (3, 12):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that Python 3.11 shares between all instances."""

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
