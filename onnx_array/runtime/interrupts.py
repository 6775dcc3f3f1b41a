"""Letting Ctrl-C stop a run: Python handles signals only in a main thread that is not inside native code."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

import onnxruntime as ort

from . import shim
from .starting import FATAL

_POLL_SECONDS = 0.05  # a signal that comes just before a wait, or on Windows, does not end it


def stoppable(run: Callable[..., Any], kernels: Sequence[Any]) -> Callable[..., Any]:
    """Wrap `run`, whose last argument is a RunOptions or None."""

    def run_in_worker(*arguments: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return run(*arguments)
        options, outcome, done, stop = ort.RunOptions(), [], threading.Event(), ctypes.c_bool()
        options.log_severity_level = FATAL

        def work() -> None:
            try:
                if kernels:  # naming them here also keeps their code alive until the thread ends
                    shim.stop_when(stop)
                outcome.append(run(*arguments[:-1], options))
            except Exception as error:
                outcome.append(error)
            finally:
                done.set()

        try:
            threading.Thread(target=work, name="onnx_array loop").start()
            while not done.wait(_POLL_SECONDS):
                pass
        except BaseException:
            options.terminate = stop.value = True
            raise
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    return run_in_worker
