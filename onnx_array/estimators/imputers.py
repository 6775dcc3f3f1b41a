"""Imputers of missing values."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import functions
from ..functions.coded.conversion import operand_like
from ..functions.coded.strings import StringTensor
from ..functions.machinery.checks import checked
from ..runtime import codec
from ..tables.sparse import TracedSparse
from ..tensors import Tensor
from ..tensors.coded import CodedTensor
from . import data
from .calls import Calls
from .distances import Distances
from .neighbours import Nearest, weights_of
from .rules import rule


def _is_missing(imputer: Any, column: Tensor) -> Tensor:
    marker = imputer.missing_values
    is_na = type(marker).__name__ == "NAType"
    if isinstance(column, StringTensor):
        if is_na or marker is None or marker != marker:
            return column.is_missing(
                codec.MISSING if is_na else [codec.NONE if marker is None else codec.NAN]
            )
    elif isinstance(column, CodedTensor):
        raise data.unsupported(imputer, "on times")
    return column != column if is_na or marker != marker else column == marker


def _indicators(indicator: Any, masks: list[Tensor]) -> Tensor:
    found = functions.stack(masks, axis=1)
    new = np.setdiff1d(np.arange(len(masks)), indicator.features_)
    if indicator.error_on_new and len(new):
        message = "a feature has missing values in transform, but had none in fit"
        found = checked(found, ~found[:, new], message)
    return found[:, indicator.features_]


def _with_indicators(imputer: Any, columns: list[Tensor], masks: list[Tensor], length: Any) -> Any:
    if imputer.add_indicator:
        columns = [*columns, *data.columns_of(_indicators(imputer.indicator_, masks))]
    return data.side_by_side(columns, length)


@rule("MissingIndicator.transform", takes_tables=True)
def _indicator(calls: Calls, indicator: Any, X: Any) -> Any:
    data.require_features(indicator, X)
    if isinstance(X, TracedSparse) or indicator.sparse is True:
        raise data.unsupported(indicator, "on sparse matrices")
    return _indicators(indicator, [_is_missing(indicator, column) for column in data.columns_of(X)])


@rule("SimpleImputer.transform", takes_tables=True)
def _simple(calls: Calls, imputer: Any, X: Any) -> Any:
    data.require_features(imputer, X)
    if imputer.strategy in ("most_frequent", "constant") and imputer._fit_dtype.kind == "O":
        columns = data.columns_of(X)
    else:
        x = data.numbers(imputer, X)
        columns = data.columns_of(x if imputer.strategy in ("most_frequent", "constant") else data.floats(x))
    masks, filled = [_is_missing(imputer, column) for column in columns], []
    fill_dtype = getattr(imputer, "_fill_dtype", None)  # older releases round only to the column's dtype
    for column, mask, value in zip(columns, masks, imputer.statistics_):
        if value == value or imputer.keep_empty_features:
            if isinstance(column, StringTensor) != isinstance(value, str):
                raise data.unsupported(imputer, f"where it fills {value!r} into a column of {column.dtype}")
            if isinstance(column, StringTensor):
                column, value = column.astype(object), operand_like(value, codec.STRING)
            else:
                value = np.array(value, fill_dtype).astype(column.dtype)
            filled.append(functions.where(mask, value, column))
    result = _with_indicators(imputer, filled, masks, X.shape[0])
    return TracedSparse(result, X.kind) if isinstance(X, TracedSparse) else result


@rule("KNNImputer.transform")
def _by_neighbours(calls: Calls, imputer: Any, x: Tensor) -> Any:
    if imputer.metric != "nan_euclidean":
        raise data.unsupported(imputer, "with a metric of its own")
    columns = data.columns_of(data.floats(x))
    points, is_known = imputer._fit_X.astype(np.float64), ~imputer._mask_fit_X
    masks = [_is_missing(imputer, column) for column in columns]
    shared = [~mask[:, None] & is_known[:, at] for at, mask in enumerate(masks)]
    gaps = (
        functions.where(both, column[:, None] - points[:, at], 0)
        for at, (both, column) in enumerate(zip(shared, columns))
    )
    counts = sum(both.astype(np.float64) for both in shared)
    squares = functions.where(counts > 0, sum(gap * gap for gap in gaps) * len(columns) / counts, np.inf)
    of_rows = data.total(functions.where(mask, 0, column * column) for mask, column in zip(masks, columns))
    magnitude = of_rows[:, None] + (np.where(is_known, points, 0) ** 2).sum(axis=1).max()
    tolerance = 32 * float(np.finfo(columns[0].dtype).eps) * len(columns) * magnitude

    filled = []
    for at, (column, mask) in enumerate(zip(columns, masks)):
        if not len(donors := np.flatnonzero(is_known[:, at])):
            filled += [functions.zeros_like(column)] * imputer.keep_empty_features
            continue
        near = Nearest(
            imputer, Distances(squares[:, donors], 2, tolerance), min(imputer.n_neighbors, len(donors))
        )
        values, is_reached = points[donors, at], functions.isfinite(near.reduced)
        weights = weights_of(imputer, near.distances, is_reached)
        mean = (functions.asarray(values)[near.positions] * weights).sum(axis=1) / weights.sum(axis=1)
        mean = near.certain(mean, ~mask[:, None] | ~is_reached[:, -1:] | near.have_one(values))
        mean = functions.where(is_reached[:, 0], mean, values.mean())
        filled.append(functions.where(mask, mean, column).astype(column.dtype))
    return _with_indicators(imputer, filled, masks, x.shape[0])
