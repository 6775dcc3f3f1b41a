"""Python floats that are formulas of a call's arguments, and the guards on them."""

from __future__ import annotations

import math
import numbers
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any

from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import FLOAT64, PRIMITIVES, Node
from .base import TracedNumber, evaluate, unknown_number
from .dims import Dim
from .python_ints import int_node


def _rounding_error(a: Any, b: Any) -> Any:
    """Return exactly what `a + b` loses, by Knuth's TwoSum, for floats or for nodes."""
    of_b = (total := a + b) - a
    return (a - (total - of_b)) + (b - of_b)


FLOAT_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "absolute": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")},
    "rounding_error": _rounding_error,
    "corrected": lambda total, error: total + error if error and math.isfinite(error) else total,
}
FORMULAS: dict[str, Callable[..., Node]] = {
    "rounding_error": _rounding_error,
    "corrected": lambda total, error: p.where(p.isfinite(error) & p.cast(error, bool), total + error, total),
}
"""The nodes of the operations that are no primitives."""


class TracedFloat(TracedNumber):
    """A Python float computed from a call's arguments: `op` is among FLOAT_OPERATIONS, or "argument"."""

    __slots__ = ("_depth", "_hint", "op", "operands")

    def __init__(self, op: str, operands: tuple[Any, ...], hint: float | None = None) -> None:
        self.op, self.operands, self._hint = op, operands, hint
        self._depth: int = 1 + sum(o._depth for o in operands if type(o) is TracedFloat)
        if op != "argument":
            hints = [evaluate(operand, None) for operand in operands]
            self._hint = None if None in hints else FLOAT_OPERATIONS[op](*hints)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        if values is None:
            return self._hint
        if self.op == "argument":
            return values[self.operands[0]]
        return FLOAT_OPERATIONS[self.op](*(evaluate(operand, values) for operand in self.operands))

    def as_node(self) -> Node:
        if self.op == "argument":
            return self.operands[0]
        return (FORMULAS.get(self.op) or PRIMITIVES[self.op])(*map(float_node, self.operands))

    def is_computed(self) -> bool:
        return self.op == "argument" and self._hint is None

    def specialise(self) -> float:
        decide_floats(lambda value: struct.pack("d", value), TracedFloat(self.op, self.operands, self._hint))
        self.op, self.operands = "multiply", (self._hint, 1.0)  # from here on a constant, as a Dim would be
        return self.evaluate()

    def __hash__(self) -> int:
        return hash(self.specialise())

    def __repr__(self) -> str:
        return "<traced float>" if self._hint is None or not shape_env.current() else repr(self.specialise())

    def __format__(self, spec: str) -> str:
        return format(self.specialise(), spec)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.specialise(), digits)

    def __trunc__(self) -> int:
        return int(self)

    # `operators.py` binds these and the binary operators.
    __neg__: Any
    __abs__: Any


numbers.Real.register(TracedFloat)


def float_node(number: Any) -> Node:
    if type(number) is Dim:
        return p.cast(int_node(number.expr, FLOAT64), FLOAT64)
    return (
        p.cast(number.as_node(), FLOAT64) if isinstance(number, TracedNumber) else p.constant(float(number))
    )


def _symbols_behind(value: Any) -> frozenset[sizes.Symbol]:
    if type(value) is TracedFloat:
        return frozenset().union(*map(_symbols_behind, value.operands))
    return sizes.symbols_of([value.expr]) if type(value) is Dim else frozenset()


def _is_constant(value: Any) -> bool:
    if type(value) is TracedFloat:
        return value.op != "argument" and all(map(_is_constant, value.operands))
    return type(value) is not Dim or isinstance(value.expr, int)


def decide_floats(question: Callable[..., Any], *operands: Any) -> Any:
    """Answer `question(*operands)` for the call being traced, and require that answer of later calls."""
    hints = [evaluate(operand, None) for operand in operands]
    if None in hints:
        raise unknown_number()
    answer = question(*hints)
    if all(map(_is_constant, operands)):
        return answer
    if question is not type:  # that one guards against Python's exceptions, which a model does not raise
        shape_env.active().sizes_in_float_guards.update(*map(_symbols_behind, operands))
    shape_env.active().float_guards.append(
        lambda values: question(*(evaluate(o, values) for o in operands)) == answer
    )
    return answer
