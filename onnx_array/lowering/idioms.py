"""The operators that people and runtimes expect, in place of the primitives that spell them out."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, Node, Primitive
from ..graph.passes.matching import either_way
from ..graph.ranges import may_be_negative_zero
from .builder import Builder
from .emit import idiom
from .reductions import gemm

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


def _with_numpys_zero(b: Builder, name: str, node: Node, raised: Node) -> str:
    """Of two zeros NumPy's maximum is the second, whereas Relu and Clip keep their operand's."""
    x, limit = raised.inputs
    is_lost = limit.scalar == 0 and not np.signbit(limit.scalar) and may_be_negative_zero(x)
    return b.op("Abs", name) if is_lost and b.shows_sign_of_zero(node) else name


@idiom(p.minimum, p.maximum)
def _clip(b: Builder, node: Node) -> str | None:
    if node.dtype.kind != "f" or not (outer := _limited(node, node.op)) or b.uses[outer[0]] != 1:
        return None
    if not (inner := _limited(outer[0], p.maximum if node.op is p.minimum else p.minimum)):
        return None
    low, high = (limit.scalar for _, limit in ((inner, outer) if node.op is p.minimum else (outer, inner)))
    if low > high:
        return None
    clipped = b.op("Clip", b.names[inner[0]], b.constant(low, node.dtype), b.constant(high, node.dtype))
    return _with_numpys_zero(b, clipped, node, node if node.op is p.maximum else outer[0])


@idiom(p.maximum)
def _relu(b: Builder, node: Node) -> str | None:
    """Only in float32: FuseReluClip fails on a float64 Relu."""
    x, zero = _limited(node, p.maximum) or (node, node)
    if node.dtype.kind != "f" or zero.scalar != 0 or np.signbit(zero.scalar):
        return None
    if node.dtype == FLOAT32:
        return _with_numpys_zero(b, b.op("Relu", b.names[x]), node, node)
    limits = b.constant(0, node.dtype), b.constant(np.inf, node.dtype)
    return _with_numpys_zero(b, b.op("Clip", b.names[x], *limits), node, node)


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
