"""Python numbers that are known only when the graph runs."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import shape_env
from ...graph.node import FLOAT64, INT64, Node
from ...graph.shape_env import Condition
from .base import TracedNumber, unknown_number
from .dims import to_dim
from .floats import TracedFloat
from .python_arithmetic import GREATEST, LEAST


class _Computed(TracedNumber):
    """A Python number that the scalar `node` computes."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def as_node(self) -> Node:
        return self._node

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> None:
        return None

    def specialise(self) -> Any:
        raise unknown_number()

    def __repr__(self) -> str:
        return f"<traced {self.__class__.__name__}>"


class TracedBool(_Computed):
    """The answer to a comparison. `condition` is that comparison, if it is one of sizes."""

    __slots__ = ("_condition",)

    def __init__(self, node: Node, condition: Condition | None = None) -> None:
        self._node, self._condition = node, condition

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return bool

    def specialise(self) -> bool:
        return super().specialise() if self._condition is None else shape_env.decide(self._condition)

    __bool__ = __index__ = specialise

    def __pos__(self) -> Any:
        return number_from(p.cast(self._node, INT64), 0, 1)

    __abs__ = __pos__

    def __neg__(self) -> Any:
        return -(+self)

    def __invert__(self) -> Any:
        return ~(+self)


class TracedComplex(_Computed):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return complex

    @property
    def real(self) -> Any:
        return number_from(p.real(self._node))

    @property
    def imag(self) -> Any:
        return number_from(p.imag(self._node))

    def conjugate(self) -> Any:
        return number_from(p.conjugate(self._node))

    def __neg__(self) -> Any:
        return number_from(-self._node)

    def __abs__(self) -> Any:
        return number_from(abs(self._node))


numbers.Integral.register(TracedBool)
numbers.Complex.register(TracedComplex)


def number_from(scalar: Node, low: float = LEAST, high: float = GREATEST) -> Any:
    """Return the Python number that a scalar node computes. If it is an int, it lies between these bounds."""
    if scalar.scalar is not None:
        return scalar.scalar.item()
    kind = scalar.dtype.kind
    if kind in "iu":
        limits = np.iinfo(scalar.dtype if scalar.dtype != np.uint64 else INT64)
        return to_dim(p.size_from(p.cast(scalar, INT64), max(low, limits.min), min(high, limits.max)))
    if kind == "f":
        return TracedFloat("argument", (p.cast(scalar, FLOAT64),))
    return TracedBool(scalar) if kind == "b" else TracedComplex(p.cast(scalar, np.complex128))
