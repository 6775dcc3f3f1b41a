"""Compute float16 as NumPy does: in float32, rounding after each operation."""

from __future__ import annotations

import numpy as np

from .. import primitives as p
from ..decompositions.arithmetic import round_to_float16
from ..graph import Graph
from ..node import FLOAT16, FLOAT32, FLOAT64, Node
from .expand import expand


def widen_half(graph: Graph) -> Graph:
    """Leave float16 only where it is moved, or cast from or to float32."""
    return expand(graph, _widen) if any(node.dtype == FLOAT16 for node in graph.nested_arrays()) else graph


def _widen(node: Node) -> Node | None:
    if node.op is p.cast:
        (x,) = node.inputs
        if FLOAT16 not in (x.dtype, node.dtype) or FLOAT32 in (x.dtype, node.dtype):
            return None
        return round_to_float16(x) if x.dtype == FLOAT64 else p.cast(p.cast(x, FLOAT32), node.dtype)
    computes = node.op.kinds and (node.op is not p.scatter or node.params["combine"])
    if not computes or all(x.dtype != FLOAT16 for x in node.inputs):
        return None
    wide = [p.cast(x, FLOAT32) if x.dtype == FLOAT16 else x for x in node.inputs]
    if node.op is p.nextafter:
        return p.cast(_next_half(*wide), FLOAT16)
    if node.op in (p.maximum, p.minimum) and not node.params:  # of two float16 zeros, NumPy takes the first
        return p.cast(node.op(*reversed(wide), second_on_ties=True), FLOAT16)
    if node.op is p.cumulative:
        return p.sequential_cumulative(node.inputs[0], **node.params)
    return p.cast(node.rebuild(wide), node.dtype)


def _next_half(x: Node, towards: Node) -> Node:
    """Return a float32 that rounds to the float16 after `x`."""
    start = p.clamp(x, -65536.0, 65536.0)
    # Between half and one and a half of the spacing on either side, even at a power of two.
    step = p.maximum(abs(start) * (2.0**-11 * 1.0005), 2.0**-24)
    moved = p.where(towards > x, start + step, start - step)
    moved = p.where(p.equal(moved, 0), p.copysign(moved, x), moved)
    # Between zeros, NumPy 2.4 keeps the sign of `x`; later versions take that of `towards`.
    zero = towards if np.signbit(np.nextafter(np.float16(0.0), np.float16(-0.0))) else x
    return p.where(p.equal(x, towards), zero, p.where(p.isnan(towards), towards, moved))
