"""Python's numeric builtins and `math`, which keep sizes and numbers symbolic."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from ... import functions
from ...errors import TracingError
from ...graph import primitives as p
from ...graph.node import INT64, PRIMITIVES
from ...tensors import Tensor
from ...tensors.numbers import (
    FLOAT_OPERATIONS,
    Dim,
    TracedFloat,
    TracedNumber,
    apply_float,
    dim_from,
    larger,
    smaller,
)
from ...tensors.promotion import to_node
from ..semantics import attributes, containers, exposure, native, operators
from ..state.spaces import MISSING
from ..tracer import Tracer
from .registry import Function, adapts_each

_METHODS = {float: "float", int: "int", complex: "complex", round: "round", operator.index: "index"}


def _rounded(how: str, value: TracedFloat) -> Any:
    """Return a float's floor, ceil or trunc, which is symbolic only if no call gives its value."""
    if value.evaluate() is not None:
        return getattr(math, how)(value.specialise())
    whole = p.cast(PRIMITIVES[how](to_node(value)), INT64)
    return dim_from(p.require(p.maximum(whole, 0), whole >= 0, ValueError, "a computed size is negative"))


@adapts_each(*_METHODS)
def _convert(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    value: Any = tracer.adopted(args[0]) if args else None
    if len(args) == 1 and not kwargs and issubclass(type(value), TracedNumber):
        if function is float:
            return apply_float("multiply", value, 1.0)
        if function is int:
            return _rounded("trunc", value) if type(value) is TracedFloat else +value
        if function is operator.index and type(value) is Dim:
            return value
    if (method := attributes.special(tracer, value, f"__{_METHODS[function]}__")) is not None:
        return method(*args[1:], **kwargs)
    try:
        return native.call(tracer, function, False, *args, **kwargs)
    except TracingError as error:
        if isinstance(value, Tensor) and (
            value.ndim or (function is operator.index and value.dtype.kind not in "iu")
        ):
            error.is_numpys_too = True  # type: ignore[attr-defined]
        raise


@adapts_each(
    *(getattr(math, name) for name in FLOAT_OPERATIONS.keys() & vars(math).keys()),
    math.floor,
    math.ceil,
    math.isnan,
)
def _math(tracer: Tracer, function: Function, /, *args: Any) -> Any:
    name = function.__name__
    if len(args) == 1 and type(args[0]) in (Dim, TracedFloat):
        if name in FLOAT_OPERATIONS:
            return apply_float(name, *args)
        if name == "isnan":
            return type(args[0]) is TracedFloat and args[0] != args[0]
        return _rounded(name, args[0]) if type(args[0]) is TracedFloat else args[0]
    return native.call(tracer, function, False, *args)


@adapts_each(min, max)
def _extreme(
    tracer: Tracer, function: Function, /, *args: Any, key: Any = None, default: Any = MISSING
) -> Any:
    values = list(exposure.iterable(tracer, args[0]) if len(args) == 1 else args)
    if not values or not args or (len(args) > 1 and default is not MISSING):
        return function(
            *([values] if len(args) == 1 else args), **({} if default is MISSING else {"default": default})
        )
    if key is None and Dim in map(type, values) and all(type(x) in (int, Dim) for x in values):
        return functools.reduce(larger if function is max else smaller, values)
    try:
        return function(values, key=containers.sort_key(tracer, key))
    except TracingError:
        if key is not None or any(map(functions.ndim, values)):
            raise

    def better(best: Any, other: Any) -> Any:
        wins = operators.binary(tracer, "gt" if function is max else "lt", other, best)
        return functions.where(wins, other, best)[()]

    return functools.reduce(better, values)
