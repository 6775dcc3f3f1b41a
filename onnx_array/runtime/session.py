"""One InferenceSession: its options, its errors and its life."""

from __future__ import annotations

import ctypes
import os
import re
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort

from .. import fusion
from ..errors import located
from ..lowering import Lowered

_FATAL = 4  # errors reach the user as exceptions, so onnxruntime need not log them too
_CHECK = re.compile(r"\[check (\d+)\](?!.*\[check \d+\])(?:.*failure (\d+))?", re.DOTALL)
_OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|bad allocation|size overflow|Integer overflow")

_threaded: weakref.WeakSet[Session] = weakref.WeakSet()


def _abandon_threads() -> None:
    """A forked child has none of a session's threads, and would hang waiting for them if it freed one."""
    for session in _threaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session.inference_session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_threads)


class Session:
    def __init__(
        self, lowered: Lowered, threads: int, arena: bool, kernels: Sequence[Any], interruptible: bool
    ) -> None:
        options = ort.SessionOptions()
        # The graph is already optimised, and several of onnxruntime's passes change results.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL
        options.intra_op_num_threads = threads
        options.enable_cpu_mem_arena = arena
        options.enable_mem_pattern = False  # it keeps a plan for every shape ever seen
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to others
        options.add_session_config_entry("session.dynamic_block_base", "4")  # evens out a core that is busy
        if kernels:
            options.register_custom_ops_library(fusion.library_path())
        self._kernels = kernels  # the session calls their machine code
        self._failures = lowered.failures
        self._outputs = [output.name for output in lowered.model.graph.output]
        self.inference_session = ort.InferenceSession(
            lowered.model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        # The Python wrapper's checks cost more than a small run, and we made the feed ourselves.
        native = self.inference_session._sess.run
        self._run: Callable[..., list[np.ndarray]] = _stoppable(native, kernels) if interruptible else native
        if threads != 1:
            _threaded.add(self)

    def run(self, feed: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return self._run(self._outputs, feed, None)
        except Exception as error:
            explained = self._explain(str(error))
            if explained is None:
                raise
        raise explained

    def _explain(self, message: str) -> BaseException | None:
        if _OUT_OF_MEMORY.search(message):
            return located(MemoryError("onnxruntime could not allocate an array of that size"))
        if (raised := fusion.take_exception(message)) is not None:
            return raised
        if match := _CHECK.search(message):
            failures = self._failures[int(match[1])]
            if match[2] is not None or "Fused node" not in message:
                return failures[int(match[2] or 0)].error()
        return None


def _stoppable(run: Callable[..., Any], kernels: Sequence[Any]) -> Callable[..., Any]:
    """Let Ctrl-C stop `run`: Python handles signals only in a main thread that is not inside native code."""

    def run_in_worker(outputs: Any, feed: Any, _: None) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return run(outputs, feed, None)
        options, outcome, done, stop = ort.RunOptions(), [], threading.Event(), ctypes.c_bool()
        options.log_severity_level = _FATAL

        def work() -> None:
            try:
                if kernels:  # naming them here also keeps their code alive until the thread ends
                    fusion.stop_when(stop)
                outcome.append(run(outputs, feed, options))
            except Exception as error:
                outcome.append(error)
            finally:
                done.set()

        try:
            threading.Thread(target=work, name="onnx_array loop").start()
            done.wait()
        except BaseException:
            options.terminate = stop.value = True
            raise
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    return run_in_worker
