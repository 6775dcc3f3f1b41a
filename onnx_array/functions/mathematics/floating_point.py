"""Element-wise functions that take floats apart or step between them, by arithmetic alone."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT16, FLOAT32, FLOAT64, Node
from ...graph.primitives.derivatives import differentiated_as
from ..machinery import kernels
from ..machinery.ufunc import Ufunc

__all__ = ["frexp", "heaviside", "ldexp", "logaddexp2", "modf", "spacing"]

_FARTHEST_EXPONENT = 1100  # a power of two beyond it turns any mantissa into 0 or infinity


@kernels.with_kernel("power of two")
def _power_of_two(exponent: Node) -> list[Node]:
    """For whole exponents whose power is a normal float64."""
    return [p.exp2(exponent)]


def _scaled(x: Node, exponent: Node) -> Node:
    """`x * 2**exponent`, in two steps, as the power itself may not be a float64."""
    half = p.floor(exponent / 2)
    first, second = (kernels.run(_power_of_two, [part], part.type)[0] for part in (half, exponent - half))
    return x * first * second


def _split(x: Node) -> Sequence[Node]:
    """Return the mantissa and the exponent, both as float64."""
    x = p.cast(x, FLOAT64)
    return kernels.run(_mantissa_and_exponent, [x], x.type, x.type)


@kernels.with_kernel("frexp")
def _mantissa_and_exponent(x: Node) -> Sequence[Node]:
    is_ordinary = p.isfinite(x) & p.not_equal(x, 0)
    guess = p.where(is_ordinary, p.rint(p.log2(abs(x))), 0)  # at most 1 too small, however log2 rounds
    mantissa = _scaled(x, -guess)
    is_large = is_ordinary & (abs(mantissa) >= 1)
    return p.where(is_large, mantissa / 2, mantissa), guess + p.cast(is_large, FLOAT64)


def _frexp(x: Node) -> tuple[Node, Node]:
    mantissa, exponent = _split(x)
    return p.cast(mantissa, x.dtype), p.cast(exponent, np.int32)


def _ldexp(x: Node, shift: Node) -> Node:
    # Starting from the mantissa leaves the last multiplication as the only one that rounds.
    mantissa, exponent = _split(x)
    total = p.clamp(exponent + p.cast(shift, FLOAT64), -_FARTHEST_EXPONENT, _FARTHEST_EXPONENT)
    return p.cast(_scaled(mantissa, total), x.dtype)


def _modf(x: Node) -> tuple[Node, Node]:
    fraction = p.where(p.isinf(x), 0, x - p.trunc(x))
    return differentiated_as(p.copysign(fraction, x), fraction), p.trunc(x)


def _spacing(x: Node) -> Node:
    # NumPy steps away from zero, but a float16 always upwards.
    upwards = p.constant(math.inf, x.dtype)
    towards = upwards if x.dtype == FLOAT16 else p.where(x < 0, -upwards, upwards)
    return p.where(p.isinf(x), math.nan, p.nextafter(x, towards) - x)


def _heaviside(x: Node, at_zero: Node) -> Node:
    return p.where(p.isnan(x), x, p.where(p.equal(x, 0), at_zero, p.cast(x > 0, x.dtype)))


def _logaddexp2(a: Node, b: Node) -> Node:
    if a.dtype == FLOAT16:
        return p.cast(_logaddexp2(p.cast(a, FLOAT32), p.cast(b, FLOAT32)), FLOAT16)
    total = p.maximum(a, b) + p.log1p(p.exp2(-abs(a - b))) * math.log2(math.e)
    natural = p.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2)
    return differentiated_as(p.where(p.equal(a, b), a + 1, total), natural)


frexp = Ufunc(np.frexp, _frexp)
ldexp = Ufunc(np.ldexp, _ldexp)
modf = Ufunc(np.modf, _modf)
spacing = Ufunc(np.spacing, _spacing)
heaviside = Ufunc(np.heaviside, _heaviside)
logaddexp2 = Ufunc(np.logaddexp2, _logaddexp2)
