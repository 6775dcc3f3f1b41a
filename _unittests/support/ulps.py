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
class IRBuilder:
    name: str
    exact: Callable
    draw: Callable[[Sampler], list[np.ndarray]]
    cancelled: Callable = lambda result, *operands: 0
    """The size of the terms that cancel in a result. Where that is larger, errors are in its last place."""
    at_edges: Callable | None = None
    """Stands in for `model` where that is wrong."""

    @property
    def model(self) -> np.ufunc:
        return getattr(np, self.name, None) or getattr(scipy.special, self.name)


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


STANDARD = [
    IRBuilder("exp", _clamped(mp.exp), Sampler.exponents),
    IRBuilder("exp2", _clamped(lambda x: 2**x), lambda s: s.exponents(1)),
    IRBuilder("expm1", _clamped(mp.expm1), Sampler.exponents),
    IRBuilder("log", mp.log, Sampler.positive),
    IRBuilder("log2", lambda x: mp.log(x, 2), Sampler.positive),
    IRBuilder("log10", mp.log10, Sampler.positive),
    IRBuilder("log1p", mp.log1p, lambda s: [*s.within_one(), *s.positive()]),
    IRBuilder("sin", mp.sin, Sampler.angles),
    IRBuilder("cos", mp.cos, Sampler.angles),
    IRBuilder("tan", mp.tan, Sampler.angles),
    IRBuilder("arcsin", mp.asin, Sampler.within_one),
    IRBuilder("arccos", mp.acos, Sampler.within_one),
    IRBuilder("arctan", mp.atan, lambda s: s.line(20)),
    IRBuilder("arctan2", mp.atan2, Sampler.pairs),
    IRBuilder("sinh", _clamped(mp.sinh), Sampler.exponents),
    IRBuilder("cosh", _clamped(mp.cosh), Sampler.exponents),
    IRBuilder("tanh", _clamped(mp.tanh), lambda s: s.line(20)),
    IRBuilder("arcsinh", mp.asinh, lambda s: s.line(20)),
    IRBuilder("arccosh", mp.acosh, lambda s: [1 + x for x in (*s.positive(), s.small())]),
    IRBuilder("arctanh", mp.atanh, Sampler.within_one),
    IRBuilder("sqrt", mp.sqrt, Sampler.positive),
    IRBuilder("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), Sampler.line),
    IRBuilder("hypot", mp.hypot, Sampler.pairs),
    IRBuilder("power", _power, Sampler.powers),
    IRBuilder(
        "logaddexp",
        lambda a, b: max(a, b) + mp.log1p(mp.exp(max(-abs(a - b), -2000))),
        Sampler.log_terms,
        cancelled=lambda result, a, b: result - max(a, b),
    ),
]

SPECIAL = [
    IRBuilder("erf", _clamped(mp.erf), lambda s: s.line(7)),
    IRBuilder("erfc", _clamped(mp.erfc), lambda s: s.line(11, 28)),
    IRBuilder("erfinv", mp.erfinv, Sampler.within_one),
    IRBuilder("ndtr", _clamped(mp.ncdf), lambda s: s.line(15, 39)),
    IRBuilder("ndtri", _ndtri, Sampler.probabilities),
    IRBuilder(
        "expit", mp.sigmoid, lambda s: [s.uniform(-1, 1) * scale for scale in (1, 20, s.highest * 0.69)]
    ),
    IRBuilder("logit", lambda x: mp.log(x / (1 - x)), Sampler.probabilities),
    IRBuilder(
        "xlogy", lambda x, y: x * mp.log(y), lambda s: [np.stack([s.uniform(-9, 9), y]) for y in s.positive()]
    ),
    IRBuilder(
        "gammaln",
        lambda x: mp.loggamma(x).real,
        lambda s: [*s.positive(), *s.line(20), 2 + s.signs() * s.small()],
        cancelled=lambda result, x: 1 + abs(mp.loggamma(-x)) if x < 0 else 0,
        # SciPy overflows at subnormal arguments.
        at_edges=lambda x: np.where(abs(x) < 1e-30, -np.log(abs(x)), scipy.special.gammaln(x)),
    ),
]


class Reference:
    """Seeded arguments for a function, and the exact results."""

    def __init__(self, function: IRBuilder, dtype: np.dtype, count: int) -> None:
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
