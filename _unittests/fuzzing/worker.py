"""A process in which programs run, so that one which crashes or hangs ends only that."""

import collections
import faulthandler
import gc
import itertools
import multiprocessing
import sys
import time

from support import guard_pages
from support.processors import compile_for

from onnx_array.compiler import kernel_calls
from onnx_array.functions.machinery import eager
from onnx_array.runtime import kernels

from .comparison import Problem, problem_in
from .program import joined

_PATIENCE = 300  # seconds
_CALLS_PER_PROCESS = 2500
_KEPT = 8000  # sessions and kernels; under the library's own bounds, common ones would be compiled many times


class Worker:
    def __init__(self, processor, has_guard_pages=False):
        self._options, self._process, self._calls = (processor, has_guard_pages), None, 0

    def check(self, programs):
        """Run the programs as one. Return a problem or None, and some counts."""
        self._calls += 1
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, *self._options), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send(programs)
        try:
            answer = self._pipe.recv() if self._pipe.poll(_PATIENCE) else (Problem("any", "hang", ""), None)
        except (EOFError, ConnectionError):
            self._process.join()
            answer = Problem("any", f"crash with exit code {self._process.exitcode}", ""), None
        if answer[1] is None or self._calls % _CALLS_PER_PROCESS == 0:
            self.stop()
        return answer

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None


def _serve(pipe, processor, has_guard_pages):
    faulthandler.enable()
    compile_for(processor)
    if has_guard_pages:
        guard_pages.install()
    gc.set_threshold(50_000)
    eager._CAPACITY[False] = _KEPT
    kernels._recent = collections.deque(maxlen=_KEPT)
    stages, stage_kernel = [], kernel_calls.stage_kernel

    def recorded(stage, assumptions):
        if not _is_eager():
            stages.append({node.source.line for node in stage.computed if node.inputs and node.source})
        return stage_kernel(stage, assumptions)

    kernel_calls.stage_kernel = recorded
    while True:
        programs, start = pipe.recv(), time.process_time()
        stages.clear()
        problem = problem_in(joined(programs), most_threads=1 if has_guard_pages else 3)
        fused_lines = set().union(*stages)
        lengths = [sum(statement.count("\n") + 1 for statement in p.statements) for p in programs]
        spans = itertools.pairwise(itertools.accumulate(lengths, initial=2))
        counts = {
            "with a fused loop": sum(not fused_lines.isdisjoint(range(*span)) for span in spans),
            "fused loops": len(stages),
            "processor seconds": time.process_time() - start,
        }
        pipe.send((problem, counts))


def _is_eager():
    frame = sys._getframe()
    while frame and frame.f_globals is not vars(eager):
        frame = frame.f_back
    return frame is not None
