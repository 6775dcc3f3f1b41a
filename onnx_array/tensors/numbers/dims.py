"""Symbolic sizes and Python ints, as array functions and users see them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any

from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import INT64, Node
from ...graph.shape_env import Condition
from ...graph.sizes import Expr, Size, SizeLike, to_size
from .base import TracedNumber
from .python_ints import int_node


class Dim(TracedNumber, SizeLike):
    """A size, or a Python int, whose value may change from call to call."""

    __slots__ = ()

    def __init__(self, expr: Size) -> None:
        self.expr = expr

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # An int argument must keep passing `isinstance(n, int)` once it has become symbolic.
        return int if all(s.bounds[0] == -math.inf for s in sizes.symbols_of([self.expr])) else Dim

    def specialise(self) -> int:
        # It turns into that constant, so that it stays usable after the trace, for example as a cache key.
        self.expr = value = shape_env.specialise(self.expr)
        return value

    __index__ = specialise

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        return sizes.hint(self.expr) if values is None else sizes.substitute(self.expr, values)

    def as_node(self) -> Node:
        return int_node(self.expr, INT64)

    def is_computed(self) -> bool:
        return sizes.is_computed(self.expr)

    def __hash__(self) -> int:
        return hash(self.specialise())

    def __repr__(self) -> str:
        return repr(self.expr if self.evaluate() is None or not shape_env.current() else self.specialise())

    def __format__(self, spec: str) -> str:
        return format(self.specialise(), spec) if spec else repr(self)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return to_dim(sizes.maximum(self.expr, -self.expr))

    def __invert__(self) -> Any:
        return to_dim(-self.expr - 1)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else round(self.specialise(), digits)

    __floor__ = __ceil__ = __trunc__ = TracedNumber.__pos__

    # `operators.py` binds the binary operators; these declarations are for type checkers.
    __add__: Any
    __radd__: Any
    __sub__: Any
    __rsub__: Any
    __mul__: Any
    __rmul__: Any
    __truediv__: Any
    __rtruediv__: Any
    __floordiv__: Any
    __rfloordiv__: Any
    __mod__: Any
    __rmod__: Any
    __lt__: Any
    __le__: Any
    __gt__: Any
    __ge__: Any


numbers.Integral.register(Dim)


def to_dim(size: Size) -> Any:
    """Return the user's form of a size: an int or a Dim."""
    return Dim(size) if isinstance(size, Expr) else size


def dim_from(count: Node) -> Any:
    """Return the int64 scalar `count`, which is at least 0, as a size that is known when the graph runs."""
    return to_dim(p.size_from(count))


def smaller(a: Any, b: Any) -> Any:
    """Return the smaller of two sizes without asking which it is."""
    return to_dim(sizes.minimum(to_size(a), to_size(b)))


def larger(a: Any, b: Any) -> Any:
    """Return the larger of two sizes without asking which it is."""
    return to_dim(sizes.maximum(to_size(a), to_size(b)))


def require_equal(a: Any, b: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """State the precondition `a == b` on two sizes."""
    shape_env.assume(Condition(to_size(a) - to_size(b), "=="), kind, message)


def require_at_least(a: Any, b: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """State the precondition `a >= b` on two sizes."""
    shape_env.assume(Condition(to_size(a) - to_size(b), ">="), kind, message)
