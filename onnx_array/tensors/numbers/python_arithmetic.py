"""Python's operators on scalar nodes, for numbers that are known only when the graph runs.

They raise where Python does. An int that does not fit 64 bits raises OverflowError, and never wraps.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from ...graph import primitives as p
from ...graph.node import BOOL, FLOAT64, INT64, PRIMITIVES, Node

LEAST, GREATEST = -(2**63), 2**63 - 1
TOO_LARGE = "a Python int does not fit 64 bits"
_NOT_AN_INT = "a negative power of an int is a float; make the base a float"
_NOT_A_FLOAT = "a fractional power of a negative number is complex"
LIMITS = frozenset([TOO_LARGE, _NOT_AN_INT, _NOT_A_FLOAT])
"""The messages of the checks that fail where Python would go on, with a number of another type."""


def apply(name: str, a: Node, b: Node) -> Node:
    """Apply the operator that the module `operator` calls `name`, to bools, int64, float64 or complex128."""
    dtype = np.result_type(a.dtype, b.dtype)
    if name in _BITWISE and dtype.kind in "bi":
        if name == "and" and any(x.scalar is not None and x.scalar >= 0 for x in (a, b)):
            a, b = _low_bits(a), _low_bits(b)
        return _BITWISE[name](p.cast(a, dtype), p.cast(b, dtype))
    dtype = np.result_type(dtype, FLOAT64 if name == "truediv" else INT64)
    rule, kinds = _OPERATORS.get(name, (None, ""))
    if rule is None or dtype.kind not in kinds:
        kind = type(dtype.type().item()).__name__
        raise TypeError(f"unsupported operand type for the operator {name!r}: {kind!r}")
    return rule(p.cast(a, dtype), p.cast(b, dtype))


def apply_function(name: str, x: Node) -> Node:
    """Apply the function of the module `math` that has this name, to a float64."""
    y = PRIMITIVES[name](x)
    if name == "exp":
        return p.require(y, ~p.isinf(y) | p.isinf(x), OverflowError, "math range error")
    is_outside = p.isinf(x) if name in ("sin", "cos") else x < 0 if name == "sqrt" else x <= 0
    return y if name == "tanh" else p.require(y, ~is_outside, ValueError, "math domain error")


def _fitting(result: Node, fits: Node) -> Node:
    return p.require(result, fits, OverflowError, TOO_LARGE)


def _low_bits(x: Node) -> Node:
    """Return the int `x` modulo 2**64. Where only its low bits are used, as in a hash, it may overflow."""
    if x.op is p.check and x.params["failure"].message == TOO_LARGE:
        return _low_bits(x.inputs[0])
    if x.op in (p.add, p.subtract, p.multiply, p.bitwise_xor) and any(y.op is p.check for y in x.inputs):
        return x.rebuild(map(_low_bits, x.inputs))
    return x


def _add(a: Node, b: Node) -> Node:
    total = a + b
    if a.dtype != INT64:
        return total
    a, b = (b, a) if a.scalar is not None else (a, b)
    if b.scalar is None:
        return _fitting(total, ((a ^ total) & (b ^ total)) >= 0)
    return _fitting(total, a <= GREATEST - int(b.scalar) if b.scalar >= 0 else a >= LEAST - int(b.scalar))


def _subtract(a: Node, b: Node) -> Node:
    if a.dtype == INT64 and b.scalar is not None and b.scalar != LEAST:
        return _add(a, -b)
    rest = a - b
    return _fitting(rest, ((a ^ b) & (a ^ rest)) >= 0) if a.dtype == INT64 else rest


def _near(result: Node, roughly: Node) -> Node:
    """An int that has wrapped is at least 2**64 from its true value, which a float is close to."""
    return _fitting(result, abs(p.cast(result, FLOAT64) - roughly) < 2.0**62)


def _multiply(a: Node, b: Node) -> Node:
    return _near(a * b, p.cast(a, FLOAT64) * p.cast(b, FLOAT64)) if a.dtype == INT64 else a * b


def _divisor(b: Node) -> Node:
    return p.require(b, p.cast(b, BOOL), ZeroDivisionError, "division by zero")


def _floor_divide(a: Node, b: Node) -> Node:
    quotient = a // _divisor(b)
    if a.dtype != INT64 or b.scalar not in (None, -1):
        return quotient
    return _fitting(quotient, (a > LEAST) | p.not_equal(b, -1))


def _remainder(a: Node, b: Node) -> Node:
    if a.dtype == INT64 and b.scalar is not None and b.scalar > 0 and int(b.scalar).bit_count() == 1:
        return _low_bits(a) & (b - 1)
    return a % _divisor(b)


def _power(a: Node, b: Node) -> Node:
    if b.scalar is not None and b.scalar == 2:
        return _multiply(a, a)
    if a.dtype == INT64:
        b = p.require(b, b >= 0, ValueError, _NOT_AN_INT)
        return _near(p.power(a, b), p.power(p.cast(a, FLOAT64), p.cast(b, FLOAT64)))
    if a.dtype != FLOAT64:
        return p.power(a, b)
    a = p.require(
        a, p.cast(a, BOOL) | ~(b < 0), ZeroDivisionError, "0.0 cannot be raised to a negative power"
    )
    is_complex = (a < 0) & (a > -math.inf) & (p.floor(b) < b)
    y = p.require(p.power(a, b), ~is_complex, ValueError, _NOT_A_FLOAT)
    return p.require(y, ~p.isinf(y) | p.isinf(a) | p.isinf(b), OverflowError, "the power is out of range")


def _shift_count(b: Node) -> Node:
    return p.require(b, b >= 0, ValueError, "negative shift count")


def _left_shift(a: Node, b: Node) -> Node:
    shifted = a << _shift_count(b)
    return _fitting(shifted, p.equal(shifted >> b, a))


Rule = Callable[[Node, Node], Node]
_BITWISE: dict[str, Rule] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_OPERATORS: dict[str, tuple[Rule, str]] = {
    "add": (_add, "ifc"),
    "sub": (_subtract, "ifc"),
    "mul": (_multiply, "ifc"),
    "truediv": (lambda a, b: a / _divisor(b), "fc"),
    "floordiv": (_floor_divide, "if"),
    "mod": (_remainder, "if"),
    "pow": (_power, "ifc"),
    "lshift": (_left_shift, "i"),
    "rshift": (lambda a, b: a >> _shift_count(b), "i"),
    "eq": (p.equal, "ifc"),
    "ne": (p.not_equal, "ifc"),
    **{name: (getattr(operator, name), "if") for name in ("lt", "le", "gt", "ge")},
}
