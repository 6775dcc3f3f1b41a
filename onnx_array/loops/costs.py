"""Rough costs, in vector instructions. They steer choices of speed and never affect a result."""

from __future__ import annotations

import functools

import numpy as np

from ..graph import primitives as p
from ..graph.decompositions import can_decompose, decompose
from ..graph.node import Node, Primitive, walk

_SLOW = {p.divide: 8, p.sqrt: 10, p.floor_divide: 30, p.remainder: 30, p.fmod: 100}
_OF_OTHER_NODES = {p.take: 8, p.take_along: 8, p.concat: 4, p.update: 4, p.reduce: 2, p.reduce_blocks: 2}


@functools.cache
def of_operation(op: Primitive, dtype: np.dtype, arity: int) -> int:
    """The cost of an element-wise primitive whose last operand has this dtype."""
    if not can_decompose(op, dtype.kind, "loops"):
        return _SLOW.get(op, 1)
    operands = [p.parameter(dtype, ()) for _ in range(arity)]
    return sum(map(of_node, walk([decompose(op, operands, "loops")])))


def of_node(node: Node) -> int:
    if not node.op.is_elementwise:
        return _OF_OTHER_NODES.get(node.op, 0)
    if node.op is p.power and node.dtype.kind in "iu" and node.inputs[1].scalar is not None:
        return 4
    return of_operation(node.op, node.inputs[-1].dtype, len(node.inputs))
