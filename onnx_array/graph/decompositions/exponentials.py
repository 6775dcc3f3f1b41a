"""exp, exp2 and expm1. Loops write the argument as `k * log(2) + r`, and scale a polynomial in r by 2**k."""

from __future__ import annotations

import math

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import (
    at_least,
    at_most,
    exponent_bias,
    fitted,
    fraction_bits,
    nearest_integer,
    power_of_two,
    subtract_multiple,
    width,
)
from .registry import decomposition

LN2 = math.log(2)


def within_range(x: Node, doubling: float) -> Node:
    """Clamp an argument to where `scale` works; `doubling` is the step in it that doubles the result.

    At the lower end a factor is exactly 0, which spares `exp(-inf)` the processor's slow underflow.
    """
    bias = exponent_bias(x)
    return at_least(at_most(x, (bias + 3) * doubling), -2 * bias * doubling)


def scale(x: Node, twice_biased: Node) -> Node:
    """`x * 2**k`, given `k + 2 * bias`. Two factors reach the subnormals and infinity, and round once."""
    half = twice_biased >> 1
    return x * power_of_two(half) * power_of_two(twice_biased - half)


def scaled_exp(x: Node, doublings: int) -> Node:
    """`exp(x) * 2**doublings`, for an `x` that is within range."""
    k, twice_biased = nearest_integer(x, 1 / LN2, 2 * exponent_bias(x) + doublings)
    r = subtract_multiple(x, k, coefficients.LN2[width(x)])
    return scale(p.polynomial(r, (1, 1, *coefficients.EXP[width(x)])), twice_biased)


@decomposition(p.exp, only="loops")
def exp(x: Node) -> Node:
    return scaled_exp(within_range(x, LN2), 0)


@decomposition(p.exp2, only="loops")
def exp2(x: Node) -> Node:
    x = within_range(x, 1)
    k, twice_biased = nearest_integer(x, 1, 2 * exponent_bias(x))
    return scale(p.polynomial(x - k, (1, *coefficients.EXP2[width(x)])), twice_biased)


@decomposition(p.exp2, only="onnx")
def exp2_by_power(x: Node) -> Node:
    return p.power(2, x)


@decomposition(p.expm1, only="loops")
def expm1(x: Node) -> Node:
    bias, places = exponent_bias(x), fraction_bits(x)
    clamped = at_least(at_most(x, (bias + 1.25) * LN2), -(places + 4) * LN2)
    k, biased = nearest_integer(clamped, 1 / LN2, bias - 1)
    r = subtract_multiple(clamped, k, coefficients.LN2[width(x)])
    half_scale = power_of_two(biased)  # 2**k itself overflows before the result does
    half = p.mul_add(half_scale, p.mul_add(r * r, fitted(coefficients.EXPM1, r), r), half_scale - 0.5)
    return p.where(abs(x) < 2.0 ** -(places + 2), x, half + half)


@decomposition(p.expm1, only="onnx")
def expm1_by_exp(x: Node) -> Node:
    # `grown - 1` is expm1 of `log(grown)`; one step along the tangent leads from there to `x`.
    grown = p.exp(x)
    near = p.clamp(grown, 0.5, 2)
    step = near * (p.clamp(x, -1, 1) - p.log(near)) * p.cast(abs(x) < 0.69, x.dtype)
    return step - (1 - grown)  # in this order -0.0 stays
