"""arcsin, arccos, arctan and arctan2, from series that hold up to 1/2."""

from __future__ import annotations

import math

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import choose, odd_series
from .registry import decomposition


def _folded_arcsin(x: Node) -> tuple[Node, Node]:
    """Return whether `|x| > 1/2`, and there `arccos(|x|) / 2`, elsewhere `arcsin(|x|)`."""
    size = abs(x)
    is_steep = size > 0.5
    square = p.where(is_steep, p.mul_add(size, -0.5, 0.5), x * x)
    return is_steep, odd_series(coefficients.ARCSIN, p.where(is_steep, p.sqrt(square), size), square)


@decomposition(p.arcsin)
def arcsin(x: Node) -> Node:
    is_steep, angle = _folded_arcsin(x)
    return p.copysign(p.where(is_steep, p.mul_add(angle, -2, math.pi / 2), angle), x)


@decomposition(p.arccos)
def arccos(x: Node) -> Node:
    is_steep, angle = _folded_arcsin(x)
    signed = angle * choose(x < 0, -1, 1, x)
    return p.where(is_steep, p.mul_add(signed, 2, choose(x < 0, math.pi, 0, x)), math.pi / 2 - signed)


@decomposition(p.arctan)
def arctan(x: Node) -> Node:
    # Measure from the nearest of the horizontal, the diagonal and the vertical.
    size = abs(x)
    is_low, is_high = size < 0.5, size > 2
    rise = p.where(is_high, -1, size - choose(is_low, 0, 1, x))
    run = p.where(is_low, 1, size + choose(is_high, 0, 1, x))
    start = p.where(is_low, 0, choose(is_high, math.pi / 2, math.pi / 4, x))
    slope = rise / run
    return p.copysign(start + odd_series(coefficients.ARCTAN, slope, slope * slope), x)


@decomposition(p.arctan2)
def arctan2(y: Node, x: Node) -> Node:
    is_steep = abs(y) > abs(x)
    short, long = p.minimum(abs(x), abs(y)), p.maximum(abs(x), abs(y))
    is_diagonal = (short + short > long) | p.equal(short, math.inf)
    # From the diagonal the slope is (short - long) / (short + long); halving keeps that sum finite.
    scale = choose(is_diagonal & (long > 1), 0.5, 1, x)
    rise, run = short * scale, long * scale
    slope = (rise - p.where(is_diagonal, run, 0)) / (run + p.where(is_diagonal, rise, 0))
    slope = p.where(p.equal(short, long), 0, slope)  # two zeros or two infinities
    angle = choose(is_diagonal, math.pi / 4, 0, x) + odd_series(coefficients.ARCTAN, slope, slope * slope)
    is_left = p.signbit(x)
    axis = p.where(is_steep, math.pi / 2, choose(is_left, math.pi, 0, x))
    return p.copysign(p.mul_add(angle, choose(is_steep ^ is_left, -1, 1, x), axis), y)
