"""Medians and quantiles. All sort the lanes of an array, and then pick from them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...graph import sizes
from ...graph.node import FLOAT64, INT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_at_least
from ...tensors.promotion import to_node
from ..creation.arrays import full
from ..indexing.subscripting import take_along_axis
from ..machinery.axes import some_axes
from ..machinery.checks import checked
from ..machinery.definition import Array, Axes, Operand, Out, array_function, as_tensor
from ..manipulation.shapes import broadcast_to, concat, moveaxis, ravel, reshape
from ..mathematics import elementwise as ew
from ..searching import where
from ..sorting import argsort, sort
from .averages import aligned_weights
from .reductions import any, cumsum, mean, sum

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


class _Lanes:
    """The elements of `x` with `axes` merged into a last axis."""

    def __init__(self, x: Tensor, axis: Axes, keepdims: bool) -> None:
        self._axes = some_axes(axis, x.ndim)
        self._shape = x.shape
        self.result_shape = [
            1 if index in self._axes else size
            for index, size in enumerate(x.shape)
            if keepdims or index not in self._axes
        ]
        self.values = self.arranged(x)

    def arranged(self, x: Tensor) -> Tensor:
        moved = moveaxis(broadcast_to(x, self._shape), self._axes, range(-len(self._axes), 0))
        length = math.prod(self._shape[axis] for axis in self._axes)
        return reshape(moved, (*moved.shape[: moved.ndim - len(self._axes)], length))


def _count_of_numbers(lanes: Tensor) -> Tensor:
    return sum(~ew.isnan(lanes), -1, keepdims=True)


def _never_empty(lanes: Tensor) -> Tensor:
    """An empty lane counts as one of NaNs."""
    if sizes.bounds(lanes.node.shape[-1])[0] or lanes.dtype.kind not in "fc":
        return lanes
    return concat([lanes, full((*lanes.shape[:-1], 1), np.nan, lanes.dtype)], -1)


def _at(ordered: Tensor, position: Tensor, count: Tensor) -> Tensor:
    """The elements at whole `position`s, which are held within the first `count`."""
    index = ew.maximum(ew.minimum(position.astype(INT64), count - 1), 0)
    return take_along_axis(ordered, index[(None,) * (ordered.ndim - index.ndim)], -1)


def _spoiled_by_nan(result: Tensor, ordered: Tensor) -> Tensor:
    if ordered.dtype.kind not in "fc":
        return result
    return where(any(ew.isnan(ordered[..., -1:]), -1, keepdims=True), np.nan, result)


@array_function
def median(
    a: Array, axis: Axes = None, out: Out = None, overwrite_input: bool = False, keepdims: bool = False
) -> Tensor:
    """The middle value along some axes, or the mean of the middle two."""
    lanes = _Lanes(a, axis, keepdims)
    ordered, count = sort(lanes.values), lanes.values.shape[-1]
    middle = mean(ordered[..., (count + 1) // 2 - 1 : count // 2 + 1], -1, keepdims=True)
    return reshape(_spoiled_by_nan(middle, ordered), lanes.result_shape)


@array_function
def nanmedian(
    a: Array, axis: Axes = None, out: Out = None, overwrite_input: bool = False, keepdims: bool = False
) -> Tensor:
    """`median` of the elements that are not NaN."""
    if a.dtype.kind not in "fc":
        return median(a, axis, keepdims=keepdims)
    lanes = _Lanes(a, axis, keepdims)
    count = _count_of_numbers(lanes.values)
    pair = _at(sort(_never_empty(lanes.values)), (count - [1, 0]) // 2, count)
    return reshape(where(count % 2, pair[..., :1], mean(pair, -1, keepdims=True)), lanes.result_shape)


Position = Callable[[Tensor, Tensor], Tensor]
"""Where, counting from 0, the quantile `q` lies among `n` sorted values, as `position(n, q)`."""


def _plotting_position(alpha: float, beta: float) -> Position:
    """The family in Hyndman and Fan, "Sample quantiles in statistical packages" (1996)."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _halfway(position: Tensor) -> Tensor:
    return (ew.floor(position) + ew.ceil(position)) / 2


_PICKED: dict[str, Position] = {
    "lower": lambda n, q: ew.floor((n - 1) * q),
    "higher": lambda n, q: ew.ceil((n - 1) * q),
    "nearest": lambda n, q: ew.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: ew.ceil(n * q - 1),
    "closest_observation": lambda n, q: ew.rint(n * q) - 1,
}
_INTERPOLATED: dict[str, Position] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: _halfway((n - 1) * q),
    "averaged_inverted_cdf": lambda n, q: (ew.ceil(n * q) + ew.floor(n * q) - 1) / 2,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}
_ROUNDS_Q_TO_THE_DATA = np.lib.NumpyVersion(np.__version__) < "2.4.0"


def _numpys_dtype(name: str, a: Tensor, q: Tensor, is_weak: bool, method: str) -> np.dtype:
    """NumPy's releases differ in it, so ask the one that is installed."""
    sample = np.zeros((1,) * q.ndim, q.dtype)
    return getattr(np, name)(np.zeros(2, a.dtype), sample.item() if is_weak else sample, method=method).dtype


def _unweighted(ordered: Tensor, count: Tensor, q: Tensor, method: str, dtype: np.dtype) -> Tensor:
    if q.dtype.kind != "f":
        is_picked = method == "linear" or (method in _INTERPOLATED and dtype.kind != "f")
        method, q = "lower" if is_picked else method, q.astype(FLOAT64)
    position = (_PICKED | _INTERPOLATED)[method](count.astype(q.dtype), q)
    if method in _PICKED:
        return _at(ordered, position, count).astype(dtype)
    whole = ew.floor(position)
    below, above, fraction = _at(ordered, whole, count), _at(ordered, whole + 1, count), position - whole
    # Starting from the nearer end keeps the result monotonic and exact at both.
    rise = above - below
    from_below, from_above = (
        below + rise * fraction.astype(dtype),
        above - rise * (1 - fraction).astype(dtype),
    )
    return where(fraction < 0.5, from_below, from_above)


def _weighted(values: Tensor, weights: Tensor, count: Tensor, q: Tensor) -> Tensor:
    order = argsort(values)
    totals = cumsum(take_along_axis(weights, order, -1), -1, FLOAT64)
    shares = totals / totals[..., -1, None]
    is_usable = ~ew.isnan(shares[..., -1, None]) | (count == 0)
    shares = checked(shares, is_usable, "Weights included NaN, inf or were all zero.")
    shares = shares.astype(q.dtype if q.dtype.kind == "f" else FLOAT64)[..., None, :]
    position = sum((shares < q[:, None]) | (shares == 0), -1)
    return _at(take_along_axis(values, order, -1), position, count)


def _quantile_function(name: str, whole: int, skips_nan: bool, summary: str) -> Callable[..., Tensor]:
    def function(
        a: Array,
        q: Operand,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Array | None = None,
    ) -> Tensor:
        if a.dtype.kind == "c":
            raise TypeError("a must be an array of real numbers")
        if method not in _PICKED | _INTERPOLATED:
            raise ValueError(f"{method!r} is not a valid method. Use one of: {[*_PICKED, *_INTERPOLATED]}")
        is_weak, q = not isinstance(q, Tensor), as_tensor(q)
        complaint = f"{name.removeprefix('nan').title()}s must be in the range [0, {whole}]"
        shares = q.astype(a.dtype) if _ROUNDS_Q_TO_THE_DATA and is_weak and a.dtype.kind == "f" else q
        shares = ravel(checked(shares if whole == 1 else shares / whole, (q >= 0) & (q <= whole), complaint))
        lanes = _Lanes(a, axis, keepdims)
        values = lanes.values
        if skips_nan and a.dtype.kind == "f":
            count = _count_of_numbers(values)
        else:
            require_at_least(values.shape[-1], 1, "cannot take a quantile of an empty axis", IndexError)
            count = JitTensor(to_node(values.shape[-1], INT64))
        if weights is None:
            ordered = sort(_never_empty(values) if skips_nan else values)
            result = _unweighted(ordered, count, shares, method, _numpys_dtype(name, a, q, is_weak, method))
        elif method == "inverted_cdf":
            weights = checked(
                aligned_weights(weights, a, axis), weights >= 0, "Weights must be non-negative."
            )
            weights = lanes.arranged(weights)
            result = _weighted(
                values, where(ew.isnan(values), 0, weights) if skips_nan else weights, count, shares
            )
        else:
            raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
        result = result if skips_nan else _spoiled_by_nan(result, sort(values))
        return reshape(moveaxis(result, -1, 0), (*q.shape, *lanes.result_shape))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return array_function(function)


quantile = _quantile_function(
    "quantile", 1, False, "The values below which the fractions `q` of the data lie."
)
percentile = _quantile_function("percentile", 100, False, "`quantile`, with `q` from 0 to 100.")
nanquantile = _quantile_function("nanquantile", 1, True, "`quantile` of the elements that are not NaN.")
nanpercentile = _quantile_function(
    "nanpercentile", 100, True, "`percentile` of the elements that are not NaN."
)
