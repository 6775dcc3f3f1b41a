"""Write an angle as `count * pi/2 + rest`, with the rest accurate however small."""

from __future__ import annotations

import functools
import math
import operator

import numpy as np

from .. import primitives as p
from ..node import FLOAT64, INT64, Node
from . import coefficients
from .floats import nearest_integer, subtract_multiple, width

HUGE_ANGLE = coefficients.MOST_QUARTER_TURNS[64] * (math.pi / 2)

_BASE = 2.0**24
_ANGLE_DIGITS = 4  # hold 53 bits wherever the first one falls
_PRODUCT_DIGITS = 7  # no float64 is nearer than 2**-62 to a multiple of pi/2


def is_huge(angle: Node) -> Node:
    """Whether `angle` is too large for subtracting pi/2 in pieces."""
    return angle > coefficients.MOST_QUARTER_TURNS[width(angle)] * (math.pi / 2)


def reduce_in_loops(angle: Node, extra_turns: int) -> tuple[Node, Node]:
    """Return a word whose low bits hold `count + extra_turns`, and the rest, from 0 until `is_huge`."""
    count, word = nearest_integer(angle, 2 / math.pi, extra_turns)
    return word, subtract_multiple(angle, count, coefficients.HALF_PI[width(angle)])


def reduce_in_onnx(angle: Node) -> tuple[Node, Node]:
    """Return the count and the rest of a float64 angle of either sign, up to `HUGE_ANGLE`."""
    count = p.floor(angle * (2 / math.pi) + 0.5)
    # Only 0.0 is ever subtracted from -0.0, which so keeps its sign.
    multiples = (count * piece if piece > 0 else (0 - count) * -piece for piece in coefficients.HALF_PI[64])
    return count, functools.reduce(operator.sub, multiples, angle)


def reduce_any_angle(angle: Node) -> tuple[Node, Node]:
    """Return a float that equals the count modulo 4, and the rest, for any float64 angle."""
    huge = (abs(angle) > HUGE_ANGLE) & p.isfinite(angle)
    exact = _reduce_huge(p.where(huge, abs(angle), _BASE))
    sign = p.clamp(angle, -1, 1)
    count, rest = (p.where(huge, new * sign, old) for new, old in zip(exact, reduce_in_onnx(angle)))
    return count, rest


def _reduce_huge(angle: Node) -> tuple[Node, Node]:
    whole, first, second, *others = _product_with_two_over_pi(angle)
    leading = (whole - 4 * p.rint(whole * 0.25)) + first
    count = p.rint(leading + second)
    high, errors = (leading - count) + second, []  # exact so far
    for term in others:
        total = high + term
        errors.append((high - total) + term)
        high = total
    return count, _times_half_pi(high, functools.reduce(operator.add, errors))


def _times_half_pi(high: Node, low: Node) -> Node:
    """`(high + low) * pi/2`, in effect rounded once."""
    first, *others = coefficients.HALF_PI[64]
    spread = high * (2.0**33 + 1)
    head = spread - (spread - high)  # 20 bits, so that its product with `first` is exact
    return head * first + (head * math.fsum(others) + (high - head + low) * (math.pi / 2))


def _product_with_two_over_pi(angle: Node) -> list[Node]:
    """Return exact terms of `angle * 2/pi`, the n-th a multiple of 2**(-24 n), without the multiples of 4.

    This is long multiplication in base 2**24 (Payne and Hanek's idea): the angle's exponent selects the few
    digits of 2/pi that matter.
    """
    place = p.floor(p.log(angle) * (1 / math.log(_BASE)))
    rest, digits = angle / p.power(_BASE, place), []
    for _ in range(_ANGLE_DIGITS):
        digits.append(p.rint(rest))
        rest = (rest - digits[-1]) * _BASE
    table = p.constant(np.pad(coefficients.TWO_OVER_PI_DIGITS, (_ANGLE_DIGITS, 0)), FLOAT64)
    start = p.cast(place, INT64)

    def column(n: int) -> Node:
        products = (d * p.take(table, start + (_ANGLE_DIGITS - 1 + n - i), 0) for i, d in enumerate(digits))
        return functools.reduce(operator.add, products)

    return [column(n) * _BASE**-n for n in range(_PRODUCT_DIGITS)]
