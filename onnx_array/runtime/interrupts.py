"""Letting Ctrl-C stop a run: Python handles signals only in a main thread that is not inside native code."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import onnxruntime as ort

from . import shim
from .side_thread import is_main_thread, on_side_thread
from .starting import FATAL


def stoppable(run: Callable[..., Any], kernels: Sequence[Any]) -> Callable[..., Any]:
    """Wrap `run`, whose last argument is a RunOptions or None."""

    def run_aside(*arguments: Any) -> Any:
        if not is_main_thread():
            return run(*arguments)
        options, stop = ort.RunOptions(), ctypes.c_bool()
        options.log_severity_level = FATAL

        def work() -> Any:
            if kernels:  # naming them here also keeps their code alive until the thread ends
                shim.stop_when(stop)
            return run(*arguments[:-1], options)

        try:
            return on_side_thread(work, "onnx_array loop")
        finally:
            options.terminate = stop.value = True

    return run_aside
