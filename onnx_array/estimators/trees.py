"""Decision trees. One ONNX operator finds every tree's leaf, and the leaves' values are then read in float64.

That operator gives only float32, so it cannot do the sums as well.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import functions
from ..functions.machinery.onnx_nodes import ML_DOMAIN, onnx_node
from ..graph.node import FLOAT32, ArrayType
from ..tensors import JitTensor, Tensor
from . import data
from .calls import Calls
from .rules import rule

_MOST_NODES = 2**24  # in one tree, as the operator returns a leaf's number in a float32


class Tree(NamedTuple):
    """Arrays by node. A row goes left where its feature is at most the threshold, or else equals it."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    """Negative for a leaf."""
    right: np.ndarray
    missing_goes_left: np.ndarray
    tests_equality: np.ndarray


def tree_of(estimator: Any, features: Any = None) -> Tree:
    """scikit-learn compares float32 data with float64 thresholds. Rounded down, they split alike."""
    tree = estimator.tree_
    with np.errstate(over="ignore"):
        nearest = tree.threshold.astype(FLOAT32)
    threshold = np.where(nearest > tree.threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    feature = np.maximum(tree.feature, 0)
    feature = feature if features is None else np.asarray(features)[feature]
    return Tree(
        feature,
        threshold,
        tree.children_left,
        tree.children_right,
        tree.missing_go_to_left,
        np.zeros(len(feature), bool),
    )


def leaves(trees: Sequence[Tree], x: Tensor) -> Tensor:
    """Return the node at which each row ends, by tree and then by row."""
    from onnx import numpy_helper  # it takes long to import

    whole = Tree(*map(np.concatenate, zip(*trees)))
    counts = [len(tree.left) for tree in trees]
    assert max(counts) <= _MOST_NODES
    tree_ids, node_ids = (
        np.repeat(np.arange(len(trees)), counts),
        np.concatenate(list(map(np.arange, counts))),
    )
    is_leaf, x = whole.left < 0, x.astype(whole.threshold.dtype)
    attributes: dict[str, Any] = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_featureids": whole.feature,
        "nodes_modes": np.where(is_leaf, "LEAF", np.where(whole.tests_equality, "BRANCH_EQ", "BRANCH_LEQ")),
        "nodes_truenodeids": np.where(is_leaf, 0, whole.left),
        "nodes_falsenodeids": np.where(is_leaf, 0, whole.right),
        "nodes_missing_value_tracks_true": whole.missing_goes_left.astype(np.int64),
        "target_treeids": tree_ids[is_leaf],
        "target_nodeids": node_ids[is_leaf],
        "target_ids": tree_ids[is_leaf],
        "target_weights": node_ids[is_leaf].astype(float),
    }
    attributes = {name: values.tolist() for name, values in attributes.items()}
    if x.dtype == FLOAT32:
        attributes["nodes_values"] = whole.threshold.tolist()
    else:
        attributes["nodes_values_as_tensor"] = numpy_helper.from_array(whole.threshold)
    result = ArrayType(FLOAT32, (x.node.shape[0], len(trees)))
    found = onnx_node(
        "TreeEnsembleRegressor", [x.node], result, ML_DOMAIN, n_targets=len(trees), **attributes
    )
    return JitTensor(found).T.astype(np.int64)


def at_leaves(trees: Sequence[Tree], values: Sequence[np.ndarray], x: Tensor) -> Tensor:
    """Return each tree's value for each row. `values` has an array by node for each tree."""
    starts = np.cumsum([0, *map(len, values[:-1])])
    return functions.asarray(np.concatenate(values))[leaves(trees, x) + starts[:, None]]


def sum_in_order(terms: Tensor, values: Sequence[np.ndarray]) -> Tensor:
    """Add the trees one by one, as scikit-learn does, so that ties between classes break the same way."""
    is_exact = all(np.isin(value, (0, 1)).all() for value in values)
    return terms.sum(axis=0) if is_exact else terms.cumsum(axis=0)[-1]


def leaf_values(estimator: Any) -> np.ndarray:
    """Return the values by node, output and class. Those of inner nodes, which are never read, are 0."""
    return np.where((estimator.tree_.children_left < 0)[:, None, None], estimator.tree_.value, 0)


def mean_probabilities(estimator: Any, members: Sequence[Any], x: Tensor) -> Any:
    values = list(map(leaf_values, members))
    mean = sum_in_order(at_leaves(list(map(tree_of, members)), values, x), values) / len(members)
    results = [mean[:, at, :count] for at, count in enumerate(np.atleast_1d(estimator.n_classes_).tolist())]
    return results if estimator.n_outputs_ > 1 else results[0]


def mean_prediction(estimator: Any, members: Sequence[Any], x: Tensor) -> Tensor:
    values = [leaf_values(member)[:, :, 0] for member in members]
    mean = at_leaves(list(map(tree_of, members)), values, x).sum(axis=0) / len(members)
    return mean if estimator.n_outputs_ > 1 else mean[:, 0]


def _members(estimator: Any) -> Sequence[Any]:
    return getattr(estimator, "estimators_", [estimator])


@rule("DecisionTreeClassifier.predict_proba ForestClassifier.predict_proba")
def _probabilities(calls: Calls, estimator: Any, x: Tensor) -> Any:
    return mean_probabilities(estimator, _members(estimator), x)


@rule("BaseDecisionTree.predict ForestRegressor.predict")
def _predict(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    if hasattr(estimator, "classes_"):
        return data.likeliest(estimator.classes_, mean_probabilities(estimator, [estimator], x))
    return mean_prediction(estimator, _members(estimator), x)


@rule("BaseDecisionTree.apply BaseForest.apply")
def _apply(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    found = leaves(list(map(tree_of, _members(estimator))), x)
    return found.T if hasattr(estimator, "estimators_") else found[0]


@rule("RandomTreesEmbedding.transform")
def _embedding(calls: Calls, estimator: Any, x: Tensor) -> Any:
    return calls(estimator.one_hot_encoder_, "transform", _apply(calls, estimator, x))


@rule("IsolationForest.score_samples")
def _isolation(calls: Calls, forest: Any, x: Tensor) -> Tensor:
    from sklearn.ensemble._iforest import _average_path_length

    is_subsampled = forest._max_features != x.shape[1]
    pairs = zip(forest.estimators_, forest.estimators_features_)
    trees = [tree_of(member, features if is_subsampled else None) for member, features in pairs]
    depths = [
        a + b - 1.0 for a, b in zip(forest._decision_path_lengths, forest._average_path_length_per_tree)
    ]
    scale = len(trees) * _average_path_length(np.array([forest._max_samples])).item()
    total = at_leaves(trees, depths, x).cumsum(axis=0)[-1]  # in order, as a score may equal the offset
    return -(2 ** -(total / scale if scale else functions.ones_like(total)))


@rule("IsolationForest.predict EllipticEnvelope.predict")
def _is_inlier(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    return functions.where(calls(estimator, "decision_function", x) < 0, -1, 1)
