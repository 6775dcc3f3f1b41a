"""Indexing, to read and to assign."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node, Primitive
from ...tensors import EagerTensor, JitTensor, Tensor, keys
from ...tensors.broadcasting import broadcast_node, broadcast_shape, fitted
from ...tensors.device import read_only
from ...tensors.eager import DeviceTensor, wrap
from ...tensors.numbers import Dim
from ...tensors.promotion import WEAK_TYPES, to_node
from ...tensors.scope import current_scope
from ...tensors.selection import Selection
from ..creation.arrays import asarray
from ..machinery.axes import one_axis
from ..machinery.checks import as_indices, within
from ..machinery.definition import Array, Nested, Out, Raw, array_function, as_tensor, view_function
from ..manipulation.shapes import ravel

__all__ = ["take", "take_along_axis"]


def entries_of(key: Any) -> list[Any]:
    entries = key if isinstance(key, tuple) else (key,)
    return [entry if keys.is_basic(entry) else keys.as_index_array(entry) for entry in entries]


def _basic_view(x: Tensor, entries: list[Any]) -> Tensor:
    if isinstance(x, EagerTensor):
        plain = [int(entry) if isinstance(entry, Tensor) else entry for entry in entries]
        return wrap(x.numpy()[(*plain, *(() if any(entry is ... for entry in entries) else (...,)))])
    for step in keys.basic_steps(x.node.shape, keys.without_ellipsis(entries, x.ndim)):
        x = x._view(step)
    return x


@array_function
def _gather(x: Array, entries: Nested) -> Node:
    return Selection(x.node, entries).read()


@array_function
def scattered(x: Array, entries: Nested, value: Array, combine: Primitive | None = None) -> Node:
    """Return a copy of `x` with `value`, of the same dtype, written or combined at the key's entries."""
    return Selection(x.node, entries).write(value.node, combine)


@array_function
def _sliced(x: Array, entries: list[Any]) -> Tensor:
    return _basic_view(x, entries)


@view_function
def getitem(x: Array, key: Raw) -> Tensor:
    entries = entries_of(key)
    if not all(map(keys.is_basic, entries)):
        return _gather(x, entries)
    if type(x) is DeviceTensor:
        return _sliced(x, entries)
    view = _basic_view(x, entries)
    if view.ndim or any(entry is ... for entry in entries):
        return view
    return wrap(view._array.copy(), True) if isinstance(view, EagerTensor) else JitTensor(view.node, True)


@view_function
def setitem(x: Raw, key: Raw, value: Raw) -> None:
    if (scope := current_scope()) is not None:
        scope.count_operation()
    if type(x) is DeviceTensor:
        raise read_only(x.device)
    entries = entries_of(key)
    if type(value) in WEAK_TYPES or isinstance(value, list | tuple):
        value = asarray(value, x.dtype)
    value = as_tensor(value).astype(x.dtype, copy=False)
    if not all(map(keys.is_basic, entries)):
        x._write(scattered(x, entries, value))
    elif sum(map(_has_computed_step, entries)) == 1:
        _write_with_computed_step(x, keys.without_ellipsis(entries, x.ndim), value)
    else:
        view = _basic_view(x, entries)
        if x._is_scalar:  # whose views are copies
            view._write(_fit(value, view))
            value, view = view.reshape(()) if view.size else x, x
        view._write(_fit(value, view))


def _has_computed_step(entry: Any) -> bool:
    """Whether it is a slice with a positive step that only a run can tell, as `x[i::i]` has in a loop."""
    if type(entry) is not slice or type(entry.step) is not Dim:
        return False
    step = sizes.to_size(entry.step)
    return sizes.is_computed(step) and sizes.bounds(step)[0] > 0


def _write_with_computed_step(x: Tensor, entries: list[Any], value: Tensor) -> None:
    """The step of a view is fixed, so write at the positions that the slice selects."""
    at = next(at for at, entry in enumerate(entries) if _has_computed_step(entry))
    axis = sum(entry is None or type(entry) is slice for entry in entries[:at])
    view = _basic_view(x, [*entries[:at], slice(None), *entries[at + 1 :]])
    start, _, length = keys.span(slice(entries[at].start, entries[at].stop), view.node.shape[axis])
    step = sizes.to_size(entries[at].step)
    positions = p.size(start) + p.iota((length + step - 1) // step) * p.size(step)
    view._write(scattered(view, [*[slice(None)] * axis, JitTensor(positions)], value))


def _fit(value: Tensor, target: Tensor) -> Tensor:
    return value if isinstance(value, EagerTensor) else JitTensor(fitted(value.node, target.node.shape))


@array_function
def take(
    x: Array, indices: Array, /, axis: int | None = None, out: Out = None, mode: str = "raise"
) -> Tensor:
    """The elements at `indices` along an axis, or of the flattened array."""
    x, axis = (ravel(x), 0) if axis is None else (x, one_axis(axis, x.ndim))
    positions = as_indices(indices)
    if mode != "raise":  # which lets negative indices count from the end
        positions = within(positions, x.shape[axis], mode)
    return _gather(x, [*[slice(None)] * axis, positions])


@array_function
def take_along_axis(x: Array, indices: Array, /, axis: int | None = -1) -> Node:
    """For each position of `indices`, the element that it names along `axis`."""
    x, axis = (ravel(x), 0) if axis is None else (x, one_axis(axis, x.ndim))
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    operands = x.node, to_node(indices, INT64)
    others = broadcast_shape([p.replaced(node.shape, axis, 1) for node in operands])
    source, positions = (broadcast_node(n, p.replaced(others, axis, n.shape[axis])) for n in operands)
    return p.take_along(source, positions, axis)
