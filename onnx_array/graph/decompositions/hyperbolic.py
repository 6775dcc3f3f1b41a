"""The hyperbolic functions and their inverses."""

from __future__ import annotations

import math

from .. import primitives as p
from ..node import FLOAT32, FLOAT64, Node
from . import coefficients
from .exponentials import LN2, scaled_exp
from .floats import (
    at_most,
    choose,
    exponent_bias,
    fitted,
    fraction_bits,
    nearest_integer,
    odd_series,
    power_of_two,
)
from .registry import decomposition

_HUGE = 2.0**28  # from here on, 1 is nothing beside a square


def _half_exp_in_loops(size: Node) -> Node:
    """`exp(size) / 2`, which is still finite where `exp(size)` first overflows."""
    return scaled_exp(at_most(size, (exponent_bias(size) + 3) * LN2), -1)


def _half_exp_in_onnx(size: Node) -> Node:
    is_large = size > exponent_bias(size) * LN2
    return p.exp(size - p.cast(is_large, size.dtype)) * choose(is_large, math.e / 2, 0.5, size)


def _sinh(x: Node, half_exp: Node) -> Node:
    size = abs(x)
    return p.copysign(
        p.where(size < 1, odd_series(coefficients.SINH, size, x * x), half_exp - 0.25 / half_exp), x
    )


def _cosh(half_exp: Node) -> Node:
    return half_exp + 0.25 / half_exp


@decomposition(p.sinh, only="loops")
def sinh(x: Node) -> Node:
    return _sinh(x, _half_exp_in_loops(abs(x)))


@decomposition(p.sinh, only="onnx")
def sinh_by_exp(x: Node) -> Node:
    return _sinh(x, _half_exp_in_onnx(abs(x)))


@decomposition(p.cosh, only="loops")
def cosh(x: Node) -> Node:
    return _cosh(_half_exp_in_loops(abs(x)))


@decomposition(p.cosh, only="onnx")
def cosh_by_exp(x: Node) -> Node:
    return _cosh(_half_exp_in_onnx(abs(x)))


@decomposition(p.tanh, only="loops")
def tanh(x: Node) -> Node:
    """The addition formula for `|x| = k * log(2)/2 + r`, with a single division.

    With `h = (2**k - 1) / 2` and `r / tanh(r) = 1 + w`, the result is `n / (n + 1 + w - r)`, where
    `n = h (1 + w + r) + r`. Written so, it cannot exceed 1.
    """
    size = at_most(abs(x), (fraction_bits(x) + 5) * LN2 / 2)
    k, biased = nearest_integer(size, 2 / LN2, exponent_bias(x) - 1)
    r = p.mul_add(k, -LN2 / 2, size)  # tanh flattens faster than this product's error grows
    w = r * r * fitted(coefficients.COTH, r * r)
    h = power_of_two(biased) - 0.5
    n = p.mul_add(h, w + r, h + r)
    return p.copysign(n / (n + (w - r) + 1), x)


@decomposition(p.tanh, only="onnx")
def tanh_in_onnx(x: Node) -> Node:
    if x.dtype == FLOAT32:
        return p.cast(p.rough_tanh(p.cast(x, FLOAT64)), FLOAT32)
    # The quotient is -tanh of `log(grown) / 2`; one step along the tangent leads from there to `x`.
    x = p.clamp(x, -20, 20)
    grown = p.exp(x + x)
    opposite = (1 - grown) / (1 + grown)
    return (x - 0.5 * p.log(grown)) * (1 - opposite * opposite) - opposite  # in this order -0.0 stays


def _log1p_or_log_of_double(usual: Node, x: Node) -> Node:
    """`log1p(usual)`, or `log(2 * x)` where `x` is so large that `usual` may have overflowed."""
    return p.log1p(p.where(x > _HUGE, x - 1, usual)) + choose(x > _HUGE, LN2, 0, x)


@decomposition(p.arcsinh)
def arcsinh(x: Node) -> Node:
    size, square = abs(x), x * x
    return p.copysign(_log1p_or_log_of_double(size + square / (1 + p.sqrt(1 + square)), size), x)


@decomposition(p.arccosh)
def arccosh(x: Node) -> Node:
    excess = p.where(x < 1, math.nan, x - 1)
    return _log1p_or_log_of_double(excess + p.sqrt(p.mul_add(excess, excess, excess + excess)), x)


@decomposition(p.arctanh)
def arctanh(x: Node) -> Node:
    size = abs(x)
    return p.copysign(0.5 * p.log1p((size + size) / (1 - size)), x)
