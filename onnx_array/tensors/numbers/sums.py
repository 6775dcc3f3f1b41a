"""The builtin `sum`, which from Python 3.12 on adds back what rounding has taken from a sum of floats."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .computed import TracedBool
from .dims import Dim
from .floats import FLOAT_OPERATIONS, TracedFloat
from .operators import apply_float

_FLOATS = frozenset([float, TracedFloat])
_INTS = frozenset([int, bool, Dim, TracedBool])
_COMPENSATED = (
    _FLOATS | _INTS
    if sys.version_info >= (3, 14)
    else _FLOATS
    if sys.version_info >= (3, 12)
    else frozenset()
)


class Sum(NamedTuple):
    """A running total, and the rounding errors that it has not had back yet."""

    total: Any
    error: Any = 0.0

    def plus(self, item: Any, add: Callable[[Any, Any], Any]) -> Sum:
        if type(self.total) in _FLOATS and type(item) in _COMPENSATED:
            return Sum(add(self.total, item), self.error + _apply("rounding_error", self.total, item))
        if type(item) in _INTS:
            return Sum(add(self.total, item), self.error)
        return Sum(add(self.result(), item))

    def result(self) -> Any:
        is_exact = type(self.error) is float and self.error == 0
        return self.total if is_exact else _apply("corrected", self.total, self.error)


def _apply(op: str, a: Any, b: Any) -> Any:
    return FLOAT_OPERATIONS[op](a, b) if {type(a), type(b)} <= {bool, int, float} else apply_float(op, a, b)
