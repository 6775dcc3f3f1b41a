"""Python's numeric builtins and `math` on traced scalars and sizes, with Python's types and errors."""

from __future__ import annotations

import functools
import math
import operator
from types import MethodType
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...functions.machinery.catalogue import counterpart
from ...graph import primitives as p
from ...graph.node import FLOAT64, INT64, PRIMITIVES, Node
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import (
    FLOAT_OPERATIONS,
    TracedComplex,
    TracedFloat,
    TracedNumber,
    apply_float,
    number_from,
)
from ...tensors.promotion import WEAK_TYPES, to_node
from ..semantics import attributes, native, operators
from ..tracer import Tracer
from .registry import Function, adapts, adapts_each, finder

_METHODS = {float: "float", int: "int", complex: "complex", round: "round", operator.index: "index"}
_ROUNDINGS = {int: "trunc", round: "rint", math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil"}
_TOTAL = "atan asinh atan2 cbrt copysign degrees radians erf erfc fabs isfinite isinf isnan".split()
_WITH_A_DOMAIN = "acos acosh asin atanh fmod log1p tan".split()
_OVERFLOWING = "cosh exp2 expm1 gamma hypot lgamma pow sinh".split()
_SPECIAL = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}


def as_number(tracer: Tracer, value: Any) -> Any:
    """Return a scalar as the Python number that `.item()` gives, and anything else as it is."""
    value = tracer.adopted(value)
    if type(value) is not JitTensor or value.ndim:
        return value.item() if isinstance(value, np.number | np.bool) else value
    if tracer.is_constant(value):
        return value.item()
    node = value.node
    if node.dtype == np.uint64:
        node = p.require(node, node < 2**63, OverflowError, "a traced Python int must fit 64 bits")
    return number_from(node)


def _is_open(value: Any) -> bool:
    """Whether `value` is a number that the call being traced does not tell."""
    return issubclass(type(value), TracedNumber) and value.evaluate() is None


def _whole(function: Function, value: Any) -> Any:
    if type(value) is not TracedFloat:
        return +value
    if not _is_open(value):
        return function(value.specialise())
    x = to_node(value)
    x = p.require(x, ~p.isnan(x), ValueError, "cannot convert float NaN to integer")
    x = p.require(x, abs(x) < 2.0**63, OverflowError, "cannot convert this float to an integer of 64 bits")
    return number_from(p.cast(PRIMITIVES[_ROUNDINGS[function]](x), INT64))


def _as_float(value: Any) -> Any:
    return value if type(value) is TracedFloat else apply_float("multiply", +value, 1.0)


@adapts_each(*_METHODS)
def _convert(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    value: Any = tracer.adopted(args[0]) if args else None
    numbers = [as_number(tracer, arg) for arg in args]
    is_traced = any(issubclass(type(x), TracedNumber) for x in numbers) and all(
        type(x) in WEAK_TYPES for x in numbers
    )
    if is_traced and function is complex and not kwargs and any(map(_is_open, numbers)):
        return _complex(*numbers)
    if is_traced and len(args) == 1 and not kwargs and type(numbers[0]) is not TracedComplex:
        if function is float:
            return _as_float(numbers[0])
        if function in _ROUNDINGS or (function is operator.index and type(numbers[0]) is not TracedFloat):
            return _whole(function, numbers[0])
    if (method := attributes.special(tracer, value, f"__{_METHODS[function]}__")) is not None:
        return method(*args[1:], **kwargs)
    try:
        return native.call(tracer, function, False, *args, **kwargs)
    except TracingError as error:
        if isinstance(value, Tensor) and (value.ndim or function is operator.index):
            error.is_numpys_too = True  # type: ignore[attr-defined]
        raise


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


_MATH = [
    *FLOAT_OPERATIONS.keys() & vars(math).keys(),
    "floor",
    "ceil",
    "trunc",
    *_TOTAL,
    *_WITH_A_DOMAIN,
    *_OVERFLOWING,
]


@adapts_each(*(getattr(math, name) for name in _MATH))
def _math(tracer: Tracer, function: Function, /, *args: Any) -> Any:
    name, numbers = function.__name__, [as_number(tracer, arg) for arg in args]
    kinds = [WEAK_TYPES.get(type(x)) for x in numbers]
    if not any(issubclass(type(x), TracedNumber) for x in numbers) or None in kinds:
        return native.call(tracer, function, False, *args)
    if complex in kinds:
        raise located(TypeError("must be real number, not complex"))
    function(*([0.5] * len(args) if name != "acosh" else [1.0] * len(args)))  # for its error on their count
    if function in _ROUNDINGS:
        return _whole(function, *numbers)
    if name in FLOAT_OPERATIONS:
        first, *base = (
            apply_float(name, x) if issubclass(type(x), TracedNumber) else function(x) for x in numbers
        )
        return operators.binary(tracer, "truediv", first, *base) if base else first
    if not any(map(_is_open, numbers)):
        return numbers[0] != numbers[0] if name == "isnan" else function(*numbers)
    return number_from(_checked(name, [to_node(x, FLOAT64) for x in numbers]))


def _checked(name: str, operands: list[Node]) -> Node:
    """Python raises where NumPy makes NaN of numbers, or infinity of finite ones."""
    apply = counterpart("scipy.special", _SPECIAL[name]) if name in _SPECIAL else getattr(np, name)
    tensors = [JitTensor(x, True) for x in operands]
    y = (functools.reduce(apply, tensors[1:], abs(tensors[0])) if name == "hypot" else apply(*tensors)).node
    if name in _TOTAL:
        return y
    has_nan = functools.reduce(operator.or_, map(p.isnan, operands))
    is_infinite = p.isinf(y) & functools.reduce(operator.and_, map(p.isfinite, operands))
    is_pole = operands[0] <= 0 if name in ("gamma", "lgamma") else p.equal(operands[0], 0)
    is_outside = is_infinite if name in _WITH_A_DOMAIN else is_infinite & is_pole
    y = p.require(y, ~((p.isnan(y) & ~has_nan) | is_outside), ValueError, "math domain error")
    return p.require(y, ~is_infinite | is_outside, OverflowError, "math range error")
