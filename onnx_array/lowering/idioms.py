"""The operators that people and runtimes expect, in place of the primitives that spell them out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, Node, Primitive
from ..graph.passes.matching import either_way
from ..graph.ranges import may_be_negative_zero
from .activations import reduced_axes, with_leading_ones
from .builder import Builder
from .emit import idiom
from .reductions import gemm

_WIDEST_LAYER = 1 << 14  # beyond it the kernel's running variance is less accurate than NumPy's
_MOST_SPELLED_TAPS = 64


@idiom(p.add)
def _gemm(b: Builder, node: Node) -> str | None:
    for product, addend in either_way(node, p.add):
        is_plain = product.op is p.matmul and node.ndim == 2 and product.shape == node.shape
        if is_plain and node.dtype.kind == "f" and b.uses[product] == 1:
            return gemm(b, product, b.names[addend])
    return None


def _limited(node: Node, op: Primitive) -> tuple[Node, Node] | None:
    """Return the array and the number of which `node` is the maximum or the minimum."""
    for x, limit in either_way(node, op):
        if limit.scalar is not None and not np.isnan(limit.scalar) and x.shape == node.shape:
            return x, limit
    return None


@idiom(p.minimum, p.maximum)
def _clip(b: Builder, node: Node) -> str | None:
    if node.dtype.kind != "f" or not (outer := _limited(node, node.op)) or b.uses[outer[0]] != 1:
        return None
    if not (inner := _limited(outer[0], p.maximum if node.op is p.minimum else p.minimum)):
        return None
    low, high = (limit.scalar for _, limit in ((inner, outer) if node.op is p.minimum else (outer, inner)))
    limits = b.constant(low, node.dtype), b.constant(high, node.dtype)
    return b.op("Clip", b.names[inner[0]], *limits) if low <= high else None


@idiom(p.maximum)
def _relu(b: Builder, node: Node) -> str | None:
    """Only in float32: FuseReluClip fails on a float64 Relu."""
    x, zero = node.inputs
    if node.dtype.kind != "f" or zero.scalar != 0 or np.signbit(zero.scalar) or x.shape != node.shape:
        return None
    name = b.op("Relu", b.names[x]) if node.dtype == FLOAT32 else b.op("Max", b.names[zero], b.names[x])
    # ONNX does not say which of two zeros is the larger.
    return b.op("Abs", name) if b.shows_sign_of_zero(node) and may_be_negative_zero(x) else name


class _LayerNorm(NamedTuple):
    x: Node
    epsilon: float
    scale: Node | None = None
    bias: Node | None = None


def _averaged(node: Node) -> Node | None:
    """Return what `node` is the mean of, along the last axis."""
    node = with_leading_ones(node)
    if node.op is not p.divide or (total := with_leading_ones(node.inputs[0])).op is not p.reduce:
        return None
    (x,) = total.inputs
    is_mean = isinstance(x.shape[-1], int) and node.inputs[1].scalar == x.shape[-1]
    return x if is_mean and reduced_axes(total, p.add, x) == (x.ndim - 1,) else None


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


@idiom(p.divide, p.multiply, p.add)
def _layer_normalization(b: Builder, node: Node) -> str | None:
    norm = _shifted(node)
    if norm is None or norm.x.shape != node.shape:
        return None
    width = sizes.estimate(node.shape[-1])
    is_epsilon_exact = float(FLOAT32.type(norm.epsilon)) == norm.epsilon  # the attribute is a float32
    if b.strict and (width > _WIDEST_LAYER or not is_epsilon_exact):
        return None
    scale = b.constant(np.ones(width), node.dtype) if norm.scale is None else b.names[norm.scale]
    bias = [] if norm.bias is None else [b.names[norm.bias]]
    return b.op("LayerNormalization", b.names[norm.x], scale, *bias, epsilon=norm.epsilon)


def _conv(b: Builder, signal: str, taps: str) -> str:
    """Correlate two vectors."""
    axes = b.constant([0, 1])
    return b.op("Squeeze", b.op("Conv", b.op("Unsqueeze", signal, axes), b.op("Unsqueeze", taps, axes)), axes)


def _summands(b: Builder, node: Node) -> list[Node]:
    """Return the terms of `a + b + c + ...`, if there are few."""
    terms: list[Node] = []
    while node.op is p.add and (not terms or b.uses[node] == 1) and len(terms) < _MOST_SPELLED_TAPS:
        node, last = node.inputs
        terms.append(last)
    return [node, *reversed(terms)]


@idiom(p.add)
def _weighted_shifts(b: Builder, node: Node) -> str | None:
    """Match `x[0:n] * a + x[1:n+1] * b + ...`. onnxruntime's Conv has only float32, and no empty result."""
    if node.dtype != FLOAT32 or node.ndim != 1 or sizes.bounds(node.size)[0] < 1:
        return None
    terms = _summands(b, node)
    pairs = [
        pair
        for term in terms
        for pair in either_way(term, p.multiply)
        if pair[0].op is p.slice_ and not pair[1].ndim
    ]
    if len(terms) < 3 or len(pairs) != len(terms):
        return None
    shifts, taps = zip(*pairs)
    (x,), (start,) = shifts[0].inputs, shifts[0].params["starts"]
    for k, shift in enumerate(shifts):
        if (shift.inputs, shift.params["starts"], shift.params["steps"], shift.shape) != (
            (x,),
            (start + k,),
            (1,),
            node.shape,
        ):
            return None
    signal, stop = b.names[x], start + node.size + len(taps) - 1
    if (start, stop) != (0, x.size):
        signal = b.op("Slice", signal, b.shape((start,)), b.shape((stop,)))
    if all(tap.value is not None for tap in taps):
        return _conv(b, signal, b.constant([tap.value for tap in taps], FLOAT32))
    listed = (b.op("Unsqueeze", b.names[tap], b.constant([0])) for tap in taps)
    return _conv(b, signal, b.op("Concat", *listed, axis=0))
