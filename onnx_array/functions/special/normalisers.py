"""softmax and its logarithms, as in `scipy.special`."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph.node import Node
from ...graph.primitives.derivatives import differentiated_as
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import aligned
from ...tensors.promotion import result_dtype, to_node
from ..machinery.axes import some_axes
from ..machinery.definition import Array, Axes, Operand, array_function
from ..mathematics import elementwise as ew
from ..statistics import reductions
from ..statistics.reductions import without_axes

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _as_inexact(x: Tensor) -> Tensor:
    """Convert integers first, so that their differences cannot wrap."""
    return x.astype(np.result_type(x.dtype, np.float16))


def _peak(x: Tensor, axis: Axes) -> Tensor:
    """It cancels out of the result, so derivatives need not follow it."""
    return JitTensor(differentiated_as(reductions.max(x, axis, keepdims=True).node))


@array_function
def softmax(x: Array, axis: Axes = None) -> Tensor:
    """`exp(x)` divided by its sum along some axes, or over all elements."""
    x = _as_inexact(x)
    weights = ew.exp(x - _peak(x, axis))
    return weights / reductions.sum(weights, axis, keepdims=True)


@array_function
def log_softmax(x: Array, axis: Axes = None) -> Node:
    """`log(softmax(x, axis))`, accurate where that underflows."""
    x = _as_inexact(x)
    peak = _peak(x, axis)
    shifted = x.node - p.where(ew.isfinite(peak).node, peak.node, 0)
    return shifted - p.log(p.reduce(p.exp(shifted), p.add, reductions.reduced_axes(axis, x.ndim)))


@array_function
def logsumexp(
    a: Operand, axis: Axes = None, b: Operand | None = None, keepdims: bool = False, return_sign: bool = False
) -> Node | tuple[Node, Node]:
    """`log(sum(b * exp(a)))` along some axes, without overflow.

    With `return_sign`, return the logarithm of the sum's magnitude, and the sum's sign.
    """
    operands = [a] if b is None else [a, b]
    dtype = result_dtype(*operands, 0.0)
    if dtype.kind == "c":
        raise UnsupportedTypeError(f"logsumexp is supported for real numbers only, not for {dtype}")
    nodes = aligned(*(to_node(operand, dtype) for operand in operands))
    shape = p.common_shape([node.shape for node in nodes]) or (1,)
    exponents, *weights = (p.broadcast(node, shape) for node in nodes)
    axes = some_axes(axis, len(shape))
    if weights:
        magnitude, sign = _weighted_logsumexp(exponents, weights[0], axes)
        magnitude = magnitude if return_sign else p.where(sign < 0, math.nan, magnitude)
    else:
        peak, count, rest = _split_at_peak(exponents, lambda term: term, axes)
        magnitude = p.log1p(rest) + p.log(count) + peak
        sign = p.where(p.isnan(magnitude), magnitude, p.cast(magnitude > -math.inf, dtype))
    magnitude = differentiated_as(magnitude, _plain_logsumexp(exponents, weights, axes))
    magnitude, sign = (without_axes(node, axes, keepdims) for node in (magnitude, sign))
    return (magnitude, sign) if return_sign else magnitude


def _plain_logsumexp(a: Node, weights: list[Node], axes: tuple[int, ...]) -> Node:
    """It is less accurate, but has the right derivatives where elements tie."""
    peak = differentiated_as(p.reduce(a, p.maximum, axes))
    terms = p.exp(a - peak) * weights[0] if weights else p.exp(a - peak)
    return p.log(abs(p.reduce(terms, p.add, axes)))


def _split_at_peak(a: Node, weigh: Callable[[Node], Node], axes: tuple[int, ...]) -> tuple[Node, Node, Node]:
    """Write the sum as `exp(peak) * weight * (1 + rest)`, so that log1p can keep a tiny rest."""
    peak = p.reduce(a, p.maximum, axes)
    is_peak = p.equal(a, peak)
    weight = p.reduce(weigh(p.cast(is_peak, a.dtype)), p.add, axes)
    others = p.reduce(weigh(p.where(is_peak, 0, p.exp(a - peak))), p.add, axes)
    return peak, weight, p.where(p.equal(others, 0), 0, others / weight)


def _weighted_logsumexp(a: Node, b: Node, axes: tuple[int, ...]) -> tuple[Node, Node]:
    peak, weight, rest = _split_at_peak(p.where(p.equal(b, 0), -math.inf, a), lambda term: b * term, axes)
    magnitude = p.log1p(p.where(rest < -1, -2 - rest, rest)) + p.log(abs(weight)) + peak
    # Where that fails, as when the peaks' weights cancel, the plain sum decides.
    plain, is_usable = p.reduce(b * p.exp(a), p.add, axes), p.isfinite(magnitude)
    sign = p.where(is_usable, p.sign(rest + 1) * p.sign(weight), p.sign(plain))
    return p.where(is_usable, magnitude, p.log(abs(plain))), sign
