"""A Python int that only counts steps cannot overflow, and so needs no check."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import primitives as p
from ...graph.graph import Graph
from ...graph.node import Node

_LARGEST_STEP, _LARGEST_START = 1 << 6, 1 << 62  # from there, overflow is 2**56 steps away


def without_needless_checks(body: Graph, state: Sequence[Node], initial: Sequence[Node]) -> Graph:
    """`state` has the parameters that the first outputs of `body` replace, `initial` their first values."""
    needless = {
        y
        for x, y, start in zip(state, body.outputs, initial)
        if _is_within(start, _LARGEST_START) and _counts(x, y)
    }
    if not needless:
        return body
    return body.rewritten(lambda node, inputs: inputs[0] if node in needless else node.rebuild(inputs))


def _is_within(node: Node, limit: int) -> bool:
    return node.dtype.kind == "i" and node.scalar is not None and abs(int(node.scalar)) <= limit


def _counts(x: Node, y: Node) -> bool:
    if y.op is not p.check or y.params["failure"].kind is not OverflowError or y.inputs[0].op is not p.add:
        return False
    a, b = y.inputs[0].inputs
    return (a is x and _is_within(b, _LARGEST_STEP)) or (b is x and _is_within(a, _LARGEST_STEP))
