"""The regularised incomplete gamma and beta functions, in float64.

Each computes the tail that lies away from the mean, and the other as its complement. Continued fractions
serve small parameters and quadrature large ones, both with a fixed number of steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...graph import primitives as p
from ...graph.decompositions import coefficients
from ...graph.decompositions.floats import choose, fitted
from ...graph.node import FLOAT64, Node
from .rare import where_needed
from .stirling import gamma_density, log_beta_density

_LARGE = 30
_GAMMA_STEPS, _BETA_STEPS, _UNROLLED = 64, 80, 4
_NODES = 32
_NEGLIGIBLE = 40  # an integrand is cut off where it has fallen by this exponent
_EXP_SERIES = [1 / math.factorial(n) for n in range(2, 27)]  # enough within 2.5 of 0


class Tails(NamedTuple):
    lower: Node
    upper: Node


def _backwards(count: int, step: Callable[[Node, Node], Node], last: Node, *operands: Node) -> Node:
    """Apply `value = step(n, value)` for `n` from `count` down to 1."""

    def steps(index: Node, value: Node) -> list[Node]:
        first = count - _UNROLLED * p.cast(index, FLOAT64)
        for done in range(_UNROLLED):
            value = step(first - done, value)
        return [value]

    shape = p.common_shape([x.shape for x in (last, *operands)])
    return p.for_loop(count // _UNROLLED, steps, [p.broadcast(last, shape)])[0]


def _above_tangent(u: Node) -> Node:
    """`exp(u) - 1 - u`."""
    return u * u * p.polynomial(u, _EXP_SERIES)


def _decay_integral(slope: Node, curvature: Node, bend: Callable[[Node], Node]) -> Node:
    """Integrate `exp(-slope * u - bend(u))` from 0 on, where `bend` starts as `curvature * u**2 / 2`."""
    for _ in range(3):
        end = 2 * _NEGLIGIBLE / (slope + p.hypot(slope, p.sqrt(curvature) * math.sqrt(2 * _NEGLIGIBLE)))
        curvature = 2 * (bend(end) / end) / end
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)

    def step(index: Node, total: Node) -> list[Node]:
        node, weight = (p.take(p.constant(table), index, 0) for table in ((nodes + 1) / 2, weights / 2))
        return [p.mul_add(weight, p.exp(-slope * (node * end) - bend(node * end)), total)]

    return p.for_loop(_NODES, step, [p.full(end.shape, 0, FLOAT64)])[0] * end


def _tails(tail: Node, is_lower: Node) -> Tails:
    tail = p.minimum(tail, 1)
    return Tails(p.where(is_lower, tail, 1 - tail), p.where(is_lower, 1 - tail, tail))


def _with_edges(tails: Tails, is_zero: Node, is_one: Node, is_valid: Node) -> Tails:
    """Put in the lower tail's limits. Where both apply, it has none."""
    is_valid = is_valid & ~(is_zero & is_one)
    return Tails(
        p.where(is_valid, p.where(is_zero, 0, p.where(is_one, 1, tails.lower)), math.nan),
        p.where(is_valid, p.where(is_zero, 1, p.where(is_one, 0, tails.upper)), math.nan),
    )


def _upper_gamma_near_zero(a: Node, x: Node) -> Node:
    """For `a` below 1/2 and `x` below 2, where the lower tail may be too near 1 to subtract."""
    logarithm = a * (p.log(x) - fitted(coefficients.LOG_GAMMA, a)) + p.log1p(a)  # of x**a / gamma(1 + a)
    series = _backwards(24, lambda n, rest: (1 / (a + n) + rest) * x * (-1 / n), p.constant(0.0), a, x)
    return -p.expm1(logarithm) - p.exp(logarithm) * a * series


def gamma_tails(a: Node, x: Node) -> Tails:
    is_lower = x < p.maximum(a + 1, 2)

    def step(n: Node, rest: Node) -> Node:
        """One of the lower tail's series, or of Legendre's fraction for the upper."""
        quotient = p.where(is_lower, x * rest, n * (a - n)) / p.where(is_lower, a + n, rest)
        return p.where(is_lower, 1, (x - a) + (2 * n - 1)) + quotient

    def by_quadrature() -> Node:
        sign = choose(is_lower, -1, 1, x)
        return _decay_integral(sign * (x - a), x, lambda u: x * _above_tangent(sign * u))

    value = _backwards(_GAMMA_STEPS, step, p.where(is_lower, 1, x - a + (2 * _GAMMA_STEPS + 1)))
    factor = where_needed(
        a >= _LARGE, by_quadrature, p.where(is_lower, value, 1) / p.where(is_lower, a, value)
    )
    density = gamma_density(a, x)
    lower, upper = _tails(p.where(p.equal(density, 0), 0, density * factor), is_lower)
    upper = where_needed((a < 0.5) & is_lower, lambda: _upper_gamma_near_zero(a, x), upper)
    lower = p.where((a < 1e-3) & is_lower & (x > 1e-200), 1 - upper, lower)
    is_zero, is_one = p.equal(x, 0) | p.equal(a, math.inf), p.equal(a, 0) | p.equal(x, math.inf)
    is_zero, is_one = is_zero & ~(p.equal(a, 0) & (x > 0)), is_one & ~(p.equal(x, 0) & (a > 0))
    return _with_edges(Tails(lower, upper), is_zero, is_one, (a >= 0) & (x >= 0))


def _lower_beta(a: Node, b: Node, x: Node, y: Node, is_large: Node) -> Node:
    """The lower tail over `x**a * y**b / beta(a, b)`, for an `x` that is not much above the mean.

    The fraction is that of DiDonato and Morris (ACM algorithm 708), which does not cancel at the mean.
    """
    gap = a * y - b * x

    def denominator(m: Node) -> Node:
        rising = (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y))
        return m + p.where(m > 0, m * (b - m) * x / (a + (2 * m - 1)), 0) + rising

    def step(m: Node, rest: Node) -> Node:
        scale = 1 / (a + (2 * m - 1))
        numerator = (a + (m - 1)) * scale * ((a + b + (m - 1)) * x * scale) * (m * (b - m) * x)
        return denominator(m - 1) + numerator / rest

    def bend(u: Node) -> Node:
        return (a + b) * p.log1p(y * _above_tangent(x * u) + x * _above_tangent(-y * u))

    fraction = _backwards(_BETA_STEPS, step, denominator(p.constant(float(_BETA_STEPS))))
    return where_needed(is_large, lambda: _decay_integral(gap, (a + b) * x * y, bend), 1 / fraction)


def beta_tails(a: Node, b: Node, x: Node, y: Node) -> Tails:
    """`y` is `1 - x`, which a caller may know to more digits."""
    is_lower = (b + 1) * x < (a + 1) * y
    mirrored = (p.where(is_lower, *pair) for pair in ((a, b), (b, a), (x, y), (y, x)))
    factor = _lower_beta(*mirrored, p.minimum(a, b) >= _LARGE)  # type: ignore[call-arg]
    density = p.exp(log_beta_density(a, b, x, y))
    tails = _tails(p.where(p.equal(density, 0), 0, density * factor), is_lower)
    is_at_start, is_at_end = p.equal(a, 0) | p.equal(b, math.inf), p.equal(b, 0) | p.equal(a, math.inf)
    is_zero, is_one = p.equal(x, 0) | (is_at_end & (y > 0)), p.equal(y, 0) | (is_at_start & (x > 0))
    is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (y >= 0) & ~(p.equal(a, b) & is_at_start)
    return _with_edges(tails, is_zero & ~(is_at_start & is_at_end & (x > 0)), is_one, is_valid)
