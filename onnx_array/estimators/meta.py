"""Estimators that combine or adjust the predictions of others, and those that ignore their input."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import functions
from ..functions import special
from ..tensors import Tensor
from . import data
from .calls import Calls
from .ensembles import both_classes
from .rules import METHODS, rule


def _of_inner(attribute: str, name: str, calls: Calls, estimator: Any, X: Any) -> Any:
    return calls(getattr(estimator, attribute), name, X)


for _name in METHODS:
    rule(f"BaseSearchCV.{_name}", takes_tables=True)(functools.partial(_of_inner, "best_estimator_", _name))


@rule(
    "BaggingClassifier.predict CalibratedClassifierCV.predict ForestClassifier.predict",
    takes_tables=True,
)
def _likeliest(calls: Calls, classifier: Any, X: Any) -> Tensor:
    return data.likeliest(classifier.classes_, calls(classifier, "predict_proba", X))


@rule(
    "AdaBoostClassifier.predict_log_proba BaseSVC.predict_log_proba DecisionTreeClassifier.predict_log_proba "
    "DummyClassifier.predict_log_proba ForestClassifier.predict_log_proba "
    "GradientBoostingClassifier.predict_log_proba",
    takes_tables=True,
)
def _log_probabilities(calls: Calls, classifier: Any, X: Any) -> Any:
    shares = calls(classifier, "predict_proba", X)
    return list(map(functions.log, shares)) if isinstance(shares, list) else functions.log(shares)


def _constant(name: str, calls: Calls, dummy: Any, X: Any) -> Tensor:
    if dummy.strategy in ("stratified", "uniform") or (dummy.n_outputs_ > 1 and name == "predict_proba"):
        raise data.unsupported(dummy, "where it draws at random, or has several outputs")
    with calls.as_configured():
        row = getattr(dummy, name)(np.zeros((1, 1)))
    return data.labels(row, functions.zeros(X.shape[0], np.int64))


rule("DummyClassifier.predict DummyRegressor.predict", takes_tables=True)(
    functools.partial(_constant, "predict")
)
rule("DummyClassifier.predict_proba", takes_tables=True)(functools.partial(_constant, "predict_proba"))


def _mean(results: list[Tensor], weights: Any) -> Tensor:
    weights = [1] * len(results) if weights is None else weights
    return data.total(result * weight for result, weight in zip(results, weights)) / sum(weights)


@rule("VotingRegressor.predict", takes_tables=True)
def _mean_prediction(calls: Calls, voting: Any, X: Any) -> Tensor:
    return _mean([calls(member, "predict", X) for member in voting.estimators_], voting._weights_not_none)


@rule("VotingClassifier.predict_proba", takes_tables=True)
def _mean_probabilities(calls: Calls, voting: Any, X: Any) -> Tensor:
    return _mean(
        [calls(member, "predict_proba", X) for member in voting.estimators_], voting._weights_not_none
    )


@rule("VotingClassifier.predict", takes_tables=True)
def _vote(calls: Calls, voting: Any, X: Any) -> Tensor:
    if voting.voting == "soft":
        return data.likeliest(voting.classes_, calls(voting, "predict_proba", X))
    choices = [
        calls(member, "predict", X)[:, None] == np.arange(len(voting.classes_))
        for member in voting.estimators_
    ]
    return data.likeliest(voting.classes_, _mean(choices, voting._weights_not_none))


def _stacked(calls: Calls, stack: Any, X: Any) -> Tensor:
    blocks, is_binary = [], len(getattr(stack, "classes_", ())) == 2
    for member, name in zip(stack.estimators_, stack.stack_method_):
        if isinstance(result := calls(member, name, X), list):
            raise data.unsupported(stack, "with several outputs")
        if result.ndim == 1:
            result = result[:, None]
        elif is_binary and name == "predict_proba":
            result = result[:, 1:]  # the first column adds nothing
        blocks.append(result)
    return functions.concat([*blocks, *[data.numbers(stack, X) for _ in range(stack.passthrough)]], axis=1)


def _of_stack(name: str, calls: Calls, stack: Any, X: Any) -> Tensor:
    if name == "transform":
        return _stacked(calls, stack, X)
    result = calls(stack.final_estimator_, name, _stacked(calls, stack, X))
    return data.labels(stack.classes_, result) if name == "predict" and hasattr(stack, "classes_") else result


for _name in ("decision_function", "predict", "predict_proba", "transform"):
    rule(f"StackingClassifier.{_name} StackingRegressor.{_name}", takes_tables=True)(
        functools.partial(_of_stack, _name)
    )


@rule("_MultiOutputEstimator.predict", takes_tables=True)
def _each_output(calls: Calls, estimator: Any, X: Any) -> Tensor:
    return functions.stack([calls(member, "predict", X) for member in estimator.estimators_], axis=1)


@rule("TransformedTargetRegressor.predict", takes_tables=True)
def _transformed_back(calls: Calls, estimator: Any, X: Any) -> Tensor:
    y = calls(estimator.regressor_, "predict", X)
    y = data.dense(calls(estimator.transformer_, "inverse_transform", y[:, None] if y.ndim == 1 else y))
    return y[:, 0] if estimator._training_dim == 1 and y.shape[1:] == (1,) else y


def _binary_score(calls: Calls, classifier: Any, X: Any) -> Tensor:
    if hasattr(classifier, "decision_function"):
        return calls(classifier, "decision_function", X)
    shares = calls(classifier, "predict_proba", X)
    return shares[:, 1] if shares.shape[1] == 2 else shares


@rule("OneVsRestClassifier.predict", takes_tables=True)
def _one_against_the_rest(calls: Calls, estimator: Any, X: Any) -> Tensor:
    kind, members = estimator.label_binarizer_.y_type_, estimator.estimators_
    if kind not in ("binary", "multiclass") or not all(hasattr(member, "classes_") for member in members):
        raise data.unsupported(estimator, "but with classifiers for one label")
    scores = functions.stack([_binary_score(calls, member, X) for member in members], axis=1)
    if kind == "multiclass":
        return data.likeliest(estimator.classes_, scores)
    return data.labels(
        estimator.classes_, scores[:, 0] > (0 if hasattr(members[0], "decision_function") else 0.5)
    )


@rule("OneVsRestClassifier.predict_proba", takes_tables=True)
def _shares_against_the_rest(calls: Calls, estimator: Any, X: Any) -> Tensor:
    shares = functions.stack(
        [calls(member, "predict_proba", X)[:, 1] for member in estimator.estimators_], axis=1
    )
    shares = both_classes(shares[:, 0]) if len(estimator.estimators_) == 1 else shares
    total = shares.sum(axis=1, keepdims=True)
    return shares if estimator.multilabel_ else shares / (total + (total == 0))


@rule("IsotonicRegression.predict IsotonicRegression.transform", takes_tables=True)
def _isotonic(calls: Calls, estimator: Any, X: Any) -> Tensor:
    if estimator.out_of_bounds == "raise":
        raise data.unsupported(estimator, "with out_of_bounds='raise'")
    knots, values = estimator.X_thresholds_, estimator.y_thresholds_
    outside = None if estimator.out_of_bounds == "clip" or len(knots) == 1 else np.nan
    x = data.numbers(estimator, X).reshape(-1).astype(knots.dtype)
    return functions.interp(x, knots, values, outside, outside).astype(knots.dtype)


def _calibrated(calls: Calls, member: Any, X: Any) -> Tensor:
    count = len(member.classes)
    if member.method == "temperature" or len(member.estimator.classes_) != count:
        raise data.unsupported(member.estimator, "with a temperature, or without having seen every class")
    scores = _binary_score(calls, member.estimator, X)
    columns = [
        special.expit(-(each.a_ * score + each.b_))
        if member.method == "sigmoid"
        else calls(each, "predict", score)
        for each, score in zip(member.calibrators, [scores] if scores.ndim == 1 else data.columns_of(scores))
    ]
    if count == 2:
        return both_classes(columns[0].astype(np.float64))
    shares = functions.stack(columns, axis=1).astype(np.float64)
    total = shares.sum(axis=1, keepdims=True)
    return functions.where(total != 0, shares / total, 1 / count)


@rule("CalibratedClassifierCV.predict_proba", takes_tables=True)
def _mean_calibrated(calls: Calls, estimator: Any, X: Any) -> Tensor:
    return _mean([_calibrated(calls, member, X) for member in estimator.calibrated_classifiers_], None)
