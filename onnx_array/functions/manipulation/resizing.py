"""Adding and removing elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import BOOL, INT64
from ...graph.sizes import to_size
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import fitted
from ...tensors.numbers import require_at_least, require_equal
from ..creation.arrays import asarray, full
from ..creation.ranges import arange
from ..indexing.inserting import cycled
from ..indexing.subscripting import take
from ..machinery.axes import as_shape, one_axis, some_axes
from ..machinery.checks import checked
from ..machinery.definition import Array, Nested, array_function, as_tensor, view_function
from ..searching import flatnonzero, where
from ..sorting import argsort
from ..statistics.reductions import any, cumsum, max, min
from .joining import with_leading_axes
from .shapes import concat, moveaxis, ravel, reshape

__all__ = ["delete", "insert", "resize", "trim_zeros"]


def _along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (ravel(x), 0) if axis is None else (x, one_axis(axis, x.ndim))


def _index_array(obj: Any) -> Tensor:
    indices = as_tensor(obj)
    if indices.dtype.kind not in "biu" and (isinstance(obj, Tensor) or 0 not in indices.node.shape):
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return indices if indices.dtype == BOOL else indices.astype(INT64)


def _from_front(indices: Tensor, length: Any, highest: Any) -> Tensor:
    indices = checked(
        indices, (indices >= -length) & (indices <= highest), "index is out of bounds", IndexError
    )
    return where(indices < 0, indices + length, indices)


def _survivors(length: Any, obj: Any) -> Tensor:
    """Return the positions that `obj` does not name, with a size that is known in advance if it can be."""
    indices = arange(length)[obj] if isinstance(obj, slice) else _index_array(obj)
    if indices.dtype == BOOL:
        complaint = "boolean array argument obj to delete must be one dimensional and match the axis length"
        require_equal(indices.ndim, 1, complaint)
        require_equal(indices.size, length, complaint)
        return flatnonzero(~indices)
    if indices.node.size == 1:
        require_at_least(length, 1, "index is out of bounds for an empty axis", IndexError)
        positions = arange(length - 1)
        return positions + (positions >= _from_front(reshape(indices, ()), length, length - 1))
    is_kept = full(length, True)
    is_kept[indices] = False
    if isinstance(obj, slice):
        return JitTensor(p.nonzero(is_kept.node, length - indices.size))
    known = is_kept.known_value()
    return JitTensor(p.nonzero(is_kept.node, int(known.sum()))) if known is not None else flatnonzero(is_kept)


@array_function
def delete(arr: Array, obj: Nested, axis: int | None = None) -> Tensor:
    """A copy without the slices along an axis, or the elements, that `obj` names."""
    x, axis = _along(arr, axis)
    length, before = x.shape[axis], [slice(None)] * axis
    if type(obj) is type(length) is int and -length <= obj < length:
        return concat([x[*before, : obj % length], x[*before, obj % length + 1 :]], axis)
    return take(x, _survivors(length, obj), axis)


def _insert_block(x: Tensor, index: Any, block: Tensor, axis: int) -> Tensor:
    length, before = x.shape[axis], [slice(None)] * axis
    require_at_least(length, abs(index), f"index {index} is out of bounds for axis {axis}", IndexError)
    return concat([x[*before, :index], block, x[*before, index:]], axis)


def _insert_scattered(x: Tensor, indices: Tensor, block: Tensor, axis: int) -> Tensor:
    length, count = x.shape[axis], indices.size
    indices = _from_front(indices, length, length)
    order = argsort(indices)
    places = indices[order] + arange(count)  # each is pushed back by those that go in before it
    is_old = full(length + count, True)
    is_old[places] = False
    sources = cumsum(is_old) - 1
    sources[places] = order + length
    return take(concat([x, block], axis), sources, axis)


@array_function
def _inserted(arr: Array, obj: Nested, values: Array, axis: int | None) -> Tensor:
    x, axis = _along(arr, axis)
    indices = arange(x.shape[axis])[obj] if isinstance(obj, slice) else _index_array(obj)
    if indices.ndim > 1 or (indices.dtype == BOOL and not indices.ndim):
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    indices = flatnonzero(indices) if indices.dtype == BOOL else indices
    count = indices.size
    if indices.node.size == 1:  # any number of slices may go in one place
        values = with_leading_axes(values, x.ndim)
        values = values if indices.ndim else moveaxis(values, 0, axis)
        count = values.shape[axis]
    block = JitTensor(fitted(values.node, p.replaced(x.node.shape, axis, to_size(count))))
    if isinstance(obj, int | np.integer):
        return _insert_block(x, int(obj) if isinstance(obj, np.integer) else obj, block, axis)
    return _insert_scattered(x, full(count, indices), block, axis)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Tensor:
    """A copy with `values` put in before the positions `obj` along an axis, or in the flattened array."""
    arr = as_tensor(arr)
    return _inserted(arr, obj, asarray(values, arr.dtype), axis)


@array_function(scalar=False)
def resize(a: Array, new_shape: Any) -> Tensor:
    """An array of any shape, filled with the elements of `a` repeated as needed."""
    shape = as_shape(new_shape)
    length, total = a.node.size, math.prod(shape)
    if not (type(length) is type(total) is int and length and total >= 0):
        return reshape(cycled(a, arange(total)), shape)
    flat, (copies, rest) = p.reshape(a.node, (length,)), divmod(total, length)
    whole = p.reshape(p.broadcast(flat, (copies, length)), (copies * length,))
    return reshape(JitTensor(p.concat(whole, p.slice_axis(flat, 0, 0, rest), axis=0)), shape).copy()


@array_function
def _occupied_span(x: Array, axis: int, trim: str) -> tuple[Tensor, Tensor]:
    is_used = any(x, tuple(other for other in range(x.ndim) if other != axis))
    positions, length = arange(x.shape[axis]), x.shape[axis]
    start = min(positions, initial=length, where=is_used) if "f" in trim else 0
    stop = max(positions, initial=-1, where=is_used) + 1 if "b" in trim else length
    return where(any(is_used), start, 0), where(any(is_used), stop, 0)


@view_function
def trim_zeros(filt: Array, trim: str = "fb", axis: Any = None) -> Tensor:
    """A view without the slices of zeros at the front ("f"), the back ("b") or both ends of some axes."""
    if trim.lower() not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    axes = some_axes(axis, filt.ndim)
    spans = [
        slice(*_occupied_span(filt, i, trim.lower())) if i in axes else slice(None) for i in range(filt.ndim)
    ]
    return filt[*spans, ...]
