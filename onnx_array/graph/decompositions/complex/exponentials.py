"""Exponentials, and the hyperbolic and trigonometric functions. Special values are those of C99."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import primitives as p
from ...node import FLOAT32, Node
from ..exponentials import LN2
from ..floats import choose
from .pairs import RULES, Pair, in_double, rule, select

_ONE_SIDED = 22  # from here on, exp(-x) is nothing beside exp(x)


def _shrink(x: Node, power: Callable[[float], float] = math.exp) -> tuple[Node, Callable[[Node, Node], Node]]:
    """`power(x)` overflows long before its product with a small sine does, so take up to two steps off `x`.

    Return the rest, and a function that multiplies a sine by a function of the rest and by what was taken.
    """
    step = 64 if x.dtype == FLOAT32 else 640
    once, twice = x > step + _ONE_SIDED, x > 2 * step + _ONE_SIDED
    first, second = (choose(taken, power(step), 1, x) for taken in (once, twice))
    rest = x - p.where(twice, 2 * step, choose(once, step, 0, x))
    return rest, lambda wave, growth: wave * first * growth * second


def _cosine(x: Node, y: Node) -> Node:
    """`cos(y)`, but 1 where that is undefined and yet an infinite `x` settles the magnitude."""
    return p.where(p.isinf(x) & ~p.isfinite(y), 1, p.cos(y))


def _exponential(x: Node, y: Node, function: Callable[[Node], Node], power: Callable[[float], float]) -> Pair:
    rest, grow = _shrink(x, power)
    size = function(rest)
    sine = p.sin(p.where(p.equal(x, -math.inf) & ~p.isfinite(y), p.copysign(0, y), y))
    return Pair(grow(_cosine(x, y), size), p.where(p.equal(y, 0), y, grow(sine, size)))


@rule(p.exp)
def exp(z: Pair) -> Pair:
    return _exponential(z.real, z.imag, p.exp, math.exp)


@rule(p.exp2)
@in_double
def exp2(z: Pair) -> Pair:
    return _exponential(z.real, z.imag * LN2, p.exp2, math.exp2)


@rule(p.expm1)
@in_double
def expm1(z: Pair) -> Pair:
    x, y = z
    grown, half_sine = exp(z), p.sin(y * 0.5)
    near_zero = p.expm1(x) * p.cos(y) - 2 * half_sine * half_sine
    return Pair(p.where(abs(x) < 1, near_zero, grown.real - 1), grown.imag)


def _hyperbolic(z: Pair) -> tuple[Pair, Pair]:
    """Return `sinh(z)` and `cosh(z)`."""
    x, y = z
    rest, grow = _shrink(abs(x))
    odd, even = p.copysign(p.sinh(rest), x), p.cosh(rest)
    cosine, sine = _cosine(x, y), p.sin(y)
    # An exact zero in one factor wins over an infinity or a NaN in the other.
    on_real_axis, on_imaginary_axis = p.equal(y, 0), p.equal(x, 0)
    sinh = Pair(
        p.where(on_imaginary_axis & ~p.isfinite(y), x, grow(cosine, odd)),
        p.where(on_real_axis, y, grow(sine, even)),
    )
    cosh_imag = p.where(on_imaginary_axis & ~p.isfinite(y), 0, grow(sine, odd))
    return sinh, Pair(grow(cosine, even), p.where(on_real_axis, p.copysign(1, x) * y, cosh_imag))


@rule(p.sinh)
def sinh(z: Pair) -> Pair:
    return _hyperbolic(z)[0]


@rule(p.cosh)
def cosh(z: Pair) -> Pair:
    return _hyperbolic(z)[1]


@rule(p.tanh)
@in_double
def tanh(z: Pair) -> Pair:
    """Kahan's formula, in which nothing cancels."""
    x, y = z
    tangent = p.tan(p.where(p.isinf(x) & ~p.isfinite(y), p.copysign(0, y), y))
    secant_squared, s = 1 + tangent * tangent, p.sinh(x)
    near = Pair(secant_squared * p.sqrt(1 + s * s) * s, tangent).map(p.divide, 1 + secant_squared * s * s)
    decay = p.exp(-abs(x))
    far = Pair(p.copysign(1, x), 4 * tangent / secant_squared * decay * decay)
    real, imag = select((abs(x) > _ONE_SIDED) & ~p.isnan(tangent), far, near)
    return Pair(p.where(p.equal(x, 0), x, real), p.where(p.equal(y, 0), y, imag))


RULES.add(p.sin, lambda z: sinh(z.times_i()).over_i())
RULES.add(p.cos, lambda z: cosh(z.times_i()))
RULES.add(p.tan, lambda z: tanh(z.times_i()).over_i())
