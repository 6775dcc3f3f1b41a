"""Distances from rows to an estimator's points."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from .. import functions
from ..tensors import Tensor
from . import data

_POWERS = {
    "euclidean": 2,
    "l2": 2,
    "manhattan": 1,
    "cityblock": 1,
    "l1": 1,
    "chebyshev": np.inf,
    "infinity": np.inf,
}
_MOST_UNROLLED = 32
_ROUNDING = 32


class Distances(NamedTuple):
    reduced: Tensor
    """By row and point: the distance to the power `power`, which sorts as the distance does."""
    power: float
    tolerance: Any
    """By row: how far scikit-learn's own rounding may move a reduced distance."""

    def whole(self, reduced: Tensor) -> Tensor:
        """Return the true distances for these reduced ones."""
        if self.power == 1:
            return reduced
        return functions.sqrt(reduced) if self.power == 2 else reduced ** (1 / self.power)


def squared_distances(x: Tensor, points: np.ndarray) -> Tensor:
    """Few features are added one by one, which loses no digits and rounds as scikit-learn's trees do."""
    if points.shape[1] <= _MOST_UNROLLED:
        return data.total(
            functions.square(x[:, at : at + 1] - points[:, at]) for at in range(points.shape[1])
        )
    return squared_distances_by_product(x, points)


def squared_distances_by_product(x: Tensor, points: np.ndarray) -> Tensor:
    centre = points.mean(axis=0)  # so that little cancels
    x, points = x - centre, points - centre
    squares = (x * x).sum(axis=1, keepdims=True) - 2 * (x @ points.T) + (points * points).sum(axis=1)
    return functions.maximum(squares, 0)


def distances(
    estimator: Any, x: Tensor, points: Any, metric: Any, options: dict[str, Any], is_by_tree: bool = False
) -> Distances:
    coarsest = max(
        np.finfo(data.floats(x).dtype).eps, np.finfo(points.dtype if points.dtype.kind == "f" else float).eps
    )
    x, points = x.astype(np.float64), data.array_of(points).astype(np.float64)
    power: Any = (_POWERS | {"minkowski": options.get("p", 2)}).get(metric if isinstance(metric, str) else "")
    has_other_options = any(value is not None for name, value in options.items() if name != "p")
    if has_other_options or (power is None and metric != "cosine"):
        raise data.unsupported(estimator, f"with the metric {metric!r} or these parameters of it")
    if metric == "cosine":
        lengths = (
            functions.sqrt((x * x).sum(axis=1, keepdims=True)),
            np.linalg.norm(points, axis=1, keepdims=True),
        )
        x, points = x / (lengths[0] + (lengths[0] == 0)), points / (lengths[1] + (lengths[1] == 0))
        return Distances(functions.clip(1 - x @ points.T, 0, 2), 1, _ROUNDING * float(coarsest))
    is_alike = is_by_tree and points.shape[1] <= _MOST_UNROLLED
    if power == 2:
        magnitude = (x * x).sum(axis=1, keepdims=True) + (points * points).sum(axis=1).max()
        return Distances(
            squared_distances(x, points), 2, 0.0 if is_alike else _ROUNDING * 2.0**-52 * magnitude
        )
    gaps = (abs(x[:, at : at + 1] - points[:, at]) for at in range(points.shape[1]))
    if power in (1, np.inf):
        return Distances(functools.reduce(functions.add if power == 1 else functions.maximum, gaps), 1, 0.0)
    reduced = data.total(gap**power for gap in gaps)
    return Distances(reduced, power, _ROUNDING * 2.0**-52 * reduced.max(axis=1, keepdims=True))


def nearest(estimator: Any, x: Tensor, points: Any, metric: str = "euclidean") -> Tensor:
    return distances(estimator, x, points, metric, {}).reduced.argmin(axis=1)
