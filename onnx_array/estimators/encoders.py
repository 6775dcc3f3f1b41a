"""Encoders of categories."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import functions
from ..functions.coded.strings import StringTensor
from ..functions.coded.times import TimeTensor
from ..functions.machinery.checks import checked
from ..runtime import codec
from ..tables.lookup import positions_among
from ..tensors import Tensor
from . import data
from .calls import Calls
from .rules import rule


def positions_in(estimator: Any, categories: np.ndarray, column: Tensor) -> Tensor:
    """Return the position of each value among the categories, or -1. NaN is a category like any other."""
    if isinstance(column, StringTensor):
        is_text = categories.dtype.kind in "OU" and all(
            isinstance(x, str) or x is None or x != x for x in categories
        )
        if not is_text:
            raise data.unsupported(estimator, "on strings, as it was fitted on numbers")
        return column.positions_in(codec.encode(categories).tolist())
    if isinstance(column, TimeTensor) and categories.dtype.kind == column.dtype.kind:
        common = np.result_type(categories.dtype, column.dtype)
        return positions_among(codec.encode(categories.astype(common)), column.astype(common).codes)
    if isinstance(column, TimeTensor) or any(isinstance(x, str) for x in categories):
        raise data.unsupported(estimator, f"on a column of {column.dtype}, as it was fitted on others")
    keys = (
        np.array([np.inf if x is None else x for x in categories])
        if categories.dtype == object
        else categories
    )
    is_nan = keys != keys
    positions = positions_among(keys[~is_nan], column)  # a NaN comes last
    return functions.where(column != column, int(is_nan.argmax()), positions) if is_nan.any() else positions


def _positions(encoder: Any, X: Any) -> Iterator[Tensor]:
    data.require_features(encoder, X)
    names = getattr(encoder, "feature_names_in_", range(X.shape[1]))
    for name, categories, column in zip(names, encoder.categories_, data.columns_of(X)):
        positions = positions_in(encoder, categories, column)
        if getattr(encoder, "handle_unknown", "ignore") == "error":
            message = f"{type(encoder).__name__} found an unknown category in the column {name!r}"
            positions = checked(positions, positions >= 0, message)
        yield positions


def _grouped(encoder: Any, at: int) -> np.ndarray:
    """Return the code of each category, with the infrequent ones merged, and then that of an unknown one."""
    groups = encoder._default_to_infrequent_mappings[at] if encoder._infrequent_enabled else None
    if groups is None:
        return np.append(np.arange(len(encoder.categories_[at])), -1)
    is_infrequent = encoder.handle_unknown in ("infrequent_if_exist", "warn")
    return np.append(groups, groups[encoder._infrequent_indices[at][0]] if is_infrequent else -1)


@rule("OneHotEncoder.transform", takes_tables=True)
def _one_hot(calls: Calls, encoder: Any, X: Any) -> Any:
    blocks, dropped = [], encoder._drop_idx_after_grouping
    for at, positions in enumerate(_positions(encoder, X)):
        codes = _grouped(encoder, at)
        kept = [code for code in range(codes.max() + 1) if dropped is None or code != dropped[at]]
        is_plain = np.array_equal(codes[:-1], range(len(codes) - 1)) and codes[-1] < 0
        blocks.append(
            (positions if is_plain else functions.asarray(codes)[positions])[:, None]
            == np.array(kept, np.int64)
        )
    result = functions.concat(blocks, axis=1).astype(encoder.dtype)
    return data.sparse_like_sklearn(result) if encoder.sparse_output else result


@rule("OrdinalEncoder.transform", takes_tables=True)
def _ordinal(calls: Calls, encoder: Any, X: Any) -> Tensor:
    columns = []
    for at, positions in enumerate(_positions(encoder, X)):
        table = np.zeros(len(encoder.categories_[at]) + 1, encoder.dtype)
        codes = _grouped(encoder, at)[:-1]  # without the missing category, if there are infrequent ones
        table[: len(codes)] = codes
        if at in encoder._missing_indices:
            table[encoder._missing_indices[at]] = encoder.encoded_missing_value
        if encoder.handle_unknown == "use_encoded_value":
            table[-1] = encoder.unknown_value
        columns.append(functions.asarray(table)[positions])
    return functions.stack(columns, axis=1)


@rule("TargetEncoder.transform", takes_tables=True)
def _by_target(calls: Calls, encoder: Any, X: Any) -> Tensor:
    means = np.atleast_1d(encoder.target_mean_)
    tables = (np.append(encoding, means[at % len(means)]) for at, encoding in enumerate(encoder.encodings_))
    positions = list(_positions(encoder, X))
    return functions.stack(
        [functions.asarray(table)[positions[at // len(means)]] for at, table in enumerate(tables)], axis=1
    )


@rule("LabelEncoder.transform", takes_tables=True)
def _label_numbers(calls: Calls, encoder: Any, y: Any) -> Tensor:
    positions = positions_in(encoder, encoder.classes_, functions.reshape(data.dense(y), -1))
    return checked(positions, positions >= 0, "y contains previously unseen labels")


@rule("LabelEncoder.inverse_transform", takes_tables=True)
def _labels(calls: Calls, encoder: Any, y: Any) -> Tensor:
    y = functions.reshape(data.numbers(encoder, y), -1)
    return data.labels(encoder.classes_, checked(y, y >= 0, "y contains previously unseen labels"))


@rule("KBinsDiscretizer.transform")
def _bins(calls: Calls, estimator: Any, x: Tensor) -> Any:
    x = data.floats(x) if estimator.dtype is None else x.astype(estimator.dtype)
    bins = [
        (column[:, None] >= edges[1:-1]).sum(axis=1)
        for column, edges in zip(data.columns_of(x), estimator.bin_edges_)
    ]
    if estimator.encode == "ordinal":
        return functions.stack(bins, axis=1).astype(x.dtype)
    blocks = [found[:, None] == np.arange(count) for found, count in zip(bins, estimator.n_bins_)]
    result = functions.concat(blocks, axis=1).astype(x.dtype)
    return data.sparse_like_sklearn(result) if estimator.encode == "onehot" else result
