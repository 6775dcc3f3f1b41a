"""Reductions and running totals that pass over NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...tensors import Tensor
from .. import searching
from ..machinery.checks import checked
from ..machinery.definition import Array, Axes, Operand, Out, array_function
from ..mathematics import elementwise as ew
from . import reductions

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd",
    "nansum", "nanvar",
]  # fmt: skip


def _holds_nan(a: Tensor) -> bool:
    return a.dtype.kind in "fc"


def _replacing_nan(a: Tensor, value: float) -> Tensor:
    return searching.where(ew.isnan(a), value, a) if _holds_nan(a) else a


def _counted(a: Tensor, dtype: Any, where: Any) -> Any:
    """Return the mask of the elements that a mean is taken over."""
    if not _holds_nan(a):
        return where
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    return ~ew.isnan(a) if where is True else ew.logical_and(~ew.isnan(a), where)


@array_function
def nansum(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """`sum`, with NaN taken for 0."""
    return reductions.sum(_replacing_nan(a, 0), axis, dtype, None, keepdims, initial, where)


@array_function
def nanprod(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """`prod`, with NaN taken for 1."""
    return reductions.prod(_replacing_nan(a, 1), axis, dtype, None, keepdims, initial, where)


@array_function
def nancumsum(a: Array, axis: int | None = None, dtype: Any = None, out: Out = None) -> Tensor:
    """`cumsum`, with NaN taken for 0."""
    return reductions.cumsum(_replacing_nan(a, 0), axis, dtype)


@array_function
def nancumprod(a: Array, axis: int | None = None, dtype: Any = None, out: Out = None) -> Tensor:
    """`cumprod`, with NaN taken for 1."""
    return reductions.cumprod(_replacing_nan(a, 1), axis, dtype)


def _extreme(
    reduce: Callable[..., Tensor],
    loser: float,
    a: Tensor,
    axis: Axes,
    keepdims: bool,
    initial: Any,
    where: Any,
) -> Tensor:
    if not _holds_nan(a):
        return reduce(a, axis, None, keepdims, initial, where)
    is_empty = reductions.all(ew.isnan(a), axis, keepdims=keepdims, where=where)
    if initial is not None:
        is_empty, initial = is_empty & ew.isnan(initial), searching.where(ew.isnan(initial), loser, initial)
    return searching.where(
        is_empty, np.nan, reduce(_replacing_nan(a, loser), axis, None, keepdims, initial, where)
    )


@array_function
def nanmax(
    a: Array,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The largest element that is not NaN; NaN if there is none."""
    return _extreme(reductions.max, -np.inf, a, axis, keepdims, initial, where)


@array_function
def nanmin(
    a: Array,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The smallest element that is not NaN; NaN if there is none."""
    return _extreme(reductions.min, np.inf, a, axis, keepdims, initial, where)


def _position(
    find: Callable[..., Tensor], loser: float, a: Tensor, axis: int | None, keepdims: bool
) -> Tensor:
    position = find(_replacing_nan(a, loser), axis, keepdims=keepdims)
    return checked(position, reductions.any(~ew.isnan(a), axis), "All-NaN slice encountered")


@array_function
def nanargmax(a: Array, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first largest element that is not NaN."""
    return _position(searching.argmax, -np.inf, a, axis, keepdims)


@array_function
def nanargmin(a: Array, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first smallest element that is not NaN."""
    return _position(searching.argmin, np.inf, a, axis, keepdims)


@array_function
def nanmean(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> Tensor:
    """`mean` of the elements that are not NaN."""
    return reductions.mean(a, axis, dtype, keepdims=keepdims, where=_counted(a, dtype, where))


@array_function
def nanvar(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    ddof: Operand = 0,
    keepdims: bool = False,
    *,
    where: Operand = True,
    mean: Array | None = None,
    correction: Operand | None = None,
) -> Tensor:
    """`var` of the elements that are not NaN."""
    where = _counted(a, dtype, where)
    variance = reductions.var(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    if not _holds_nan(a):
        return variance
    count = reductions.sum(where, axis, keepdims=keepdims)
    return searching.where(count > (ddof if correction is None else correction), variance, np.nan)


@array_function
def nanstd(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    out: Out = None,
    ddof: Operand = 0,
    keepdims: bool = False,
    *,
    where: Operand = True,
    mean: Array | None = None,
    correction: Operand | None = None,
) -> Tensor:
    """`std` of the elements that are not NaN."""
    variance = nanvar(a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction)
    return ew.sqrt(variance).astype(variance.dtype)
