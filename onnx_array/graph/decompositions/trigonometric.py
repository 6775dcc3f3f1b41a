"""sin, cos and tan, from the angle's quadrant and a rest within pi/4 of 0."""

from __future__ import annotations

from collections.abc import Sequence

from .. import primitives as p
from ..node import Node, Primitive
from ..ranges import range_of
from . import coefficients
from .floats import fitted, from_bits, in_float64, to_bits, width
from .quarter_turns import HUGE_ANGLE, is_huge, reduce_any_angle, reduce_in_loops, reduce_in_onnx
from .registry import decomposition


def _sin_or_cos(rest: Node, is_cos: Node) -> Node:
    z = rest * rest
    leading = p.where(is_cos, 1, rest)
    series = p.where(is_cos, fitted(coefficients.COS, z), fitted(coefficients.SIN, z))
    return p.mul_add(leading * z, series, leading)


def _tan_or_cot(rest: Node, is_cot: Node) -> Node:
    ratio = p.polynomial(rest * rest, (1, *coefficients.COT[width(rest)]))
    return p.where(is_cot, ratio, rest) / p.where(is_cot, rest, ratio)


def _is_odd_word(word: Node) -> Node:
    return p.not_equal(word & 1, 0)


def _flip_sign(x: Node, word: Node) -> Node:
    """Negate `x` where the top bit of `word` is set."""
    return from_bits(to_bits(x) ^ (word & 2 ** (width(x) - 1)))


@decomposition(p.sin, only="loops")
def sin(x: Node) -> Node:
    count, rest = reduce_in_loops(abs(x), 0)
    result = _flip_sign(_sin_or_cos(rest, _is_odd_word(count)), (count << (width(x) - 2)) ^ to_bits(x))
    return p.libm(is_huge(abs(x)), result, x, name="sin")


@decomposition(p.cos, only="loops")
def cos(x: Node) -> Node:
    count, rest = reduce_in_loops(abs(x), 1)
    result = _flip_sign(_sin_or_cos(rest, _is_odd_word(count)), count << (width(x) - 2))
    return p.libm(is_huge(abs(x)), result, x, name="cos")


@decomposition(p.tan, only="loops")
def tan(x: Node) -> Node:
    count, rest = reduce_in_loops(abs(x), 0)
    result = _flip_sign(_tan_or_cot(rest, _is_odd_word(count)), (count << (width(x) - 1)) ^ to_bits(x))
    return p.libm(is_huge(abs(x)), result, x, name="tan")


def in_quarter_turns(x: Node, *ops: Primitive) -> list[Node]:
    """Return these functions of a float64 angle, in a model. Huge angles take a branch of their own."""

    def usual(x: Node) -> list[Node]:
        return _turned(*reduce_in_onnx(x), ops)

    if not range_of(x).magnitude > HUGE_ANGLE:
        return usual(x)
    has_huge = p.reduce_all(abs(x) > HUGE_ANGLE, p.maximum)
    return p.branch_on(has_huge, lambda x: _turned(*reduce_any_angle(x), ops), usual, x)


def _turned(count: Node, rest: Node, ops: Sequence[Primitive]) -> list[Node]:
    """Apply the addition formulas, which cost less than choosing. Their order keeps the sign of -0.0."""
    back = 4 * p.floor(count * 0.25 + 0.5) - count
    cos_of_turns, sin_of_turns = 1 - abs(back), back * (abs(back) - 2)
    z = rest * rest
    sine = rest * p.polynomial(z, (1, *coefficients.SIN[64]))
    cosine = p.sqrt(1 - sine * sine)

    def rise(sine: Node, cosine: Node) -> Node:
        return cos_of_turns * sine + sin_of_turns * cosine

    def run(sine: Node, cosine: Node) -> Node:
        return cos_of_turns * cosine - sin_of_turns * sine

    def value(op: Primitive) -> Node:
        if op is not p.tan:
            return (rise if op is p.sin else run)(sine, cosine)
        ratio = p.polynomial(z, (1, *coefficients.COT[64]))
        return rise(rest, ratio) / run(rest, ratio)

    return list(map(value, ops))


for _op in p.sin, p.cos, p.tan:
    decomposition(_op, only="onnx")(in_float64(lambda x, op=_op: in_quarter_turns(x, op)[0]))
