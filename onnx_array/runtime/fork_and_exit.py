"""Keeping sessions from hanging a forked child, and from aborting an interpreter that exits."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import time
import traceback
import weakref
from typing import Any, Protocol

_PATIENCE = 5.0  # seconds that an exit waits for daemon threads


class Session(Protocol):
    inference_session: Any
    _run: Any
    _run_bound: Any


_sessions: weakref.WeakKeyDictionary[Session, bool] = weakref.WeakKeyDictionary()
_is_exiting = False


def register(session: Session, has_threads: bool) -> None:
    _sessions[session] = has_threads
    if _is_exiting:
        _close_to_daemons(session)


def _abandon_threads() -> None:
    """A forked child has none of a session's threads, and would hang waiting for them if it freed one."""
    for session, has_threads in _sessions.items():
        if has_threads:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(session.inference_session))


def _close_to_daemons(session: Session) -> None:
    def guarded(run: Any) -> Any:
        return lambda *arguments: sys.exit() if threading.current_thread().daemon else run(*arguments)

    session._run, session._run_bound = guarded(session._run), guarded(session._run_bound)


def _is_in_a_session(frame: Any) -> bool:
    modules = (outer.f_globals.get("__name__") for outer, _ in traceback.walk_stack(frame))
    return f"{__package__}.session" in modules


def _wait_for_daemons() -> None:
    """A thread that comes back from onnxruntime after the interpreter's end aborts the process."""
    global _is_exiting
    _is_exiting, deadline = True, time.monotonic() + _PATIENCE
    for reference in _sessions.keyrefs():
        if (session := reference()) is not None:
            _close_to_daemons(session)
    while any(map(_is_in_a_session, sys._current_frames().values())) and time.monotonic() < deadline:
        time.sleep(0.005)


atexit.register(_wait_for_daemons)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_threads)
