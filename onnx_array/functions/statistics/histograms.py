"""Counting values in bins."""

from __future__ import annotations

import math
from typing import Any

from ...graph import primitives as p
from ...graph.node import FLOAT64, INT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import dim_from, larger, require_at_least, require_equal
from ...tensors.promotion import result_dtype
from ..creation.arrays import full
from ..creation.ranges import linspace
from ..machinery.axes import as_int
from ..machinery.checks import as_indices, checked
from ..machinery.definition import Array, Nested, array_function, as_tensor
from ..manipulation.shapes import ndim, ravel, reshape, stack
from ..mathematics import elementwise as ew
from ..mathematics.differences import diff
from ..searching import searchsorted, where
from . import reductions
from .bin_edges import Bins, bin_count, choose_bins, given_edges, outer_edges

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


def _tally(slots: Tensor, length: Any, weights: Tensor | None) -> Tensor:
    """Count the uses of each slot, or add up their weights in 64 bits."""
    amounts = full(slots.shape, 1) if weights is None else weights.astype(result_dtype(weights, INT64))
    amounts = reshape(amounts, slots.shape)
    return JitTensor(p.scatter(p.full((length,), 0, amounts.dtype), slots.node, amounts.node, 0, p.add))


@array_function
def bincount(x: Array, /, weights: Array | None = None, minlength: Any = 0) -> Tensor:
    """How often each integer from 0 up occurs, or the sum of the weights that go with it."""
    if x.ndim != 1:
        raise ValueError(f"bincount needs an array with 1 axis, not {x.ndim}")
    x, minlength = as_indices(x, "the values to count"), as_int(minlength)
    require_at_least(minlength, 0, "'minlength' must not be negative")
    if weights is not None:
        require_equal(weights.size, x.size, "The weights and list don't have the same length.")
        weights = weights.astype(FLOAT64, casting="safe")
    needed = checked(
        reductions.max(x, initial=-1) + 1, x >= 0, "'list' argument must have no negative elements"
    )
    return _tally(x, larger(dim_from(needed.node), minlength), weights)


@array_function
def digitize(x: Array, bins: Array, right: bool = False) -> Tensor:
    """The number of the bin that each value is in. The edges may rise or fall."""
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("x may not be complex")
    if bins.ndim != 1:
        raise ValueError(f"bins must have 1 axis, not {bins.ndim}")
    rises, falls = reductions.any(bins[:-1] < bins[1:]), reductions.any(bins[:-1] > bins[1:])
    falls = checked(falls, ~(rises & falls), "bins must be monotonically increasing or decreasing")
    position = searchsorted(where(falls, bins[::-1], bins), x, "left" if right else "right")
    return where(falls, bins.shape[0] - position, position)


def _searched_slots(a: Tensor, edges: Tensor) -> Tensor:
    """Number the bins from 1. Slot 0 and the one after the last bin take the values outside."""
    return searchsorted(edges, a, "right") - (a == edges[-1])


def _slots(a: Tensor, bins: Bins) -> Tensor:
    if bins.limits is None:
        return _searched_slots(a, bins.edges)
    (first, last), edges, count = bins.limits, bins.edges, bins.edges.size - 1
    inside, a = (a >= first) & (a <= last), a.astype(edges.dtype)
    low, high = edges[0].astype(FLOAT64), edges[-1].astype(FLOAT64)
    guess = where(inside, (a - low) / (high - low) * count, 0).astype(INT64).clip(0, count - 1)
    # Rounding may have put a value that is next to an edge on its wrong side.
    index = guess - (a < edges[guess]) + (a >= edges[guess + 1])
    return where(inside, ew.minimum(index, count - 1) + 1, 0)


def _flattened(a: Tensor, weights: Tensor | None) -> Tensor:
    if weights is not None:
        for have, want in zip((weights.ndim, *weights.shape), (a.ndim, *a.shape)):
            require_equal(have, want, "weights should have the same shape as a.")
    return ravel(a.astype("u1") if a.dtype == bool else a)


@array_function
def histogram_bin_edges(
    a: Array, bins: Nested = 10, range: Nested = None, weights: Array | None = None
) -> Tensor:
    """The edges that `histogram` would use."""
    return choose_bins(_flattened(a, weights), bins, range, weights is not None).edges


@array_function
def histogram(
    a: Array,
    bins: Nested = 10,
    range: Nested = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Tensor, Tensor]:
    """The number of values in each bin, and the edges. `bins` is a count, the edges, or a rule's name."""
    a = _flattened(a, weights)
    chosen = choose_bins(a, bins, range, weights is not None)
    counts = _tally(_slots(a, chosen), chosen.edges.size + 1, weights)[1:-1]
    counts = counts if weights is None else counts.astype(weights.dtype)
    return counts / diff(chosen.edges).astype(FLOAT64) / counts.sum() if density else counts, chosen.edges


def _per_axis(name: str, setting: Any, count: int) -> list[Any]:
    is_several = isinstance(setting, tuple | list) or (isinstance(setting, Tensor) and setting.ndim)
    if is_several and len(setting) != count:
        raise ValueError(f"{name} must have one entry for each dimension of the sample")
    return list(setting) if is_several else [setting] * count


@array_function
def histogramdd(
    sample: Nested,
    bins: Nested = 10,
    range: Nested = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """A histogram of points, which are the rows of an array or are given as a sequence of coordinates."""
    points = as_tensor(sample)
    columns = [points] if points.ndim < 2 else list(points.T if isinstance(sample, Tensor) else points)
    edges = [
        given_edges(spec) if ndim(spec) else linspace(*outer_edges(column, limits), bin_count(spec) + 1)
        for column, spec, limits in zip(
            columns, _per_axis("bins", bins, len(columns)), _per_axis("range", range, len(columns))
        )
    ]
    shape, slots = [along.size + 1 for along in edges], as_tensor(0)
    for column, along, length in zip(columns, edges, shape):
        slots = slots * length + _searched_slots(column, along)
    with_outliers = reshape(_tally(slots, math.prod(shape), weights), shape)
    counts = with_outliers[(slice(1, -1),) * len(shape)].astype(FLOAT64)
    if not density:
        return counts, edges
    total = counts.sum()
    for axis, along in enumerate(edges):
        counts = counts / JitTensor(p.along(diff(along).node, axis, counts.ndim))
    return counts / total, edges


@array_function
def histogram2d(
    x: Array,
    y: Array,
    bins: Nested = 10,
    range: Nested = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Tensor, ...]:
    """A histogram of the points `(x, y)`, and its edges along either axis."""
    require_equal(x.size, y.size, "x and y must have the same length.")
    if isinstance(bins, Tensor):
        is_shared = bins.node.shape[:1] not in ((), (1,), (2,))  # one array of edges for both axes
    else:
        is_shared = isinstance(bins, tuple | list) and len(bins) not in (1, 2)
    counts, edges = histogramdd(
        stack([x, y], -1), [bins, bins] if is_shared else bins, range, density, weights
    )
    return counts, *edges
