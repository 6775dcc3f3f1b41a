"""Householder reflections and the QR factorisation, with LAPACK's signs and storage."""

from __future__ import annotations

from typing import Any, NamedTuple

from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import Node
from . import stacks as s


class Reflection(NamedTuple):
    """The unitary matrix `H = I - tau * v @ adjoint(v)`."""

    v: Node
    tau: Node

    def before(self, a: Node) -> Node:
        """`H @ a`"""
        return a - (self.tau * self.v) * p.matmul(s.adjoint(self.v), a)

    def after(self, a: Node) -> Node:
        """`a @ H`"""
        return a - p.matmul(a, self.v) * (self.tau * s.adjoint(self.v))

    @property
    def inverse(self) -> Reflection:
        return Reflection(self.v, p.conjugate(self.tau))


def annihilating(x: Node, k: Node) -> tuple[Reflection, Node]:
    """Return the reflection whose inverse zeroes column `x` below row `k`, and that row's new value."""
    rows = s.row_numbers(x)
    x = p.where(rows >= k, x, 0)
    scale = s.or_one(s.largest(x, 1))
    scaled = s.over(x, scale)
    head, tail = s.row(scaled, k), p.where(rows > k, scaled, 0)
    is_done = p.equal(s.largest(p.where(rows > k, x, x - p.cast(s.real(x), x.dtype)), 1), 0)
    length = -p.copysign(p.sqrt(s.total(s.squared_modulus(scaled), 1)), s.real(head))
    gap = p.where(is_done, 1, head - p.cast(length, x.dtype))
    reflection = Reflection(
        p.where(p.equal(rows, k), 1, tail / gap), p.where(is_done, 0, s.over(gap, -length))
    )
    return reflection, p.where(is_done, s.row(x, k), p.cast(length * scale, x.dtype))


def _triangularise(a: Node) -> list[Node]:
    """Return R with each reflection's `v` below its diagonal, and a row of their `tau`."""
    rows, columns = s.row_numbers(a), s.column_numbers(a)
    steps = sizes.minimum(*a.shape[1:])

    def step(k: Node, a: Node, taus: Node) -> list[Node]:
        reflection, head = annihilating(s.column(a, k), k)
        stored = p.where(rows > k, reflection.v, p.where(p.equal(rows, k), head, s.column(a, k)))
        a = p.where(columns > k, reflection.inverse.before(a), p.where(p.equal(columns, k), stored, a))
        return [a, p.where(p.equal(s.column_numbers(taus), k), reflection.tau, taus)]

    return s.repeat(steps, step, [a, p.full((a.shape[0], 1, steps), 0, a.dtype)])


def _product_of_reflections(packed: Node, taus: Node, width: Any) -> Node:
    rows, steps = s.row_numbers(packed), taus.shape[2]

    def step(done: Node, q: Node) -> list[Node]:
        k = p.size(steps - 1) - done
        v = p.where(rows > k, s.column(packed, k), p.cast(p.equal(rows, k), q.dtype))
        return [Reflection(v, s.column(taus, k)).before(q)]

    return s.repeat(steps, step, [s.identities(packed, packed.shape[1], width)])[0]


def qr(a: Node, mode: str) -> list[Node]:
    packed, taus = _triangularise(a)
    if mode == "raw":
        return [s.transposed(packed), taus]
    inner = a.shape[1] if mode == "complete" else taus.shape[2]
    r = s.upper_triangle(s.corner(packed, inner, a.shape[2]))
    return [r] if mode == "r" else [_product_of_reflections(packed, taus, inner), r]
