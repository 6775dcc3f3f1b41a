"""`update` and `scatter`, in place, for kernels that run whole loops."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..errors import Failure
from ..graph import primitives as p
from ..graph.node import INT64, Node
from . import memory
from .frame import Frame
from .instructions import apply
from .ir_builder import literal
from .memory import Place


def write_in_place(frame: Frame, node: Node, target: str, operands: Sequence[str]) -> None:
    """Do `node` on the array at `target`. `operands` are the addresses of its inputs after the first."""
    f, part = frame.f, node.inputs[-1]
    with contextlib.ExitStack() as loops:
        source = position = literal(0)
        counters = []
        for length in map(frame.evaluate, part.shape):
            counters.append(loops.enter_context(f.counting(literal(0), length, 1)))
            source = f.binary("add", f.binary("mul", source, length), counters[-1])
        for axis, (at, length) in enumerate(zip(counters, map(frame.evaluate, node.shape))):
            if node.op is p.update:
                step, start = node.params["steps"][axis], frame.evaluate(node.params["starts"][axis])
                at = f.binary("add", f.binary("mul", at, step), start)
            elif axis == node.params["axis"]:
                at = frame.from_front(memory.load(f, Place(operands[0], source), INT64, None), length)
            failure = Failure(IndexError, f"index out of bounds for axis {axis}", node.source)
            frame.fail_if(f.binary("icmp uge", at, length), failure)
            position = f.binary("add", f.binary("mul", position, length), at)
        value = memory.load(f, Place(operands[-1], source), node.dtype, None)
        if combine := node.params.get("combine"):
            old = memory.load(f, Place(target, position), node.dtype, None)
            value = apply(f, p.combiner_for(combine, node.dtype), [old, value])
        memory.store(f, Place(target, position), value, None)
