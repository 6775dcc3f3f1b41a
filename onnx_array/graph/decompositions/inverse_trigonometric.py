"""arcsin, arccos, arctan and arctan2, from series that hold up to 1/2."""

from __future__ import annotations

import math

import numpy as np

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


@decomposition(p.arcsin, only="loops")
def arcsin(x: Node) -> Node:
    is_steep, angle = _folded_arcsin(x)
    return p.copysign(p.where(is_steep, p.mul_add(angle, -2, math.pi / 2), angle), x)


@decomposition(p.arccos, only="loops")
def arccos(x: Node) -> Node:
    is_steep, angle = _folded_arcsin(x)
    signed = angle * choose(x < 0, -1, 1, x)
    return p.where(is_steep, p.mul_add(signed, 2, choose(x < 0, math.pi, 0, x)), math.pi / 2 - signed)


@decomposition(p.arctan, only="loops")
def arctan(x: Node) -> Node:
    # Measure from the nearest of the horizontal, the diagonal and the vertical.
    size = abs(x)
    is_low, is_high = size < 0.5, size > 2
    rise = p.where(is_high, -1, size - choose(is_low, 0, 1, x))
    run = p.where(is_low, 1, size + choose(is_high, 0, 1, x))
    start = p.where(is_low, 0, choose(is_high, math.pi / 2, math.pi / 4, x))
    slope = rise / run
    return p.copysign(start + odd_series(coefficients.ARCTAN, slope, slope * slope), x)


# In a model, choosing between two arrays costs as much as thirty products, so these multiply by 0 or 1.


def _blended_arcsin(x: Node) -> tuple[Node, Node]:
    """`_folded_arcsin`, with the flag as a number. Its two arguments meet at 1/2."""
    size = abs(x)
    gap = p.mul_add(size, -0.5, 0.5)
    root, square = p.minimum(size, p.sqrt(gap)), p.minimum(x * x, gap)
    return p.cast(size > 0.5, x.dtype), odd_series(coefficients.ARCSIN, root, square)


def _sign(x: Node) -> Node:
    """1 or -1, for a zero too."""
    return p.clamp(x + 1 / x, -1, 1)


@decomposition(p.arcsin, only="onnx")
def arcsin_by_blending(x: Node) -> Node:
    steep, angle = _blended_arcsin(x)
    return (angle * (1 - 3 * steep) + steep * (math.pi / 2)) * _sign(x)


@decomposition(p.arccos, only="onnx")
def arccos_by_blending(x: Node) -> Node:
    steep, angle = _blended_arcsin(x)
    return angle * _sign(x) * (3 * steep - 1) + (1 - steep * _sign(x)) * (math.pi / 2)


@decomposition(p.arctan, only="onnx")
def arctan_by_blending(x: Node) -> Node:
    size = p.minimum(abs(x), 2.0**100)
    past_low, before_high = p.cast(size >= 0.5, x.dtype), p.cast(size <= 2, x.dtype)
    slope = (size * before_high - past_low) / (size * past_low + before_high)
    start = (past_low - before_high + 1) * (math.pi / 4)
    return (start + odd_series(coefficients.ARCTAN, slope, slope * slope)) * _sign(x)


@decomposition(p.arctan2)
def arctan2(y: Node, x: Node) -> Node:
    is_steep = abs(y) > abs(x)
    short, long = p.minimum(abs(x), abs(y)), p.maximum(abs(x), abs(y))
    is_diagonal = (short + short > long) | p.equal(short, math.inf)
    # From the diagonal the slope is (short - long) / (short + long); halving keeps that sum finite.
    scale = choose(is_diagonal & (long > 1), 0.5, 1, x)
    rise, run = short * scale, long * scale
    diagonal = p.cast(is_diagonal, x.dtype)
    slope = (rise - diagonal * p.minimum(run, np.finfo(x.dtype).max)) / (run + diagonal * rise)
    slope = p.where(p.equal(short, long), 0, slope)  # two zeros or two infinities
    angle = diagonal * (math.pi / 4) + odd_series(coefficients.ARCTAN, slope, slope * slope)
    is_left = p.signbit(x)
    axis = choose(is_steep, math.pi / 2, 0, x) + choose(is_left & ~is_steep, math.pi, 0, x)
    return p.copysign(p.mul_add(angle, choose(is_steep ^ is_left, -1, 1, x), axis), y)
