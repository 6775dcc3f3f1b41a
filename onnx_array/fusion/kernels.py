"""From a stage to a kernel in the shim's table."""

from __future__ import annotations

import collections
import dataclasses
import weakref
from collections.abc import Sequence

from ..graph import sizes
from ..graph.facts import Assumption, Failure
from ..graph.node import BOOL, INT64, ArrayType, Node
from . import host, shim
from .assembly import Function, literal
from .frame import Frame
from .loop_writer import LoopWriter
from .operator import size_operands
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

    @property
    def _key(self) -> object:
        return self.text, *(
            (dtype, len(shape)) for dtype, shape in (*(x.type for x in self.inputs), *self.outputs)
        )

    def is_compiled(self) -> bool:
        return self._key in _alive

    def kernel(self) -> shim.Kernel:
        kernel = _alive.get(self._key)
        if kernel is None:
            owner, (plan, run) = host.compile_functions(self.text, ("plan", "run"))
            inputs = [node.type for node in self.inputs]
            kernel = shim.Kernel(
                inputs, self.outputs, shim.PlanFunction(plan), shim.RunFunction(run), self.grain, owner
            )
            _alive[self._key] = kernel
            _recent.append(kernel)
        return kernel


def write_source(stage: Stage, assumptions: Sequence[Assumption]) -> Source:
    layout = schedule(stage)
    symbols = frozenset().union(*(node.symbols for node in (*stage.computed, *stage.outputs, *stage.inputs)))
    inputs = [*stage.inputs, *size_operands(list(stage.inputs), symbols)]
    # The loops stay in bounds only if these hold, and onnxruntime may run them before the graph's own checks.
    relied_on = [item for item in assumptions if sizes.symbols_of([item[0].size]) <= symbols]
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = Function("i64 @plan(ptr %data, ptr %sizes, ptr %plan)", declarations)
    _write_plan(Frame(plan, inputs, failures), stage, layout, relied_on)

    run = Function("i64 @run(ptr noalias %data, ptr noalias %sizes, i64 %begin, i64 %end)", declarations)
    frame = Frame(run, inputs, failures)
    sources = {node: frame.buffer(position) for position, node in enumerate(stage.inputs)}
    targets = {node: frame.buffer(position) for position, node in enumerate(stage.outputs, len(inputs))}
    LoopWriter(frame, layout, sources, targets).write()
    run.do("ret i64 0")

    text = "\n".join([*declarations, plan.text(), run.text()])
    grain = layout.shared.lanes if layout.shared else 1
    return Source(text, inputs, tuple(node.type for node in stage.outputs), tuple(failures), grain)


def _write_plan(frame: Frame, stage: Stage, layout: Schedule, assumptions: Sequence[Assumption]) -> None:
    """Check the inputs' sizes, and work out those of the outputs and how much there is to do."""
    f = frame.f
    for condition, failure in assumptions:
        frame.fail_if(f.binary(_VIOLATED[condition.relation], frame.evaluate(condition.size), 0), failure)
    mismatch = literal(False, BOOL)
    for position, size in enumerate(frame.input_sizes):
        mismatch = f.binary(
            "or", mismatch, f.binary("icmp ne", frame.actual_size(position), frame.evaluate(size))
        )
    frame.fail_if(mismatch, Failure(ValueError, "the operands' sizes do not agree", stage.outputs[0].source))

    output_sizes = [size for node in stage.outputs for size in node.shape]
    for position, size in enumerate(output_sizes, len(frame.input_sizes)):
        f.do(f"store {frame.evaluate(size)}, ptr {f.offset('%sizes', INT64, literal(position))}")
    extent = frame.evaluate(layout.shared.extent if layout.shared else 1)
    is_empty = f.binary("icmp eq", frame.evaluate(stage.outputs[0].size), 0)
    f.do(f"store {f.select(is_empty, literal(0), extent)}, ptr %plan")
    f.do(f"store {frame.evaluate(layout.work)}, ptr {f.offset('%plan', INT64, literal(1))}")
    f.do("ret i64 0")
