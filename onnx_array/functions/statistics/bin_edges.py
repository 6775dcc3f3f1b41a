"""Choosing the edges of a histogram's bins."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph.node import FLOAT64, INT64
from ...tensors import Tensor
from ...tensors.numbers import require_at_least
from ...tensors.promotion import result_dtype
from ..creation.arrays import full
from ..creation.ranges import linspace
from ..machinery.axes import as_int
from ..machinery.checks import checked
from ..machinery.definition import as_tensor
from ..manipulation.shapes import ndim
from ..mathematics import elementwise as ew
from ..searching import where
from .nan_reductions import nanmean, nanstd
from .quantiles import nanpercentile
from .reductions import max, min, sum


def outer_edges(a: Tensor, limits: Any) -> tuple[Any, Any]:
    """Return the two distinct ends of the interval to divide: `limits`, or else the extremes of `a`."""
    if limits is None:
        a = a.astype(result_dtype(a, 1.0))
        is_empty = full((), a.size) == 0
        first = where(is_empty, 0, min(a, initial=np.inf))
        last = where(is_empty, 1, max(a, initial=-np.inf))
    else:
        first, last = limits
    if type(first) in (int, float) and type(last) in (int, float) and -np.inf < first < last < np.inf:
        return first, last
    first = checked(first, ew.isfinite(first) & ew.isfinite(last), "the range of a histogram must be finite")
    first = checked(first, first <= last, "max must be larger than min in range parameter.")
    is_point = first == last
    return where(is_point, first - 0.5, first), where(is_point, last + 0.5, last)


def given_edges(bins: Any) -> Tensor:
    edges = as_tensor(bins)
    if edges.ndim != 1:
        raise ValueError("`bins` must be 1d, when an array")
    return checked(edges, ~(edges[:-1] > edges[1:]), "`bins` must increase monotonically, when an array")


def bin_count(bins: Any) -> Any:
    try:
        count = as_int(bins)
    except TypeError:
        raise TypeError("`bins` must be an integer, a string, or an array") from None
    require_at_least(count, 1, "`bins` must be positive, when an integer")
    return count


@dataclasses.dataclass
class _Sample:
    """The data that lie in range. The others are NaN in `values`."""

    values: Tensor
    size: Tensor
    span: Tensor

    def per(self, parts: Tensor) -> Tensor:
        return self.span / parts.astype(self.span.dtype)


def _square_root(x: _Sample) -> Tensor:
    return x.span / ew.sqrt(x.size)


def _sturges(x: _Sample) -> Tensor:
    return x.span / (ew.log2(x.size) + 1)


def _rice(x: _Sample) -> Tensor:
    return x.per(2 * x.size ** (1 / 3))


def _scott(x: _Sample) -> Tensor:
    return (24 * np.pi**0.5 / x.size) ** (1 / 3) * nanstd(x.values)


def _doane(x: _Sample) -> Tensor:
    skew = nanmean(((x.values - nanmean(x.values)) / nanstd(x.values)) ** 3)
    usual_skew = ew.sqrt(6 * (x.size - 2) / ((x.size + 1) * (x.size + 3)))
    return x.span / (1 + ew.log2(x.size) + ew.log2(1 + abs(skew) / usual_skew))


def _freedman_diaconis(x: _Sample) -> Tensor:
    lower, upper = nanpercentile(x.values, [25, 75])
    return 2 * (upper - lower) * x.size ** (-1 / 3)


def _automatic(x: _Sample) -> Tensor:
    return ew.minimum(ew.maximum(_freedman_diaconis(x), _square_root(x) / 2), _sturges(x))


_WIDTHS: dict[str, Callable[[_Sample], Tensor]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _square_root,
    "sturges": _sturges,
}


def _estimated_count(a: Tensor, rule: str, first: Any, last: Any) -> Any:
    if rule == "stone":
        raise NotImplementedError("bins='stone' is not supported")
    if rule not in _WIDTHS:
        raise ValueError(f"{rule!r} is not a valid estimator for `bins`")
    inside, values = (a >= first) & (a <= last), a.astype(result_dtype(a, 1.0))
    span = max(values, initial=-np.inf, where=inside) - min(values, initial=np.inf, where=inside)
    size = sum(inside, dtype=FLOAT64)
    width = _WIDTHS[rule](_Sample(where(inside, values, np.nan), size, span))
    is_usable = (width > 0) & (size > (2 if rule == "doane" else 0))
    width = ew.maximum(width, 1) if a.dtype.kind in "iu" else width
    return where(is_usable, ew.ceil((last - first) / width), 1).astype(INT64)


@dataclasses.dataclass
class Bins:
    edges: Tensor
    limits: tuple[Any, Any] | None
    """The interval that was divided, if the bins are equally wide."""


def choose_bins(a: Tensor, bins: Any, limits: Any, is_weighted: bool) -> Bins:
    if not isinstance(bins, str) and ndim(bins):
        return Bins(given_edges(bins), None)
    first, last = outer_edges(a, limits)
    if isinstance(bins, str):
        if is_weighted:
            raise TypeError("Automated estimation of the number of bins is not supported for weighted data")
        bins = _estimated_count(a, bins, first, last)
    dtype = result_dtype(*((first, last) if limits is None else limits), a, 1.0)
    edges = linspace(first, last, bin_count(bins) + 1, dtype=dtype)
    return Bins(checked(edges, edges[:-1] < edges[1:], "Too many bins for data range."), (first, last))
