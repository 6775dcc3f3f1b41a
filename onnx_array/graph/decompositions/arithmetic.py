"""Exact operations: signs, rounding, floor division and integer powers."""

from __future__ import annotations

import numpy as np

from .. import primitives as p
from ..node import FLOAT16, FLOAT32, Node
from ..primitives.derivatives import absorbing_multiply
from .registry import decomposition


@decomposition(p.mul_add, only="onnx")
def mul_add(a: Node, b: Node, c: Node) -> Node:
    return a * b + c


@decomposition(absorbing_multiply)
def absorbing_product(a: Node, b: Node) -> Node:
    return p.where(p.equal(a, 0) | p.equal(b, 0), 0, a * b)


@decomposition(p.signbit, only="onnx")
def signbit(x: Node) -> Node:
    # ONNX cannot read bits before opset 26, so every NaN counts as positive.
    return x + 1 / x < 0


@decomposition(p.copysign, only="onnx")
def copysign(magnitude: Node, sign: Node) -> Node:
    return abs(magnitude) * p.where(p.signbit(sign), sign.dtype.type(-1), 1)


@decomposition(p.trunc, only="onnx")
def trunc(x: Node) -> Node:
    return p.copysign(p.floor(abs(x)), x)


@decomposition(p.sign, "fiu")
def sign(x: Node) -> Node:
    if x.dtype.kind == "u":
        return p.cast(x > 0, x.dtype)
    result = p.cast(x > 0, x.dtype) - p.cast(x < 0, x.dtype)
    return p.where(p.isnan(x), np.nan, result) if x.dtype.kind == "f" else result


def _rounds_the_wrong_way(rest: Node, divisor: Node) -> Node:
    """Whether truncated division, which left `rest`, differs from floor division."""
    return p.not_equal(rest, 0) & ((rest < 0) ^ (divisor < 0))


@decomposition(p.remainder)
def remainder(a: Node, b: Node) -> Node:
    rest = p.fmod(a, b)
    return p.copysign(p.where(_rounds_the_wrong_way(rest, b), rest + b, rest), b)


@decomposition(p.floor_divide)
def floor_divide(a: Node, b: Node) -> Node:
    # Dividing what the exact remainder leaves keeps `a == b * (a // b) + a % b`, unlike `floor(a / b)`.
    rest = p.fmod(a, b)
    rough = (a - rest) / b - p.cast(_rounds_the_wrong_way(rest, b), a.dtype)
    below = p.floor(rough)
    nearest = below + p.cast(rough - below > 0.5, a.dtype)
    return p.where(p.equal(b, 0), a / b, p.copysign(nearest, a / b))


@decomposition(p.fmod, "iu")
def integer_fmod(a: Node, b: Node) -> Node:
    rest = a % b
    return rest if a.dtype.kind == "u" else p.where(_rounds_the_wrong_way(rest, a), rest - b, rest)


@decomposition(p.power, "iu")
def integer_power(base: Node, exponent: Node) -> Node:
    """Square and multiply, which is exact and wraps. The exponent is not negative."""
    if exponent.scalar is not None and exponent.scalar > 0:
        result = base
        for bit in f"{int(exponent.scalar):b}"[1:]:
            result = result * result * base if bit == "1" else result * result
        return p.broadcast(result, p.common_shape([base.shape, exponent.shape]))
    result = p.constant(1, base.dtype)
    for position in range(np.iinfo(base.dtype).max.bit_length()):
        result = result * p.where(p.equal(exponent & (1 << position), 0), 1, base)
        base = base * base
    return result


def round_to_float16(x: Node) -> Node:
    """Cast float64 to float16 by way of float32, without the error of rounding twice."""
    scaled = x * (2.0**42 + 1)
    eleven_bits = scaled - (scaled - x)
    subnormal = p.copysign((abs(x) + 2.0**28) - 2.0**28, x)
    rounded = p.cast(p.where(abs(x) < 2.0**-14, subnormal, eleven_bits), FLOAT32)
    # Ties and overflows are left to the hardware; a tie is exact in float32.
    single = p.cast(x, FLOAT32)
    is_direct = p.equal(p.cast(single, x.dtype), x) | (abs(x) > 2.0**17)
    return p.cast(p.where(is_direct, single, rounded), FLOAT16)
