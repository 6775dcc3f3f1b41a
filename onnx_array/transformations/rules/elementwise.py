"""Derivatives of element-wise primitives.

Most only scale a tangent, and scaling is its own transpose. So one line for each operand serves both modes.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ...graph import primitives as p
from ...graph.node import Node, Primitive
from ...graph.primitives.derivatives import absorbing_multiply, differentiated_as, variable
from ..arrays import or_zeros, times, total, uniform_value, zeros_like
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Sweep

Scaling = Callable[..., Derivative]


def scales(op: Primitive, *scalings: Scaling | None) -> None:
    """Register, for each operand, `scaling(t, result, *operands)`: what becomes of its tangent `t`."""

    @TANGENTS.register(op)
    def tangent(node: Node, *tangents: Derivative) -> Derivative:
        terms = zip(scalings, tangents)
        combined = total(scaling(t, node, *node.inputs) for scaling, t in terms if scaling and t is not None)
        return None if combined is None else p.broadcast(combined, node.shape)

    @COTANGENTS.register(op)
    def cotangent(sweep: Sweep, node: Node, t: Node) -> None:
        for scaling, x in zip(scalings, node.inputs):
            if scaling and x in sweep.active:
                sweep.add(x, scaling(t, node, *node.inputs))


def slope(op: Primitive, derivative: Callable[[Node, Node], Node]) -> None:
    """Register `derivative(x, y)` for `y = op(x)`."""
    scales(op, lambda t, y, x: times(t, derivative(x, y)))


def _same(t: Node, *_: Node) -> Node:
    return t


def _over(t: Node, divisor: Node) -> Node:
    value = uniform_value(divisor)
    return t / divisor if value is not None and 0 < abs(value) < math.inf else times(t, 1 / divisor)


def _share(t: Node, y: Node, x: Node, other: Node) -> Node:
    """What `x` has of `y`, the larger or the smaller of it and `other`. In a tie each has half."""
    is_chosen = p.equal(x, y) | p.isnan(x)
    return p.where(is_chosen, p.where(p.equal(x, other), t * 0.5, t), 0)


def _power_by_base(t: Node, y: Node, x: Node, exponent: Node) -> Derivative:
    known = uniform_value(exponent)
    if known in (0, 1, 2):
        return None if known == 0 else t if known == 1 else times(t, x + x)
    return times(t, times(exponent, p.power(x, exponent - 1)))


def _by_square(t: Node, numerator: Node, a: Node, b: Node) -> Node:
    """`t * numerator / (a**2 + b**2)`, without overflow."""
    inverse = 1 / p.hypot(a, b)
    return times(t, times(times(numerator, inverse), inverse))


def _over_x(y: Node, x: Node, series: Node) -> Node:
    """`y / x`, and its series near 0, where the quotient's own derivatives would cancel."""
    return p.where(abs(x) < 0.01, series, y / x)


def _cosine_of_arc(x: Node) -> Node:
    return p.sqrt(1 - x) * p.sqrt(1 + x)


scales(variable, _same)
scales(differentiated_as, None, _same)
scales(p.check, _same)
scales(p.nextafter, _same)
scales(p.add, _same, _same)
scales(p.subtract, _same, lambda t, *_: -t)
scales(p.negative, lambda t, *_: -t)
scales(p.where, None, lambda t, y, c, *_: p.where(c, t, 0), lambda t, y, c, *_: p.where(c, 0, t))
for _product in p.multiply, absorbing_multiply, p.mul_add:
    scales(_product, lambda t, y, a, b, *_: times(t, b), lambda t, y, a, *_: times(t, a), _same)
scales(p.divide, lambda t, y, a, b: _over(t, b), lambda t, y, a, b: -times(_over(t, b), y))
scales(p.power, _power_by_base, lambda t, y, x, _: times(t, times(y, p.log(x))))
scales(p.remainder, _same, lambda t, y, a, b: -times(t, a // b))
scales(p.fmod, _same, lambda t, y, a, b: -times(t, p.rint((a - y) / b)))
for _extreme in p.maximum, p.minimum:
    scales(_extreme, _share, lambda t, y, a, b: _share(t, y, b, a))
scales(p.copysign, lambda t, y, x, _: times(t, p.sign(x) * p.sign(y)))
scales(p.hypot, lambda t, y, a, b: times(t, _over(a, y)), lambda t, y, a, b: times(t, _over(b, y)))
scales(p.arctan2, lambda t, y, a, b: _by_square(t, b, a, b), lambda t, y, a, b: _by_square(t, -a, a, b))
scales(
    p.logaddexp, lambda t, y, a, b: _over(t, 1 + p.exp(b - a)), lambda t, y, a, b: _over(t, 1 + p.exp(a - b))
)

slope(p.sqrt, lambda x, y: 0.5 / y)
slope(p.cbrt, lambda x, y: 1 / (3 * y * y))
slope(p.exp, lambda x, y: y)
slope(p.exp2, lambda x, y: y * math.log(2))
slope(p.expm1, lambda x, y: p.exp(x))
slope(p.log, lambda x, y: 1 / x)
slope(p.log2, lambda x, y: (1 / math.log(2)) / x)
slope(p.log10, lambda x, y: (1 / math.log(10)) / x)
slope(p.log1p, lambda x, y: 1 / (1 + x))

slope(p.sin, lambda x, y: p.cos(x))
slope(p.cos, lambda x, y: -p.sin(x))
slope(p.tan, lambda x, y: 1 + y * y)
slope(p.arcsin, lambda x, y: 1 / _cosine_of_arc(x))
slope(p.arccos, lambda x, y: -1 / _cosine_of_arc(x))
slope(p.arctan, lambda x, y: 1 / (1 + x * x))
slope(p.sinh, lambda x, y: p.cosh(x))
slope(p.cosh, lambda x, y: p.sinh(x))
slope(p.tanh, lambda x, y: (1 - y) * (1 + y))
slope(p.arcsinh, lambda x, y: 1 / (p.hypot(x, 1) if x.dtype.kind == "f" else p.sqrt(1 + x * x)))
slope(p.arccosh, lambda x, y: 1 / (p.sqrt(x - 1) * p.sqrt(x + 1)))
slope(p.arctanh, lambda x, y: 1 / ((1 - x) * (1 + x)))

slope(p.erf, lambda x, y: 2 / math.sqrt(math.pi) * p.exp(-(x * x)))
slope(p.erfc, lambda x, y: -2 / math.sqrt(math.pi) * p.exp(-(x * x)))
slope(p.erfinv, lambda x, y: math.sqrt(math.pi) / 2 * p.exp(y * y))
slope(p.ndtr, lambda x, y: 1 / math.sqrt(2 * math.pi) * p.exp(-0.5 * x * x))
slope(p.ndtri, lambda x, y: math.sqrt(2 * math.pi) * p.exp(0.5 * y * y))
slope(p.erfcx, lambda x, y: 2 * x * y - 2 / math.sqrt(math.pi))
slope(p.gamma, lambda x, y: y * p.digamma(x))
slope(p.gammaln, lambda x, y: p.digamma(x))
slope(p.j0, lambda x, y: -p.j1(x))
slope(p.j1, lambda x, y: p.j0(x) - _over_x(y, x, 1 / 2 - x * x / 16 * (1 - x * x / 24)))
slope(p.y0, lambda x, y: -p.y1(x))
slope(p.y1, lambda x, y: p.y0(x) - y / x)
slope(p.i0e, lambda x, y: p.i1e(x) - p.sign(x) * y)
slope(
    p.i1e,
    lambda x, y: (
        p.i0e(x) - p.sign(x) * y - _over_x(y, x, p.exp(-abs(x)) * (1 / 2 + x * x / 16 * (1 + x * x / 24)))
    ),
)
slope(p.k0e, lambda x, y: y - p.k1e(x))
slope(p.k1e, lambda x, y: y - p.k0e(x) - y / x)


# The rest are not holomorphic. As in JAX, a cotangent `c` stands for the map from `t` to `real(c * t)`.


def _as_complex(x: Node) -> Node:
    return p.cast(x, p.complex_dtype(x.dtype))


def _imaginary(x: Node) -> Node:
    return p.complex_(zeros_like(x), x)


TANGENTS.add(p.cast, lambda node, t: p.cast(t, node.dtype))
TANGENTS.add(p.real, lambda node, t: p.real(t))
TANGENTS.add(p.imag, lambda node, t: p.imag(t))
TANGENTS.add(p.complex_, lambda node, *ts: p.complex_(*map(or_zeros, ts, node.inputs)))
COTANGENTS.add(p.cast, lambda sweep, node, c: sweep.add(x := node.inputs[0], p.cast(c, x.dtype)))
COTANGENTS.add(p.real, lambda sweep, node, c: sweep.add(node.inputs[0], _as_complex(c)))
COTANGENTS.add(p.imag, lambda sweep, node, c: sweep.add(node.inputs[0], _imaginary(-c)))


@COTANGENTS.register(p.complex_)
def _to_parts(sweep: Sweep, node: Node, cotangent: Node) -> None:
    sweep.add(node.inputs[0], p.real(cotangent))
    sweep.add(node.inputs[1], -p.imag(cotangent))


@TANGENTS.register(p.absolute)
def _absolute(node: Node, t: Node) -> Node:
    (x,) = node.inputs
    if x.dtype.kind == "f":
        return times(t, p.sign(x))
    return times(p.real(t), _over(p.real(x), node)) + times(p.imag(t), _over(p.imag(x), node))


@TANGENTS.register(p.sign)
def _direction(node: Node, t: Node) -> Node:
    """`z / abs(z)`, which only turns. The sign of a real number has no derivative."""
    angle = _over(p.imag(times(t, p.conjugate(node))), abs(node.inputs[0]))
    return times(_imaginary(angle), node)
