"""From a stage to the code of its kernel."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Failure
from ..fusion.stage import Stage
from ..graph.shape_env import Assumption
from ..loops.schedule import Schedule, schedule
from .frame import PLAN, RUN, Frame
from .fused import Contents, KernelCall, labels, size_operands
from .ir_builder import IRBuilder, literal
from .loop_writer import LoopWriter


def stage_kernel(stage: Stage, assumptions: Sequence[Assumption]) -> KernelCall:
    contents = Contents(labels(reversed(stage.computed)), stage.pairs_in_place())
    layout = schedule(stage)
    symbols = frozenset().union(*(node.symbols for node in (*stage.computed, *stage.outputs, *stage.inputs)))
    inputs = [*stage.inputs, *size_operands(list(stage.inputs), symbols)]
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = IRBuilder(PLAN, declarations)
    _write_plan(Frame(plan, inputs, failures), stage, layout, assumptions)

    run = IRBuilder(RUN, declarations)
    frame = Frame(run, inputs, failures)
    sources = {node: frame.buffer(position) for position, node in enumerate(stage.inputs)}
    targets = {node: frame.buffer(position) for position, node in enumerate(stage.outputs, len(inputs))}
    LoopWriter(frame, layout, sources, targets).write()
    run.do("ret i64 0")

    parts = *declarations, plan.text(), run.text()
    grain = layout.shared.lanes if layout.shared else 1
    outputs = tuple(node.type for node in stage.outputs)
    return KernelCall.of(parts, inputs, outputs, failures, contents, grain=grain)


def _write_plan(frame: Frame, stage: Stage, layout: Schedule, assumptions: Sequence[Assumption]) -> None:
    f = frame.f
    frame.check_assumptions(assumptions)
    is_empty = f.binary("icmp eq", frame.evaluate(stage.outputs[0].size), 0)
    extent = f.select(is_empty, literal(0), frame.evaluate(layout.shared.extent if layout.shared else 1))
    frame.finish_plan([node.type for node in stage.outputs], extent, layout.work, stage.outputs[0].source)
