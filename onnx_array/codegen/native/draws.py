"""Random draws, by NumPy's samplers on the shim's sources of bits."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size
from ..frame import Frame
from ..ir_builder import Register, literal
from .node import Writer
from .symbols import call_shim, sampler_named

_CYCLES_PER_DRAW = 20


@dataclasses.dataclass(frozen=True)
class Draw(Writer):
    """From the state and any bounds of integers, it gives the next state and the values."""

    sampler: str
    bits: str

    def work(self, node: Node) -> Size:
        return sizes.product(node.types[1].shape) * _CYCLES_PER_DRAW

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        before, *bounds, after, values = buffers
        family = self.sampler.partition("_")[0]
        call_shim(
            frame.f,
            f"draw_{family}" if family in ("bounded", "masked", "polar") else "draw",
            *([] if family == "polar" else [sampler_named(frame.f, self.sampler)]),
            literal(self.bits == "MT19937"),
            before,
            after,
            frame.evaluate(node.inputs[0].size),
            values,
            frame.evaluate(sizes.product(node.types[1].shape)),
            *bounds,
        )
