"""Distances between points.

All come from differences of coordinates. Expanding `|a - b|**2` into products would let a matrix
multiplication do the work, but leaves no correct digit for close points far from the origin.
"""

from __future__ import annotations

from collections.abc import Callable

from ..graph import primitives as p
from ..graph import shape_env
from ..graph.node import FLOAT64, Node
from ..tensors.promotion import to_node
from .machinery.definition import Array, array_function

__all__ = ["cdist"]

_COORDINATES = (2,)

Metric = Callable[[Node, Node], Node]


def _squared_norm(x: Node) -> Node:
    return p.reduce(x * x, p.add, _COORDINATES)


def _chebyshev(a: Node, b: Node) -> Node:
    gaps = abs(a - b)
    return p.maximum(p.reduce(p.where(p.isnan(gaps), 0, gaps), p.maximum, _COORDINATES), 0)  # SciPy skips NaN


def _cosine(a: Node, b: Node) -> Node:
    # Between unit vectors, 1 - cos is half the squared distance, which does not cancel at small angles.
    u, v = (x / p.sqrt(_squared_norm(x)) for x in (a, b))
    return p.minimum(_squared_norm(u - v) / (_squared_norm(u) + _squared_norm(v)), 2)


def _mean(x: Node) -> Node:
    return p.reduce(x, p.add, _COORDINATES) / p.cast(p.size(x.shape[2]), FLOAT64)


def _sum(x: Node) -> Node:
    return p.reduce(x, p.add, _COORDINATES)


def _canberra(a: Node, b: Node) -> Node:
    size = abs(a) + abs(b)
    return _sum(abs(a - b) / p.where(p.equal(size, 0), 1, size))


_METRICS: dict[str, Metric] = {
    "euclidean": lambda a, b: p.sqrt(_squared_norm(a - b)),
    "sqeuclidean": lambda a, b: _squared_norm(a - b),
    "cityblock": lambda a, b: _sum(abs(a - b)),
    "chebyshev": _chebyshev,
    "cosine": _cosine,
    "correlation": lambda a, b: _cosine(a - _mean(a), b - _mean(b)),
    "hamming": lambda a, b: _mean(p.cast(p.not_equal(a, b), FLOAT64)),
    "canberra": _canberra,
    "braycurtis": lambda a, b: _sum(abs(a - b)) / _sum(abs(a + b)),
}
NAMES = (*_METRICS, "minkowski")


def _minkowski(exponent: float) -> Metric:
    if not exponent > 0:
        raise ValueError("p must be greater than 0")
    usual = {1: "cityblock", 2: "euclidean", float("inf"): "chebyshev"}.get(exponent, "")
    return _METRICS.get(usual) or (lambda a, b: p.power(_sum(p.power(abs(a - b), exponent)), 1 / exponent))


@array_function(c_order=True)
def cdist(XA: Array, XB: Array, metric: str = "euclidean", *, p: float = 2) -> Node:
    """The distance from each row of `XA` to each row of `XB`, in float64, as in `scipy.spatial.distance`.

    `metric` is "euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation", "hamming",
    "canberra", "braycurtis", or "minkowski" with the exponent `p`.
    """
    if metric not in NAMES:
        raise ValueError(f"unknown metric {metric!r}; choose from {', '.join(NAMES)}")
    return _pairwise(XA, XB, _METRICS.get(metric) or _minkowski(float(p)))


def _pairwise(XA: Array, XB: Array, metric: Metric) -> Node:
    for name, points in ("XA", XA), ("XB", XB):
        if points.ndim != 2:
            raise ValueError(f"{name} must be a 2-dimensional array.")
        if points.dtype.kind == "c":
            raise TypeError(f"{name} must hold real numbers, not {points.dtype}")
    a, b = to_node(XA, FLOAT64), to_node(XB, FLOAT64)
    width = shape_env.agree(a.shape[1], b.shape[1], lambda: "XA and XB must have the same number of columns")
    distances = metric(p.reshape(a, (a.shape[0], 1, width)), p.reshape(b, (1, b.shape[0], width)))
    return p.reshape(distances, (a.shape[0], b.shape[0]))
