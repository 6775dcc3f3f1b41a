"""The inverse trigonometric and hyperbolic functions.

The formulas are Kahan's: built from `sqrt(1 - z)` and `sqrt(1 + z)`, they get each cut and each signed zero
right without a case for it.
"""

from __future__ import annotations

import math

import numpy as np

from ... import primitives as p
from ...node import Node
from ..exponentials import LN2
from .arithmetic import sqrt
from .logarithms import log_magnitude
from .pairs import RULES, Pair, in_double, rule, select

_HUGE = 2.0**100  # from here on, 1 is nothing beside z


def _is_huge(z: Pair) -> Node:
    return (abs(z.real) > _HUGE) | (abs(z.imag) > _HUGE)


def _arcs(z: Pair) -> tuple[Node, Node, Node]:
    """Return the real parts of `arcsin(z)` and `arccos(z)`, and the size of their imaginary parts."""
    x, y = z.real, abs(z.imag)
    (a, b), (c, d) = sqrt(Pair(1 - x, y)), sqrt(Pair(1 + x, y))
    is_huge, on_imaginary_axis = _is_huge(z), p.equal(x, 0)
    arcsine = p.arctan2(x, p.where(is_huge, y, a * c + b * d))
    arccosine = p.arctan2(p.where(is_huge, y, a), p.where(is_huge, x, c))
    return (
        p.where(on_imaginary_axis, x, arcsine),
        p.where(on_imaginary_axis, math.pi / 2, p.where(is_huge, arccosine, arccosine + arccosine)),
        p.where(is_huge, log_magnitude(z) + LN2, p.arcsinh(a * d + b * c)),
    )


@rule(p.arcsin)
@in_double
def arcsin(z: Pair) -> Pair:
    angle, _, height = _arcs(z)
    return Pair(angle, p.copysign(height, z.imag))


@rule(p.arccos)
@in_double
def arccos(z: Pair) -> Pair:
    _, angle, height = _arcs(z)
    return Pair(angle, -p.copysign(height, z.imag))


@rule(p.arccosh)
@in_double
def arccosh(z: Pair) -> Pair:
    _, angle, height = _arcs(z)
    if np.isnan(np.arccosh(complex(0, math.nan)).imag):  # as in NumPy 2.2, by an older C standard
        angle = p.where(p.isnan(height), math.nan, angle)
    return Pair(height, p.copysign(angle, z.imag))


@rule(p.arctanh)
@in_double
def arctanh(z: Pair) -> Pair:
    x, y = abs(z.real), z.imag
    gap_squared = (1 - x) * (1 - x) + y * y
    is_at_pole = p.equal(x, 1) & (abs(y) < 1 / _HUGE)  # where `y * y` underflows
    near = Pair(
        p.where(is_at_pole, 0.5 * (LN2 - p.log(abs(y))), 0.25 * p.log1p(4 * x / gap_squared)),
        0.5 * p.arctan2(y + y, (1 - x) * (1 + x) - y * y),
    )
    half_size = p.hypot(x * 0.5, y * 0.5)
    far = Pair(
        p.where(p.isinf(half_size), 0, x * 0.25 / half_size / half_size),
        p.where(p.isnan(y) | p.isnan(half_size), math.nan, p.copysign(math.pi / 2, y)),
    )
    real, imag = select(_is_huge(z), far, near)
    return Pair(p.copysign(p.where(p.equal(x, 0), 0, real), z.real), imag)


RULES.add(p.arcsinh, lambda z: arcsin(z.times_i()).over_i())
RULES.add(p.arctan, lambda z: arctanh(z.times_i()).over_i())
