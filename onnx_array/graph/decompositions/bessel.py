"""Bessel functions of orders 0 and 1: a polynomial near 0, and one in about `1 / x` further out."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import fitted, in_float64
from .registry import decomposition

_WAVES_FROM, _GROWTH_FROM, _DECAY_FROM = 4, 8, 1


@dataclasses.dataclass(frozen=True)
class _Order:
    n: int

    def _fitted(self, name: str, t: Node) -> Node:
        table: Mapping[int, Sequence[float]] = getattr(coefficients, name.format(self.n))
        return fitted(table, t)

    def _with_parity(self, value: Node, x: Node) -> Node:
        """`value` is the function at `abs(x)`. Those of order 1 are odd."""
        return p.where(p.signbit(x), -value, value) if self.n else value

    def _waves(self, x: Node) -> tuple[Node, Node]:
        """J and Y by Hankel's expansions. Their phase is `x` less an odd multiple of pi/4."""
        t, cosine, sine = 32 / (x * x) - 1, p.cos(x), p.sin(x)
        cosine, sine = (sine - cosine, -(sine + cosine)) if self.n else (cosine + sine, sine - cosine)
        along, across, root = self._fitted("HANKEL_P{}", t), self._fitted("HANKEL_Q{}", t) / x, p.sqrt(x)
        return (along * cosine - across * sine) / root, (along * sine + across * cosine) / root

    def _near_j(self, x: Node) -> Node:
        series = self._fitted("J{}", x * x * 0.125 - 1)
        return x * series if self.n else p.mul_add(x * x, series, 1)

    def _near_i(self, x: Node) -> Node:
        series = p.mul_add(x * x, self._fitted("I{}", x * x), 1)
        return x * 0.5 * series if self.n else series

    def j(self, x: Node) -> Node:
        size = abs(x)
        return self._with_parity(p.where(size < _WAVES_FROM, self._near_j(size), self._waves(size)[0]), x)

    def y(self, x: Node) -> Node:
        singular, series = p.log(x) * self._near_j(x) * (2 / math.pi), self._fitted("Y{}", x * x * 0.125 - 1)
        near = singular + x * series - (2 / math.pi) / x if self.n else singular + series
        return p.where(p.equal(x, 0), -math.inf, p.where(x < _WAVES_FROM, near, self._waves(x)[1]))

    def scaled_i(self, x: Node) -> Node:
        size = abs(x)
        far = self._fitted("I{}_TAIL", 16 / size - 1) / p.sqrt(size)
        return self._with_parity(p.where(size < _GROWTH_FROM, self._near_i(size) * p.exp(-size), far), x)

    def scaled_k(self, x: Node) -> Node:
        singular, series = p.log(x) * self._near_i(x), self._fitted("K{}", x * x * 2 - 1)
        near = singular + x * series + 1 / x if self.n else series - singular
        far = self._fitted("K{}_TAIL", 4 / (x + 1) - 1) / p.sqrt(x)
        return p.where(p.equal(x, 0), math.inf, p.where(x < _DECAY_FROM, near * p.exp(x), far))


for _order, _ops in (_Order(0), (p.j0, p.y0, p.i0e, p.k0e)), (_Order(1), (p.j1, p.y1, p.i1e, p.k1e)):
    for _op, _rule in zip(_ops, (_order.j, _order.y, _order.scaled_i, _order.scaled_k)):
        decomposition(_op)(in_float64(_rule))
