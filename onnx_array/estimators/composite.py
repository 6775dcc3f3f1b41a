"""Pipelines, and the transformers that hand columns to others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import functions
from ..errors import located
from ..tables.frames import TracedFrame
from ..tables.sparse import TracedSparse
from ..tensors import Tensor
from ..tensors.coded import CodedTensor
from . import data, outputs
from .calls import Calls
from .rules import METHODS, rule


def _through_pipeline(name: str, calls: Calls, pipeline: Any, X: Any) -> Any:
    for _, step in pipeline.steps[:-1]:
        X = calls(step, "transform", X)
    return calls(pipeline.steps[-1][1], name, X)


for _name in METHODS:
    rule(f"Pipeline.{_name}", takes_tables=True)(functools.partial(_through_pipeline, _name))


@rule("Pipeline.inverse_transform", takes_tables=True)
def _back_through_pipeline(calls: Calls, pipeline: Any, X: Any) -> Any:
    for _, step in reversed(pipeline.steps):
        X = calls(step, "inverse_transform", X)
    return X


def _apply_function(calls: Calls, transformer: Any, function: Any, options: Any, X: Any) -> Any:
    X = data.numbers(transformer, X) if transformer.validate else X
    if function is None:
        return X
    if isinstance(X, data.Mixed):
        raise data.unsupported(transformer, "on an array of both strings and numbers; use set_output")
    return data.as_data(calls.call_users(function, X, **options or {}))


@rule("FunctionTransformer.transform", takes_tables=True)
def _function(calls: Calls, transformer: Any, X: Any) -> Any:
    if transformer.validate:
        data.require_features(transformer, X)
    result = _apply_function(calls, transformer, transformer.func, transformer.kw_args, X)
    if not isinstance(result, TracedFrame) or transformer.feature_names_out is None:
        return result
    with calls.as_configured():
        names = transformer.get_feature_names_out().tolist()
    return result._with(dict(zip(names, result._columns.values(), strict=True)))


@rule("FunctionTransformer.inverse_transform", takes_tables=True)
def _inverse_function(calls: Calls, transformer: Any, X: Any) -> Any:
    return _apply_function(calls, transformer, transformer.inverse_func, transformer.inv_kw_args, X)


def _at_positions(X: Any, positions: Sequence[int]) -> Any:
    if isinstance(X, TracedFrame):
        return X._selected([list(X._columns)[at] for at in positions])
    if isinstance(X, data.Mixed):
        return data.side_by_side([X.columns[at] for at in positions], X.shape[0])
    chosen = data.dense(X)[:, np.array(positions, np.int64)]
    return TracedSparse(chosen, X.kind) if isinstance(X, TracedSparse) else chosen


def _weighted(result: Any, weight: Any) -> Any:
    if weight is None:
        return result
    return (
        TracedSparse(result.dense * weight, result.kind)
        if isinstance(result, TracedSparse)
        else result * weight
    )


def _joined(calls: Calls, estimator: Any, parts: list[Any], length: Any, is_sparse: bool) -> Any:
    if any(len(part.shape) != 2 for part in parts):
        raise located(ValueError(f"the transformers of a {type(estimator).__name__} must give 2-D results"))
    library = outputs.library_asked(calls, estimator)
    if library and parts and all(isinstance(part, TracedFrame) for part in parts):
        columns = [series for part in parts for series in part._columns.values()]
        if all(part._rows is parts[0]._rows for part in parts):
            return parts[0]._with({str(at): series for at, series in enumerate(columns)})
    arrays = list(map(data.dense, parts))
    if parts and all(isinstance(x, Tensor) and not isinstance(x, CodedTensor) for x in arrays):
        result = functions.concat(arrays, axis=1)
        return data.sparse_like_sklearn(result) if is_sparse else result
    return data.side_by_side([column for part in parts for column in data.columns_of(part)], length)


@rule("ColumnTransformer.transform", takes_tables=True)
def _by_columns(calls: Calls, estimator: Any, X: Any) -> Any:
    names = getattr(estimator, "feature_names_in_", None) if isinstance(X, TracedFrame) else None
    if names is None:
        data.require_features(estimator, X)
    parts = []
    for name, transformer, selection in estimator.transformers_:
        positions = estimator._transformer_to_input_indices[name]
        if transformer == "drop" or not len(positions):
            continue
        part = _at_positions(X, positions) if names is None else X._selected(names[positions].tolist())
        if np.isscalar(selection):
            part = (
                part._column(next(iter(part._columns)))
                if isinstance(part, TracedFrame)
                else data.columns_of(part)[0]
            )
        parts.append(
            _weighted(calls(transformer, "transform", part), (estimator.transformer_weights or {}).get(name))
        )
    return _joined(calls, estimator, parts, X.shape[0], estimator.sparse_output_)


@rule("FeatureUnion.transform", takes_tables=True)
def _union(calls: Calls, union: Any, X: Any) -> Any:
    parts = [
        _weighted(calls(transformer, "transform", X), (union.transformer_weights or {}).get(name))
        for name, transformer in union.transformer_list
        if transformer != "drop"
    ]
    return _joined(calls, union, parts, X.shape[0], any(isinstance(part, TracedSparse) for part in parts))


@rule("SelectorMixin.transform", takes_tables=True)
def _selected(calls: Calls, selector: Any, X: Any) -> Any:
    data.require_features(selector, X)
    with calls.as_configured():
        positions = selector.get_support(indices=True).tolist()
    keeps_frame = isinstance(X, TracedSparse) or outputs.library_asked(calls, selector)
    return _at_positions(X if keeps_frame else data.dense(X), positions)
