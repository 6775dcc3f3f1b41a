"""From a stage to a kernel in the shim's table."""

from __future__ import annotations

import collections
import dataclasses
import weakref
from collections.abc import Sequence

from ..graph import sizes
from ..graph.facts import Assumption, Failure
from ..graph.node import ArrayType, Node
from ..locks import cached_property
from . import host, shim
from .assembly import Function, literal
from .frame import PLAN, RUN, Frame
from .loop_writer import LoopWriter
from .operator import Contents, fused, labels, size_operands
from .schedule import Schedule, schedule
from .stage import Stage

_VIOLATED = {"==": "icmp ne", "!=": "icmp eq", ">=": "icmp slt"}
_RECENT_KERNELS = 128

# Repeated steps, and functions that share a piece, compile it once.
_alive: weakref.WeakValueDictionary[object, shim.Kernel] = weakref.WeakValueDictionary()
_recent: collections.deque[shim.Kernel] = collections.deque(maxlen=_RECENT_KERNELS)


@dataclasses.dataclass
class Source:
    """A stage as LLVM IR."""

    text: str
    inputs: list[Node]
    outputs: tuple[ArrayType, ...]
    failures: tuple[Failure, ...]
    grain: int
    contents: Contents
    callees: tuple[shim.Kernel, ...] | None = None
    """The kernels that it calls, if it runs a whole loop."""

    def call(self, operands: Sequence[Node]) -> Node:
        """Return the node that runs this code on `operands`, which stand for its inputs."""
        return fused(
            *operands, kernel=self._kernel, types=self.outputs, failures=self.failures, contents=self.contents
        )

    @cached_property
    def _kernel(self) -> shim.Kernel:
        inputs = [node.type for node in self.inputs]
        key = self.text, *((dtype, len(shape)) for dtype, shape in (*inputs, *self.outputs))
        kernel = _alive.get(key)
        if kernel is None:
            code, (plan, run) = host.compile_functions(self.text, ("plan", "run"))
            functions, callees = (shim.PlanFunction(plan), shim.RunFunction(run)), self.callees or ()
            kernel = _alive[key] = shim.Kernel(
                inputs,
                self.outputs,
                *functions,
                self.grain,
                owner=(code, callees),
                calls_python=any(callee.calls_python for callee in callees),
                may_run_long=self.callees is not None,
            )
            _recent.append(kernel)
        return kernel


def write_source(stage: Stage, assumptions: Sequence[Assumption]) -> Source:
    contents = Contents(labels(reversed(stage.computed)), stage.pairs_in_place())
    layout = schedule(stage)
    symbols = frozenset().union(*(node.symbols for node in (*stage.computed, *stage.outputs, *stage.inputs)))
    inputs = [*stage.inputs, *size_operands(list(stage.inputs), symbols)]
    # The loops stay in bounds only if these hold, and onnxruntime may run them before the graph's own checks.
    relied_on = [item for item in assumptions if sizes.symbols_of([item[0].size]) <= symbols]
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = Function(PLAN, declarations)
    _write_plan(Frame(plan, inputs, failures), stage, layout, relied_on)

    run = Function(RUN, declarations)
    frame = Frame(run, inputs, failures)
    sources = {node: frame.buffer(position) for position, node in enumerate(stage.inputs)}
    targets = {node: frame.buffer(position) for position, node in enumerate(stage.outputs, len(inputs))}
    LoopWriter(frame, layout, sources, targets).write()
    run.do("ret i64 0")

    text = "\n".join([*declarations, plan.text(), run.text()])
    grain = layout.shared.lanes if layout.shared else 1
    return Source(text, inputs, tuple(node.type for node in stage.outputs), tuple(failures), grain, contents)


def _write_plan(frame: Frame, stage: Stage, layout: Schedule, assumptions: Sequence[Assumption]) -> None:
    f = frame.f
    for condition, failure in assumptions:
        frame.fail_if(f.binary(_VIOLATED[condition.relation], frame.evaluate(condition.size), 0), failure)
    is_empty = f.binary("icmp eq", frame.evaluate(stage.outputs[0].size), 0)
    extent = f.select(is_empty, literal(0), frame.evaluate(layout.shared.extent if layout.shared else 1))
    frame.finish_plan([node.type for node in stage.outputs], extent, layout.work, stage.outputs[0].source)
