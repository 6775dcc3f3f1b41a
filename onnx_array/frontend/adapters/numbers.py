"""Python's numeric builtins on traced scalars and sizes, with Python's types and errors."""

from __future__ import annotations

import math
import operator
from types import MethodType
from typing import Any

import numpy as np

from ...errors import TracingError
from ...graph import primitives as p
from ...graph.node import FLOAT64, INT64, PRIMITIVES, Node
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import (
    TracedComplex,
    TracedFloat,
    TracedNumber,
    apply_float,
    is_unknown,
    number_from,
)
from ...tensors.numbers.python_arithmetic import TOO_LARGE
from ...tensors.promotion import WEAK_TYPES, to_node
from ..semantics import attributes, native, operators
from ..tracer import Tracer
from .registry import Function, adapts, adapts_each, finder

_METHODS = {float: "float", int: "int", complex: "complex", round: "round", operator.index: "index"}
ROUNDINGS = {int: "trunc", round: "rint", math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil"}
_MOST_EXACT_DIGITS = 22  # a float holds no higher power of ten


def as_number(tracer: Tracer, value: Any) -> Any:
    """Return a scalar as the Python number that `.item()` gives, and anything else as it is."""
    value = tracer.adopted(value)
    if type(value) is not JitTensor or value.ndim:
        return value.item() if isinstance(value, np.number | np.bool) else value
    if tracer.is_constant(value):
        return value.item()
    node = value.node
    if node.dtype == np.uint64:
        node = p.require(node, node < 2**63, OverflowError, TOO_LARGE)
    return number_from(node)


def whole(function: Function, value: Any) -> Any:
    if type(value) is not TracedFloat:
        return +value
    if not is_unknown(value):
        return function(value.specialise())
    x = to_node(value)
    x = p.require(x, ~p.isnan(x), ValueError, "cannot convert float NaN to integer")
    x = p.require(x, abs(x) < 2.0**63, OverflowError, TOO_LARGE)
    return number_from(p.cast(PRIMITIVES[ROUNDINGS[function]](x), INT64))


def _as_float(value: Any) -> Any:
    return value if type(value) is TracedFloat else apply_float("multiply", +value, 1.0)


@adapts_each(*_METHODS)
def _convert(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    value: Any = tracer.adopted(args[0]) if args else None
    numbers = [as_number(tracer, arg) for arg in args]
    is_traced = any(issubclass(type(x), TracedNumber) for x in numbers) and all(
        type(x) in WEAK_TYPES for x in numbers
    )
    if is_traced and function is complex and not kwargs and any(map(is_unknown, numbers)):
        return _complex(*numbers)
    if is_traced and len(args) == 1 and not kwargs and type(numbers[0]) is not TracedComplex:
        if function is float:
            return _as_float(numbers[0])
        if function in ROUNDINGS or (function is operator.index and type(numbers[0]) is not TracedFloat):
            return whole(function, numbers[0])
    if (
        function is round
        and type(value) is TracedFloat
        and is_unknown(value)
        and _has_digits(numbers, kwargs)
    ):
        return number_from(_rounded(to_node(value), *numbers[1:], **kwargs))
    if (method := attributes.special(tracer, value, f"__{_METHODS[function]}__")) is not None:
        return method(*args[1:], **kwargs)
    try:
        return native.call(tracer, function, False, *args, **kwargs)
    except TracingError as error:
        if isinstance(value, Tensor) and (value.ndim or function is operator.index):
            error.is_numpys_too = True  # type: ignore[attr-defined]
        raise


def _has_digits(numbers: list[Any], kwargs: dict[str, Any]) -> bool:
    digits = [*numbers[1:], *kwargs.values()]
    return len(digits) == 1 and type(digits[0]) is int and 0 <= digits[0] <= _MOST_EXACT_DIGITS


def _rounded(x: Node, ndigits: int) -> Node:
    """Python rounds the exact value, so a seeming tie goes the way of the product's error."""
    scale = 10.0**ndigits
    y = x * scale
    (a, b), (c, d) = _halves(x), _halves(scale)
    error = ((a * c - y) + a * d + b * c) + b * d
    nearest = PRIMITIVES["rint"](y)
    is_false_tie = p.equal(abs(y - nearest), 0.5) & ((y - nearest) * error > 0)
    return p.where(abs(y) < 2.0**53, p.where(is_false_tie, 2 * y - nearest, nearest) / scale, x)


def _halves(x: Any) -> tuple[Any, Any]:
    """Split a float into two of 26 bits, whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _complex(real: Any, imag: Any = 0.0) -> Any:
    if complex in (WEAK_TYPES[type(real)], WEAK_TYPES[type(imag)]):
        return real + imag * 1j
    return number_from(p.complex_(to_node(real, FLOAT64), to_node(imag, FLOAT64)))


@adapts(bool, operator.truth)
def _bool(tracer: Tracer, value: Any = False) -> Any:
    return operators.condition(tracer, value)


@finder
def _item(tracer: Tracer, method: Any) -> Function | None:
    if (
        type(method) is not MethodType
        or method.__func__ is not Tensor.item
        or type(method.__self__) is not JitTensor
    ):
        return None
    tensor = method.__self__

    def item(*index: Any) -> Any:
        index = index[0] if len(index) == 1 and type(index[0]) is tuple else index
        chosen = (
            tensor.reshape(())
            if not index
            else tensor.reshape(-1)[index]
            if len(index) == 1
            else tensor[index]
        )
        return as_number(tracer, chosen)

    return item
