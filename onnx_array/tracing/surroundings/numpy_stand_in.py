"""What traced code sees in place of `numpy`, `math` and a few builtins.

NumPy dispatches on tensors by itself. These cover the calls in which there is no tensor to dispatch on,
and keep sizes and numbers symbolic where Python would insist on a real int or float.
"""

from __future__ import annotations

import builtins
import functools
import math
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import functions
from ...errors import TracingError
from ...functions.machinery import dispatch
from ...functions.machinery.catalogue import counterpart
from ...graph import primitives as p
from ...graph.node import DTYPES, INT64, PRIMITIVES
from ...tensors import JitTensor, Tensor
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
from ...tensors.promotion import holds_tensor, to_node
from ...tensors.scope import current_scope
from . import randomness, user_code

# Tracing these, even with static sizes, keeps large uniform arrays out of the graph.
_LAZY = frozenset("zeros ones empty full eye identity arange tri".split())
_INDEX_TRICKS = ("c_", "r_", "mgrid", "ogrid")
_FUNCTION_TYPES = (FunctionType, BuiltinFunctionType, type(np.sum))


def numpy_value(value: Any, is_called: bool) -> Any:
    """Return the stand-in for a module, function or class of NumPy's, or else `value`."""
    if isinstance(value, ModuleType):
        if value.__name__ == "numpy.random":
            return randomness.DrawDetector(value)
        return _Module(value) if value.__name__.partition(".")[0] == "numpy" else value
    if isinstance(value, _FUNCTION_TYPES) and (value.__module__ or "").partition(".")[0] == "numpy":
        if value.__module__.startswith("numpy.random"):
            return randomness.guarded(value, value.__name__)
        return _function(value)
    if is_called and isinstance(value, np.ufunc):
        return lambda *args, **kwargs: _call_ufunc(value, args, kwargs)
    if is_called and isinstance(value, type):
        if value is np.ndarray:
            return lambda shape, dtype=float, **rest: (np.ndarray if rest else functions.empty)(
                shape, dtype, **rest
            )
        if issubclass(value, np.generic) and value in {dtype.type for dtype in DTYPES}:
            return functools.partial(_scalar, value)
    for name in _INDEX_TRICKS:
        if value is getattr(np, name):
            return counterpart("numpy", name) or value
    return value


class _Module(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__wrapped__, name)
        if self.__wrapped__ is math:
            return _math_function(name) if name in _SYMBOLIC_MATH else value
        caller = sys._getframe(1)
        is_called = caller.f_lasti in user_code.callee_offsets(caller.f_code)
        return numpy_value(value, is_called)

    def __eq__(self, other: object) -> bool:
        return self.__wrapped__ is getattr(other, "__wrapped__", other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


@functools.cache
def _function(theirs: Any) -> Callable[..., Any]:
    module, name = theirs.__module__, theirs.__name__

    @functools.wraps(theirs)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if current_scope() is None:
            return theirs(*args, **kwargs)
        if holds_tensor([args, list(kwargs.values())]) or (module == "numpy" and name in _LAZY):
            ours = counterpart(module, name)
            if ours is not None or hasattr(theirs, "_implementation"):
                return dispatch.call(
                    f"{module}.{name}", theirs, ours, *dispatch.by_position(theirs, args, kwargs)
                )
        return dispatch.lift(theirs(*args, **kwargs))

    return stand_in


def _call_ufunc(ufunc: np.ufunc, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy dispatches on tensors, but not on lists of them, and makes plain arrays of other lists."""
    if current_scope() is not None:
        args = tuple(functions.asarray(x) if isinstance(x, list | tuple | range) else x for x in args)
    return ufunc(*args, **kwargs)


def _scalar(kind: type, *args: Any) -> Any:
    """`np.float32(x)` and its kin."""
    return functions.array(args[0], kind)[()] if holds_tensor(args) else dispatch.lift(kind(*args))


_SYMBOLIC_MATH = (FLOAT_OPERATIONS.keys() & vars(math).keys()) | {"floor", "ceil", "isnan"}


def _math_function(name: str) -> Callable[..., Any]:
    def stand_in(*args: Any) -> Any:
        if len(args) == 1 and type(args[0]) in (Dim, TracedFloat):
            if name in FLOAT_OPERATIONS:
                return apply_float(name, *args)
            if name == "isnan":
                return type(args[0]) is TracedFloat and args[0] != args[0]
            if type(args[0]) is TracedFloat:
                return _rounded(name, args[0])
        return getattr(math, name)(*args)

    return stand_in


def _rounded(how: str, value: TracedFloat) -> Any:
    """Return a float's floor, ceil or trunc, which is symbolic only if no call gives its value."""
    if value.evaluate() is not None:
        return getattr(math, how)(value.specialise())
    whole = p.cast(PRIMITIVES[how](to_node(value)), INT64)
    return dim_from(p.require(p.maximum(whole, 0), whole >= 0, ValueError, "a computed size is negative"))


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) and value.ndim else len(value)


def _float(*args: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], TracedNumber):
        return apply_float("multiply", args[0], 1.0)
    return float(*args)


def _int(*args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs and isinstance(args[0], TracedNumber):
        return args[0] if type(args[0]) is not TracedFloat else _rounded("trunc", args[0])
    return int(*args, **kwargs)


def _isinstance(value: Any, kinds: Any) -> bool:
    """A traced value is an instance of what it stands for, as well as of its own class."""
    if type(value) is Dim:
        return isinstance(value, kinds) or isinstance(0, kinds)
    if type(value) is JitTensor:
        example = np.zeros((), value.dtype)
        return isinstance(value, kinds) or isinstance(example[()] if value._is_scalar else example, kinds)
    return isinstance(value, kinds)


def _type(*args: Any, **kwargs: Any) -> Any:
    if len(args) != 1:
        return type(*args, **kwargs)
    (value,) = args
    if type(value) is JitTensor and "ndarray" in sys._getframe(1).f_code.co_names:
        return value.dtype.type if value._is_scalar else np.ndarray  # it is about to be compared
    return int if type(value) is Dim else value.__class__


def _extreme(builtin: Callable[..., Any], of_sizes: Callable[..., Any]) -> Callable[..., Any]:
    def of_scalars(best: Any, other: Any) -> Any:
        return functions.where(other > best if builtin is max else other < best, other, best)[()]

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if (
            len(args) > 1
            and not kwargs
            and Dim in map(type, args)
            and all(type(x) in (int, Dim) for x in args)
        ):
            return functools.reduce(of_sizes, args)
        try:
            return builtin(*args, **kwargs)
        except TracingError:
            values = args[0] if len(args) == 1 else args
            if kwargs or not isinstance(values, tuple | list | Tensor) or any(map(functions.ndim, values)):
                raise
        return functools.reduce(of_scalars, values)

    return stand_in


BUILTINS: dict[str, Callable[..., Any]] = {
    "len": _len,
    "isinstance": _isinstance,
    "max": _extreme(builtins.max, larger),
    "min": _extreme(builtins.min, smaller),
}
BUILTIN_TYPES: dict[str, Callable[..., Any]] = {"float": _float, "int": _int, "type": _type}
"""Only for code that does nothing but call them: `float` is also a dtype."""

MATH = _Module(math)
