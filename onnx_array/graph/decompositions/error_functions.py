"""The error function, the normal distribution, and their inverses."""

from __future__ import annotations

import math

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import at_least, at_most, fitted, in_float64, width
from .registry import decomposition

_ERF_IS_ONE = {32: 4.0, 64: 6.0}
_ERFC_IS_ZERO = {32: 10.5, 64: 27.5}
_HEAD_PLACES = {32: 8, 64: 20}  # after the point, in a number below 40 whose square is exact
_ERFCX_SERIES = [math.prod(range(-1, -2 * n, -2)) / math.sqrt(math.pi) for n in range(8)]  # in 1 / (2 x**2)


@decomposition(p.erf)
def erf(x: Node) -> Node:
    size = abs(x)
    near_zero = p.mul_add(size, fitted(coefficients.ERF, x * x), size)
    # The fourth root of erfc decays slowly enough for a polynomial, which is cheaper than exp.
    root = fitted(coefficients.ERF_TAIL, at_most(size, _ERF_IS_ONE[width(x)]) - 1)
    square = root * root
    return p.copysign(p.where(size < 1, near_zero, 1 - square * square), x)


def _square(size: Node) -> tuple[Node, Node]:
    """The rounded square of a number below 40, and what the rounding lost."""
    grid = 2.0 ** _HEAD_PLACES[width(size)]
    head, square = p.rint(size * grid) * (1 / grid), size * size
    return square, p.mul_add(size - head, size + head, head * head - square)


def _excess(x: Node) -> Node:
    """`(1 + 2 * x) * erfcx(x) - 1`."""
    u = x / (x + 4)
    return u * fitted(coefficients.ERFC, u - 0.5)


def _upper_tail(size: Node, rate: float) -> Node:
    """`erfc(size * sqrt(rate))`, where `rate` is a power of two.

    The result has the factor `exp(-rate * size**2)`, which would magnify any rounding of its argument.
    """
    size = at_most(size, _ERFC_IS_ZERO[width(size)] / math.sqrt(rate))
    square, lost = _square(size)
    x = size if rate == 1 else size * math.sqrt(rate)
    excess = _excess(x)
    excess = p.mul_add(lost * -rate, 1 + excess, excess)
    return (1 + excess) / p.mul_add(x, 2, 1) * p.exp(square * -rate)


@decomposition(p.erfc)
def erfc(x: Node) -> Node:
    tail = _upper_tail(abs(x), 1)
    return p.where(x < 0, 2 - tail, tail)


@decomposition(p.erfcx)
@in_float64
def erfcx(x: Node) -> Node:
    size = at_most(abs(x), _ERFC_IS_ZERO[64])
    near = (1 + _excess(size)) / p.mul_add(size, 2, 1)
    far = p.polynomial(0.5 / (x * x), _ERFCX_SERIES) / x
    square, lost = _square(size)
    return p.where(x < 0, p.exp(square) * p.mul_add(lost, 2, 2) - near, p.where(x > size, far, near))


@decomposition(p.ndtr)
def ndtr(x: Node) -> Node:
    tail = 0.5 * _upper_tail(abs(x), 0.5)
    return p.where(x > 0, 1 - tail, tail)


def _erfinv_ratio(complement: Node, reaches_far: bool) -> Node:
    """`erfinv(x) / x`, given `1 - x**2`. Where that comes from `x` itself, it is never below exp(-37)."""
    w = -p.log(complement)
    root = p.sqrt(w)
    tail = fitted(coefficients.ERFINV_TAIL, at_least(1 / root, 37**-0.5) - 0.25)
    if reaches_far:
        tail = p.where(w > 37, fitted(coefficients.ERFINV_FAR_TAIL, p.log(at_most(w, 745)) - 5), tail)
    return p.where(w < 6, fitted(coefficients.ERFINV, w - 3), root * tail)


@decomposition(p.erfinv)
def erfinv(x: Node) -> Node:
    return (x + 0) * _erfinv_ratio((1 - x) * (1 + x), reaches_far=False)  # SciPy's erfinv(-0.0) is 0.0


@decomposition(p.ndtri)
def ndtri(probability: Node) -> Node:
    ratio = _erfinv_ratio(4 * probability * (1 - probability), reaches_far=True)
    return (probability - 0.5) * math.sqrt(8) * ratio
