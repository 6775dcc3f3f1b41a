"""Arithmetic on datetime64 and timedelta64. NumPy says which dtypes meet, and what they give."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph.node import FLOAT64, INT64
from ...runtime.codec import NAT, TIME_KINDS
from ...tensors import Tensor
from ..machinery.definition import Array, Function, array_function
from ..mathematics import elementwise as ew
from ..searching import where
from .conversion import operand_like
from .times import TimeTensor

_COMPARISONS = ("equal", "less", "less_equal", "greater", "greater_equal")


def apply_ufunc(function: Any, *operands: Tensor) -> Any:
    *inputs, output = function.model.resolve_dtypes((*(x.dtype for x in operands), None))
    if any(dtype.kind not in TIME_KINDS + "if" for dtype in inputs):
        return NotImplemented
    counts = [
        operand_like(x, dtype).codes if dtype.kind in TIME_KINDS else x.astype(dtype)
        for x, dtype in zip(operands, inputs)
    ]
    if function.__name__ == "sign" and output.kind == "f":  # from NumPy 2.5 on
        return where(counts[0] == NAT, np.nan, function(counts[0]))
    result = _on_counts(function, counts, tuple(dtype.kind in TIME_KINDS for dtype in inputs))
    return TimeTensor(result, output) if output.kind in TIME_KINDS else result


@array_function
def _on_counts(function: Function, counts: Sequence[Array], are_times: tuple[bool, ...]) -> Tensor:
    name, (a, *_, b) = function.__name__, (*counts, counts[-1])
    is_nat = functools.reduce(ew.logical_or, (x == NAT for x, is_time in zip(counts, are_times) if is_time))
    if name in _COMPARISONS:
        return function(a, b) & ~is_nat
    if name == "not_equal":
        return (a != b) | is_nat
    if name in ("isnan", "isfinite", "isinf"):
        return {"isnan": is_nat, "isfinite": ~is_nat, "isinf": is_nat & False}[name]
    if name in ("fmax", "fmin"):
        return where(a == NAT, b, where(b == NAT, a, function(a, b)))
    if name == "sign":
        return function(a)
    if FLOAT64 in (a.dtype, b.dtype):
        scaled = a * b if name == "multiply" else a / b
        return where(is_nat | ~ew.isfinite(scaled), NAT, scaled.astype(INT64))
    if name in ("divide", "floor_divide") and not are_times[1]:  # both round towards zero
        return where(is_nat | (b == 0), NAT, (a - ew.fmod(a, b)) // b)
    if name == "divide":
        return where(is_nat, np.nan, a / b)
    if name == "floor_divide":
        return where(is_nat, 0, a // b)
    return where(is_nat | (b == 0) if name == "remainder" else is_nat, NAT, function(*counts))


def sort_key(x: TimeTensor) -> Tensor:
    """NaT, the least count, wraps around to come last."""
    return x.codes - 1


def reduce(function: Function, x: TimeTensor, *args: Any, **kwargs: Any) -> Any:
    """Apply a reduction or a running sum, through which NaT spreads."""
    name = function.__name__
    if len(args) > 1 or kwargs.keys() - {"axis", "keepdims"}:
        return NotImplemented
    if name == "argmin":
        return function(x.codes, *args, **kwargs)
    if name == "argmax":
        return function(sort_key(x), *args, **kwargs)
    if name == "min":
        return x.with_codes(function(x.codes, *args, **kwargs))
    if name == "max":
        return x.with_codes(function(sort_key(x), *args, **kwargs) + 1)
    if x.dtype.kind == "M":
        raise TypeError(f"{name} cannot add dates to each other")
    if name == "mean":
        return x.sum(*args, **kwargs) / (x.codes == x.codes).sum(*args, **kwargs)
    has_nat = function(x.is_missing(), *args, **kwargs) > 0
    return x.with_codes(where(has_nat, NAT, function(x.codes, *args, **kwargs))[()])
