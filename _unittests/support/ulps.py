"""Measure errors against mpmath, in units in the last place. The accuracy benchmark uses this too."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping

import numpy as np
import scipy.special
from mpmath import MPContext

from support.paths import assert_same

mp = MPContext()
mp.prec = 120

Arrays = tuple[np.ndarray, ...]


class Sampler:
    """Draws `count` float64 values at a time, spread over what `dtype` can hold."""

    def __init__(self, dtype: np.dtype, count: int) -> None:
        self.limits, self.count, self.rng = np.finfo(dtype), count, np.random.default_rng(0)
        self.lowest, self.highest = self.limits.minexp - self.limits.nmant, self.limits.maxexp - 1e-3

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.count)

    def signs(self) -> np.ndarray:
        return self.rng.choice([-1.0, 1.0], self.count)

    def binades(self, low: float | None = None, high: float | None = None) -> np.ndarray:
        """Positive values with uniform exponents, by default from the least subnormal to the largest."""
        return 2 ** self.uniform(self.lowest if low is None else low, self.highest if high is None else high)

    def small(self) -> np.ndarray:
        return self.binades(-self.limits.nmant, 0)

    def line(self, *scales: float) -> list[np.ndarray]:
        wide = [self.signs() * self.binades(), self.signs() * self.small()]
        return [*wide, *(self.uniform(-scale, scale) for scale in (1, 3, *scales))]

    def exponents(self, doubling: float = math.log(2)) -> list[np.ndarray]:
        """Include the arguments at which an exponential turns subnormal, vanishes and overflows."""
        underflow = self.uniform(self.lowest - 2, self.limits.minexp + 2)
        overflow = self.uniform(self.highest - 2, self.highest + 2)
        return [*self.line(20, self.highest * doubling), underflow * doubling, overflow * doubling]

    def positive(self) -> list[np.ndarray]:
        return [self.binades(), self.uniform(0.5, 2), self.uniform(0, 20), 1 + self.signs() * self.small()]

    def probabilities(self) -> list[np.ndarray]:
        around_half = 0.5 + self.signs() * self.small() / 2
        return [self.binades(high=0), self.small(), self.uniform(0, 1), around_half, 1 - self.small()]

    def within_one(self) -> list[np.ndarray]:
        return [self.signs() * values for values in self.probabilities()]

    def angles(self) -> list[np.ndarray]:
        near_zeros = [np.rint(self.binades(0, high)) * (math.pi / 2) for high in (12, 30)]
        return [*self.line(100, 1e4, 3e6), *near_zeros]

    def pairs(self) -> list[np.ndarray]:
        """Pairs of unrelated sizes, and of like sizes."""
        sizes = [self.binades(), self.uniform(0, 3)]
        alike = [np.stack([size, size * self.uniform(0, 1) ** self.signs()]) for size in sizes]
        unrelated = np.stack([self.binades(), self.binades()])
        return [pair * np.stack([self.signs(), self.signs()]) for pair in (*alike, unrelated)]

    def powers(self) -> list[np.ndarray]:
        """Bases, with exponents that take them anywhere from underflow to overflow."""
        bases = [x.astype(self.limits.dtype).astype(float) for x in self.positive()]
        pairs = [np.stack([x, self.uniform(self.lowest - 2, self.highest + 2) / np.log2(x)]) for x in bases]
        return [*pairs, np.stack([self.uniform(-9, 9), np.rint(self.uniform(-30, 30))]), *self.pairs()]

    def log_terms(self) -> list[np.ndarray]:
        far_below = np.stack([self.signs() * self.binades(high=0), self.uniform(self.lowest, 0)])
        return [*self.pairs(), far_below]


@dataclasses.dataclass(frozen=True)
class Function:
    name: str
    exact: Callable
    draw: Callable[[Sampler], list[np.ndarray]]
    cancelled: Callable = lambda result, *operands: 0
    """The size of the terms that cancel in a result. Where that is larger, errors are in its last place."""
    at_edges: Callable | None = None
    """Stands in for `model` where that is wrong."""
    ulps: float = 8

    @property
    def model(self) -> np.ufunc:
        is_numpys = isinstance(getattr(np, self.name, None), np.ufunc)
        return getattr(np if is_numpys else scipy.special, self.name)


def _power(x, y):
    sign = -1 if x < 0 and y % 2 else 1
    return sign * mp.exp(min(max(y * mp.log(abs(x)), -1000), 1000))


def _clamped(function: Callable) -> Callable:
    """Spare mpmath the arguments at which every dtype has long overflowed or vanished."""
    return lambda x: function(min(max(x, -2000), 2000))


def _ndtri(probability):
    if probability >= 0.5:
        return mp.sqrt(2) * mp.erfinv(2 * probability - 1)
    start = scipy.special.ndtri(float(probability))
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / probability), (start, start * (1 + 1e-9)))


def _erfcx(x):
    return (
        mp.exp(min(x * x, 2000)) * mp.erfc(max(x, -50))
        if x < 40
        else mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi)
    )


def _log_ndtr(x):
    if x > -1:
        return mp.log1p(-mp.ncdf(max(-x, -50)))
    return mp.log(_erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def _betaln(a, b):
    with mp.workprec(400):
        return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _gamma_tail(is_lower: bool) -> Callable:
    return lambda a, x: mp.gammainc(a, *((0, x) if is_lower else (x,)), regularized=True)


def _lower_beta(a, b, x):
    with mp.workprec(300):
        if x > (a + 1) / (a + b + 2):
            return 1 - _lower_beta(b, a, 1 - x)
        series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
        return series * mp.exp(a * mp.log(x) + b * mp.log1p(-x) - _betaln(a, b)) / a


def _gamma_arguments(s: Sampler) -> list[np.ndarray]:
    shapes = s.binades(-20, 0), s.uniform(0, 40), s.binades(4, 12)
    near = [np.stack([a, abs(a + s.uniform(-6, 6) * np.sqrt(a + 0.3))]) for a in shapes]
    return [*near, np.stack([s.binades(-4, 6), s.binades(-20, 8)])]


def _beta_arguments(s: Sampler) -> list[np.ndarray]:
    rows = []
    for high_a, high_b in (3, 3), (4, 16), (16, 4), (10, 10):
        a, b = s.binades(-4 if min(high_a, high_b) < 10 else 4, high_a), s.binades(-4, high_b)
        odds = a / b * np.exp(s.uniform(-5, 5) * np.sqrt(1 / (a + 0.5) + 1 / (b + 0.5)))
        rows.append(np.stack([a, b, odds / (1 + odds)]))
    return rows


def _magnified(result, *operands):
    """A tail is the exponential of a rounded number, whose error grows with that number."""
    return result * (1 - mp.log(result)) if result else 0


def _beta_magnified(result, a, b, x):
    """Rounding `1 - x` also moves a tail, by as many of its widths as the root of the smaller parameter."""
    return _magnified(result) * (1 + mp.sqrt(min(a, b)) / 4)


def _bessel(name: str) -> Function:
    kind, order, is_scaled = name[0], int(name[1]), name.endswith("e")
    plain = getattr(mp, f"bessel{kind}")

    def exact(x):
        return plain(order, x) * (mp.exp(x if kind == "k" else -abs(x)) if is_scaled else 1)

    def draw(s: Sampler) -> list[np.ndarray]:
        far = s.binades(3, 40) if is_scaled or kind in "jy" else s.uniform(0, s.highest * 0.69)
        sizes = [s.binades(s.limits.minexp + 1, 0), s.uniform(0, 4.5), s.uniform(0, 12), far]
        return [x * s.signs() for x in sizes] if kind in "ij" else sizes

    def amplitude(result, x):
        return mp.sqrt(2 / (mp.pi * abs(x))) if kind in "jy" and abs(x) > 0.8 else 0

    return Function(name, exact, draw, amplitude, ulps=12)


STANDARD = [
    Function("exp", _clamped(mp.exp), Sampler.exponents),
    Function("exp2", _clamped(lambda x: 2**x), lambda s: s.exponents(1)),
    Function("expm1", _clamped(mp.expm1), Sampler.exponents),
    Function("log", mp.log, Sampler.positive),
    Function("log2", lambda x: mp.log(x, 2), Sampler.positive),
    Function("log10", mp.log10, Sampler.positive),
    Function("log1p", mp.log1p, lambda s: [*s.within_one(), *s.positive()]),
    Function("sin", mp.sin, Sampler.angles),
    Function("cos", mp.cos, Sampler.angles),
    Function("tan", mp.tan, Sampler.angles),
    Function("arcsin", mp.asin, Sampler.within_one),
    Function("arccos", mp.acos, Sampler.within_one),
    Function("arctan", mp.atan, lambda s: s.line(20)),
    Function("arctan2", mp.atan2, Sampler.pairs),
    Function("sinh", _clamped(mp.sinh), Sampler.exponents),
    Function("cosh", _clamped(mp.cosh), Sampler.exponents),
    Function("tanh", _clamped(mp.tanh), lambda s: s.line(20)),
    Function("arcsinh", mp.asinh, lambda s: s.line(20)),
    Function("arccosh", mp.acosh, lambda s: [1 + x for x in (*s.positive(), s.small())]),
    Function("arctanh", mp.atanh, Sampler.within_one),
    Function("sqrt", mp.sqrt, Sampler.positive),
    Function("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), Sampler.line),
    Function("hypot", mp.hypot, Sampler.pairs),
    Function("power", _power, Sampler.powers),
    Function(
        "logaddexp",
        lambda a, b: max(a, b) + mp.log1p(mp.exp(max(-abs(a - b), -2000))),
        Sampler.log_terms,
        cancelled=lambda result, a, b: result - max(a, b),
    ),
]

SPECIAL = [
    Function("erf", _clamped(mp.erf), lambda s: s.line(7)),
    Function("erfc", _clamped(mp.erfc), lambda s: s.line(11, 28)),
    Function("erfinv", mp.erfinv, Sampler.within_one),
    Function("ndtr", _clamped(mp.ncdf), lambda s: s.line(15, 39)),
    Function("ndtri", _ndtri, Sampler.probabilities),
    Function(
        "expit", mp.sigmoid, lambda s: [s.uniform(-1, 1) * scale for scale in (1, 20, s.highest * 0.69)]
    ),
    Function("logit", lambda x: mp.log(x / (1 - x)), Sampler.probabilities),
    Function(
        "xlogy", lambda x, y: x * mp.log(y), lambda s: [np.stack([s.uniform(-9, 9), y]) for y in s.positive()]
    ),
    Function(
        "gammaln",
        lambda x: mp.loggamma(x).real,
        lambda s: [*s.positive(), *s.line(20), 2 + s.signs() * s.small()],
        cancelled=lambda result, x: 1 + abs(mp.loggamma(-x)) if x < 0 else 0,
        # SciPy overflows at subnormal arguments.
        at_edges=lambda x: np.where(abs(x) < 1e-30, -np.log(abs(x)), scipy.special.gammaln(x)),
    ),
]

FURTHER = [
    Function("gamma", mp.gamma, lambda s: [s.small(), *(s.uniform(-x, x) for x in (3, 25, 185))], ulps=12),
    Function(
        "digamma",
        mp.digamma,
        lambda s: [*s.positive(), s.uniform(-20, 0), 1.4616321449683622 + s.signs() * s.small()],
        cancelled=lambda result, x: 2 + abs(mp.digamma(1 - x)) if x < 0 else 0,
    ),
    Function("erfcx", _erfcx, lambda s: s.line(11, 28, 60)),
    Function("log_ndtr", _log_ndtr, lambda s: s.line(15, 39)),
    Function(
        "betaln",
        _betaln,
        lambda s: [np.stack([s.binades(-high, high), s.binades(-high, high)]) for high in (4, 12, 60)],
        cancelled=lambda result, a, b: 4 + abs(mp.loggamma(min(a, b, 8))),
        ulps=16,
    ),
    Function("gammainc", _gamma_tail(True), _gamma_arguments, _magnified, ulps=64),
    Function("gammaincc", _gamma_tail(False), _gamma_arguments, _magnified, ulps=64),
    Function("betainc", _lower_beta, _beta_arguments, _beta_magnified, ulps=256),
    Function(
        "betaincc",
        lambda a, b, x: _lower_beta(b, a, mp.fsub(1, x, exact=True)),
        _beta_arguments,
        _beta_magnified,
        ulps=256,
    ),
    *map(_bessel, "j0 j1 y0 y1 i0 i1 i0e i1e k0 k1 k0e k1e".split()),
]
"""Special functions that are computed in float64 whatever their dtype."""


class Reference:
    """Seeded arguments for a function, and the exact results."""

    def __init__(self, function: Function, dtype: np.dtype, count: int) -> None:
        with np.errstate(all="ignore"):
            drawn = np.atleast_2d(np.concatenate(function.draw(Sampler(dtype, count)), axis=-1)).astype(dtype)
            rough = function.model(*drawn.astype(float))
        # Poles, and arguments outside the domain, are compared with NumPy instead.
        is_pole = (
            np.isinf(rough) & (function.model.nin == 1) & (drawn[0] <= 1) & (drawn[0] == np.rint(drawn[0]))
        )
        is_regular = np.isfinite(drawn).all(axis=0) & drawn.all(axis=0) & ~np.isnan(rough) & ~is_pole
        self.operands: Arrays = tuple(np.ascontiguousarray(drawn[:, is_regular]))
        self.function, self.limits = function, np.finfo(dtype)
        rows = [[mp.mpf(float(x)) for x in row] for row in zip(*self.operands)]
        self.exact = [function.exact(*row) for row in rows]
        self.units = [
            self._unit(max(abs(y), function.cancelled(y, *row))) for y, row in zip(self.exact, rows)
        ]

    def _unit(self, size):
        exponent = mp.frexp(size)[1] - 1 if size else self.limits.minexp
        return mp.ldexp(1, min(max(exponent, self.limits.minexp), self.limits.maxexp - 1) - self.limits.nmant)

    def errors(self, results: np.ndarray) -> np.ndarray:
        """Return each result's error. Infinity counts as the number after the largest finite one."""
        ceiling = mp.ldexp(1, self.limits.maxexp)

        def error(result, exact, unit) -> float:
            if math.isnan(result):
                return math.inf
            result, exact = (min(max(value, -ceiling), ceiling) for value in (mp.mpf(result), exact))
            return float(abs(result - exact) / unit)

        return np.array([error(*row) for row in zip(results.tolist(), self.exact, self.units, strict=True)])


def edge_operands(dtype: np.dtype, arity: int) -> Arrays:
    """Return every combination of zeros, infinities, NaN, the ends of the range and a few plain numbers."""
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, 0.5, 1, 2, 3, 2.0**24, limits.max, np.inf]
    values = np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    return tuple(grid.ravel() for grid in np.meshgrid(*[values] * arity))


def assert_accurate(
    subject: Callable, reference: Reference, runners: Mapping[str, Callable], ulps: float
) -> None:
    """Hold `subject` against mpmath, and at the edges against NumPy or SciPy, on each of `runners`."""
    function = reference.function
    edges = edge_operands(reference.limits.dtype, function.model.nin)
    with np.errstate(all="ignore"):
        expected = (function.at_edges or function.model)(*edges)
    is_special = ~np.isfinite(expected) | np.isin(expected, (-1, 0, 1))
    operands = [np.concatenate(parts) for parts in zip(edges, reference.operands)]
    for path, run in runners.items():
        (results,) = run(lambda *arrays: subject(*arrays), *operands)
        at_edges, errors = results[: expected.size], reference.errors(results[expected.size :])
        worst = [x[errors.argmax()] for x in reference.operands]
        assert errors.max() <= ulps, f"{path}: {errors.max():.3g} ULP at {worst}"
        assert_same(at_edges, expected, ulps, label=path)
        assert_same(at_edges[is_special], expected[is_special], ulps=0, label=path)
