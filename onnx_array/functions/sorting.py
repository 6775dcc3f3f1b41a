"""Sorting. Every sort is stable, and puts NaN last."""

from __future__ import annotations

from typing import Any

from ..graph import primitives as p
from ..graph.node import Node
from ..tensors import Tensor
from .axes import one_axis
from .definition import Array, array_function
from .indexing import take_along_axis
from .manipulation import ravel

__all__ = ["argsort", "sort"]

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@array_function
def argsort(
    x: Array,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Node:
    """The positions that sort an axis, or the flattened array."""
    if kind not in _KINDS:
        raise ValueError(f"sort kind must be one of 'quicksort', 'heapsort', or 'stable' (got {kind!r})")
    x, axis = (ravel(x), 0) if axis is None or not x.ndim else (x, one_axis(axis, x.ndim))
    if descending:  # these reverse the order, but keep ties in theirs and NaN last
        x = -x if x.dtype.kind in "fc" else ~x
    return p.argsort(x.node, axis)


@array_function
def sort(
    x: Array,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A copy that is sorted along an axis, or flattened and sorted."""
    return take_along_axis(x, argsort(x, axis, kind, descending=descending), axis)
