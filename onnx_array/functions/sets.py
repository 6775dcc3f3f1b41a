"""Distinct values, membership, and unions, intersections and differences of arrays that stand for sets."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, ArrayType, Node
from ..tensors import JitTensor, Tensor
from ..tensors.promotion import to_node
from .creation.arrays import full
from .creation.ranges import arange
from .machinery import kernels
from .machinery.axes import one_axis
from .machinery.definition import Array, Operand, array_function
from .manipulation.shapes import concat, moveaxis, ravel, reshape
from .mathematics import elementwise as ew
from .searching import flatnonzero, places_in, searchsorted
from .sorting import argsort, sort
from .statistics.reductions import any, cumsum

__all__ = [
    "intersect1d", "isin", "setdiff1d", "setxor1d", "union1d", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values",
]  # fmt: skip


_FEW_CANDIDATES = 16  # comparing with each of these beats a search


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _groups(items: Tensor, order: Tensor, equal_nan: bool) -> UniqueAllResult:
    """Group the equal items along the first axis, given the positions that sort them."""
    length, ordered = items.shape[0], items[order]
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and items.ndim == 1:
        differs &= ~(ew.isnan(ordered[1:]) & ew.isnan(ordered[:-1]))
    is_first = full(length, True)
    is_first[1:] = any(differs, tuple(range(1, items.ndim)))
    starts = flatnonzero(is_first)
    inverse = full(length, 0)
    inverse[order] = cumsum(is_first) - 1
    edges = concat([starts, full(1, length)])
    return UniqueAllResult(ordered[starts], order[starts], inverse, edges[1:] - edges[:-1])


def _of_elements(x: Tensor, equal_nan: bool = False) -> UniqueAllResult:
    groups = _groups(ravel(x), argsort(x, None), equal_nan)
    return groups._replace(inverse_indices=reshape(groups.inverse_indices, x.shape))


def _of_slices(x: Tensor, axis: int) -> UniqueAllResult:
    items = moveaxis(x, axis, 0)
    columns = reshape(items, (items.shape[0], sizes.product(items.node.shape[1:])))
    last = columns.node.shape[1] - 1

    def by_earlier_column(step: Node, order: Node) -> list[Node]:
        keys = p.take(p.take(columns.node, p.size(last) - step, 1), order, 0)
        return [p.take(order, p.argsort(keys, 0), 0)]

    (order,) = p.for_loop(last + 1, by_earlier_column, [arange(items.shape[0]).node])
    groups = _groups(items, JitTensor(order), equal_nan=False)
    return groups._replace(values=moveaxis(groups.values, 0, axis))


@array_function(scalar=False)
def unique(
    x: Array,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along `axis`, in sorted order."""
    by_slices = axis is not None and (one_axis(axis, x.ndim), x.ndim) != (0, 1)
    values, *extras = _of_slices(x, one_axis(axis, x.ndim)) if by_slices else _of_elements(x, equal_nan)
    wanted = [extra for extra, asked in zip(extras, (return_index, return_inverse, return_counts)) if asked]
    return (values, *wanted) if wanted else values


@array_function(scalar=False)
def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct elements, their first positions, the number of each element's value, and their counts."""
    return _of_elements(x)


@array_function
def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct elements and how often each occurs."""
    groups = _of_elements(x)
    return UniqueCountsResult(groups.values, groups.counts)


@array_function(scalar=False)
def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct elements, and the positions among them that rebuild `x`."""
    groups = _of_elements(x)
    return UniqueInverseResult(groups.values, groups.inverse_indices)


@array_function
def unique_values(x: Array, /) -> Tensor:
    """The distinct elements. Every NaN is distinct."""
    return _of_elements(x).values


@array_function(scalar=False)
def isin(
    x1: Operand, x2: Operand, /, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Tensor:
    """Whether each element of `x1` is among those of `x2`."""
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: {kind!r}. Please use None, 'sort' or 'table'.")
    elements, candidates = JitTensor(to_node(x1)), ravel(JitTensor(to_node(x2)))
    loses_digits = (
        np.result_type(elements.dtype, candidates.dtype).kind == "f" and candidates.dtype.kind in "iu"
    )
    if loses_digits or sizes.bounds(candidates.node.size)[1] <= _FEW_CANDIDATES:
        found = any(elements[..., None] == candidates, -1)
    elif elements.dtype.kind in "iu" and candidates.dtype.kind in "iu":
        operands = [
            to_node(x, np.result_type(elements.dtype, candidates.dtype)) for x in (elements, candidates)
        ]
        found = JitTensor(kernels.run(_are_among_integers, operands, ArrayType(BOOL, elements.node.shape))[0])
    else:
        found = _are_among(elements, candidates)
    return ~found if invert else found


def _are_among(elements: Tensor, candidates: Tensor) -> Tensor:
    table = sort(candidates)
    position = searchsorted(table, elements)
    padded = concat([table, full(1, 0, table.dtype)])
    return (padded[position] == elements) & (position < table.shape[0])


@kernels.with_kernel("isin")
def _are_among_integers(elements: Node, candidates: Node) -> list[Node]:
    table = p.take_along(candidates, p.argsort(candidates, 0), 0)
    position = places_in(table, elements, "left")
    padded = p.concat(table, p.full((1,), 0, table.dtype), axis=0)
    return [p.equal(p.take(padded, position, 0), elements) & (position < p.size(table.size))]


def _members(x: Tensor, assume_unique: bool) -> Tensor:
    return ravel(x) if assume_unique else unique(x)


@array_function
def union1d(ar1: Array, ar2: Array) -> Tensor:
    """The sorted values that are in either array."""
    return unique(concat([ar1, ar2], None))


@array_function
def intersect1d(ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """The sorted values that are in both arrays, and if asked where each first occurs in them."""
    (first, origins1), (second, origins2) = (
        (ravel(x), arange(x.size)) if assume_unique else unique(x, return_index=True) for x in (ar1, ar2)
    )
    both = concat([first, second])
    order = argsort(both)
    is_pair = both[order][1:] == both[order][:-1]
    in_first, in_second = order[:-1][is_pair], order[1:][is_pair] - first.size
    return (both[in_first], origins1[in_first], origins2[in_second]) if return_indices else both[in_first]


@array_function
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Tensor:
    """The distinct values of `ar1` that are not in `ar2`."""
    values = _members(ar1, assume_unique)
    return values[isin(values, ar2, invert=True)]


@array_function
def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Tensor:
    """The sorted values that are in exactly one of the arrays."""
    both = sort(concat([_members(ar1, assume_unique), _members(ar2, assume_unique)]))
    is_alone, differs = full(both.size, True), both[1:] != both[:-1]
    is_alone[1:] = differs
    is_alone[:-1] &= differs
    return both[is_alone]
