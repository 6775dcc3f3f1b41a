"""Nearest neighbours.

Which of several equally distant points scikit-learn takes depends on its search tree and its heap. Where that
choice would change the result, the run fails, as no choice of ours could be sure to match.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import functions
from ..functions.linalg.solving import solve
from ..functions.machinery.checks import checked
from ..tensors import Tensor
from . import data
from .calls import Calls
from .distances import Distances, distances
from .rules import rule

_NO_NEIGHBOUR = "no neighbours were found for a row; use a larger radius"


def _distances(estimator: Any, x: Tensor) -> Distances:
    metric, options = estimator.effective_metric_, estimator.effective_metric_params_
    return distances(
        estimator, x, estimator._fit_X, metric, options, is_by_tree=estimator._fit_method != "brute"
    )


class Nearest:
    """The `count` nearest points of each row, and those that tie for the last places."""

    def __init__(self, estimator: Any, found: Distances, count: int) -> None:
        if count > found.reduced.shape[1]:
            raise data.unsupported(estimator, "for more neighbours than it has points")
        self._name, self._found = type(estimator).__name__, found
        self.positions = found.reduced.argsort(axis=1)[:, :count]
        self.reduced = functions.take_along_axis(found.reduced, self.positions, 1)
        last = self.reduced[:, -1:]
        self.is_sure = found.reduced < last - found.tolerance
        self.is_tied = ~self.is_sure & (found.reduced <= last + found.tolerance)
        self.places = count - self.is_sure.sum(axis=1, keepdims=True)
        self.is_settled = self.is_tied.sum(axis=1, keepdims=True) == self.places

    @property
    def distances(self) -> Tensor:
        return self._found.whole(self.reduced)

    def have_one(self, targets: np.ndarray) -> Tensor:
        """Whether all the points that tie have the same target."""
        kinds = functions.asarray(np.unique(targets, axis=0, return_inverse=True)[1].ravel())
        return (~self.is_tied | (kinds == kinds[self.positions[:, -1:]])).all(axis=1, keepdims=True)

    def certain(self, result: Tensor, is_harmless: Any = False) -> Tensor:
        message = (
            f"the result of {self._name} for a row depends on which of several equally near points it takes"
        )
        return checked(result, self.is_settled | is_harmless, message)


def _nearest(estimator: Any, x: Tensor, count: int | None = None) -> Nearest:
    return Nearest(estimator, _distances(estimator, x), estimator.n_neighbors if count is None else count)


def weights_of(estimator: Any, lengths: Tensor, is_counted: Any = True) -> Tensor:
    """By distance, points that coincide with the row take all the weight."""
    if estimator.weights in (None, "uniform"):
        return functions.ones_like(lengths) * is_counted
    if estimator.weights != "distance":
        raise data.unsupported(estimator, "with a function for its weights")
    coincides = (lengths == 0) & is_counted
    return functions.where(
        coincides.any(axis=1, keepdims=True), coincides, functions.where(is_counted, 1 / lengths, 0)
    )


def _outputs(classifier: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the classes of each output, and the number of each point's class."""
    return (
        list(zip(classifier.classes_, classifier._y.T))
        if classifier.outputs_2d_
        else [(classifier.classes_, classifier._y)]
    )


def _votes(classifier: Any, near: Nearest, classes: np.ndarray, targets: np.ndarray) -> Tensor:
    is_of_class = functions.asarray(targets)[near.positions][:, :, None] == np.arange(len(classes))
    return (weights_of(classifier, near.distances)[:, :, None] * is_of_class).sum(axis=1)


def _are_ties_harmless(estimator: Any, near: Nearest, targets: np.ndarray) -> Tensor:
    """Tied points have no weight if the row coincides with a nearer one."""
    is_outweighed = (
        (near.reduced[:, :1] == 0) & (near.reduced[:, -1:] > 0) & (estimator.weights == "distance")
    )
    return near.have_one(targets) | is_outweighed


@rule("KNeighborsClassifier.predict_proba")
def _shares(calls: Calls, classifier: Any, x: Tensor) -> Any:
    near, results = _nearest(classifier, x), []
    for classes, targets in _outputs(classifier):
        votes = _votes(classifier, near, classes, targets)
        results.append(
            near.certain(
                votes / votes.sum(axis=1, keepdims=True), _are_ties_harmless(classifier, near, targets)
            )
        )
    return results if classifier.outputs_2d_ else results[0]


@rule("KNeighborsClassifier.predict")
def _majority(calls: Calls, classifier: Any, x: Tensor) -> Tensor:
    near, results = _nearest(classifier, x), []
    for classes, targets in _outputs(classifier):
        votes = _votes(classifier, near, classes, targets)
        is_harmless = _are_ties_harmless(classifier, near, targets)
        if classifier.weights != "distance":
            is_harmless |= _wins_anyway(
                near, np.eye(len(classes))[targets], votes.argmax(axis=1, keepdims=True)
            )
        results.append(near.certain(votes, is_harmless))
    return data.likeliest(classifier.classes_, results if classifier.outputs_2d_ else results[0])


def _wins_anyway(near: Nearest, membership: np.ndarray, winner: Tensor) -> Tensor:
    """Whether the winner, given the fewest of the tied points, still beats each class given the most."""
    sure, tied = (mask.astype(np.float64) @ membership for mask in (near.is_sure, near.is_tied))
    fewest = sure + functions.maximum(near.places - (tied.sum(axis=1, keepdims=True) - tied), 0)
    most, classes = sure + functions.minimum(near.places, tied), np.arange(membership.shape[1])
    lead = functions.take_along_axis(fewest, winner, 1) - most
    return ((lead > 0) | ((lead == 0) & (winner < classes)) | (winner == classes)).all(axis=1, keepdims=True)


@rule("KNeighborsRegressor.predict")
def _mean(calls: Calls, regressor: Any, x: Tensor) -> Tensor:
    near, targets = _nearest(regressor, x), regressor._y.reshape(len(regressor._y), -1)
    weights = weights_of(regressor, near.distances)[:, :, None]
    mean = (functions.asarray(targets)[near.positions] * weights).sum(axis=1) / weights.sum(axis=1)
    is_narrow = targets.dtype == np.float32 and regressor.weights != "distance"
    mean = near.certain(
        mean.astype(np.float32) if is_narrow else mean, _are_ties_harmless(regressor, near, targets)
    )
    return mean if regressor._y.ndim > 1 else mean[:, 0]


@rule("KNeighborsMixin.kneighbors")
def _kneighbors(
    calls: Calls, estimator: Any, x: Tensor, n_neighbors: int | None = None, return_distance: bool = True
) -> Any:
    near = _nearest(estimator, x, n_neighbors)
    is_in_order = (near.reduced[:, 1:] - near.reduced[:, :-1] > near._found.tolerance).all(
        axis=1, keepdims=True
    )
    near.is_settled = near.is_settled & is_in_order
    return (near.distances, near.certain(near.positions)) if return_distance else near.certain(near.positions)


@rule("KNeighborsTransformer.transform")
def _graph(calls: Calls, estimator: Any, x: Tensor) -> Any:
    found, has_distances = _distances(estimator, x), estimator.mode == "distance"
    near = Nearest(estimator, found, estimator.n_neighbors + has_distances)
    graph = functions.where(
        near.is_sure | near.is_tied, found.whole(found.reduced) if has_distances else 1.0, 0
    )
    return data.sparse_like_sklearn(near.certain(graph))


def _within_radius(estimator: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    found = _distances(estimator, x)
    return found.reduced <= estimator.radius**found.power, found.whole(found.reduced)


@rule("RadiusNeighborsTransformer.transform")
def _radius_graph(calls: Calls, estimator: Any, x: Tensor) -> Any:
    is_near, lengths = _within_radius(estimator, x)
    return data.sparse_like_sklearn(
        functions.where(is_near, lengths if estimator.mode == "distance" else 1.0, 0)
    )


@rule("RadiusNeighborsRegressor.predict")
def _radius_mean(calls: Calls, regressor: Any, x: Tensor) -> Tensor:
    if regressor._y.dtype != np.float64:  # the dtype of the result then depends on which rows have neighbours
        return checked(_mean_within(regressor, x), _within_radius(regressor, x)[0].any(axis=1), _NO_NEIGHBOUR)
    return _mean_within(regressor, x)


def _mean_within(regressor: Any, x: Tensor) -> Tensor:
    is_near, lengths = _within_radius(regressor, x)
    weights = weights_of(regressor, lengths, is_near)
    return (weights @ regressor._y.astype(np.float64)) / weights.sum(axis=1, keepdims=regressor._y.ndim > 1)


def _radius_shares(classifier: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the classes' shares, and which rows have no neighbour."""
    if classifier.outputs_2d_:
        raise data.unsupported(classifier, "with several outputs")
    is_near, lengths = _within_radius(classifier, x)
    is_outlier = ~is_near.any(axis=1, keepdims=True)
    votes = weights_of(classifier, lengths, is_near) @ np.eye(len(classifier.classes_))[classifier._y]
    shares = votes / (votes.sum(axis=1, keepdims=True) + is_outlier)
    if classifier.outlier_label_ is None:
        return checked(shares, ~is_outlier, _NO_NEIGHBOUR), is_outlier
    is_outliers_class = classifier.classes_ == classifier.outlier_label_[0]
    return functions.where(is_outlier, is_outliers_class, shares), is_outlier


@rule("RadiusNeighborsClassifier.predict_proba")
def _radius_probabilities(calls: Calls, classifier: Any, x: Tensor) -> Tensor:
    return _radius_shares(classifier, x)[0]


@rule("RadiusNeighborsClassifier.predict")
def _radius_majority(calls: Calls, classifier: Any, x: Tensor) -> Tensor:
    (shares, is_outlier), classes = _radius_shares(classifier, x), classifier.classes_
    if classifier.outlier_label_ is None:
        return data.likeliest(classes, shares)
    with_outlier = np.append(classes, np.array(classifier.outlier_label_, classes.dtype))
    return data.labels(with_outlier, functions.where(is_outlier[:, 0], len(classes), shares.argmax(axis=1)))


@rule("Isomap.transform")
def _geodesic_embedding(calls: Calls, isomap: Any, x: Tensor) -> Tensor:
    if isomap.n_neighbors is None:
        raise data.unsupported(isomap, "with a radius")
    near = _nearest(isomap.nbrs_, x)
    paths = (functions.asarray(isomap.dist_matrix_)[near.positions] + near.distances[:, :, None]).min(axis=1)
    kernel = -0.5 * near.certain(paths, near.have_one(isomap.dist_matrix_)).astype(data.floats(x).dtype) ** 2
    return data.dense(calls(isomap.kernel_pca_, "transform", kernel))


@rule("LocallyLinearEmbedding.transform")
def _barycentre_embedding(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    near, count = _nearest(estimator.nbrs_, x, estimator.n_neighbors), estimator.n_neighbors
    offsets = functions.asarray(estimator.nbrs_._fit_X)[near.positions] - x[:, None]
    gram = offsets @ offsets.mT
    trace = (offsets * offsets).sum(axis=(1, 2), keepdims=True)
    weights = solve(
        gram + estimator.reg * functions.where(trace > 0, trace, 1) * np.eye(count), np.ones(count)
    )
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
    return near.certain((weights * functions.asarray(estimator.embedding_)[near.positions]).sum(axis=1))
