"""Exact reductions of integers on CUDA, which has no integer MatMul and rounds in its integer ReduceSum.

Its ReduceSum, ReduceMax and ReduceMin convert integers to floats, in most releases to float32. So we reduce
in float64, on parts of the integers that are small enough to be exact there.
"""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph.node import FLOAT64, INT64, Node
from ..graph.ranges import range_of

_DIGIT = 2**16  # float64 adds 2**37 such digits exactly
_HALF = 2**32


def reduced_as_floats(node: Node) -> Node | None:
    """Return what stands for a sum, a maximum or a minimum of integers."""
    if node.op is not p.reduce or node.dtype.kind not in "iu" or node.params["combine"] is p.multiply:
        return None
    (x,) = node.inputs
    if node.params["combine"] is p.add:
        return p.cast(_sum(node, p.cast(x, INT64), min(range_of(x).magnitude, 2**63)), node.dtype)
    if x.dtype.itemsize < 8:
        return p.cast(_reduced(node, x), node.dtype)
    offset = -(2**63) if x.dtype == np.uint64 else 0  # which keeps the order
    return p.cast(_extreme(node, p.cast(x, INT64) + offset) + offset, node.dtype)


def _reduced(like: Node, x: Node) -> Node:
    return p.cast(p.reduce(p.cast(x, FLOAT64), like.params["combine"], like.params["axes"]), INT64)


def _sum(like: Node, x: Node, magnitude: float) -> Node:
    if magnitude <= _DIGIT:
        return _reduced(like, x)
    return _reduced(like, x % _DIGIT) + _sum(like, x // _DIGIT, magnitude / _DIGIT) * _DIGIT


def _extreme(like: Node, x: Node) -> Node:
    """The high halves decide, and among equal ones the low halves."""
    high = _reduced(like, x // _HALF)
    loser = 0 if like.params["combine"] is p.maximum else _HALF
    return high * _HALF + _reduced(like, p.where(p.equal(x // _HALF, high), x % _HALF, loser))
