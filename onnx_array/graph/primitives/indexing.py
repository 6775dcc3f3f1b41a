"""Primitives that read or write at computed positions.

Indices are int64. A negative one counts from the end, and one out of range raises IndexError.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import Failure
from ..node import (
    ALL_KINDS,
    BOOL,
    FIRST_OPERAND,
    INT64,
    Node,
    Primitive,
    make,
    primitive,
)
from ..sizes import to_size
from .elementwise import add, maximum, minimum, multiply
from .layout import replaced

COMBINERS = (add, multiply, maximum, minimum)


def out_of_bounds(node: Node) -> Failure:
    """Return how a gather or a scatter fails."""
    return Failure(IndexError, f"index out of bounds for axis {node.params['axis']}", node.source)


@primitive(lambda x, indices, axis: np.take(x, indices, axis), kinds="", can_fail=True, copies=FIRST_OPERAND)
def take(x: Node, indices: Node, axis: int) -> Node:
    """Replace `axis` by the axes of `indices`."""
    assert indices.dtype == INT64 and axis >= 0
    return make(take, (x, indices), x.dtype, replaced(x.shape, axis, *indices.shape), axis=axis)


@primitive(
    lambda x, indices, axis: np.take_along_axis(x, indices, axis),
    kinds="",
    can_fail=True,
    copies=FIRST_OPERAND,
)
def take_along(x: Node, indices: Node, axis: int) -> Node:
    """Choose along `axis` for each element of `indices`, whose other axes are those of `x`."""
    assert indices.dtype == INT64 and indices.ndim == x.ndim and axis >= 0
    return make(take_along, (x, indices), x.dtype, indices.shape, axis=axis)


def _scatter_with_numpy(
    x: Any, indices: Any, updates: Any, axis: int, combine: Primitive | None
) -> np.ndarray:
    result = x.copy()
    where = replaced(np.indices(indices.shape, sparse=True), axis, indices)
    if combine is None:
        result[where] = updates
    else:
        getattr(np, combine.name).at(result, where, updates)
    return result


@primitive(_scatter_with_numpy, kinds=ALL_KINDS, can_fail=True, copies=slice(0, 3, 2))
def scatter(x: Node, indices: Node, updates: Node, axis: int, combine: Primitive | None = None) -> Node:
    """The inverse of `take_along`: `x` with `updates` written, or combined in, at `indices`.

    `updates` has the shape of `indices`. Of repeated plain writes, the last one stays.
    """
    assert indices.dtype == INT64 and updates.dtype == x.dtype and indices.ndim == updates.ndim == x.ndim
    assert axis >= 0 and combine in (None, *COMBINERS)
    if 0 in indices.shape:
        return x
    return make(scatter, (x, indices, updates), x.dtype, x.shape, axis=axis, combine=combine)


@primitive(lambda mask, count: np.flatnonzero(mask), kinds="b", can_fail=False)
def nonzero(mask: Node, count: Any) -> Node:
    """The positions of the `count` true elements of a 1-d mask."""
    assert mask.dtype == BOOL and mask.ndim == 1
    count = to_size(count)
    return make(nonzero, (mask,), INT64, (count,), count=count)
