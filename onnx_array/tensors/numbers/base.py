"""What all traced numbers have in common."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...graph.node import Node

_METHODS: dict[str, Callable[[Any], Any]] = {
    "is_integer": lambda x: x % 1 == 0,
    "bit_length": lambda n: sum(abs(n) >= 1 << bit for bit in range(63)),
    "bit_count": lambda n: sum(abs(n) >> bit & 1 for bit in range(63)),
}


class TracedNumber:
    """A Python number whose value may differ from one call, or one step of a loop, to the next."""

    __slots__ = ()
    __array_ufunc__: Any  # NumPy dispatch binds this
    __array_function__: Any

    def specialise(self) -> Any:
        """Return the value in the call being traced, and guard that later calls have it too."""
        raise NotImplementedError

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        """Return the value for the given symbols, or else in the call being traced."""
        raise NotImplementedError

    def as_node(self) -> Node:
        """Return the scalar that computes this number, as a bool, int64, float64 or complex128."""
        raise NotImplementedError

    def is_computed(self) -> bool:
        """Whether it depends on values or on a loop's counter, and not only on a call's sizes and numbers."""
        return True

    def conjugate(self) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "real":
            return self
        if name == "imag":
            return 0.0 if isinstance(self, float) else 0
        if name in _METHODS and self.is_computed():
            return functools.partial(_METHODS[name], self)
        is_method = not name.startswith("_") and callable(getattr(np.ndarray, name, None))
        if is_method and self.is_computed():  # a counter or a loop's state may be used as a NumPy scalar
            return getattr(np.reshape(self, ())[()], name)
        if name.startswith("_") or not (hasattr(int, name) or hasattr(float, name)):
            raise AttributeError(f"a traced Python number has no attribute {name!r}")
        return getattr(self.specialise(), name)

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __int__(self) -> int:
        return int(self.specialise())

    def __float__(self) -> float:
        return float(self.specialise())

    def __complex__(self) -> complex:
        return complex(self.specialise())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.specialise(), dtype)

    def __pos__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    __copy__ = __pos__


def plain(value: Any) -> Any:
    """Return the Python number that `value` stands for, on which the trace then relies."""
    return value.specialise() if isinstance(value, TracedNumber) else value


def is_unknown(value: Any) -> bool:
    """Whether `value` is a number that the call being traced does not tell."""
    return issubclass(type(value), TracedNumber) and value.evaluate() is None


def evaluate(value: Any, values: Mapping[Any, Any] | None) -> Any:
    return value.evaluate(values) if isinstance(value, TracedNumber) else value


def unknown_number() -> TracingError:
    return located(
        TracingError(
            "this number is known only when the graph runs. "
            "Use it only in arithmetic, in conditions and with arrays, or return it"
        )
    )
