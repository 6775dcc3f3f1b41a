"""`numpy.polynomial` is traced through its own Python, but for the helpers that branch on values."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any

from ... import functions
from ...graph import primitives as p
from ...graph.node import INT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import dim_from, larger
from ...tensors.promotion import holds_tensor
from ..semantics import host, native
from ..semantics.functions import are_constant, rewritten
from ..tracer import Tracer
from .registry import Function, finder

_UTILITIES = "numpy.polynomial.polyutils"


def _trimmed(series: Any) -> Tensor:
    """Drop the trailing zeros, but keep the first coefficient."""
    x = functions.asarray(series)
    ends = functions.where(x != 0, functions.arange(x.size) + 1, 1)
    return JitTensor(p.slice_axis(x.node, 0, 0, dim_from(p.cast(ends.max().node, INT64))))


def _combined(combine: Function, a: Any, b: Any) -> Tensor:
    a, b = (functions.atleast_1d(x) for x in (a, b))
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError("Coefficient array is not 1-d")
    dtype, length = functions.result_type(a * 1.0, b * 1.0), larger(a.size, b.size)
    return _trimmed(combine(*(functions.pad(x.astype(dtype), (0, length - x.size)) for x in (a, b))))


_HELPERS: dict[str, Function] = {
    "trimseq": _trimmed,
    "_add": functools.partial(_combined, functions.add),
    "_sub": functools.partial(_combined, functions.subtract),
}


@finder
def _polynomial_function(tracer: Tracer, theirs: Any) -> Function | None:
    module = getattr(theirs, "__module__", None)
    if not isinstance(module, str) or not module.startswith("numpy.polynomial"):
        return None
    if type(python := getattr(theirs, "_implementation", theirs)) is not FunctionType:
        return None
    own_python = rewritten(tracer, python)

    def call(*args: Any, **kwargs: Any) -> Any:
        if are_constant(tracer, [*args, *kwargs.values()]):
            return own_python(*args, **kwargs)
        if module == _UTILITIES and python.__name__ in _HELPERS and holds_tensor(args):
            return native.array_call(tracer, _HELPERS[python.__name__], *args, **kwargs)
        if python.__name__ == "__init__":
            return own_python(*args, **kwargs)
        return host.traced_or_on_the_host(tracer, lambda: own_python(*args, **kwargs), theirs, args, kwargs)

    return call
