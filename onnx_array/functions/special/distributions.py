"""The distribution functions and densities on which `scipy.stats` is written, in float64."""

from __future__ import annotations

import math

from ...graph import primitives as p
from ...graph.decompositions.floats import choose
from ...graph.node import Node
from ...graph.primitives.derivatives import differentiated_as
from .incomplete import Tails, beta_tails, gamma_tails
from .rare import where_needed
from .stirling import log_beta_density


def _only(is_valid: Node, tails: Tails) -> Tails:
    return Tails(*(p.where(is_valid, tail, math.nan) for tail in tails))


def _is_probability(x: Node) -> Node:
    return (x >= 0) & (x <= 1)


def chi_squared(freedom: Node, x: Node) -> Tails:
    return gamma_tails(freedom * 0.5, x * 0.5)


def poisson(k: Node, mean: Node) -> Tails:
    return _only(k >= 0, Tails(*gamma_tails(p.floor(k) + 1, mean)[::-1]))


def _by_odds(a: Node, b: Node, odds: Node) -> Tails:
    return beta_tails(a, b, 1 / (1 + 1 / odds), 1 / (1 + odds))


def fisher(above: Node, below: Node, x: Node) -> Tails:
    lower, upper = _only(p.isfinite(above + below), _by_odds(above * 0.5, below * 0.5, above * x / below))
    tails = Tails(p.where(p.isinf(x), 1, lower), p.where(p.isinf(x), 0, upper))
    return _only((above > 0) & (below > 0) & (x >= 0), tails)


def student(freedom: Node, t: Node) -> Node:
    tail = 0.5 * _by_odds(p.constant(0.5), freedom * 0.5, t * t / freedom).upper
    value = p.where(freedom > 0, p.where(t > 0, 1 - tail, tail), math.nan)
    # The tail is a function of `t * t`, which hides the slope at 0.
    peak = p.exp(p.gammaln((freedom + 1) / 2) - p.gammaln(freedom / 2)) / p.sqrt(freedom * math.pi)
    value = differentiated_as(value, p.where(p.equal(t, 0), peak * t, value))
    return where_needed(p.equal(freedom, math.inf), lambda: p.ndtr(t), value)


def binomial(k: Node, n: Node, chance: Node) -> Tails:
    upper, lower = beta_tails(k + 1, n - k, chance, 1 - chance)
    is_certain = p.equal(k, n) | p.equal(chance, 0)
    tails = Tails(p.where(is_certain, 1, lower), p.where(is_certain, 0, upper))
    return _only((k >= 0) & (k <= n) & _is_probability(chance), tails)


def negative_binomial(k: Node, n: Node, chance: Node) -> Tails:
    return _only((k >= 0) & (n > 0), beta_tails(n, k + 1, chance, 1 - chance))


def beta_pdf(x: Node, a: Node, b: Node) -> Node:
    def at_end(own: Node, other: Node) -> Node:
        return p.where(p.equal(own, 1), other, choose(own < 1, math.inf, 0, own))

    inside = p.exp(log_beta_density(a, b, x, 1 - x) - p.log(x * (1 - x)))
    value = p.where(p.equal(x, 0), at_end(a, b), p.where(p.equal(x, 1), at_end(b, a), inside))
    return p.where((a > 0) & (b > 0) & _is_probability(x), value, math.nan)


def binomial_pmf(k: Node, n: Node, chance: Node) -> Node:
    value = beta_pdf(chance, k + 1, n - k + 1) / (n + 1)
    return p.where((k >= 0) & (k <= n), value, math.nan)


def negative_binomial_pmf(k: Node, n: Node, chance: Node) -> Node:
    return p.where(k >= 0, beta_pdf(chance, n, k + 1) * chance / (n + k), math.nan)
