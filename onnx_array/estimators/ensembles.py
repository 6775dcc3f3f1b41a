"""Boosting and bagging."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import functions
from ..functions import special
from ..tensors import Tensor
from . import data
from .calls import Calls
from .rules import rule
from .trees import Tree, at_leaves, leaf_values, tree_of


def softmax(scores: Tensor) -> Tensor:
    odds = functions.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def both_classes(second: Tensor) -> Tensor:
    return functions.stack([1 - second, second], axis=1)


def _initial_scores(calls: Calls, booster: Any) -> Any:
    if isinstance(booster.init_, str):
        return 0.0
    if (
        type(booster.init_).__name__ not in ("DummyClassifier", "DummyRegressor")
        or booster.init_.strategy == "stratified"
    ):
        raise data.unsupported(booster, "with an init estimator")
    with calls.as_configured():
        return booster._raw_predict_init(np.zeros((1, booster.n_features_in_), np.float32))


def _histogram_tree(predictor: Any) -> Tree:
    """A split by categories becomes a chain of tests for those that go left."""
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
    fields = (
        nodes["feature_idx"],
        nodes["num_threshold"],
        left,
        nodes["right"],
        nodes["missing_go_to_left"],
        nodes["is_categorical"],
    )
    rows = [list(row) for row in zip(*(field.tolist() for field in fields))]
    for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]):
        bits = np.unpackbits(bitsets[nodes["bitset_idx"][at]].astype("<u4").view(np.uint8), bitorder="little")
        link, (rows[at][1], *others) = rows[at], np.flatnonzero(bits).tolist() or [-1]
        for category in others:
            rows.append([link[0], category, *link[2:]])
            link[3], link = len(rows) - 1, rows[-1]
    dtypes = np.int64, np.float64, np.int64, np.int64, bool, bool
    return Tree(*map(np.array, zip(*rows), dtypes))


def _histogram_input(calls: Calls, booster: Any, X: Any) -> Tensor:
    """The categorical columns come first, as codes."""
    data.require_features(booster, X)
    if booster._preprocessor is None:
        return data.numbers(booster, X)
    columns = list(zip(data.columns_of(X), booster.is_categorical_))
    categorical = data.Mixed([column for column, is_categorical in columns if is_categorical])
    codes = calls(booster._preprocessor.named_transformers_["encoder"], "transform", categorical)
    others = data.side_by_side(
        [column for column, is_categorical in columns if not is_categorical], X.shape[0]
    )
    return functions.concat([codes, data.numbers(booster, others)], axis=1)


def _scores(calls: Calls, booster: Any, X: Any) -> Tensor:
    """Return the sums of the trees, by row and class."""
    if hasattr(booster, "_predictors"):
        members = [predictor for stage in booster._predictors for predictor in stage]
        trees, x = list(map(_histogram_tree, members)), _histogram_input(calls, booster, X)
        values = [np.resize(member.nodes["value"], len(tree.left)) for member, tree in zip(members, trees)]
        initial = booster._baseline_prediction
    else:
        members, x = list(booster.estimators_.flat), X
        trees, initial = list(map(tree_of, members)), _initial_scores(calls, booster)
        values = [booster.learning_rate * leaf_values(member)[:, 0, 0] for member in members]
    by_stage = at_leaves(trees, values, x).reshape(
        (len(trees) // booster.n_trees_per_iteration_, booster.n_trees_per_iteration_, x.shape[0])
    )
    return by_stage.sum(axis=0).T + initial


def _boosted(method: str) -> Any:
    """The histogram kind takes categories, and so tables."""
    classic, histogram = (
        rule(f"{prefix}GradientBoosting{method}", prefix == "Hist") for prefix in ("", "Hist")
    )
    return lambda convert: classic(histogram(convert))


@_boosted("Classifier.decision_function")
def _decision_function(calls: Calls, booster: Any, X: Any) -> Tensor:
    scores = _scores(calls, booster, X)
    return scores[:, 0] if scores.shape[1] == 1 else scores


@_boosted("Classifier.predict")
def _boosted_class(calls: Calls, booster: Any, X: Any) -> Tensor:
    scores = calls(booster, "decision_function", X)
    if scores.ndim > 1:
        return data.likeliest(booster.classes_, scores)
    return data.labels(booster.classes_, scores > 0 if hasattr(booster, "_predictors") else scores >= 0)


@_boosted("Classifier.predict_proba")
def _boosted_probabilities(calls: Calls, booster: Any, X: Any) -> Tensor:
    scores = calls(booster, "decision_function", X)
    return softmax(scores) if scores.ndim > 1 else both_classes(_inverse_link(booster, scores))


@_boosted("Regressor.predict")
def _boosted_value(calls: Calls, booster: Any, X: Any) -> Tensor:
    return _inverse_link(booster, _scores(calls, booster, X)[:, 0])


def _inverse_link(booster: Any, scores: Tensor) -> Tensor:
    inverses: dict[str, Any] = {
        "IdentityLink": functions.positive,
        "LogLink": functions.exp,
        "LogitLink": special.expit,
        "HalfLogitLink": lambda x: special.expit(2 * x),
    }
    if (link := type(booster._loss.link).__name__) not in inverses:
        raise data.unsupported(booster, f"with the link {link}")
    return inverses[link](scores)


@rule("AdaBoostClassifier.decision_function")
def _weighted_votes(calls: Calls, booster: Any, x: Tensor) -> Tensor:
    count, total = booster.n_classes_, 0
    if count == 1:
        raise data.unsupported(booster, "with one class")
    for member, weight in zip(booster.estimators_, booster.estimator_weights_):
        is_chosen = calls(member, "predict", x)[:, None] == booster.classes_
        total = total + functions.where(is_chosen, weight, -1 / (count - 1) * weight)
    scores = total / booster.estimator_weights_.sum()
    return scores[:, 1] - scores[:, 0] if count == 2 else scores


@rule("AdaBoostClassifier.predict")
def _most_voted(calls: Calls, booster: Any, x: Tensor) -> Tensor:
    scores = calls(booster, "decision_function", x)
    return data.labels(booster.classes_, scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


@rule("AdaBoostClassifier.predict_proba")
def _vote_shares(calls: Calls, booster: Any, x: Tensor) -> Tensor:
    scores = calls(booster, "decision_function", x)
    return softmax(
        functions.stack([-scores, scores], axis=1) / 2
        if scores.ndim == 1
        else scores / (booster.n_classes_ - 1)
    )


@rule("AdaBoostRegressor.predict")
def _weighted_median(calls: Calls, booster: Any, x: Tensor) -> Tensor:
    predictions = functions.stack([calls(member, "predict", x) for member in booster.estimators_], axis=1)
    order = predictions.argsort(axis=1)
    weights = functions.asarray(booster.estimator_weights_)[order].cumsum(axis=1)
    middle = (weights >= 0.5 * weights[:, -1:]).argmax(axis=1, keepdims=True)
    return functions.take_along_axis(predictions, functions.take_along_axis(order, middle, 1), 1)[:, 0]


def _of_members(calls: Calls, bag: Any, name: str, x: Tensor) -> list[Tensor]:
    return [
        calls(member, name, x[:, features])
        for member, features in zip(bag.estimators_, bag.estimators_features_)
    ]


@rule("BaggingClassifier.predict_proba")
def _bagged_probabilities(calls: Calls, bag: Any, x: Tensor) -> Tensor:
    total, classes = functions.zeros((x.shape[0], bag.n_classes_)), np.arange(bag.n_classes_)
    has_probabilities = hasattr(bag.estimators_[0], "predict_proba")
    for member, result in zip(
        bag.estimators_, _of_members(calls, bag, "predict_proba" if has_probabilities else "predict", x)
    ):
        if not has_probabilities:
            total += result[:, None] == classes
        else:  # a member may not have seen every class
            total[:, slice(None) if len(member.classes_) == len(classes) else member.classes_] += result
    return total / bag.n_estimators


@rule("BaggingRegressor.predict")
def _bagged_value(calls: Calls, bag: Any, x: Tensor) -> Tensor:
    return sum(_of_members(calls, bag, "predict", x)) / bag.n_estimators


@rule("BaggingClassifier.decision_function")
def _bagged_decision(calls: Calls, bag: Any, x: Tensor) -> Tensor:
    return sum(_of_members(calls, bag, "decision_function", x)) / bag.n_estimators
