"""Tools for taking floats apart and putting them together. Those that read bits serve fused loops only."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .. import primitives as p
from ..node import FLOAT64, Node


def width(x: Node) -> int:
    return 8 * x.dtype.itemsize


def fraction_bits(x: Node) -> int:
    return int(np.finfo(x.dtype).nmant)


def exponent_bias(x: Node) -> int:
    return int(np.finfo(x.dtype).maxexp) - 1


def fitted(table: Mapping[int, Sequence[float]], x: Node) -> Node:
    """Evaluate the polynomial that `table` has for the dtype of `x`."""
    return p.polynomial(x, table[width(x)])


def odd_series(table: Mapping[int, Sequence[float]], x: Node, square: Node) -> Node:
    """`x + x**3 * P(x**2)`. Adding the leading term last hides the rounding errors of the others."""
    return p.mul_add(x * square, fitted(table, square), x)


def choose(condition: Node, if_true: float, if_false: float, like: Node) -> Node:
    return p.where(condition, like.dtype.type(if_true), if_false)


def at_most(x: Node, limit: float) -> Node:
    """`minimum` for a limit that is not NaN, in one instruction."""
    return p.where(x > limit, limit, x)


def at_least(x: Node, limit: float) -> Node:
    return p.where(x < limit, limit, x)


def in_float64(rule: Callable[..., Node]) -> Callable[..., Node]:
    """Make `rule` compute in float64 whatever its operands' dtype."""

    @functools.wraps(rule)
    def widened(*operands: Node) -> Node:
        return p.cast(rule(*(p.cast(x, FLOAT64) for x in operands)), operands[0].dtype)

    return widened


def subtract_multiple(x: Node, count: Node, pieces: Sequence[float]) -> Node:
    """`x - count * sum(pieces)`, where short pieces keep the products exact as the difference shrinks."""
    return functools.reduce(lambda rest, piece: p.mul_add(count, -piece, rest), pieces, x)


def to_bits(x: Node) -> Node:
    return p.bitcast(x, f"u{x.dtype.itemsize}")


def from_bits(bits: Node) -> Node:
    return p.bitcast(bits, f"f{bits.dtype.itemsize}")


def bits_of(value: float, like: Node) -> int:
    return int(like.dtype.type(value).view(f"u{like.dtype.itemsize}"))


def head(x: Node, bits: int) -> Node:
    """Keep the leading `bits` significant bits, so that products with other short numbers are exact."""
    return from_bits(to_bits(x) & (2 ** width(x) - 2 ** (fraction_bits(x) + 1 - bits)))


def nearest_integer(x: Node, scale: float, offset: int) -> tuple[Node, Node]:
    """Round `x * scale`; return it as a float, and as a word whose low bits hold it plus `offset`.

    Adding a number whose last place is 1 does both, without a conversion.
    """
    shifter = 1.5 * 2.0 ** fraction_bits(x) + offset
    shifted = x + shifter if scale == 1 else p.mul_add(x, scale, shifter)
    return shifted - shifter, to_bits(shifted)


def power_of_two(biased_exponent: Node) -> Node:
    """The float whose exponent field is the low bits of this word."""
    return from_bits(biased_exponent << int(np.finfo(f"f{biased_exponent.dtype.itemsize}").nmant))


def split_normal(x: Node, scaled_by: Node | None = None) -> tuple[Node, Node]:
    """Write a positive normal `x` as `2**exponent * mantissa`, with the mantissa in [sqrt(1/2), sqrt(2)).

    Return both as floats. `scaled_by` is subtracted from the exponent.
    """
    places, lowest = fraction_bits(x), bits_of(math.sqrt(0.5), x)
    bits = to_bits(x) + (bits_of(1, x) - lowest)
    mantissa = from_bits((bits & (2**places - 1)) + lowest)
    shifted_exponent = from_bits((bits >> places) | bits_of(2.0**places, x))
    shifter = 2.0**places + exponent_bias(x)
    return shifted_exponent - (shifter if scaled_by is None else scaled_by + shifter), mantissa


def split(x: Node) -> tuple[Node, Node]:
    """`split_normal` for subnormal numbers too."""
    is_subnormal, places = x < np.finfo(x.dtype).smallest_normal, fraction_bits(x)
    return split_normal(p.where(is_subnormal, x * 2.0**places, x), choose(is_subnormal, places, 0, x))
