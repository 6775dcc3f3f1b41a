"""Random numbers in standard ONNX: NumPy's distributions, from a stream of our own.

It is SplitMix64 (Steele, Lea and Flood, 2014), in which each word is a hash of a counter, so that any
number of them can be computed at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT32, FLOAT64, INT64, ArrayType, Node
from ...graph.sizes import Shape
from ...tensors import JitTensor
from ..searching import searchsorted
from .states import WORD
from .streams import Parameters, Stream

_STEP = 0x9E3779B97F4A7C15
_HALF = 0xFFFFFFFF


def _hashed(z: Node) -> Node:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def state_from(seeds: Sequence[Node]) -> Node:
    """Return the state for some arrays of integers."""
    words = p.concat(*(p.reshape(p.cast(seed, WORD), (seed.size,)) for seed in seeds), axis=0)
    places = _hashed(p.cast(p.iota(words.shape[0]) + 1, WORD) * _STEP)
    return _hashed(p.reduce(_hashed(words + places), p.add, [0]))


def _high_product(a: Node, b: Node) -> Node:
    """The upper 64 bits of the 128 that `a * b` has."""
    middle = (a >> 32) * (b & _HALF) + (((a & _HALF) * (b & _HALF)) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((middle & _HALF) + (a & _HALF) * (b >> 32)) >> 32)


_FROM_UNIFORM: dict[str, Callable[..., Node]] = {
    "standard_normal": lambda u, **_: p.ndtri(u),
    "standard_exponential": lambda u, **_: -p.log(u),
    "standard_cauchy": lambda u: p.tan(math.pi * (u - 0.5)),
}


class PortableStream(Stream):
    def _words(self, shape: Shape) -> Node:
        count, before = sizes.product(shape), self.state.node
        self.state._write(JitTensor(before + p.cast(p.size(count), WORD) * _STEP))
        return p.reshape(_hashed(before + p.cast(p.iota(count), WORD) * _STEP), shape)

    def _inside_unit(self, shape: Shape) -> Node:
        return (p.cast(self._words(shape) >> 12, FLOAT64) + 0.5) * 2.0**-52

    def sample(self, method: str, parameters: Parameters, result: ArrayType, size: Shape | None) -> Node:
        dtype, shape = result
        if method == "random":
            bits = 24 if dtype == FLOAT32 else 53
            return p.cast(self._words(shape) >> (64 - bits), dtype) * 2.0**-bits
        if method in _FROM_UNIFORM:
            return p.cast(_FROM_UNIFORM[method](self._inside_unit(shape), **parameters), dtype)
        if method in ("integers", "randint"):
            return self._integers(
                parameters["low"], parameters["high"], bool(parameters.get("endpoint")), result
            )
        if method == "permutation":
            return p.argsort(self._inside_unit(shape), 0)
        if method == "choice":
            return self._choice(parameters["a"], parameters["p"], parameters["replace"], shape)
        raise located(
            TracingError(
                f"a model cannot draw from {method}. It can from uniform, normal and exponential "
                "distributions, and with integers, choice and permutation"
            )
        )

    def _integers(self, low: Any, high: Any, is_closed: bool, result: ArrayType) -> Node:
        """Scale 128 random bits to the range, which leaves no bias that could be measured."""
        limits = (
            (0, 1) if result.dtype.kind == "b" else (np.iinfo(result.dtype).min, np.iinfo(result.dtype).max)
        )
        first, last = JitTensor(low), JitTensor(high) if isinstance(high, Node) else high
        ok = (first <= last if is_closed else first < last) & (first >= limits[0])
        ok &= JitTensor(p.constant(True)) & (last <= limits[1] + (not is_closed))
        end = p.cast(high, WORD) if isinstance(high, Node) else p.constant(high % 2**64, WORD)
        span = end - p.cast(low, WORD) + int(is_closed)
        upper, lower = self._words(result.shape), self._words(result.shape)
        carry = upper * span + _high_product(lower, span) < upper * span
        offsets = p.where(p.equal(span, 0), upper, _high_product(upper, span) + p.cast(carry, WORD))
        values = p.cast(p.cast(low, WORD) + offsets, result.dtype)
        return p.require(values, ok.node, ValueError, "low >= high, or a bound is outside the dtype")

    def _choice(self, population: Node, chances: Node | None, replaces: bool, shape: Shape) -> Node:
        length, count = p.size_from(population), sizes.product(shape)
        if chances is None and replaces:
            return self._integers(p.constant(0), population, False, ArrayType(INT64, shape))
        weights = p.full((length,), 1, FLOAT64) if chances is None else _checked_chances(chances, length)
        if replaces:
            totals = JitTensor(p.cumulative(weights, p.add, 0))
            return searchsorted(totals / totals[-1], JitTensor(self._inside_unit(shape)), side="right").node
        # Sort exponential draws whose rates are the weights, and take the smallest.
        order = p.argsort(-p.log(self._inside_unit((length,))) / weights, 0)
        is_enough = p.reduce_all(p.cast(weights > 0, INT64), p.add) >= p.size(count)
        chosen = p.take(order, p.minimum(p.iota(count), population - 1), 0)
        return p.require(
            p.reshape(chosen, shape), is_enough, ValueError, "Cannot take a larger sample than population"
        )


def _checked_chances(chances: Node, length: Any) -> Node:
    tolerance = math.sqrt(np.finfo(chances.dtype if chances.dtype.kind == "f" else FLOAT64).eps)
    weights = p.reshape(p.cast(chances, FLOAT64), (length,))
    ok = (weights >= 0) & (abs(p.reduce_all(weights, p.add) - 1) <= tolerance)
    return p.require(weights, ok, ValueError, "Probabilities must not be negative, and must sum to 1")
