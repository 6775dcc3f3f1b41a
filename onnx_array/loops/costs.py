"""Rough costs, in vector instructions. They steer choices of speed and never affect a result."""

from __future__ import annotations

import functools

import numpy as np

from ..graph import primitives as p
from ..graph.decompositions import can_decompose, decompose
from ..graph.node import Node, walk

_SLOW = {"divide": 8, "sqrt": 10, "floor_divide": 30, "remainder": 30, "fmod": 100}
_OF_OTHER_NODES = {"take": 8, "take_along": 8, "concat": 4, "update": 4, "reduce": 2, "reduce_blocks": 2}


@functools.cache
def of_operation(op: str, dtype: np.dtype, arity: int) -> int:
    """The cost of an element-wise primitive whose last operand has this dtype."""
    if not can_decompose(op, dtype, "loops"):
        return _SLOW.get(op, 1)
    operands = [p.parameter(dtype, ()) for _ in range(arity)]
    return sum(map(of_node, walk([decompose(op, operands, "loops")])))


def of_node(node: Node) -> int:
    if node.op not in p.ELEMENTWISE:
        return _OF_OTHER_NODES.get(node.op, 0)
    if node.op == "power" and node.dtype.kind in "iu" and node.inputs[1].scalar is not None:
        return 4
    return of_operation(node.op, node.inputs[-1].dtype, len(node.inputs))
