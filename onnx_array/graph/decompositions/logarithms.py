"""Logarithms. Loops write the argument as `2**e * (1 + f)`, with `1 + f` within a factor sqrt(2) of 1."""

from __future__ import annotations

import math

import numpy as np

from .. import primitives as p
from ..node import FLOAT32, FLOAT64, Node
from . import coefficients
from .exponentials import LN2
from .floats import bits_of, choose, fitted, from_bits, split, split_normal, to_bits, width
from .registry import decomposition


def _log1p_near_zero(f: Node) -> Node:
    if f.dtype == FLOAT32:
        return p.mul_add(f * f, fitted(coefficients.LOG1P, f), f)
    # A division halves the terms: 1 + f = (1 + s) / (1 - s). Then 2 s = f - s f keeps the leading term exact.
    s = f / (2 + f)
    z = s * s
    return p.mul_add(s, p.mul_add(z, fitted(coefficients.LOG_RATIO, z), -f), f)


def with_edges(logarithm: Node, x: Node) -> Node:
    """`logarithm` where `x` is positive and finite, and elsewhere what every logarithm of `x` is."""
    return p.where(x > 0, p.where(x < math.inf, logarithm, x), choose(p.equal(x, 0), -math.inf, math.nan, x))


@decomposition(p.log, only="loops")
def log(x: Node) -> Node:
    exponent, mantissa = split(x)
    return with_edges(p.mul_add(exponent, LN2, _log1p_near_zero(mantissa - 1)), x)


@decomposition(p.log2, only="loops")
def log2(x: Node) -> Node:
    exponent, mantissa = split(x)
    return with_edges(p.mul_add(_log1p_near_zero(mantissa - 1), 1 / LN2, exponent), x)


@decomposition(p.log10, only="loops")
def log10(x: Node) -> Node:
    exponent, mantissa = split(x)
    high, low = coefficients.LOG10_2[width(x)]  # two pieces make powers of ten come out as integers
    small_terms = p.mul_add(_log1p_near_zero(mantissa - 1), math.log10(math.e), exponent * low)
    return with_edges(p.mul_add(exponent, high, small_terms), x)


def _log_in_base(x: Node, base: int, log_of_e: float) -> Node:
    rough = p.log(p.cast(x, FLOAT64)) * log_of_e
    if x.dtype == FLOAT32:
        return p.cast(rough, FLOAT32)
    # Dividing by the nearest power of the base makes those powers come out as integers.
    limit = math.floor(-math.log(np.finfo(FLOAT64).smallest_normal, base))
    whole = p.clamp(p.rint(rough), -limit, limit)
    return whole + p.log(x / p.power(base, whole)) * log_of_e


@decomposition(p.log2, only="onnx")
def log2_by_log(x: Node) -> Node:
    return _log_in_base(x, 2, math.log2(math.e))


@decomposition(p.log10, only="onnx")
def log10_by_log(x: Node) -> Node:
    return _log_in_base(x, 10, math.log10(math.e))


@decomposition(p.log1p, only="loops")
def log1p(x: Node) -> Node:
    total = 1 + x
    exponent, mantissa = split_normal(total)
    # What the sum lost, scaled by 2**-exponent, goes back into f. It is nothing long before that underflows.
    lost = x - (total - 1)
    inverse_scale = from_bits((to_bits(mantissa) - to_bits(total)) + bits_of(1, x))
    f = p.mul_add(lost, p.where(total < 2.0**100, inverse_scale, 0), mantissa - 1)
    return p.where(p.equal(x, 0), x, with_edges(p.mul_add(exponent, LN2, _log1p_near_zero(f)), total))


@decomposition(p.log1p, only="onnx")
def log1p_by_log(x: Node) -> Node:
    total = 1 + x
    step = (x - (total - 1)) / total  # along the tangent, by what the sum lost
    return p.where(p.isnan(step), 0, step) - (0 - p.log(total))  # in this order -0.0 stays


@decomposition(p.logaddexp)
def logaddexp(a: Node, b: Node) -> Node:
    larger, smaller = p.maximum(a, b), p.minimum(a, b)
    gap = p.where(p.equal(a, b), 0, smaller - larger)  # equal infinities have no difference
    lost = (smaller - gap) - larger  # exp magnifies this, which shows if `larger` is near 0
    ratio = p.exp(gap)
    return larger + p.log1p(p.mul_add(ratio, p.where(abs(lost) < 1, lost, 0), ratio))
