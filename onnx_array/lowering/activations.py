"""The activation functions that ONNX has, where they give the answer of the arithmetic that spells them."""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial import Polynomial

from ..graph import primitives as p
from ..graph.node import FLOAT32, Node, Primitive
from ..graph.passes.matching import Context, either_way
from ..graph.ranges import may_be_nan
from .tuning import Demands, tunes, unary_operator

_FIRST_OPSET_WITH_GELU = 20
_GELU_ARGUMENTS = {
    p.tanh: ("tanh", math.sqrt(2 / math.pi) * np.array([0, 1, 0, 0.044715])),
    p.erf: ("none", np.array([0, math.sqrt(0.5)])),
}


def _slope(scaled: Node, x: Node) -> float | None:
    """Return `a` if `scaled` is `a * x`, for a positive number."""
    for factor, other in either_way(scaled, p.multiply):
        if other is x and factor.scalar is not None and 0 < factor.scalar < math.inf:
            return float(factor.scalar)
    return None


def _leaky(x: Node, slope: float) -> Node | None:
    if x.dtype == FLOAT32:
        return unary_operator("LeakyRelu", x, alpha=slope)
    return (p.maximum if slope < 1 else p.minimum)(x, x * slope)


@tunes(p.where, first=True)
def _rectifier(node: Node, context: Context, demands: Demands) -> Node | None:
    test, if_true, if_false = node.inputs
    if node.dtype.kind != "f" or test.op not in (p.less, p.less_equal):
        return None
    left, right = test.inputs
    for x, zero, positive, negative in (right, left, if_true, if_false), (left, right, if_false, if_true):
        if zero.scalar == 0 and positive is x and x.shape == node.shape:
            if (slope := _slope(negative, x)) is not None:
                return _leaky(context.new[x], slope)
            keeps_nan = x is left or not (demands.strict and may_be_nan(x))
            keeps_zeros = (x is left) == (test.op is p.less) and demands.strict
            is_zero = negative.scalar == 0 and not np.signbit(negative.scalar)
            if is_zero and keeps_nan and (not keeps_zeros or node in context.sign_blind):
                return p.maximum(context.new[x], 0)
    return None


@tunes(p.maximum)
def _larger_of_two_lines(node: Node, context: Context, demands: Demands) -> Node | None:
    for x, scaled in either_way(node, p.maximum):
        if node.dtype == FLOAT32 and x.shape == node.shape and (slope := _slope(scaled, x)) and slope < 1:
            return _leaky(context.new[x], slope)
    return None


def _one_plus(node: Node, *ops: Primitive) -> Node | None:
    terms = (term for one, term in either_way(node, p.add) if one.scalar == 1 and term.op in ops)
    return next(terms, None)


@tunes(p.divide)
def _sigmoid(node: Node, context: Context, demands: Demands) -> Node | None:
    """The kernel is accurate only relative to 1: it is 0 at -20, and can exceed 1."""
    above, below = node.inputs
    grown = _one_plus(below, p.exp)
    if demands.strict or node.dtype != FLOAT32 or grown is None or grown.inputs[0].op is not p.negative:
        return None
    sigmoid = unary_operator("Sigmoid", context.new[grown.inputs[0].inputs[0]])
    return p.broadcast(sigmoid if above.scalar == 1 else context.new[above] * sigmoid, node.shape)


def _factors(node: Node, depth: int = 3) -> tuple[float, list[Node]]:
    """Write `node` as a number times other nodes."""
    if node.scalar is not None:
        return float(node.scalar), []
    if depth and node.op is p.multiply:
        (a, left), (b, right) = (_factors(x, depth - 1) for x in node.inputs)
        return a * b, left + right
    if depth and node.op is p.divide and node.inputs[1].scalar:
        number, others = _factors(node.inputs[0], depth - 1)
        return number / float(node.inputs[1].scalar), others
    return 1.0, [node]


def _polynomial(node: Node, x: Node, depth: int = 6) -> Polynomial | None:
    """Return `node` as a polynomial in `x`, if it is a short one."""
    if node is x or node.scalar is not None:
        return Polynomial([0, 1] if node is x else [float(node.scalar)])
    if not depth or node.op not in (p.add, p.multiply, p.divide, p.power):
        return None
    a, b = (_polynomial(operand, x, depth - 1) for operand in node.inputs)
    if a is None or b is None:
        return None
    if node.op in (p.add, p.multiply):
        return a + b if node.op is p.add else a * b
    number = node.inputs[1].scalar
    if node.op is p.divide:
        return a / float(number) if number else None
    return a ** int(number) if number in (2, 3) else None


@tunes(p.multiply, p.divide)
def _gelu(node: Node, context: Context, demands: Demands) -> Node | None:
    if node.dtype != FLOAT32 or demands.opset < _FIRST_OPSET_WITH_GELU:
        return None
    number, factors = _factors(node)
    if number != 0.5 or len(factors) != 2:
        return None
    for x, gate in factors, factors[::-1]:
        if x.shape == node.shape and (curve := _one_plus(gate, *_GELU_ARGUMENTS)) is not None:
            approximation, wanted = _GELU_ARGUMENTS[curve.op]
            found = _polynomial(curve.inputs[0], x)
            if (
                found is not None
                and len(found.coef) == len(wanted)
                and np.allclose(found.coef, wanted, 3e-7, 0)
            ):
                return unary_operator("Gelu", context.new[x], approximate=approximation)
    return None
