"""Doing work on a thread of its own while the main thread, which alone gets Ctrl-C, waits for it."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # a signal that comes just before a wait, or on Windows, does not end it
_side = threading.local()


class Abandoned(Exception):
    """The main thread was interrupted, and no longer waits for the work."""


class _Outcome(NamedTuple):
    value: Any
    error: BaseException | None = None

    @classmethod
    def of(cls, call: Callable[[], Any]) -> _Outcome:
        try:
            return cls(call())
        except BaseException as error:
            return cls(None, error)

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


_Requests = queue.SimpleQueue[_Outcome | Callable[[], Any]]


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def on_side_thread(work: Callable[[], Result], name: str) -> Result:
    """Return `work()`. If the wait is interrupted, the thread is left to finish."""
    to_main: _Requests = queue.SimpleQueue()
    replies: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()

    def body() -> None:
        _side.queues = to_main, replies
        to_main.put(_Outcome.of(work))

    thread = threading.Thread(target=body, name=name)
    try:
        try:
            thread.start()
        except RuntimeError:  # the interpreter is exiting, or has no thread to give
            return work()
        while (outcome := _serve(to_main, replies)) is None:
            pass
    finally:
        replies.put(_Outcome(None, Abandoned()))
    thread.join()
    return outcome.result()


def on_calling_thread(call: Callable[[], Result]) -> Result:
    """Return `call()`. From a side thread, the main thread makes it, with its own context and locals."""
    if not hasattr(_side, "queues"):
        return call()
    to_main, replies = _side.queues
    to_main.put(call)
    return replies.get().result()


def _serve(to_main: _Requests, replies: queue.SimpleQueue[_Outcome]) -> _Outcome | None:
    """Wait a little, and make a call that is asked for. Return the outcome of the work once it comes."""
    try:
        message = to_main.get(timeout=_POLL_SECONDS)
    except queue.Empty:
        return None
    if isinstance(message, _Outcome):
        return message
    replies.put(_Outcome.of(message))
    return None
