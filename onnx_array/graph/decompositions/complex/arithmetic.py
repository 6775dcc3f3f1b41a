"""Sums, products, quotients, magnitudes and square roots."""

from __future__ import annotations

import math
import operator

import numpy as np

from ... import primitives as p
from ...node import BOOL, Node
from ...primitives.derivatives import absorbing_multiply
from ..floats import choose
from .pairs import RULES, Pair, in_double, rule, select

RULES.add(p.add, operator.add)
RULES.add(p.subtract, operator.sub)
RULES.add(p.multiply, operator.mul)
RULES.add(p.negative, operator.neg)
RULES.add(p.mul_add, lambda a, b, c: a * b + c)
RULES.add(p.complex_, Pair)
RULES.add(p.real, lambda z: z.real)
RULES.add(p.imag, lambda z: z.imag)
RULES.add(p.rint, lambda z: z.map(p.rint))
RULES.add(p.absolute, lambda z: p.hypot(*z))


@rule(p.cast)
def cast(x: Pair | Node, dtype: np.dtype) -> Pair | Node:
    part = p.real_dtype(dtype)
    if isinstance(x, Node):
        return Pair(p.cast(x, part), p.constant(0, part))
    if dtype == BOOL:
        return ~is_zero(x)
    return x.map(p.cast, part) if dtype.kind == "c" else p.cast(x.real, dtype)


def is_zero(z: Pair) -> Node:
    return p.equal(z.real, 0) & p.equal(z.imag, 0)


@rule(absorbing_multiply)
def absorbing_product(a: Pair, b: Pair) -> Pair:
    return (a * b).map(lambda part: p.where(is_zero(a) | is_zero(b), 0, part))


def taxicab(z: Pair) -> Node:
    """A cheap stand-in for the magnitude."""
    return abs(z.real) + abs(z.imag)


def rescaling(z: Pair, exponent: int) -> Node:
    """The factor, 1 or `2**±exponent`, that moves a complex128 away from overflow and from the subnormals."""
    size = taxicab(z)
    return p.where(size > 2.0**1000, 2.0**-exponent, choose(size < 2.0**-1000, 2.0**exponent, 1, size))


@rule(p.divide)
def divide(z: Pair, w: Pair) -> Pair:
    """Smith's method, as in NumPy: divide through by the larger part of `w` instead of squaring it."""
    largest = float(np.finfo(z.real.dtype).max)
    halving = choose((taxicab(z) > largest) | (taxicab(w) > largest), 0.5, 1, z.real)
    (a, b), (c, d) = z.scaled(halving), w.scaled(halving)
    is_flat = abs(c) >= abs(d)
    long, short = p.where(is_flat, c, d), p.where(is_flat, d, c)
    ratio = p.where(p.equal(long, 0) & is_flat, 0, short / long)
    numerator = select(is_flat, Pair(a + b * ratio, b - a * ratio), Pair(a * ratio + b, b * ratio - a))
    by_zero = is_zero(w)
    return select(by_zero, z, numerator).map(p.divide, p.where(by_zero, 0, long + short * ratio))


def reciprocal(z: Pair) -> Pair:
    """Unlike `1 / z`, NumPy's reciprocal negates a zero imaginary part, and is NaN at 0."""
    x, y = z
    is_flat = abs(x) >= abs(y)
    long, short = p.where(is_flat, x, y), p.where(is_flat, y, x)
    ratio, halving = short / long, choose(abs(long) > 1, 0.5, 1, x)
    numerator = Pair(p.where(is_flat, 1, ratio), -p.where(is_flat, ratio, 1)).scaled(halving)
    return numerator.map(p.divide, long * halving + short * halving * ratio)


@rule(p.sign)
@in_double
def sign(z: Pair) -> Pair:
    z = z.scaled(rescaling(z, 100))
    along_real, along_imag = p.isinf(z.real), p.isinf(z.imag)
    zero = p.constant(0, z.real.dtype)
    result = select(is_zero(z), z.constant(0, 0), z.map(p.divide, p.hypot(*z)))
    result = select(along_imag, Pair(zero, p.sign(z.imag)), result)
    result = select(along_real, Pair(p.sign(z.real), zero), result)
    return select(along_real & along_imag, z.constant(math.nan, math.nan), result)


@rule(p.sqrt)
@in_double
def sqrt(z: Pair) -> Pair:
    """The larger part of the root comes from a sum that cannot cancel, and the smaller from `y = 2 u v`."""
    x, y = z
    root_of_scale = rescaling(z, 50)
    scaled = z.scaled(root_of_scale * root_of_scale)
    larger = p.sqrt((abs(scaled.real) + p.hypot(*scaled)) * 0.5) / root_of_scale
    larger = p.where(p.isinf(y), math.inf, larger)
    smaller = p.where(is_zero(z), 0, p.where(p.isinf(y), math.inf, abs(y) / (larger + larger)))
    return Pair(p.where(x < 0, smaller, larger), p.copysign(p.where(x < 0, larger, smaller), y))
