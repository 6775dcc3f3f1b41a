"""sin, cos and tan, from the angle's quadrant and a rest within pi/4 of 0."""

from __future__ import annotations

from .. import primitives as p
from ..node import Node
from . import coefficients
from .floats import choose, fitted, from_bits, in_float64, to_bits, width
from .quarter_turns import is_huge, reduce_in_loops, reduce_in_onnx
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


def _halve(count: Node) -> tuple[Node, Node]:
    """Return half of a whole float, rounded down, and whether it was odd."""
    half = count * 0.5
    return p.floor(half), half > p.floor(half)


@decomposition(p.sin, only="onnx")
@in_float64
def sin_in_onnx(x: Node) -> Node:
    count, rest = reduce_in_onnx(abs(x))
    half_turns, is_odd = _halve(count)
    return _sin_or_cos(rest, is_odd) * choose(_halve(half_turns)[1] ^ p.signbit(x), -1, 1, x)


@decomposition(p.cos, only="onnx")
@in_float64
def cos_in_onnx(x: Node) -> Node:
    count, rest = reduce_in_onnx(abs(x))
    half_turns, is_odd = _halve(count + 1)
    return _sin_or_cos(rest, is_odd) * choose(_halve(half_turns)[1], -1, 1, x)


@decomposition(p.tan, only="onnx")
@in_float64
def tan_in_onnx(x: Node) -> Node:
    count, rest = reduce_in_onnx(abs(x))
    _, is_odd = _halve(count)
    return _tan_or_cot(rest, is_odd) * choose(is_odd ^ p.signbit(x), -1, 1, x)
