"""The operators that people and runtimes expect, in place of the primitives that spell them out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, FLOAT64, Node, Primitive
from .builder import Builder
from .emit import idiom
from .reductions import gemm

_WIDEST_LAYER = 1 << 14  # beyond it the kernel's running variance is less accurate than NumPy's
_MOST_SPELLED_TAPS = 64


def _either_way(node: Node, op: Primitive) -> Iterator[tuple[Node, ...]]:
    if node.op is op:
        yield from (node.inputs, node.inputs[::-1])


def _padded(node: Node) -> Node:
    """Undo a reshape that only dropped leading axes of size 1, which broadcasting puts back."""
    if node.op is p.reshape:
        (source,) = node.inputs
        if source.shape == (1,) * (source.ndim - node.ndim) + node.shape:
            return source
    return node


def _reduced_axes(node: Node, combine: Primitive, x: Node) -> tuple[int, ...]:
    """Return the axes along which `node` combines the elements of `x`; none if it is something else."""
    node = _padded(node)
    is_reduction = node.op is p.reduce and node.params["combine"] == combine and node.inputs[0] is x
    return node.params["axes"] if is_reduction else ()


@idiom(p.add)
def _gemm(b: Builder, node: Node) -> str | None:
    for product, addend in _either_way(node, p.add):
        is_plain = product.op is p.matmul and node.ndim == 2 and product.shape == node.shape
        if is_plain and node.dtype.kind == "f" and b.uses[product] == 1:
            return gemm(b, product, b.names[addend])
    return None


@idiom(p.divide)
def _softmax(b: Builder, node: Node) -> str | None:
    weights, total = node.inputs
    if weights.op is not p.exp or weights.inputs[0].op is not p.subtract:
        return None
    x, peak = weights.inputs[0].inputs
    axes = _reduced_axes(total, p.add, weights)
    if len(axes) != 1 or _reduced_axes(peak, p.maximum, x) != axes or x.shape != node.shape:
        return None
    # The float32 kernel flushes small results to zero, and adds long rows in sequence.
    wide = FLOAT64 if b.strict else node.dtype
    return b.cast(b.op("Softmax", b.cast(b.names[x], node.dtype, wide), axis=axes[0]), wide, node.dtype)


class _LayerNorm(NamedTuple):
    x: Node
    epsilon: float
    scale: Node | None = None
    bias: Node | None = None


def _averaged(node: Node) -> Node | None:
    """Return what `node` is the mean of, along the last axis."""
    node = _padded(node)
    if node.op is not p.divide or (total := _padded(node.inputs[0])).op is not p.reduce:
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
    for variance, epsilon in _either_way(deviation.inputs[0], p.add):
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
    for centred, inverse in _either_way(node, p.multiply):
        if inverse.op is p.divide and inverse.inputs[0].scalar == 1:
            return _standardised(centred, inverse.inputs[1])
    return _standardised(*node.inputs) if node.op is p.divide else None


def _scaled(node: Node) -> _LayerNorm | None:
    candidates = [(_unscaled(rest), scale) for rest, scale in _either_way(node, p.multiply)]
    if node.op is p.divide:
        above, deviation = node.inputs
        candidates += [
            (_standardised(rest, deviation), scale) for rest, scale in _either_way(above, p.multiply)
        ]
    for norm, scale in candidates:
        if norm and _is_per_feature(scale, norm):
            return norm._replace(scale=scale)
    return _unscaled(node)


def _shifted(node: Node) -> _LayerNorm | None:
    for rest, bias in _either_way(node, p.add):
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
        for pair in _either_way(term, p.multiply)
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


@idiom(p.reshape)
def _windows_times_taps(b: Builder, node: Node) -> str | None:
    """Match `sliding_window_view(x, len(taps)) @ taps`."""
    (product,) = node.inputs
    if (
        node.dtype != FLOAT32
        or product.op is not p.matmul
        or product.shape != (*node.shape, 1)
        or node.ndim != 1
    ):
        return None
    windows, column = product.inputs
    if windows.op is not p.take or windows.inputs[0].ndim != 1:
        return None
    # Conv has no empty result. If the bounds allow a count below 0, a check ensures that a window fits.
    if sizes.bounds(windows.shape[0])[0] == 0 or sizes.bounds(windows.shape[1])[0] < 1:
        return None
    (x, positions), (count, width) = windows.inputs, windows.shape
    if x.size != count + width - 1 or positions is not p.along(p.iota(count), 0, 2) + p.iota(width):
        return None
    taps = column.inputs[0] if column.op is p.reshape and column.inputs[0].ndim == 1 else None
    if column.value is not None:
        return _conv(b, b.names[x], b.constant(column.value[:, 0], FLOAT32))
    return _conv(b, b.names[x], b.reshape(b.names[column], (width,)) if taps is None else b.names[taps])
