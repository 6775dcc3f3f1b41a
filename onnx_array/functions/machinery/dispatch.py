"""Makes NumPy's functions and ufuncs, and SciPy's ufuncs, call ours when they meet a tensor."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import TracingError, UnsupportedTypeError, located
from ...graph.node import DTYPES
from ...tensors import JitTensor, Tensor
from ...tensors.coded import ArrayLike, CodedTensor
from ...tensors.numbers import TracedNumber
from ...tensors.promotion import to_node
from ...tensors.scope import current_scope
from .catalogue import counterpart
from .eager import map_tensors

_REFUSALS = (NotImplementedError, TracingError, UnsupportedTypeError)
_UFUNC_HOMES = (("numpy", "numpy"), ("scipy.special", "scipy.special._ufuncs"))
_RARE_KEYWORDS = frozenset(["kind", "like", "order"])
_ONLY_LOOK_AT_DATA = frozenset(
    "array2string array_repr array_str may_share_memory shares_memory".split()
    + "save savetxt savez savez_compressed".split()
)


def lift(result: Any) -> Any:
    """Turn the arrays that NumPy made while tracing into tensors, which traced values can index and fill."""

    def as_constant(array: np.ndarray) -> Any:
        is_plain = type(array) is np.ndarray and array.dtype.newbyteorder("=") in DTYPES
        if not is_plain:
            return array
        return JitTensor(to_node(array.T)).T if array.flags.fnc else JitTensor(to_node(array))

    return result if current_scope() is None else map_tensors(as_constant, result, np.ndarray)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_constant, value))
    if isinstance(value, CodedTensor):
        return isinstance(value.codes, JitTensor) and value.known_value() is not None
    if isinstance(value, Tensor):
        return isinstance(value, JitTensor) and value.known_value() is not None
    return not isinstance(value, ArrayLike)


def _fold(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    def value_of(traced: Any) -> Any:
        return traced.specialise() if isinstance(traced, TracedNumber) else traced._as_in_numpy()

    args, items = map_tensors(value_of, [args, list(kwargs.items())], (Tensor, TracedNumber))
    return lift(function(*args, **dict(items)))


def call(name: str, theirs: Callable[..., Any], ours: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call our version of a function. What it refuses, NumPy may do, but only to fold constants.

    Any other TypeError is the user's mistake or our own, and is raised.
    """
    kwargs = {key: value for key, value in kwargs.items() if value is not np._NoValue}
    try:
        if ours is None:
            raise located(NotImplementedError(f"{name} is not supported on onnx_array tensors"))
        return ours(*args, **kwargs)
    except (NotImplementedError, TypeError) as error:
        is_refusal = isinstance(error, _REFUSALS) or not _takes(ours, args, kwargs)
        if not (is_refusal and _is_constant([args, list(kwargs.values())])):
            raise
    return _fold(theirs, args, kwargs)


def _takes(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether `function` has parameters for these arguments. An array function gains `out` unseen."""
    try:
        inspect.signature(function).bind(*args, **{name: kwargs[name] for name in kwargs.keys() - {"out"}})
    except TypeError:
        return False
    return True


def home_of(ufunc: np.ufunc) -> str:
    """Return the public module that has `ufunc`, or "" if it is neither NumPy's nor SciPy's."""
    found = (
        home
        for home, module in _UFUNC_HOMES
        if getattr(sys.modules.get(module), ufunc.__name__, None) is ufunc
    )
    return next(found, "")


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    if any(isinstance(operand, ArrayLike) for operand in inputs):
        return NotImplemented  # the result is a table
    name = ufunc.__name__
    home = home_of(ufunc)
    ours = counterpart(home, name)
    if len(kwargs.get("out", ())) == 1:
        (kwargs["out"],) = kwargs["out"]
    label = f"{home}.{name}" if home else name
    if method == "__call__":
        return call(label, ufunc, ours, inputs, kwargs)
    return call(f"{label}.{method}", getattr(ufunc, method), getattr(ours, method, None), inputs, kwargs)


def _array_function(self: Any, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    module, name = function.__module__, function.__name__
    if name in _ONLY_LOOK_AT_DATA:
        return _fold(function, args, kwargs)
    return call(f"{module}.{name}", function, counterpart(module, name), *by_position(function, args, kwargs))


def by_position(function: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Pass by position the leading arguments, which the Array API standard names differently from NumPy."""
    if not kwargs:
        return args, kwargs
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return args, kwargs
    # A keyword that is None, as NumPy's default is, asks for nothing; ours may not even have it.
    unused = {parameter.name for parameter in parameters if parameter.default is None} & _RARE_KEYWORDS
    args, kwargs = list(args), {k: v for k, v in kwargs.items() if v is not None or k not in unused}
    for parameter in parameters[len(args) :]:
        if parameter.default is not parameter.empty or parameter.name not in kwargs:
            break
        args.append(kwargs.pop(parameter.name))
    return args, kwargs


def _missing_attribute(self: Tensor, name: str) -> Any:
    if not name.startswith("_") and hasattr(np.ndarray, name):
        if _is_constant(self):
            return getattr(self.numpy(), name)
        raise AttributeError(f"ndarray.{name} is not supported on onnx_array tensors")
    raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


def bind() -> None:
    kinds: tuple[Any, ...] = (Tensor, TracedNumber)
    for kind in kinds:
        kind.__array_ufunc__, kind.__array_function__ = array_ufunc, _array_function
    Tensor.__getattr__ = _missing_attribute  # type: ignore[method-assign]
