"""Comparisons, in NumPy's order: by real part and then by imaginary part, and false with any NaN."""

from __future__ import annotations

from ... import primitives as p
from ...node import Node
from .pairs import Pair, rule, select


@rule(p.isnan)
def isnan(z: Pair) -> Node:
    return p.isnan(z.real) | p.isnan(z.imag)


@rule(p.equal)
def equal(z: Pair, w: Pair) -> Node:
    return p.equal(z.real, w.real) & p.equal(z.imag, w.imag)


def _precedes(z: Pair, w: Pair, on_a_tie: Node) -> Node:
    is_comparable = ~(p.isnan(z.imag) | p.isnan(w.imag))
    return ((z.real < w.real) & is_comparable) | (p.equal(z.real, w.real) & on_a_tie)


@rule(p.less)
def less(z: Pair, w: Pair) -> Node:
    return _precedes(z, w, z.imag < w.imag)


@rule(p.less_equal)
def less_equal(z: Pair, w: Pair) -> Node:
    return _precedes(z, w, z.imag <= w.imag)


@rule(p.maximum)
def maximum(z: Pair, w: Pair) -> Pair:
    return select(isnan(z) | less_equal(w, z), z, w)


@rule(p.minimum)
def minimum(z: Pair, w: Pair) -> Pair:
    return select(isnan(z) | less_equal(z, w), z, w)
