"""NumPy dispatches on tensors by itself. This covers the calls in which there is no tensor to dispatch on."""

from __future__ import annotations

import copy
import functools
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from ... import functions
from ...errors import TracingError
from ...functions.machinery import dispatch
from ...functions.machinery.catalogue import counterpart
from ...functions.vectorizing import call_vectorized
from ...graph.node import DTYPES
from ...tables.traced import on_tables
from ...tensors import JitTensor, Tensor, layout
from ...tensors.coded import ArrayLike
from ...tensors.numbers import TracedNumber
from ...tensors.promotion import holds_tensor
from .. import packages
from ..control.list_items import NumbersAmongScalars
from ..semantics import attributes, exposure, host, native, types
from ..semantics.callbacks import Callback
from ..semantics.functions import are_constant
from ..tracer import Tracer
from .registry import Function, adapts, adapts_each, finder

# Tracing these, even with static sizes, keeps large uniform arrays out of the graph.
_LAZY = frozenset("zeros ones empty full eye identity arange tri".split())
_NOT_HERE = ("numpy.polynomial", "numpy.random")
_MAKING_ARRAYS = ("array", "asanyarray", "asarray", "ascontiguousarray")
_FUNCTION_TYPES = (FunctionType, BuiltinFunctionType, type(np.sum))


@finder
def _numpy_function(tracer: Tracer, function: Any) -> Function | None:
    if isinstance(function, np.ufunc):
        return functools.partial(_ufunc, tracer, function)
    if isinstance(native.receiver_of(function), np.ufunc):
        return functools.partial(_ufunc_method, tracer, function)
    if type(function) is np.vectorize:
        return functools.partial(_vectorized, tracer, function)
    is_function = type(function) in _FUNCTION_TYPES and native.receiver_of(function) is None
    module = (
        packages.module_name(function) if type(function) is not FunctionType else function.__module__ or ""
    )
    if is_function and module.partition(".")[0] == "numpy" and not module.startswith(_NOT_HERE):
        return functools.partial(call, tracer, function)
    return None


def call(tracer: Tracer, theirs: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of NumPy's: ours if an argument is traced, and else NumPy's own."""
    module, name = theirs.__module__, theirs.__name__
    tracer.handlers.operation = name
    positional, keywords = native.exposed(tracer, args, kwargs)
    if (
        name in _MAKING_ARRAYS
        and len(args) == 1
        and not kwargs
        and type(items := positional[0]) in (list, tuple)
    ):
        (numbers := NumbersAmongScalars()).note(list(items))
        if numbers:
            return numbers.widened(tracer, functions.array(items))
    if name not in _MAKING_ARRAYS and holds_tensor([positional, list(keywords.values())], ArrayLike):
        return on_tables(theirs, positional, keywords)
    is_lazy = module == "numpy" and name in _LAZY and tracer.lent is None
    if is_lazy or holds_tensor([positional, list(keywords.values())], (Tensor, TracedNumber, ArrayLike)):
        ours = counterpart(module, name)
        if ours is not None or hasattr(theirs, "_implementation"):
            return dispatch.call(
                f"{module}.{name}", theirs, ours, *dispatch.by_position(theirs, positional, keywords)
            )
    return native.adopted(tracer, theirs(*positional, **keywords))


def _ufunc(tracer: Tracer, ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy dispatches on tensors, but not on lists of them."""
    if any(exposure.is_table(x) for x in args) and exposure.is_known(tracer, args):
        return native.call(tracer, ufunc, False, *args, **kwargs)
    positional, keywords = native.exposed(tracer, args, kwargs)
    operands = (
        functions.asarray(x) if isinstance(x, list | tuple) and holds_tensor(x) else x for x in positional
    )

    def traced() -> Any:
        return native.adopted(tracer, ufunc(*operands, **keywords))

    if getattr(np, ufunc.__name__, None) is ufunc:
        return traced()
    name = f"scipy.special.{ufunc.__name__}" if dispatch.home_of(ufunc) else ufunc.__name__
    return host.traced_or_on_the_host(tracer, traced, ufunc, args, kwargs, name, is_ours=True)


def _ufunc_method(tracer: Tracer, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    positional, keywords = native.exposed(tracer, args, kwargs)
    if holds_tensor([positional, list(keywords.values())]):
        return dispatch.array_ufunc(None, method.__self__, method.__name__, *positional, **keywords)
    return native.adopted(tracer, method(*positional, **keywords))


def _vectorized(tracer: Tracer, function: np.vectorize, /, *args: Any, **kwargs: Any) -> Any:
    twin = copy.copy(function)
    twin.pyfunc, twin._ufunc = Callback(tracer, attributes.get(tracer, function, "pyfunc")), {}  # type: ignore[attr-defined]
    positional, keywords = native.exposed(tracer, args, kwargs)
    if are_constant(tracer, [twin.pyfunc.__wrapped__, positional, keywords]):
        return native.compiled_call(tracer, twin, args, kwargs)

    def traced() -> Any:
        try:
            return call_vectorized(function, twin.pyfunc, *positional, **keywords)
        except TracingError:
            if not exposure.is_known(tracer, [positional, keywords]):
                raise
        return native.compiled_call(tracer, twin, args, kwargs)

    name = f"np.vectorize({packages.name_of(function.pyfunc)})"
    return host.traced_or_on_the_host(tracer, traced, function, args, kwargs, name)


@adapts_each(*{dtype.type for dtype in DTYPES})
def _scalar(tracer: Tracer, kind: type, /, *args: Any) -> Any:
    """`np.float32(x)` and its kin."""
    values, _ = native.exposed(tracer, args, {})
    return (
        functions.array(values[0], kind)[()]
        if holds_tensor(values)
        else native.adopted(tracer, kind(*values))
    )


@adapts(np.ndarray)
def _ndarray(tracer: Tracer, shape: Any, dtype: Any = float, *args: Any, **kwargs: Any) -> Any:
    is_empty = not (args or kwargs) and tracer.lent is None
    return native.array_call(
        tracer, functions.empty if is_empty else np.ndarray, shape, dtype, *args, **kwargs
    )


@adapts_each(np.isscalar, np.iterable)
def _about_the_type(tracer: Tracer, function: Function, value: Any) -> bool:
    if not types.is_traced(value := tracer.adopted(value)):
        return function(value)
    return bool(
        getattr(value, "ndim", 0)
        if function is np.iterable and type(value) is JitTensor
        else function(types.example_of(value))
    )


@adapts_each(np.may_share_memory, np.shares_memory)
def _share_memory(tracer: Tracer, function: Function, /, *args: Any, **kwargs: Any) -> bool:
    a, b = map(tracer.adopted, args[:2])
    if type(a) is JitTensor and type(b) is JitTensor and (answer := layout.share_memory(a, b)) is not None:
        return answer
    return call(tracer, function, *args, **kwargs)


@adapts(np.seterr)
def _seterr(tracer: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    tracer.handlers.watches_floats = True
    return np.seterr(*args, **kwargs)
