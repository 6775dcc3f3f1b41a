"""Code that was written for Numba. What Numba has compiled is mostly still there as Python."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from .. import packages
from ..semantics import exposure, host, native
from ..tracer import Tracer
from .registry import Function, finder


@finder
def _numba(tracer: Tracer, function: Any) -> Function | None:
    if packages.package_of(function) == "numba" and getattr(function, "__name__", "") == "prange":
        return tracer.hooks.callee(range)
    if packages.package_of(type(function)) != "numba":
        return None
    if hasattr(function, "py_func"):
        return tracer.hooks.callee(tracer.hooks.attributes(function)["py_func"])
    if isinstance(function, sys.modules["numba"].types.Number):
        return tracer.hooks.callee(np.dtype(function.name).type)
    return functools.partial(_ufunc, tracer, function) if hasattr(function, "ufunc") else None


def _ufunc(tracer: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only Numba knows the dtypes of what `vectorize` or `guvectorize` made, so that runs on the host."""
    if exposure.is_known(tracer, [args, kwargs]):
        return native.compiled_call(tracer, function, args, kwargs)
    result = host.call(tracer, function.__name__, function, args, kwargs)
    tracer.host_calls.warn(function.__name__)
    return result
