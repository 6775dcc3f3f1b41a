"""Ratios of gamma functions and powers, in float64, with the large terms of Stirling's formula cancelled.

This is the saddle-point form in Loader, "Fast and accurate computation of binomial probabilities" (2000).
"""

from __future__ import annotations

import math

from ...graph import primitives as p
from ...graph.decompositions import coefficients
from ...graph.decompositions.floats import choose, fitted
from ...graph.decompositions.gamma import STIRLING_FROM, is_odd
from ...graph.node import Node
from ...graph.primitives.derivatives import differentiated_as

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_ATANH_SERIES = [2 / (2 * n + 3) for n in range(17)]  # enough within 1/3 of 0


def is_whole(x: Node) -> Node:
    return p.equal(x, p.floor(x))


def is_pole(x: Node) -> Node:
    return (x <= 0) & is_whole(x) & (x > -math.inf)


def gamma_sign(x: Node) -> Node:
    return choose((x < 0) & is_odd(p.floor(x)), -1, 1, x)


def remainder(a: Node) -> Node:
    """`gammaln(a)` less Stirling's formula."""
    series = fitted(coefficients.STIRLING, 1 / (a * a)) / a
    return p.where(a < STIRLING_FROM, p.gammaln(a) - (a - 0.5) * p.log(a) + a - _LOG_ROOT_TWO_PI, series)


def deviance(a: Node, x: Node, gap: Node) -> Node:
    """`gap - a * log(x / a)`, where `gap` is `x - a`."""
    s, ratio = gap / (x + a), x / a
    near = s * (gap - a * s * s * p.polynomial(s * s, _ATANH_SERIES))
    is_in_range = (ratio > 1e-300) & (ratio < 1e300)
    logarithm = p.log(p.where(is_in_range, ratio, x)) - p.where(is_in_range, 0, p.log(a))
    return p.where((abs(s) < 1 / 3) & (x + a < math.inf), near, gap - a * logarithm)


def gamma_density(a: Node, x: Node) -> Node:
    """`x**a * exp(-x) / gamma(a)`."""
    return p.exp(p.log(a) * 0.5 - _LOG_ROOT_TWO_PI - remainder(a) - deviance(a, x, x - a))


def log_beta_density(a: Node, b: Node, x: Node, y: Node) -> Node:
    """The logarithm of `x**a * y**b / beta(a, b)`, where `y` is `1 - x`."""
    total, gap = a + b, b * x - a * y
    scale = p.log(a / total * b) * 0.5 - _LOG_ROOT_TWO_PI + remainder(total) - remainder(a) - remainder(b)
    return scale - deviance(a, total * x, gap) - deviance(b, total * y, -gap)


def _log_rising(z: Node, m: Node) -> Node:
    """`gammaln(z + m) - gammaln(z)`."""
    total = z + m
    growth = p.where(m > -0.5 * z, p.log1p(m / z), p.log(total / z))
    large = (z - 0.5) * growth + m * (p.log(total) - 1) + remainder(total) - remainder(z)
    is_large = (z >= STIRLING_FROM) & (total > 0) & (total < math.inf)
    return p.where(is_large, large, p.gammaln(total) - p.gammaln(z))


def betaln(a: Node, b: Node) -> Node:
    small, large = p.minimum(a, b), p.maximum(a, b)
    # At a pole that the denominator's cancels, the limit is the function at the mirrored argument.
    is_mirrored = is_pole(small) & (large > 0) & is_whole(large) & (small + large <= 0)
    small, large = p.where(is_mirrored, large, small), p.where(is_mirrored, 1 - small - large, large)
    small, large = p.minimum(small, large), p.maximum(small, large)
    total = small + large
    rest = _LOG_ROOT_TWO_PI + remainder(small) + remainder(large) - remainder(total)
    both_large = (small - 0.5) * p.log(small / total) - large * p.log1p(small / large) - p.log(large) * 0.5
    value = p.where(small < STIRLING_FROM, p.gammaln(small) - _log_rising(large, small), both_large + rest)
    at_infinity = choose(small > 0, -math.inf, math.inf, small)
    value = p.where(p.equal(large, math.inf) & (small < math.inf), at_infinity, value)
    is_infinite = (is_pole(a) | is_pole(b) | p.equal(a, -math.inf) | p.equal(b, -math.inf)) & ~is_mirrored
    return p.where(is_infinite, math.inf, value)


def _poch_near_pole(z: Node, m: Node) -> Node:
    """By the reflection formula, whose factors are finite where `gamma(z)` is not and the function is 0."""
    pole = p.rint(z)
    sine = choose(is_odd(pole), -1, 1, z) * p.sin(math.pi * (z - pole)) / math.pi
    return sine * gamma_sign(z + m) * p.exp(p.gammaln(z + m) + p.gammaln(1 - z))


def poch(z: Node, m: Node) -> Node:
    is_mirrored = is_pole(z) & is_pole(z + m)
    sign = p.where(is_mirrored, choose(is_odd(m), -1, 1, m), gamma_sign(z) * gamma_sign(z + m))
    value = sign * p.exp(_log_rising(p.where(is_mirrored, 1 - z - m, z), m))
    smooth = p.where(is_pole(z) & ~is_mirrored, _poch_near_pole(z, m), value)
    value = p.where(is_mirrored, value, p.where(is_pole(z + m), math.inf, p.where(is_pole(z), 0, value)))
    value = p.where(p.equal(m, 0) | p.equal(z, math.inf), p.power(z, m), value)
    is_integer = is_whole(z) & is_whole(m) & (m >= 0) & (abs(value) < 2.0**44)
    return differentiated_as(p.where(is_integer, p.rint(value), value), smooth)
