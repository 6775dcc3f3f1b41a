"""DFT, which onnxruntime computes accurately only forwards, in float64, at powers of two."""

from __future__ import annotations

from ..graph import primitives as p
from ..graph.node import Node
from .builder import Builder
from .emit import emits


@emits(p.dft)
def _dft(b: Builder, node: Node, pairs: str) -> str:
    # The default axis is 1 before opset 20 and -2 from then on, which is the same for three axes.
    return b.op("DFT", pairs)
