"""Functions that write into their first argument."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import BOOL
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import fitted
from ...tensors.numbers import larger, require_equal, smaller
from ...tensors.promotion import WEAK_TYPES, result_dtype
from ..creation.arrays import asarray, full
from ..creation.ranges import arange
from ..machinery.axes import one_axis
from ..machinery.checks import as_indices, checked, within
from ..machinery.definition import Array, array_function, as_tensor, destination
from ..manipulation.shapes import broadcast_to, concat, ravel, reshape
from ..searching import where
from ..statistics.reductions import any, cumsum
from .index_arrays import unravel_index
from .subscripting import take

__all__ = ["copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"]


def cycled(values: Tensor, positions: Tensor) -> Tensor:
    """The elements at `positions` of the flattened values repeated without end; zeros if there are none."""
    return take(concat([values, full(1, 0, values.dtype)], None), positions % larger(values.size, 1))


def _put_flat(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """Write the values, repeated as needed. Without any, write nothing."""
    flat, positions = ravel(x).copy(), ravel(positions)[: positions.size * smaller(values.size, 1)]
    flat[positions] = cycled(values, arange(positions.size))
    return reshape(flat, x.shape)


@array_function(scalar=False)
def _with_put(x: Array, indices: Array, values: Array, mode: str) -> Tensor:
    positions = as_indices(indices)
    return _put_flat(x, positions if mode == "raise" else within(positions, x.size, mode), values)


def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write the values, repeated as needed, at positions in the flattened array."""
    target = destination(a)
    target[...] = _with_put(target, ind, asarray(v, target.dtype), mode)


def _mask_like(mask: Tensor, x: Tensor) -> Tensor:
    require_equal(mask.size, x.size, "mask and data must be the same size")
    return reshape(mask.astype(BOOL), x.shape)


@array_function(scalar=False)
def _with_putmask(x: Array, mask: Array, values: Array) -> Tensor:
    is_written = _mask_like(mask, x) & (full((), values.size) > 0)
    return where(is_written, cycled(values, reshape(arange(x.size), x.shape)), x)


def _safely(values: Any, dtype: np.dtype) -> Tensor:
    """An array must cast safely, while other values are simply converted."""
    is_array = isinstance(values, Tensor | np.ndarray) and not getattr(values, "_is_scalar", False)
    return as_tensor(values).astype(dtype, casting="safe") if is_array else asarray(values, dtype)


def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where the mask holds, write the element in the same flat position of the repeated values."""
    target = destination(a)
    target[...] = _with_putmask(target, mask, _safely(values, target.dtype))


@array_function(scalar=False)
def _with_place(x: Array, mask: Array, values: Array) -> Tensor:
    mask = _mask_like(mask, x)
    mask = checked(mask, (full((), values.size) > 0) | ~any(mask), "Cannot insert from an empty array!")
    return where(mask, cycled(values, reshape(cumsum(mask), x.shape) - 1), x)


def place(arr: Any, mask: Any, vals: Any) -> None:
    """Where the mask holds, write the values in turn, repeated as needed."""
    target = destination(arr)
    target[...] = _with_place(target, mask, _safely(vals, target.dtype))


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """Write where `take_along_axis` would read."""
    target, indices = destination(arr), as_tensor(indices)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != (1 if axis is None else target.ndim):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if axis is None:
        target[unravel_index(indices + (indices < 0) * target.size, target.shape)] = values
        return
    others = [arange(length)[:, *[None] * (target.ndim - 1 - i)] for i, length in enumerate(target.shape)]
    target[p.replaced(others, one_axis(axis, target.ndim), indices)] = values


@array_function(scalar=False)
def _with_copy(x: Array, source: Array, mask: Array) -> Tensor:
    mask = broadcast_to(mask.astype(BOOL, casting="safe"), x.shape)
    return where(mask, JitTensor(fitted(source.node, x.node.shape)), x)


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Copy `src`, broadcast, into the elements of `dst` for which `where` holds."""
    target = destination(dst)
    source = asarray(src, result_dtype(target, src) if type(src) in WEAK_TYPES else None)
    source = source.astype(target.dtype, casting=casting, copy=False)
    where = where if isinstance(where, Tensor | np.ndarray) or where is True else asarray(where, BOOL)
    target[...] = source if where is True else _with_copy(target, source, where)


@array_function
def _with_diagonal(x: Array, values: Array, wrap: bool) -> Tensor:
    if x.ndim < 2:
        raise ValueError("array must be at least 2-d")
    for length in x.shape[1:] if x.ndim > 2 else ():
        require_equal(length, x.shape[0], "All dimensions of input must be of equal length")
    stride = JitTensor(p.size(sum(p.strides_of(x.node.shape))))
    rows, columns = x.shape[:2]
    count = (x.size + columns) // (columns + 1) if wrap and x.ndim == 2 else smaller(rows, columns)
    return _put_flat(x, arange(count) * stride, values)


def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write the values, repeated as needed, on the main diagonal. With `wrap`, a tall matrix has several."""
    target = destination(a)
    target[...] = _with_diagonal(target, asarray(val, target.dtype), wrap)
