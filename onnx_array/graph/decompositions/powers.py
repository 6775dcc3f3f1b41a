"""Real powers and roots."""

from __future__ import annotations

import math

from .. import primitives as p
from ..node import FLOAT32, FLOAT64, Node
from . import coefficients
from .exponentials import LN2, scale, within_range
from .floats import (
    at_least,
    at_most,
    choose,
    exponent_bias,
    fitted,
    head,
    nearest_integer,
    power_of_two,
    split,
    split_normal,
)
from .logarithms import with_edges
from .registry import decomposition


@decomposition(p.power, only="loops")
def power(x: Node, y: Node) -> Node:
    size = abs(x)
    result = _single_power(size, y) if x.dtype == FLOAT32 else _double_power(size, y)
    is_whole = p.equal(p.rint(y), y)
    is_odd = is_whole & p.not_equal(p.rint(y * 0.5) * 2, y)
    result = p.where(p.signbit(x) & is_odd, -result, result)
    result = p.where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return p.where(p.equal(y, 0) | p.equal(x, 1) | (p.equal(size, 1) & p.isinf(y)), 1, result)


def _single_power(size: Node, y: Node) -> Node:
    """`2**(y * log2(size))` in float64, with polynomials just long enough for a float32 result."""
    wide = p.cast(size, FLOAT64)
    exponent, mantissa = split_normal(wide)
    s = (mantissa - 1) / (mantissa + 1)
    log2 = p.mul_add(s, fitted(coefficients.SINGLE_POWER_LOG2, s * s), exponent)
    doublings = at_least(at_most(p.cast(y, FLOAT64) * with_edges(log2, wide), 200), -200)
    k, biased = nearest_integer(doublings, 1, exponent_bias(wide))
    fraction = p.polynomial(doublings - k, (1, *coefficients.SINGLE_POWER_EXP2[64]))
    return p.cast(fraction * power_of_two(biased), FLOAT32)


def _double_power(size: Node, y: Node) -> Node:
    """`exp(y * log(size))`. exp magnifies the product's error up to 745 times, so it has two parts."""
    log_high, log_low = _extended_log(size)
    rough = y * with_edges(log_high, size)
    is_moderate = abs(rough) < 750
    y_high = head(y, 26)
    high = p.where(is_moderate, y_high * log_high, within_range(rough, LN2))
    low = p.where(is_moderate, p.mul_add(y - y_high, log_high, y * log_low), 0)

    ln2_high, ln2_low = coefficients.LN2[64]
    k, twice_biased = nearest_integer(high + low, 1 / LN2, 2 * exponent_bias(y))
    r_high, r_low = p.mul_add(k, -ln2_high, high), p.mul_add(k, -ln2_low, low)
    r = r_high + r_low
    # Summed from the smallest term up, which makes a representable power such as 3**5 exact.
    return scale(1 + (r_high + p.mul_add(r * r, fitted(coefficients.EXPM1, r), r_low)), twice_biased)


def _extended_log(x: Node) -> tuple[Node, Node]:
    """Return `log(x)` to about 64 bits, as a head of 26 bits and the rest.

    The series is `2 s + 2/3 s**3 + ...` for `s = f / (2 + f)`. Its first two terms are computed from heads
    so short that their products are exact, with or without a fused multiply-add.
    """
    exponent, mantissa = split(x)
    f, inverse = mantissa - 1, 1 / (mantissa + 1)
    s_high, f_high = head(f * inverse, 17), head(f, 26)
    residual = p.mul_add(-s_high, f - f_high, p.mul_add(-s_high, f_high, p.mul_add(s_high, -2, f)))
    s_low = residual * inverse
    s = s_high + s_low
    z, square_high = s * s, s_high * s_high

    cube_high = square_high * s_high
    cubic_high = head(cube_high * (2 / 3), 26)
    cube_low = p.mul_add(s_low, p.mul_add(s, s_high, z + square_high), p.mul_add(cubic_high, -1.5, cube_high))

    ln2_high, ln2_low = coefficients.LN2[64]
    small_terms = p.mul_add(cube_low, 2 / 3, p.mul_add(exponent, ln2_low, s_low + s_low))
    small_terms = p.mul_add(s * z * z, fitted(coefficients.POWER_LOG, z), small_terms)
    whole, linear = exponent * ln2_high, s_high + s_high
    high = head(whole + linear + cubic_high + small_terms, 26)
    return high, whole - high + linear + cubic_high + small_terms


@decomposition(p.cbrt)
def cbrt(x: Node) -> Node:
    rough = p.exp(p.log(abs(x)) * (1 / 3))
    newton_step = (abs(x) / (rough * rough) - rough) * (1 / 3)
    return p.copysign(rough + p.where(p.isnan(newton_step), 0, newton_step), x)


@decomposition(p.hypot, only="onnx")
def hypot_in_onnx(x: Node, y: Node) -> Node:
    if x.dtype == FLOAT64:
        return hypot(x, y)
    a, b = p.cast(x, FLOAT64), p.cast(y, FLOAT64)  # which holds the square of any float32
    return p.where(p.isinf(x) | p.isinf(y), math.inf, p.cast(p.sqrt(a * a + b * b), FLOAT32))


@decomposition(p.hypot, only="loops")
def hypot(x: Node, y: Node) -> Node:
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    limit, factor = (2.0 ** round(share * exponent_bias(x)) for share in (0.4, 0.7))
    size = abs(x) + abs(y)
    is_large, is_small = size > limit, size < 1 / limit
    scaling = p.where(is_large, 1 / factor, choose(is_small, factor, 1, x))
    unscaling = p.where(is_large, factor, choose(is_small, 1 / factor, 1, x))
    a, b = x * scaling, y * scaling
    return p.where(p.isinf(x) | p.isinf(y), math.inf, p.sqrt(a * a + b * b) * unscaling)
