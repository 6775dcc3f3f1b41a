"""Estimators that assign a row to the nearest of their centres."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import functions
from ..tensors import Tensor
from . import data
from .calls import Calls
from .distances import nearest, squared_distances
from .rules import rule


@rule("_BaseKMeans.predict")
def _nearest_mean(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    return nearest(estimator, x, estimator.cluster_centers_).astype(np.int32)


@rule("_BaseKMeans.transform Birch.transform")
def _distances(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    centres = getattr(estimator, "subcluster_centers_", None)
    centres = estimator.cluster_centers_ if centres is None else centres
    squares = squared_distances(x.astype(np.float64), centres.astype(np.float64))
    return functions.sqrt(squares).astype(np.result_type(data.floats(x).dtype, centres.dtype))


@rule("MeanShift.predict AffinityPropagation.predict")
def _nearest_centre(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    if not len(getattr(estimator, "cluster_centers_", ())):
        raise data.unsupported(estimator, "without centres")
    return nearest(estimator, x, estimator.cluster_centers_)


@rule("Birch.predict")
def _nearest_subcluster(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    return data.labels(estimator.subcluster_labels_, nearest(estimator, x, estimator.subcluster_centers_))


@rule("BisectingKMeans.predict")
def _by_halves(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    def label(cluster: Any) -> Any:
        if cluster.left is None:
            return cluster.label
        centres = np.stack([cluster.left.center, cluster.right.center]) + getattr(estimator, "_X_mean", 0)
        return functions.where(nearest(estimator, x, centres) == 0, label(cluster.left), label(cluster.right))

    return functions.full(x.shape[0], label(estimator._bisecting_tree), np.int32)


@rule("NearestCentroid.predict")
def _nearest_class(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    if not np.isclose(estimator.class_prior_, 1 / len(estimator.classes_)).all():
        raise data.unsupported(estimator, "with priors that are not uniform")
    return data.labels(estimator.classes_, nearest(estimator, x, estimator.centroids_, estimator.metric))


@rule("AgglomerationTransform.transform")
def _pooled(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    x = x.astype(np.float64) if estimator.pooling_func is np.mean else x
    groups = (x[:, np.flatnonzero(estimator.labels_ == label)] for label in np.unique(estimator.labels_))
    return functions.stack(
        [calls.call_users(estimator.pooling_func, group, axis=1) for group in groups], axis=1
    )
