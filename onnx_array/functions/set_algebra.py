"""Unions, intersections and differences of arrays that stand for sets."""

from __future__ import annotations

from typing import Any

from ..tensors import Tensor
from .creation import full
from .definition import Array, array_function
from .manipulation import concat, ravel
from .ranges import arange
from .sets import isin, unique
from .sorting import argsort, sort

__all__ = ["intersect1d", "setdiff1d", "setxor1d", "union1d"]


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
