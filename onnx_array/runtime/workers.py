"""What changes when this process is one worker among many."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ..locks import Lock
from .cache import LruCache

Value = TypeVar("Value")

_SHARED = 16
_shared: LruCache[Any] = LruCache()
_making = Lock()


def is_worker() -> bool:
    """Whether multiprocessing, joblib or Dask runs this process or thread."""
    processes, dask = sys.modules.get("multiprocessing"), sys.modules.get("distributed")
    if processes is not None and processes.parent_process() is not None:
        return True
    try:
        return dask is not None and dask.get_worker() is not None
    except (ValueError, AttributeError):
        return False


def default_threads() -> int:
    """0 leaves the choice to onnxruntime, which takes every physical core."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # joblib and Dask set it
    if limit.isdecimal() and int(limit):
        return min(int(limit), os.cpu_count() or 1)
    if is_worker():
        return 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0


def once_per_worker(key: Hashable, make: Callable[[], Value]) -> Value:
    """Return `make()`, which the tasks of one worker share, as each unpickles a copy of what it calls."""
    if not is_worker():
        return make()
    with _making.held():
        if (value := _shared.get(key)) is None:
            _shared.put(key, value := make(), _SHARED)
    return value
