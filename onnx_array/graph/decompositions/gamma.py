"""The logarithm of the gamma function's magnitude."""

from __future__ import annotations

import functools
import math
import operator

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import fitted, in_float64, odd_series
from .registry import decomposition

_STIRLING_FROM = 7.5


@decomposition(p.gammaln, only="loops")
def gammaln(x: Node) -> Node:
    is_reflected = x < -0.5
    direct = _from_minus_half(p.where(is_reflected, -x, x))
    offset = x - p.rint(x)
    sine = odd_series(coefficients.SIN_PI, offset, offset * offset)
    reflected = p.where(p.equal(offset, 0), math.inf, -p.log(abs(x * sine)) - direct)
    return p.where(p.isinf(x), x, p.where(is_reflected, reflected, direct))


# The terms cancel in part, which onnxruntime's float32 Log is not accurate enough for.
decomposition(p.gammaln, only="onnx")(in_float64(gammaln))


def _from_minus_half(x: Node) -> Node:
    """Stirling's series for large `x`; else one around 2, reached by `gamma(x + 1) = x gamma(x)`."""
    whole = p.rint(x)
    t = x - whole
    steps_down = (p.where(whole > n, t + n, 1) for n in range(2, math.floor(_STIRLING_FROM)))
    steps_up = p.where(whole < 1, abs(p.mul_add(x, x, x)), x)
    is_large, is_below = x >= _STIRLING_FROM, whole < 2
    factors = p.where(is_below, steps_up, functools.reduce(operator.mul, steps_down))
    logarithm = p.log(p.where(is_large, x, factors))  # one serves both methods

    small = t * fitted(coefficients.LOG_GAMMA, t) + p.where(is_below, -logarithm, logarithm)
    inverse = 1 / x
    rest = p.mul_add(
        inverse, fitted(coefficients.STIRLING, inverse * inverse), (math.log(2 * math.pi) - 1) / 2
    )
    return p.where(is_large, p.mul_add(x - 0.5, logarithm - 1, rest), small)
