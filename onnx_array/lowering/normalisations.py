"""Softmax and layer normalisation, as ONNX's operators."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, FLOAT64, INT64, ArrayType, Node, Primitive
from ..graph.passes.matching import Context, either_way, may_be_large
from ..graph.ranges import range_of
from .portability import vanishing_exp
from .tuning import (
    Demands,
    magnitudes_with_fallback,
    may_hold_nan,
    rough_sum,
    tunes,
    unary_operator,
    with_fallback,
)

_LONGEST_ROW = 4096  # beyond it, the float32 kernels of Softmax and LogSoftmax add less accurately than NumPy
_SHORT_ROW = 32  # up to here, broadcasting along rows is slower than the float64 kernel of Softmax
_LEAST_SOFTMAX = 2.0**-120  # the float32 kernel flushes results not far below this to zero
_WIDEST_LAYER = 1 << 14  # beyond it the kernel's running variance is less accurate than NumPy's


def _reduced_axes(node: Node, combine: Primitive, x: Node) -> tuple[int, ...]:
    """Return the axes along which `node` combines the elements of `x`; none if it is something else."""
    node = _with_leading_ones(node)
    is_reduction = node.op is p.reduce and node.params["combine"] == combine and node.inputs[0] is x
    return node.params["axes"] if is_reduction else ()


def _with_leading_ones(node: Node) -> Node:
    """Undo a reshape that only dropped leading axes of size 1, which broadcasting puts back."""
    if node.op is p.reshape:
        (source,) = node.inputs
        if source.shape == (1,) * (source.ndim - node.ndim) + node.shape:
            return source
    return node


def _minus_peak(x: Node, axis: int) -> Node:
    """Subtract the maximum. A NaN that it skips spoils the sum of the exponentials all the same."""
    return x - p.reduce(p.without_nan(x), p.maximum, [axis])


def _spelled_softmax(x: Node, axis: int) -> Node:
    weights = vanishing_exp(_minus_peak(x, axis))
    return weights / p.reduce(weights, p.add, [axis])


@tunes(p.divide)
def _softmax(node: Node, context: Context, demands: Demands) -> Node | None:
    weights, total = node.inputs
    if weights.op is not p.exp or weights.inputs[0].op is not p.subtract:
        return None
    x, peak = weights.inputs[0].inputs
    axes = _reduced_axes(total, p.add, weights)
    if len(axes) != 1 or _reduced_axes(peak, p.maximum, x) != axes or x.shape != node.shape:
        return None
    (axis,), values, x = axes, range_of(x), context.new[x]
    shortest, longest = sizes.bounds(x.shape[axis])
    if x.dtype == FLOAT64 and may_be_large(x) and longest > _SHORT_ROW:
        return _spelled_softmax(x, axis)
    fast = unary_operator("Softmax", x, axis=axis)
    is_proved = values.high - values.low < 64 and longest <= _LONGEST_ROW
    if not demands.strict or x.dtype == FLOAT64 or is_proved:
        return fast
    if not may_be_large(x):
        return p.cast(unary_operator("Softmax", p.cast(x, FLOAT64), axis=axis), x.dtype)
    if shortest > _LONGEST_ROW:
        return _spelled_softmax(x, axis)
    is_sound = rough_sum(1 / p.reduce(p.without_nan(fast), p.minimum, [axis])) < 1 / _LEAST_SOFTMAX
    if longest > _LONGEST_ROW:
        is_sound &= p.size(x.shape[axis]) <= _LONGEST_ROW
    return magnitudes_with_fallback(fast, ~is_sound, lambda x: _spelled_softmax(x, axis), x)


def _finite_or_zero(x: Node) -> Node:
    return p.where(p.isfinite(x), x, 0)


@tunes(p.subtract)
def _log_softmax(node: Node, context: Context, demands: Demands) -> Node | None:
    """Before onnxruntime 1.31, the float64 kernel loses NaN."""
    shifted, logarithm = node.inputs
    if node.dtype != FLOAT32 or shifted.op is not p.subtract or logarithm.op is not p.log:
        return None
    x, shift = shifted.inputs
    spares_infinity = shift.op is p.where and shift is _finite_or_zero(shift.inputs[1])  # as SciPy does
    axes = _reduced_axes(logarithm.inputs[0], p.add, p.exp(shifted))
    peak = shift.inputs[1] if spares_infinity else shift
    if len(axes) != 1 or _reduced_axes(peak, p.maximum, x) != axes or x.shape != node.shape:
        return None
    if demands.strict and sizes.bounds(x.shape[axes[0]])[1] > _LONGEST_ROW:
        return None
    fast = unary_operator("LogSoftmax", context.new[x], axis=axes[0])
    if not (demands.strict and spares_infinity and range_of(x).high == math.inf):
        return fast

    def exact(x: Node) -> Node:
        shifted = x - _finite_or_zero(p.reduce(x, p.maximum, axes))
        return shifted - p.log(p.reduce(p.exp(shifted), p.add, axes))

    return with_fallback(fast, may_hold_nan(fast), exact, context.new[x])


class _LayerNorm(NamedTuple):
    x: Node
    epsilon: float
    scale: Node | None = None
    bias: Node | None = None


def _averaged(node: Node) -> Node | None:
    """Return what `node` is the mean of, along the last axis."""
    node = _with_leading_ones(node)
    if node.op is not p.divide or (total := _with_leading_ones(node.inputs[0])).op is not p.reduce:
        return None
    (x,) = total.inputs
    is_mean = isinstance(x.shape[-1], int) and node.inputs[1].scalar == x.shape[-1]
    return x if is_mean and _reduced_axes(total, p.add, x) == (x.ndim - 1,) else None


def _standardised(centred: Node, deviation: Node) -> _LayerNorm | None:
    """Match `(x - mean(x)) / sqrt(var(x) + epsilon)`."""
    if (
        centred.op is not p.subtract
        or _averaged(centred.inputs[1]) is not centred.inputs[0]
        or deviation.op is not p.sqrt
    ):
        return None
    for variance, epsilon in either_way(deviation.inputs[0], p.add):
        squares = _averaged(variance)
        is_variance = (
            squares is not None and squares.op is p.multiply and squares.inputs == (centred, centred)
        )
        if is_variance and epsilon.scalar is not None and epsilon.scalar > 0:
            return _LayerNorm(centred.inputs[0], float(epsilon.scalar))
    return None


def _is_per_feature(node: Node, norm: _LayerNorm) -> bool:
    return node.shape == norm.x.shape[-1:]


def _unscaled(node: Node) -> _LayerNorm | None:
    for centred, inverse in either_way(node, p.multiply):
        if inverse.op is p.divide and inverse.inputs[0].scalar == 1:
            return _standardised(centred, inverse.inputs[1])
    return _standardised(*node.inputs) if node.op is p.divide else None


def _scaled(node: Node) -> _LayerNorm | None:
    candidates = [(_unscaled(rest), scale) for rest, scale in either_way(node, p.multiply)]
    if node.op is p.divide:
        above, deviation = node.inputs
        candidates += [
            (_standardised(rest, deviation), scale) for rest, scale in either_way(above, p.multiply)
        ]
    for norm, scale in candidates:
        if norm and _is_per_feature(scale, norm):
            return norm._replace(scale=scale)
    return _unscaled(node)


def _shifted(node: Node) -> _LayerNorm | None:
    for rest, bias in either_way(node, p.add):
        if (norm := _scaled(rest)) and _is_per_feature(bias, norm):
            return norm._replace(bias=bias)
    return _scaled(node)


@tunes(p.divide, p.multiply, p.add, first=True)
def _layer_normalization(node: Node, context: Context, demands: Demands) -> Node | None:
    norm = _shifted(node)
    if norm is None or norm.x.shape != node.shape:
        return None
    x, width = context.new[norm.x], sizes.estimate(node.shape[-1])
    is_epsilon_exact = float(FLOAT32.type(norm.epsilon)) == norm.epsilon  # the attribute is a float32
    if demands.strict and (width > _WIDEST_LAYER or not is_epsilon_exact):
        return None
    if demands.strict:  # up to onnxruntime 1.23, the kernel loses the variance beside a large mean
        x -= _row_means(x, demands.opset)
    scale = p.constant(np.ones(width), node.dtype) if norm.scale is None else context.new[norm.scale]
    bias = [] if norm.bias is None else [context.new[norm.bias]]
    attributes = (("epsilon", norm.epsilon),)
    return p.standard(x, scale, *bias, operator="LayerNormalization", type=node.type, attributes=attributes)


def _row_means(x: Node, opset: int) -> Node:
    means, axes = ArrayType(x.dtype, (*x.shape[:-1], 1)), (x.ndim - 1,)
    if opset >= 18:
        return p.standard(x, p.constant(axes, INT64), operator="ReduceMean", type=means)
    return p.standard(x, operator="ReduceMean", type=means, attributes=(("axes", axes),))
