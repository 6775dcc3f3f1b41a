"""The sample moments of `scipy.stats`. Nearly constant data give no warning."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError
from ...tensors import Tensor
from ..machinery.checks import checked
from ..machinery.definition import Array, Axes, Operand, array_function
from ..manipulation.joining import atleast_1d
from ..manipulation.shapes import broadcast_to, squeeze, stack
from ..mathematics import elementwise as ew
from ..searching import where
from ..statistics import reductions

__all__ = ["kurtosis", "moment", "sem", "skew", "variation", "zscore"]


class _Sample:
    """Data along some axes, which every statistic here keeps with length 1."""

    def __init__(self, a: Tensor, axis: Axes, nan_policy: str) -> None:
        if nan_policy not in ("propagate", "omit", "raise"):
            raise ValueError("nan_policy must be one of {'propagate', 'raise', 'omit'}")
        if a.dtype.kind == "c":
            raise UnsupportedTypeError("moments are supported for real numbers only")
        a = atleast_1d(a).astype(np.result_type(a.dtype, 1.0))
        self.values = (
            checked(a, ~ew.isnan(a), "The input contains nan values") if nan_policy == "raise" else a
        )
        self._axis, self._counted = axis, ~ew.isnan(a) if nan_policy == "omit" else True
        self.count = reductions.sum(broadcast_to(self._counted, a.shape), axis, keepdims=True).astype(a.dtype)
        self.mean = self.average(self.values)

    def average(self, x: Tensor) -> Tensor:
        return reductions.mean(x, self._axis, keepdims=True, where=self._counted)

    def moment(self, order: int, center: Any = None) -> Tensor:
        return self.average((self.values - (self.mean if center is None else center)) ** order)

    def deviation(self, ddof: Any) -> Tensor:
        return reductions.std(self.values, self._axis, ddof=ddof, keepdims=True, where=self._counted)

    def standardised(self, order: int) -> Tensor:
        variance = self.moment(2)
        is_constant = variance <= (np.finfo(variance.dtype).eps * self.mean) ** 2  # but for rounding
        return where(is_constant, np.nan, self.moment(order) / variance ** (order / 2))

    def result(self, statistic: Tensor, keepdims: bool) -> Tensor:
        axis = tuple(range(statistic.ndim)) if self._axis is None else self._axis
        return statistic if keepdims else squeeze(statistic, axis)


@array_function
def moment(
    a: Array,
    order: Any = 1,
    axis: Axes = 0,
    nan_policy: str = "propagate",
    *,
    center: Operand | None = None,
    keepdims: bool = False,
) -> Tensor:
    sample, orders = _Sample(a, axis, nan_policy), np.asarray(order)
    if orders.ndim > 1 or not orders.size or (isinstance(center, Tensor) and center.ndim):
        raise NotImplementedError("moment is supported for a list of orders about one center")
    if (orders != np.round(orders)).any():
        raise ValueError("All elements of `order` must be integral.")

    def of_order(k: int) -> Tensor:
        exact = 1 if k == 0 else 0 if k == 1 and center is None else None
        value = (
            sample.moment(k, center) if exact is None else where(ew.isnan(sample.mean), sample.mean, exact)
        )
        return sample.result(value.astype(sample.mean.dtype), keepdims)

    return stack([of_order(int(k)) for k in orders]) if orders.size > 1 else of_order(int(orders.item()))


@array_function
def skew(
    a: Array, axis: Axes = 0, bias: bool = True, nan_policy: str = "propagate", *, keepdims: bool = False
) -> Tensor:
    sample = _Sample(a, axis, nan_policy)
    value, n = sample.standardised(3), sample.count
    return sample.result(
        value if bias else where(n > 2, ew.sqrt((n - 1) * n) / (n - 2) * value, value), keepdims
    )


@array_function
def kurtosis(
    a: Array,
    axis: Axes = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Tensor:
    sample = _Sample(a, axis, nan_policy)
    value, n = sample.standardised(4), sample.count
    if not bias:
        value = where(n > 3, ((n * n - 1) * value - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3)) + 3, value)
    return sample.result(value - 3 if fisher else value, keepdims)


@array_function
def sem(
    a: Array, axis: Axes = 0, ddof: int = 1, nan_policy: str = "propagate", *, keepdims: bool = False
) -> Tensor:
    sample = _Sample(a, axis, nan_policy)
    return sample.result(sample.deviation(ddof) / ew.sqrt(sample.count), keepdims)


@array_function
def variation(
    a: Array, axis: Axes = 0, nan_policy: str = "propagate", ddof: int = 0, *, keepdims: bool = False
) -> Tensor:
    sample = _Sample(a, axis, nan_policy)
    return sample.result(where(sample.count < ddof, np.nan, sample.deviation(ddof) / sample.mean), keepdims)


@array_function
def zscore(a: Array, axis: Axes = 0, ddof: int = 0, nan_policy: str = "propagate") -> Tensor:
    sample = _Sample(a, axis, nan_policy)
    spread = sample.deviation(ddof)
    is_constant = spread <= abs(np.finfo(spread.dtype).eps * sample.mean)  # but for rounding
    return where(is_constant, np.nan, (sample.values - sample.mean) / spread).reshape(a.shape)
