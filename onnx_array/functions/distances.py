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


def _squared_norm(x: Node) -> Node:
    return p.reduce(x * x, p.add, _COORDINATES)


def _chebyshev(a: Node, b: Node) -> Node:
    gaps = abs(a - b)
    return p.maximum(p.reduce(p.where(p.isnan(gaps), 0, gaps), p.maximum, _COORDINATES), 0)  # SciPy skips NaN


def _cosine(a: Node, b: Node) -> Node:
    # Between unit vectors, 1 - cos is half the squared distance, which does not cancel at small angles.
    u, v = (x / p.sqrt(_squared_norm(x)) for x in (a, b))
    return p.minimum(_squared_norm(u - v) / (_squared_norm(u) + _squared_norm(v)), 2)


_METRICS: dict[str, Callable[[Node, Node], Node]] = {
    "euclidean": lambda a, b: p.sqrt(_squared_norm(a - b)),
    "sqeuclidean": lambda a, b: _squared_norm(a - b),
    "cityblock": lambda a, b: p.reduce(abs(a - b), p.add, _COORDINATES),
    "chebyshev": _chebyshev,
    "cosine": _cosine,
}


@array_function(c_order=True)
def cdist(XA: Array, XB: Array, metric: str = "euclidean") -> Node:
    """The distance from each row of `XA` to each row of `XB`, in float64, as in `scipy.spatial.distance`.

    `metric` is "euclidean", "sqeuclidean", "cityblock", "chebyshev" or "cosine".
    """
    if metric not in _METRICS:
        raise ValueError(f"unknown metric {metric!r}; choose from {', '.join(_METRICS)}")
    for name, points in ("XA", XA), ("XB", XB):
        if points.ndim != 2:
            raise ValueError(f"{name} must be a 2-dimensional array.")
        if points.dtype.kind == "c":
            raise TypeError(f"{name} must hold real numbers, not {points.dtype}")
    a, b = to_node(XA, FLOAT64), to_node(XB, FLOAT64)
    width = shape_env.agree(a.shape[1], b.shape[1], lambda: "XA and XB must have the same number of columns")
    distances = _METRICS[metric](p.reshape(a, (a.shape[0], 1, width)), p.reshape(b, (1, b.shape[0], width)))
    return p.reshape(distances, (a.shape[0], b.shape[0]))
