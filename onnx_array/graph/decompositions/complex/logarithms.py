"""Logarithms and powers. The cut is along the negative real axis, where the sign of a zero picks the side."""

from __future__ import annotations

import math

from ... import primitives as p
from ...node import INT64, Node
from ..exponentials import LN2
from .arithmetic import divide, is_zero, rescaling
from .exponentials import exp
from .pairs import Pair, in_double, rule, select

_MULTIPLIED_BELOW = 100  # NumPy takes whole powers below this by multiplying, which is exact where it can be


def _exact_square(x: Node) -> tuple[Node, Node]:
    """Return `x * x` and its rounding error, from halves of `x` whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    low, square = x - high, x * x
    return square, ((high * high - square) + 2 * high * low) + low * low


def _plus_squares(total: Node, z: Pair) -> Node:
    """`total + |z|**2`, in twice the precision, since it is wanted where it cancels."""
    (xx, xx_error), (yy, yy_error) = map(_exact_square, z)
    lost = p.constant(0, total.dtype)
    for term in (xx, yy, xx_error, yy_error):
        previous, total = total, total + term
        absorbed = total - previous
        lost = lost + ((previous - (total - absorbed)) + (term - absorbed))
    return total + lost


def log_magnitude(z: Pair) -> Node:
    """`log|z|` of a complex128 that is not near the unit circle."""
    scale = rescaling(z, 100)
    return p.log(p.hypot(*z.scaled(scale))) - p.sign(scale - 1) * (100 * LN2)


def _logarithm(z: Pair, excess: Node) -> Pair:
    """`log(z)`, given an accurate `|z|**2 - 1`."""
    is_near_one = (excess > -0.5) & (excess < 3)
    return Pair(p.where(is_near_one, 0.5 * p.log1p(excess), log_magnitude(z)), p.arctan2(z.imag, z.real))


@rule(p.log)
@in_double
def log(z: Pair) -> Pair:
    return _logarithm(z, _plus_squares(p.constant(-1, z.real.dtype), z))


@rule(p.log1p)
@in_double
def log1p(z: Pair) -> Pair:
    return _logarithm(Pair(1 + z.real, z.imag), _plus_squares(z.real + z.real, z))


@rule(p.log2)
@in_double
def log2(z: Pair) -> Pair:
    return log(z).scaled(math.log2(math.e))


@rule(p.log10)
@in_double
def log10(z: Pair) -> Pair:
    return log(z).scaled(math.log10(math.e))


def _whole_power(z: Pair, exponent: Node) -> Pair:
    """Square and multiply, in NumPy's order, on which it depends where infinities turn into NaN."""
    count = p.cast(abs(exponent), INT64)
    one = z.constant(1, 0)
    result, square = one, z
    for bit in range(_MULTIPLIED_BELOW.bit_length()):
        result = _if(p.not_equal(count & (1 << bit), 0), result * square, result)
        square = square * square
    result = _if(exponent < 0, divide(one, result), result)
    for short, product in enumerate((z, z * z, z * (z * z)), 1):
        result = _if(p.equal(exponent, short), product, result)
    return result


def _if(condition: Node, if_true: Pair, if_false: Pair) -> Pair:
    """`select`, which leaves out what a constant exponent does not need."""
    if condition.scalar is None:
        return select(condition, if_true, if_false)
    return if_true if condition.scalar else if_false


def _product_of_c99(z: Pair, w: Pair) -> Pair:
    """A product that stays infinite where an infinite factor would make both parts NaN."""

    def is_infinite(factor: Pair) -> Node:
        return p.isinf(factor.real) | p.isinf(factor.imag)

    def direction(factor: Pair) -> Pair:
        unit = factor.map(lambda part: p.copysign(p.cast(p.isinf(part), part.dtype), part))
        return select(is_infinite(factor), unit, factor.map(lambda part: p.where(p.isnan(part), 0, part)))

    plain = z * w
    is_lost = p.isnan(plain.real) & p.isnan(plain.imag) & (is_infinite(z) | is_infinite(w))
    return select(is_lost, (direction(z) * direction(w)).scaled(math.inf), plain)


@in_double
def _general_power(z: Pair, w: Pair) -> Pair:
    return exp(_product_of_c99(w, log(z)))


@rule(p.power)
def power(z: Pair, w: Pair) -> Pair:
    is_whole = p.equal(w.imag, 0) & p.equal(p.rint(w.real), w.real) & (abs(w.real) < _MULTIPLIED_BELOW)
    result = _if(is_whole, _whole_power(z, p.where(is_whole, w.real, 0)), _general_power(z, w))
    of_zero = _if(w.real > 0, z.constant(0, 0), z.constant(math.nan, math.nan))
    return _if(is_zero(w), z.constant(1, 0), select(is_zero(z), of_zero, result))
