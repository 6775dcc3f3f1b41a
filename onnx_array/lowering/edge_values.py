"""Proofs that a value holds no NaN or no negative zero, which make the guards for those needless."""

from __future__ import annotations

import math

import numpy as np

from ..graph import primitives as p
from ..graph.node import Node

_DEPTH = 6  # of the operations that a proof looks through
_LARGEST_SEARCHED_CONSTANT = 1 << 20


def _sources(node: Node) -> tuple[Node, ...]:
    """Return the operands whose elements `node` only chooses among, if that is all it does."""
    if node.op in (p.maximum, p.minimum):
        return node.inputs
    return node.inputs[node.op.copies] if node.op.copies and not node.params.get("combine") else ()


def may_be_negative_zero(node: Node, depth: int = _DEPTH) -> bool:
    if node.dtype.kind != "f":
        return False
    if node.value is not None:
        value = node.value
        return value.size > _LARGEST_SEARCHED_CONSTANT or bool((np.signbit(value) & (value == 0)).any())
    if node.op in (p.absolute, p.exp, p.log) or (node.op is p.cast and node.inputs[0].dtype.kind != "f"):
        return False
    if not depth:
        return True
    if node.op is p.add:
        return all(may_be_negative_zero(x, depth - 1) for x in node.inputs)
    if node.op in (p.subtract, p.sqrt):
        return may_be_negative_zero(node.inputs[0], depth - 1)
    if sources := _sources(node):
        return any(may_be_negative_zero(x, depth - 1) for x in sources)
    return not (node.op is p.multiply and node.inputs[0] is node.inputs[1])


def may_be_nan(node: Node, depth: int = _DEPTH) -> bool:
    if node.dtype.kind != "f":
        return False
    if node.value is not None:
        return bool(np.isnan(node.value.max(initial=0)))
    if node.op is p.where and node.inputs[0].op is p.isnan and node.inputs[0].inputs[0] is node.inputs[2]:
        return may_be_nan(node.inputs[1], depth - 1)
    operands = node.inputs if node.op in (p.absolute, p.negative, p.cast, p.exp) else _sources(node)
    if operands and depth > 0:
        return any(may_be_nan(x, depth - 1) for x in operands)
    return math.isinf(_magnitude(node, depth))


def _magnitude(node: Node, depth: int) -> float:
    """Return a bound on the absolute values of `node`, which is infinite unless they are surely finite."""
    if node.value is not None:
        bound = max(abs(float(node.value.min(initial=0))), abs(float(node.value.max(initial=0))))
    elif node.dtype.kind != "f":
        return 256.0**node.dtype.itemsize
    else:
        bound = _computed_magnitude(node, depth - 1) if depth > 0 else math.inf
    # Rounding needs room below the largest float, and NaN has none.
    has_room = node.dtype.kind != "f" or bound < float(np.finfo(node.dtype).max) / 2
    return bound if has_room else math.inf


def _computed_magnitude(node: Node, depth: int) -> float:
    if node.op in (p.add, p.subtract):
        return sum(_magnitude(x, depth) for x in node.inputs)
    if node.op is p.multiply:
        return math.prod(_magnitude(x, depth) for x in node.inputs)
    if node.op is p.divide and (divisors := node.inputs[1].value) is not None:
        least = float(np.abs(divisors).min(initial=math.inf))
        return _magnitude(node.inputs[0], depth) / least if least > 0 else math.inf
    operands = node.inputs if node.op in (p.absolute, p.negative, p.cast) else _sources(node)
    return max((_magnitude(x, depth) for x in operands), default=math.inf)
