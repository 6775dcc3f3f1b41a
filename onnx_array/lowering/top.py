"""The first elements of a sort."""

from __future__ import annotations

from ..graph.node import Node
from .builder import Builder, emits
from .kernels import carrier
from .reductions import _ordered


@emits("top")
def _top(b: Builder, node: Node, x: str) -> str:
    dtype = node.inputs[0].dtype
    operands = _ordered(b, x, dtype, carrier("TopK", dtype)), b.shape((node.params["count"],))
    return b.several("TopK", operands, 2, axis=node.params["axis"], largest=int(node.params["largest"]))[1]
