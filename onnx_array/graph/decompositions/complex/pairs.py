"""A complex value as two real nodes, and the table of rules on such pairs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ... import primitives as p
from ...node import FLOAT64, Node
from ...rules import RuleTable

RULES: RuleTable[Callable[..., Any]] = RuleTable("complex numbers", lambda op, kind: kind == "c")
"""For each primitive, `rule(*inputs, **params)`, with a `Pair` for each complex operand or result."""
rule = RULES.register


@dataclasses.dataclass(frozen=True)
class Pair:
    real: Node
    imag: Node

    def __iter__(self) -> Iterator[Node]:
        return iter((self.real, self.imag))

    def map(self, function: Callable[..., Node], *args: Any, **kwargs: Any) -> Pair:
        return Pair(function(self.real, *args, **kwargs), function(self.imag, *args, **kwargs))

    def __neg__(self) -> Pair:
        return self.map(p.negative)

    def __add__(self, other: Pair) -> Pair:
        return Pair(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Pair) -> Pair:
        return Pair(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Pair) -> Pair:
        (a, b), (c, d) = self, other
        return Pair(a * c - b * d, a * d + b * c)

    def scaled(self, factor: Node | float) -> Pair:
        return self.map(p.multiply, factor)

    def conjugate(self) -> Pair:
        return Pair(self.real, -self.imag)

    def times_i(self) -> Pair:
        return Pair(-self.imag, self.real)

    def over_i(self) -> Pair:
        return Pair(self.imag, -self.real)

    def constant(self, real: float, imag: float) -> Pair:
        """Return a scalar of this pair's dtype."""
        return Pair(p.constant(real, self.real.dtype), p.constant(imag, self.real.dtype))


def pack(z: Pair) -> Node:
    """Join the parts along a new last axis."""
    return p.concat(*z.map(p.reshape, (*z.real.shape, 1)), axis=z.real.ndim)


def unpack(packed: Node) -> Pair:
    return Pair(*(p.reshape(p.slice_axis(packed, -1, index, 1), packed.shape[:-1]) for index in (0, 1)))


@rule(p.where)
def select(condition: Node, if_true: Pair, if_false: Pair) -> Pair:
    return Pair(*(p.where(condition, a, b) for a, b in zip(if_true, if_false)))


def in_double(function: Callable[..., Pair]) -> Callable[..., Pair]:
    """Make `function` compute in complex128 whatever its operands' dtype."""

    @functools.wraps(function)
    def widened(*operands: Pair) -> Pair:
        return function(*(z.map(p.cast, FLOAT64) for z in operands)).map(p.cast, operands[0].real.dtype)

    return widened
