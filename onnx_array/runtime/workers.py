"""What changes when this process is one worker among many."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from ..locks import Lock
from .cache import LruCache

Value = TypeVar("Value")

_SHARED = 16
_shared: LruCache[Any] = LruCache()
_making = Lock()


def is_worker() -> bool:
    """Whether multiprocessing, joblib or Dask runs this process or thread."""
    processes = sys.modules.get("multiprocessing")
    return (processes is not None and processes.parent_process() is not None) or _is_in_dask()


def _is_in_dask() -> bool:
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].get_worker() is not None
    except (ValueError, AttributeError):
        return False


def default_threads() -> int:
    """Return this process's share of the cores. 0 lets onnxruntime take every physical one."""
    cores = os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # joblib and Dask set it
    if limit.isdecimal() and int(limit):
        return min(int(limit), cores)
    if _is_in_dask():
        return 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    share = max(allowed // (_pool_size() or allowed), 1) if is_worker() else allowed
    return share if share < cores else 0


def _pool_size() -> int | None:
    """Count the processes that our parent started as it did this one. Only Linux tells."""
    parent, own, count = os.getppid(), _command(Path("/proc/self")), 0
    for process in Path("/proc").glob("[0-9]*") if own else ():
        with contextlib.suppress(OSError, ValueError, IndexError):  # it has ended
            is_sibling = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == parent
            count += is_sibling and _command(process) == own
    return count or None


def _command(process: Path) -> bytes:
    """Return the command line without its numbers, which are each worker's own handles."""
    try:
        return (process / "cmdline").read_bytes().translate(None, b"0123456789")
    except OSError:
        return b""


def once_per_worker(key: Hashable, make: Callable[[], Value]) -> Value:
    """Return `make()`, which the tasks of one worker share, as each unpickles a copy of what it calls."""
    if not is_worker():
        return make()
    with _making.held():
        if (value := _shared.get(key)) is None:
            _shared.put(key, value := make(), _SHARED)
    return value
