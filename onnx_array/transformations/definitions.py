"""A node in terms of other primitives, through which one that has no rule is differentiated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ..graph import primitives as p
from ..graph.decompositions import can_decompose, decompose
from ..graph.node import FLOAT64, Node


def definition_of(node: Node) -> Callable[..., Sequence[Node]] | str:
    """Return a function from the operands to the results. If there is none, say what the node is."""
    if node.op is p.foreign:
        return node.params["fragment"].label
    if node.op is p.routine:
        return _portable_form(node)
    if node.op is p.cumulative:
        return lambda x: [p.sequential_cumulative(x, **node.params)]
    if node.op is p.scatter:
        return functools.partial(_one_at_a_time, **node.params)
    if node.op.is_elementwise and node.dtype.kind == "f" and can_decompose(node.op, "f", "onnx"):
        return functools.partial(_decomposed, node)
    return str(node.op)


def _portable_form(node: Node) -> Callable[..., Sequence[Node]] | str:
    algorithm = node.params["algorithm"]
    if not algorithm.is_optional:
        return f"the {algorithm.name}"
    return functools.partial(algorithm.portable, **dict(node.params["options"]))


def _decomposed(node: Node, *operands: Node) -> list[Node]:
    """In float64, as the slope of an approximation is some digits less accurate than its value."""
    wide = [p.cast(x, FLOAT64) for x in operands]
    return [p.cast(decompose(node.op, wide, "onnx", **node.params), node.dtype)]


def _one_at_a_time(x: Node, indices: Node, updates: Node, axis: int, combine: p.Primitive) -> list[Node]:
    def step(index: Node, state: Node) -> list[Node]:
        where, value = (p.take(y, p.reshape(index, (1,)), axis) for y in (indices, updates))
        return [p.scatter(state, where, combine(p.take_along(state, where, axis), value), axis)]

    return p.for_loop(indices.shape[axis], step, [x])
