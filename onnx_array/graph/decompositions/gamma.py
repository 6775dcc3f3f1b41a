"""The gamma function, the logarithm of its magnitude, and the derivative of that."""

from __future__ import annotations

import functools
import math
import operator

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import at_most, fitted, in_float64, odd_series
from .registry import decomposition

STIRLING_FROM = 7.5
_EXACT_FACTORIALS = 22  # the last that a float64 holds


def _sine_over_pi(offset: Node) -> Node:
    """`sin(pi * offset) / pi`, within a half of 0."""
    return odd_series(coefficients.SIN_PI, offset, offset * offset)


@decomposition(p.gammaln, only="loops")
def gammaln(x: Node) -> Node:
    is_reflected = x < -0.5
    direct = _from_minus_half(p.where(is_reflected, -x, x))
    offset = x - p.rint(x)
    reflected = p.where(p.equal(offset, 0), math.inf, -p.log(abs(x * _sine_over_pi(offset))) - direct)
    return p.where(p.isinf(x), x, p.where(is_reflected, reflected, direct))


# The terms cancel in part, which onnxruntime's float32 Log is not accurate enough for.
decomposition(p.gammaln, only="onnx")(in_float64(gammaln))


def _from_minus_half(x: Node) -> Node:
    """Stirling's series for large `x`; else one around 2, reached by `gamma(x + 1) = x gamma(x)`."""
    whole = p.rint(x)
    t = x - whole
    steps_down = (p.where(whole > n, t + n, 1) for n in range(2, math.floor(STIRLING_FROM)))
    steps_up = p.where(whole < 1, abs(p.mul_add(x, x, x)), x)
    is_large, is_below = x >= STIRLING_FROM, whole < 2
    factors = p.where(is_below, steps_up, functools.reduce(operator.mul, steps_down))
    logarithm = p.log(p.where(is_large, x, factors))  # one serves both methods

    small = t * fitted(coefficients.LOG_GAMMA, t) + p.where(is_below, -logarithm, logarithm)
    inverse = 1 / x
    rest = p.mul_add(
        inverse, fitted(coefficients.STIRLING, inverse * inverse), (math.log(2 * math.pi) - 1) / 2
    )
    return p.where(is_large, p.mul_add(x - 0.5, logarithm - 1, rest), small)


def is_odd(whole: Node) -> Node:
    return whole * 0.5 > p.floor(whole * 0.5)


def _gamma_factors(x: Node) -> tuple[Node, Node]:
    """Two factors of `gamma(x)` from -1/2 on, which stay finite where their product's reciprocal is not 0."""
    whole = p.rint(x)
    t = x - whole
    steps_down = (p.where(whole > n, t + n, 1) for n in range(2, _EXACT_FACTORIALS + 1))
    steps_up = p.where(whole < 1, p.mul_add(x, x, x), x)
    steps = p.where(
        whole < 2, 1 / p.where(p.equal(x, 0), x, steps_up), functools.reduce(operator.mul, steps_down)
    )

    is_large, large = whole > _EXACT_FACTORIALS + 1, at_most(x, 200)
    rest = fitted(coefficients.STIRLING, 1 / (large * large)) / large
    near_one = p.exp(p.where(is_large, rest, t * fitted(coefficients.LOG_GAMMA, t)))
    root = p.power(large, large * 0.5 - 0.25)
    stirling = root * p.exp(-large) * math.sqrt(2 * math.pi)
    return p.where(is_large, stirling, steps) * near_one, p.where(is_large, root, 1)


@decomposition(p.gamma)
@in_float64
def gamma(x: Node) -> Node:
    is_reflected, whole = x < -0.5, p.rint(x)
    first, second = _gamma_factors(p.where(is_reflected, -x, x))
    sine = _sine_over_pi(x - whole)
    reflected = -1 / (x * p.where(is_odd(whole), -sine, sine)) / first / second
    return p.where(is_reflected, p.where(p.equal(x, whole), math.nan, reflected), first * second)


def _digamma_of_positive(x: Node) -> Node:
    """A series for large `x`; else one between 1 and 2, reached by `digamma(x + 1) = digamma(x) + 1 / x`."""
    whole = p.floor(x)
    fraction = x - whole
    above, below = p.constant(0, x.dtype), p.constant(1, x.dtype)  # the steps, as one quotient
    for n in range(1, math.floor(STIRLING_FROM)):
        is_taken, step = whole > n, fraction + n
        above = p.where(is_taken, p.mul_add(above, step, below), above)
        below = p.where(is_taken, below * step, below)
    steps = p.where(whole < 1, -1, above) / p.where(whole < 1, x, below)
    zero, rest = coefficients.DIGAMMA_ZERO
    small = p.mul_add(fraction - (zero - 1) - rest, fitted(coefficients.DIGAMMA, fraction - 0.5), steps)
    inverse = 1 / x
    tail = p.mul_add(inverse, fitted(coefficients.DIGAMMA_TAIL, inverse * inverse), 0.5)
    return p.where(x >= STIRLING_FROM, p.log(x) - inverse * tail, small)


@decomposition(p.digamma)
@in_float64
def digamma(x: Node) -> Node:
    direct = _digamma_of_positive(p.where(x < 0, 1 - x, x))
    offset = x - p.rint(x)
    cotangent = math.pi * _sine_over_pi(0.5 - abs(offset)) / _sine_over_pi(offset)
    return p.where(x < 0, p.where(p.equal(offset, 0), math.nan, direct - cotangent), direct)
