"""Counting values in bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import FLOAT64, INT64, Node
from ..tensors import JitTensor, Tensor
from ..tensors.promotion import result_dtype, to_node
from .axes import as_int
from .creation import linspace
from .definition import Array, Nested, array_function, as_tensor
from .manipulation import ravel
from .searching import searchsorted
from .utility import diff

__all__ = ["histogram"]


def checked(x: Any, ok: Any, message: str, kind: type[Exception] = ValueError) -> Tensor:
    ok = to_node(ok)
    if ok.value is not None and not ok.value.all():
        raise kind(message)
    return JitTensor(p.require(to_node(x), ok, kind, message))


def _tally(bins: Node, length: Any, weights: Node | None) -> Node:
    amounts = p.full(bins.shape, 1, INT64) if weights is None else p.reshape(weights, bins.shape)
    return p.scatter(p.full((length,), 0, amounts.dtype), bins, amounts, 0, "add")


@array_function
def histogram(
    a: Array,
    bins: Nested = 10,
    range: Nested = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Tensor, Tensor]:
    """The number of values in each bin, and the bins' edges."""
    a = ravel(a)
    if np.ndim(bins):
        edges = as_tensor(bins)
    else:
        first, last = (a.min(), a.max()) if range is None else range
        edges = linspace(first, last, as_int(bins) + 1, dtype=result_dtype(first, last, a, 1.0))
    index = searchsorted(edges, a, "right") - (a == edges[-1])
    counts = JitTensor(_tally(index.node, edges.size + 1, None if weights is None else weights.node))[1:-1]
    return counts / diff(edges).astype(FLOAT64) / counts.sum() if density else counts, edges
