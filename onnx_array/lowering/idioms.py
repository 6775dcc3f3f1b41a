"""The operators that people and runtimes expect, in place of the primitives that spell them out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..graph import sizes
from ..graph.node import FLOAT32, FLOAT64, Node
from .builder import Builder, idiom
from .reductions import gemm

_WIDEST_LAYER = 1 << 14  # beyond it the kernel's running variance is less accurate than NumPy's


def _either_way(node: Node, op: str) -> Iterator[tuple[Node, ...]]:
    if node.op == op:
        yield from (node.inputs, node.inputs[::-1])


def _padded(node: Node) -> Node:
    """Undo a reshape that only dropped leading axes of size 1, which broadcasting puts back."""
    if node.op == "reshape":
        (source,) = node.inputs
        if source.shape == (1,) * (source.ndim - node.ndim) + node.shape:
            return source
    return node


def _reduced_axes(node: Node, combine: str, x: Node) -> tuple[int, ...]:
    """Return the axes along which `node` combines the elements of `x`; none if it is something else."""
    node = _padded(node)
    is_reduction = node.op == "reduce" and node.params["combine"] == combine and node.inputs[0] is x
    return node.params["axes"] if is_reduction else ()


@idiom("add")
def _gemm(b: Builder, node: Node) -> str | None:
    for product, addend in _either_way(node, "add"):
        is_plain = product.op == "matmul" and node.ndim == 2 and product.shape == node.shape
        if is_plain and node.dtype.kind == "f" and b.uses[product] == 1:
            return gemm(b, product, b.names[addend])
    return None


@idiom("divide")
def _softmax(b: Builder, node: Node) -> str | None:
    weights, total = node.inputs
    if weights.op != "exp" or weights.inputs[0].op != "subtract":
        return None
    x, peak = weights.inputs[0].inputs
    axes = _reduced_axes(total, "add", weights)
    if len(axes) != 1 or _reduced_axes(peak, "maximum", x) != axes or x.shape != node.shape:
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
    if node.op != "divide" or (total := _padded(node.inputs[0])).op != "reduce":
        return None
    (x,) = total.inputs
    is_mean = isinstance(x.shape[-1], int) and node.inputs[1].scalar == x.shape[-1]
    return x if is_mean and _reduced_axes(total, "add", x) == (x.ndim - 1,) else None


def _standardised(centred: Node, spread: Node) -> _LayerNorm | None:
    """Match `(x - mean(x)) / sqrt(var(x) + epsilon)`."""
    if (
        centred.op != "subtract"
        or _averaged(centred.inputs[1]) is not centred.inputs[0]
        or spread.op != "sqrt"
    ):
        return None
    for variance, epsilon in _either_way(spread.inputs[0], "add"):
        squares = _averaged(variance)
        is_variance = (
            squares is not None and squares.op == "multiply" and squares.inputs == (centred, centred)
        )
        if is_variance and epsilon.scalar is not None and epsilon.scalar > 0:
            return _LayerNorm(centred.inputs[0], float(epsilon.scalar))
    return None


def _is_per_feature(node: Node, norm: _LayerNorm) -> bool:
    return node.shape == norm.x.shape[-1:]


def _unscaled(node: Node) -> _LayerNorm | None:
    for centred, inverse in _either_way(node, "multiply"):
        if inverse.op == "divide" and inverse.inputs[0].scalar == 1:
            return _standardised(centred, inverse.inputs[1])
    return _standardised(*node.inputs) if node.op == "divide" else None


def _scaled(node: Node) -> _LayerNorm | None:
    candidates = [(_unscaled(rest), scale) for rest, scale in _either_way(node, "multiply")]
    if node.op == "divide":
        above, spread = node.inputs
        candidates += [(_standardised(rest, spread), scale) for rest, scale in _either_way(above, "multiply")]
    for norm, scale in candidates:
        if norm and _is_per_feature(scale, norm):
            return norm._replace(scale=scale)
    return _unscaled(node)


def _shifted(node: Node) -> _LayerNorm | None:
    for rest, bias in _either_way(node, "add"):
        if (norm := _scaled(rest)) and _is_per_feature(bias, norm):
            return norm._replace(bias=bias)
    return _scaled(node)


@idiom("divide", "multiply", "add")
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
