"""Finding elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, FLOAT32, FLOAT64, INT64, ArrayType, Node, Primitive
from ..tensors import Tensor
from ..tensors.broadcasting import aligned
from ..tensors.numbers import require_at_least
from ..tensors.promotion import result_dtype, to_node
from .indexing.subscripting import take
from .machinery import kernels
from .machinery.axes import one_axis
from .machinery.definition import Array, Axes, Operand, Out, array_function
from .manipulation.shapes import ravel
from .statistics.reductions import sum, without_axes

__all__ = ["argmax", "argmin", "count_nonzero", "flatnonzero", "nonzero", "searchsorted", "where"]

_LONGEST_FUSED_TABLE, _LONGEST_UNROLLED_SEARCH = 7, 2**24
_MOST_CELLS = 1024


def _position_of(x: Tensor, combine: Primitive, axis: int | None, keepdims: bool) -> Node:
    if axis is None or not x.ndim:
        return p.reshape(_position_of(ravel(x), combine, axis or 0, False), (1,) * x.ndim * bool(keepdims))
    axis = one_axis(axis, x.ndim)
    require_at_least(x.shape[axis], 1, f"attempt to get arg{combine.name[:3]} of an empty sequence")
    return without_axes(p.arg_reduce(x.node, combine, axis), (axis,), keepdims)


@array_function
def argmax(x: Array, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Node:
    """The position of the first largest element, or of the first NaN."""
    return _position_of(x, p.maximum, axis, keepdims)


@array_function
def argmin(x: Array, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Node:
    """The position of the first smallest element, or of the first NaN."""
    return _position_of(x, p.minimum, axis, keepdims)


@array_function
def count_nonzero(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The number of elements that are not zero."""
    return sum(x.astype(BOOL), axis, keepdims=keepdims)


@array_function
def flatnonzero(x: Array, /) -> Node:
    """The positions of the elements that are not zero, in the flattened array."""
    return p.true_positions(to_node(x, BOOL))


@array_function
def nonzero(x: Array, /) -> tuple[Node, ...]:
    """For each axis, the positions of the elements that are not zero."""
    if not x.ndim:
        raise ValueError(
            "Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero() instead."
        )
    rest, coordinates = flatnonzero(x).node, []
    for length in x.shape[:0:-1]:
        coordinates.append(rest % p.size(length))
        rest = rest // p.size(length)
    return rest, *reversed(coordinates)


@array_function(scalar=False)
def where(condition: Array, x1: Operand | None = None, x2: Operand | None = None, /) -> Any:
    """`x1` where the condition holds and `x2` elsewhere; given only a condition, its `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("either both or neither of x and y should be given")
    dtype = result_dtype(x1, x2)
    # Unlike a ufunc, NumPy's where wraps a Python int that does not fit.
    branches = (p.cast(to_node(x, None if dtype.kind in "iu" else dtype), dtype) for x in (x1, x2))
    return p.where(*aligned(to_node(condition, BOOL), *branches))


def sorts_before(a: Node, b: Node) -> Node:
    """`a < b` in sort order, where NaN comes last."""
    if a.dtype.kind == "c":
        (ar, ai), (br, bi) = ((p.real(z), p.imag(z)) for z in (a, b))
        rank_a, rank_b = (
            p.cast(p.isnan(re), INT64) * 2 + p.cast(p.isnan(im), INT64) for re, im in ((ar, ai), (br, bi))
        )
        by_value = sorts_before(ar, br) | (~sorts_before(br, ar) & sorts_before(ai, bi))
        return (rank_a < rank_b) | (p.equal(rank_a, rank_b) & by_value)
    return ~((b <= a) | p.isnan(a)) if a.dtype.kind == "f" else a < b


def _search_grid(table: np.ndarray, values: Node, side: str) -> Node | None:
    """Search a constant table of floats that an even grid cuts into cells of few elements.

    The cell of a number grows with it, so only the elements of that one cell need comparing.
    """
    if table.dtype not in (FLOAT32, FLOAT64) or not 4 <= len(table) <= _MOST_CELLS:
        return None
    with np.errstate(all="ignore"):
        scale = _MOST_CELLS / (table[-1] - table[0])
    if not (0 < scale < np.inf and (table[1:] >= table[:-1]).all()):
        return None

    def cell_of(x: Node, cells: int) -> Node:
        return p.cast(p.clamp((x - table[0]) * (scale * (cells / _MOST_CELLS)), 0, cells), INT64)

    grids = (_MOST_CELLS >> halvings for halvings in reversed(range(7)))
    fillings = (np.bincount(cell_of(p.constant(table), n).params["value"], minlength=n + 1) for n in grids)
    counts = min(fillings, key=np.max)
    if 2 ** int(counts.max()) > len(table):
        return None
    values = p.where(p.isnan(values), np.inf, values)  # both sort after all of the table
    cell, earlier = cell_of(values, len(counts) - 1), np.cumsum(counts) - counts
    found = p.take(p.constant(earlier, INT64), cell, 0)
    for rank in range(counts.max()):
        elements = np.where(rank < counts, table.take(earlier + rank, mode="clip"), np.nan)
        element = p.take(p.constant(elements, table.dtype), cell, 0)
        found += p.cast(element < values if side == "left" else element <= values, INT64)
    return found


@array_function
def searchsorted(x1: Array, x2: Operand, /, side: str = "left", sorter: Array | None = None) -> Node:
    """Where the values `x2` would go to keep `x1` sorted."""
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    if x1.ndim != 1:
        raise ValueError(f"the sorted array must have 1 axis, not {x1.ndim}")
    dtype = np.result_type(x1.dtype, to_node(x2).dtype)
    return places_in(to_node(x1 if sorter is None else take(x1, sorter), dtype), to_node(x2, dtype), side)


def places_in(table: Node, values: Node, side: str) -> Node:
    if table.dtype.kind == "c" or sizes.bounds(table.size)[1] <= _LONGEST_FUSED_TABLE:
        return _search(table, values, side)
    return kernels.run(_in_long_table, [table, values], ArrayType(INT64, values.shape), side=side)[0]


@kernels.with_kernel("searchsorted")
def _in_long_table(table: Node, values: Node, side: str) -> list[Node]:
    return [_search(table, values, side)]


def _search(table: Node, values: Node, side: str) -> Node:
    dtype, (length,) = table.dtype, table.shape
    if table.value is not None and (found := _search_grid(table.value, values, side)) is not None:
        return found
    table = p.concat(p.full((1,), 0, dtype), table, axis=0)  # counts from 1, and is never empty

    # A binary search that adds one power of two after another to the count of elements that come first.
    def step(stride: Node, count: Node) -> list[Node]:
        trial = p.minimum(count + stride, p.size(length))
        element = p.take(table, trial, 0)
        comes_first = sorts_before(element, values) if side == "left" else ~sorts_before(values, element)
        return [stride // 2, p.where(comes_first, trial, count)]

    most = sizes.bounds(length)[1]
    state = [p.constant(0, INT64), p.full(values.shape, 0, INT64)]
    if most <= _LONGEST_UNROLLED_SEARCH:
        for exponent in reversed(range(int(most).bit_length())):
            state = step(p.constant(1 << exponent, INT64), state[1])
        return state[1]
    powers = p.constant([1 << exponent for exponent in range(63)], INT64)
    state[0] = p.reduce_all(powers * p.cast(powers <= p.size(length), INT64), p.maximum)
    return p.while_loop(lambda stride, _: stride > 0, step, state)[1]
