"""Making and converting arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...graph import primitives as p
from ...graph.node import BOOL, INT64
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import larger, require_at_least, require_equal, smaller
from ..creation.arrays import empty, ones
from ..creation.ranges import arange, meshgrid
from ..creation.triangles import tri
from ..machinery.axes import as_int, as_sequence, as_shape, read_order
from ..machinery.checks import as_indices, within
from ..machinery.definition import Array, array_function, as_tensor, view_function
from ..manipulation.shapes import broadcast_shapes, ravel, stack
from ..searching import flatnonzero, nonzero

__all__ = [
    "diag_indices", "diag_indices_from", "fromfunction", "indices", "ix_", "mask_indices",
    "ravel_multi_index", "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from",
    "unravel_index",
]  # fmt: skip


def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """For each axis of an array of this shape, every element's position along it."""
    grids = meshgrid(*(arange(n, dtype=dtype) for n in as_shape(dimensions)), indexing="ij", sparse=sparse)
    return grids if sparse else stack(grids) if grids else empty(0, dtype)


def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    """Call `function` once, on the coordinates of all elements of an array of this shape."""
    return function(*indices(shape, dtype), **kwargs)


def ix_(*args: Any) -> tuple[Tensor, ...]:
    """Indices that select every combination of the given positions, or masks, one for each axis."""
    # NumPy would take an empty list for floats.
    arrays = [
        empty(0, INT64) if isinstance(x, list | tuple | range) and not x else as_tensor(x) for x in args
    ]
    if any(x.ndim != 1 for x in arrays):
        raise ValueError("Cross index must be 1 dimensional")
    axes = [flatnonzero(x) if x.dtype == BOOL else x for x in arrays]
    return meshgrid(*axes, indexing="ij", sparse=True, copy=False)


def _fastest_first(values: Sequence[Any], order: str) -> Sequence[Any]:
    return values[::-1] if read_order(order, "C", "CF") == "C" else values


@array_function
def unravel_index(indices: Array, shape: Any, order: str = "C") -> tuple[Tensor, ...]:
    """The coordinates of positions in the flattened array of this shape."""
    lengths, coordinates = as_shape(shape), []
    rest = within(as_indices(indices), math.prod(lengths), "raise", "index is out of bounds for the array")
    for length in _fastest_first(lengths, order):
        rest, coordinate = divmod(rest, length)
        coordinates.append(coordinate)
    return tuple(_fastest_first(coordinates, order))


@array_function
def ravel_multi_index(
    multi_index: Sequence[Array], dims: Any, mode: Any = "raise", order: str = "C"
) -> Tensor:
    """The positions, in the flattened array of shape `dims`, of the elements with these coordinates."""
    lengths = as_shape(dims)
    modes = [mode] * len(lengths) if isinstance(mode, str) else as_sequence(mode)
    if not len(multi_index) == len(modes) == len(lengths):
        raise ValueError(f"parameters multi_index and mode must be sequences of length {len(lengths)}")
    count = math.prod(broadcast_shapes(*(index.shape for index in multi_index)))
    require_at_least(
        math.prod(lengths), smaller(count, 1), "cannot unravel if shape has zero entries (is empty)."
    )
    flat, stride = as_tensor(0), 1
    for index, length, own_mode in _fastest_first(list(zip(multi_index, lengths, modes)), order):
        flat = (
            flat + within(as_indices(index), length, own_mode, "invalid entry in coordinates array") * stride
        )
        stride = stride * length
    return flat


def diag_indices(n: Any, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of an array with `ndim` axes of size `n`."""
    return (arange(n),) * ndim


@view_function
def diag_indices_from(arr: Array) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of `arr`."""
    if arr.ndim < 2:
        raise ValueError("input array must be at least 2-d")
    for length in arr.shape:
        require_equal(length, arr.shape[0], "All dimensions of input must be of equal length")
    return diag_indices(arr.shape[0], arr.ndim)


def _staircase(rows: Any, widest: Any) -> Any:
    """The number of cells in rows of 1, 2, 3, ... cells, none wider than `widest`."""
    rising = smaller(larger(rows, 0), widest)
    return rising * (rising + 1) // 2 + larger(rows - widest, 0) * widest


@array_function
def _triangle_indices(n: Any, k: Any, m: Any, is_lower: bool) -> tuple[Tensor, Tensor]:
    rows, columns = as_shape((n, n if m is None else m))
    is_below = tri(rows, columns, k, BOOL)
    below = _staircase(rows + as_int(k), columns) - _staircase(as_int(k), columns)
    mask, count = (is_below, below) if is_lower else (~is_below, rows * columns - below)
    return divmod(JitTensor(p.nonzero(ravel(mask).node, count)), columns)


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Tensor, Tensor]:
    """The indices of an `n` by `m` matrix on and below diagonal `k`."""
    return _triangle_indices(n, k, m, is_lower=True)


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Tensor, Tensor]:
    """The indices of an `n` by `m` matrix on and above diagonal `k`."""
    return _triangle_indices(n, k - 1, m, is_lower=False)


def _matrix_shape(arr: Any) -> tuple[Any, ...]:
    if as_tensor(arr).ndim != 2:
        raise ValueError("input array must be 2-d")
    return as_tensor(arr).shape


def tril_indices_from(arr: Any, k: Any = 0) -> tuple[Tensor, Tensor]:
    """`tril_indices` for the shape of `arr`."""
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Any, k: Any = 0) -> tuple[Tensor, Tensor]:
    """`triu_indices` for the shape of `arr`."""
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


def mask_indices(n: Any, mask_func: Callable[..., Any], k: Any = 0) -> tuple[Tensor, ...]:
    """The indices of an `n` by `n` matrix that a function such as `triu` keeps."""
    return nonzero(mask_func(ones((n, n), int), k))
