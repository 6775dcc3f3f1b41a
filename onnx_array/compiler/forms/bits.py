"""Work on the bits of numbers, and on integers one at a time, which ONNX can only do the long way."""

from __future__ import annotations

import numpy as np

from ...codegen.native.bits import Bits
from ...codegen.native.node import call
from ...codegen.native.shim_calls import CommonDivisors
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, INT64, ArrayType, Node
from .registry import routine_form
from .views import as_flags

_MANTISSA_BITS, _BIAS, _BOOST = 52, 1023, 64


@routine_form("packbits")
def _pack(node: Node, is_big_endian: bool) -> list[Node]:
    flags = as_flags(node.inputs[0])
    return call(Bits("packbits", True, is_big_endian), [flags], ArrayType(np.dtype("u1"), (flags.size // 8,)))


@routine_form("unpackbits")
def _unpack(node: Node, is_big_endian: bool) -> list[Node]:
    (x,) = node.inputs
    return call(
        Bits("unpackbits", False, is_big_endian), [p.reshape(x, (x.size,))], ArrayType(x.dtype, (8 * x.size,))
    )


@routine_form("gcd")
def _common_divisors(node: Node) -> list[Node]:
    ((dtype, shape),) = node.types
    a, b = (p.reshape(p.cast(x, np.dtype("u8")), (sizes.product(shape),)) for x in node.inputs)
    return [p.cast(call(CommonDivisors("gcd"), [a, b], a.type)[0], dtype)]


@routine_form("power of two")
def _power_of_two(node: Node) -> list[Node]:
    """Adding 2**52 leaves an integer in the lowest bits."""
    biased = p.bitcast(node.inputs[0] + (2.0**_MANTISSA_BITS + _BIAS), INT64)
    return [p.bitcast(biased << _MANTISSA_BITS, FLOAT64)]


@routine_form("frexp")
def _split(node: Node) -> list[Node]:
    (x,) = node.inputs
    is_ordinary, is_tiny = p.isfinite(x) & p.not_equal(x, 0), abs(x) < np.finfo(FLOAT64).smallest_normal
    bits = p.bitcast(p.where(is_tiny, x * 2.0**_BOOST, x), INT64)
    field = bits & 0x7FF << _MANTISSA_BITS
    mantissa = p.bitcast(bits ^ field | _BIAS - 1 << _MANTISSA_BITS, FLOAT64)
    biased = p.cast(p.cast(field >> _MANTISSA_BITS, np.dtype("i4")), FLOAT64)
    exponent = p.where(is_tiny, biased - _BOOST, biased) - (_BIAS - 1)
    return [p.where(is_ordinary, mantissa, x), p.where(is_ordinary, exponent, 0)]
