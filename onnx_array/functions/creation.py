"""Making arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, Node
from ..graph.numbers import Dim, larger, require_at_least, to_shape
from ..runtime.devices import duplicate
from ..tensors import EagerTensor, JitTensor, Tensor
from ..tensors.device import DeviceTensor, data_of, tensor_of
from ..tensors.eager import native_array, supported, wrap
from ..tensors.promotion import aligned, dtype_of, fitted, holds_tensor, result_dtype, to_node
from ..tensors.scope import current_scope
from .axes import as_int, as_shape, require_c_order
from .data_types import astype
from .definition import Array, Operand, array_function, as_tensor, takes_device, view_function
from .manipulation import broadcast_arrays, moveaxis, reshape

__all__ = [
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "copy", "empty",
    "empty_like", "eye", "from_dlpack", "full", "full_like", "identity", "linspace", "meshgrid", "ones",
    "ones_like", "tri", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

_ANY_ORDER = ("C", "F", "K", "A", None)


@view_function
def copy(x: Array, /, order: str = "K", subok: bool = False) -> Tensor:
    """A copy of `x`."""
    require_c_order(order, _ANY_ORDER)
    if type(x) is DeviceTensor:
        return tensor_of(duplicate(x._data), x._is_scalar)
    if isinstance(x, EagerTensor):
        return wrap(x._array.copy(order), x._is_scalar)  # type: ignore[arg-type]
    if order == "F" and x.ndim > 1:
        return JitTensor(x.T.node, c_order=True).T
    return JitTensor(x.node, x._is_scalar, c_order=order == "C")


def _from_data(data: Any, dtype: np.dtype | None, copy: bool | None) -> Tensor:
    if current_scope() is not None:
        return JitTensor(to_node(data if holds_tensor(data) else np.asarray(data, dtype), dtype))
    array = np.array(data, dtype, copy=copy)
    native = native_array(array)
    if native is not array and copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return wrap(native)


@takes_device
def asarray(
    obj: Any,
    /,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
) -> Tensor:
    """Convert to a tensor, sharing the memory of a NumPy array or another buffer where that is possible."""
    require_c_order(order, _ANY_ORDER)
    dtype = None if dtype is None else supported(dtype)
    if (
        isinstance(obj, np.ndarray)
        and (obj.dtype.isnative or copy is not False)
        and obj.dtype.kind in "biufc"
    ):
        obj = as_tensor(obj)
    elif hasattr(type(obj), "__dlpack__") and not isinstance(obj, Tensor | np.ndarray):
        obj = tensor_of(data_of(obj))
    if not isinstance(obj, Tensor):
        obj, copy = _from_data(obj, dtype, copy), None
    x = as_tensor(obj)
    x = x[...] if x._is_scalar else x
    if dtype is not None and dtype != x.dtype:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        return astype(x, dtype, order or "K")
    if copy:
        return x.copy(order or "K")
    if order in ("C", "F") and x.ndim > 1:
        return reshape(reshape(x, x.size, order, copy=copy), x.shape, order)
    return x


asanyarray = asarray


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Tensor:
    """Like `asarray`, but a copy by default."""
    x = asarray(object, dtype, order, copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def ascontiguousarray(a: Any, dtype: Any = None) -> Tensor:
    """`a` in C order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: Any, dtype: Any = None) -> Tensor:
    """`a` in Fortran order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@takes_device
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """Wrap the memory of another library's array."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"{type(x).__name__!r} object has no attribute '__dlpack__'")
    return asarray(x if isinstance(x, Tensor) else tensor_of(data_of(x)), copy=copy)


@array_function(scalar=False, c_order=True)
def _filled(shape: Any, fill_value: Operand, dtype: Any) -> Node:
    if dtype is None:
        dtype = dtype_of(fill_value)
    dtype = supported(dtype)
    is_lossy = isinstance(fill_value, float) and dtype.kind in "iu"
    return fitted(p.cast(to_node(fill_value, None if is_lossy else dtype), dtype), to_shape(as_shape(shape)))


def _in_order(x: Tensor, order: str | None) -> Tensor:
    if order not in ("C", "F", None):
        raise ValueError(f"order must be 'C' or 'F' (got {order!r})")
    return x.copy("F") if order == "F" else x


@takes_device
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """An array filled with one value, or with an array that broadcasts to it."""
    return _in_order(_filled(shape, fill_value, dtype), order)


def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """An array of zeros."""
    return full(shape, 0, FLOAT64 if dtype is None else dtype, order, device=device)


def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """An array of ones."""
    return full(shape, 1, FLOAT64 if dtype is None else dtype, order, device=device)


def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """An array to fill in. Do not rely on its values."""
    return zeros(shape, dtype, order, device=device)


@takes_device
def full_like(
    x: Any,
    /,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    """`full`, with the shape and dtype of `x`."""
    require_c_order(order, _ANY_ORDER)
    x = as_tensor(x)
    shape, dtype = x.shape if shape is None else shape, x.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, "F" if order == "F" else "C")


def zeros_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    """`zeros`, with the shape and dtype of `x`."""
    return full_like(x, 0, dtype, order, shape=shape, device=device)


def ones_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    """`ones`, with the shape and dtype of `x`."""
    return full_like(x, 1, dtype, order, shape=shape, device=device)


def empty_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    """`empty`, with the shape and dtype of `x`."""
    return zeros_like(x, dtype, order, shape=shape, device=device)


def _range_length(start: Any, stop: Any, step: Any) -> Any:
    if not isinstance(step, Tensor) and step == 0:
        raise ZeroDivisionError("arange: step must not be zero")
    if all(isinstance(value, int | Dim) for value in (start, stop, step)):
        return larger(-((start - stop) // step), 0)
    ratio = (stop - start) / step
    if type(ratio) is float:
        underflowed = ratio == 0 and stop != start and math.copysign(1, ratio) > 0
        return 1 if underflowed else larger(math.ceil(ratio), 0)
    return p.size_from(p.maximum(p.cast(p.ceil(to_node(ratio, FLOAT64)), INT64), 0))


def _known(value: Any) -> Any:
    """Return a scalar tensor's value as a Python number if it has one, and a size as a Dim."""
    if isinstance(value, JitTensor) and value.node.op == "size":
        return as_int(value)
    if isinstance(value, JitTensor) and value.known_value() is None:
        return value
    return value.item() if isinstance(value, Tensor | np.ndarray | np.generic) else value


@takes_device
@array_function(c_order=True)
def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Node:
    """Evenly spaced values in a half-open interval."""
    start, stop, step = (0, start, step) if stop is None else (start, stop, step)
    step = 1 if step is None else step
    dtype = supported(np.result_type(INT64, *map(dtype_of, (start, stop, step))) if dtype is None else dtype)
    start, stop, step = map(_known, (start, stop, step))
    positions = p.iota(_range_length(start, stop, step))
    # Like NumPy, take the step from the first two values after rounding them to the dtype.
    work = FLOAT32 if dtype == FLOAT16 else INT64 if dtype.kind in "biu" else dtype
    first, second = (p.cast(p.cast(_wrapping(value), dtype), work) for value in (start, start + step))
    if work == INT64 and first.scalar == 0 and second.scalar == 1:
        return p.cast(positions, dtype)
    values = first + p.cast(positions, work) * (second - first)
    if work != INT64:
        values = p.where(p.equal(positions, 0), first, p.where(p.equal(positions, 1), second, values))
    return p.cast(values, dtype)


def _wrapping(value: Any) -> Node:
    if type(value) is int and not -(2**63) <= value < 2**64:
        value = float(value)
    return to_node(value)


@takes_device
@array_function(c_order=True)
def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`."""
    num = as_int(num)
    require_at_least(num, 0, "Number of samples must be non-negative.")
    work = result_dtype(start, stop, 1.0)
    first, last = aligned(to_node(start, work), to_node(stop, work))
    span, intervals = last - first, to_node(num - 1 if endpoint else num, INT64)
    positions = p.along(p.iota(num), 0, span.ndim + 1)
    ramp, divisor = p.cast(positions, work), p.cast(p.maximum(intervals, 1), work)
    step = span / divisor
    underflows = p.reduce_all(p.equal(step, 0), "maximum")
    values = p.where(underflows, ramp / divisor * span, ramp * step) + first
    if endpoint:
        values = p.where(p.equal(positions, intervals) & (intervals > 0), last, values)
    dtype = work if dtype is None else supported(dtype)
    result = moveaxis(JitTensor(p.cast(p.floor(values) if dtype.kind in "iu" else values, dtype)), 0, axis)
    return (result, p.where(intervals > 0, step, np.nan)) if retstep else result


def _diagonal(k: Any) -> Node:
    """A Python int may be of any size; far outside the matrix, all diagonals are alike."""
    return to_node(max(-(2**62), min(k, 2**62)) if type(k) is int else k, INT64)


def _diagonal_numbers(rows: Any, columns: Any) -> Node:
    rows, columns = as_shape((rows, columns))
    return p.iota(columns) - p.along(p.iota(rows), 0, 2)


@takes_device
@array_function(c_order=True)
def eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Node:
    """A matrix with ones on diagonal `k` and zeros elsewhere."""
    require_c_order(order)
    on_diagonal = p.equal(_diagonal_numbers(N, N if M is None else M), _diagonal(k))
    return p.cast(on_diagonal, supported(FLOAT64 if dtype is None else dtype))


def identity(n: Any, dtype: Any = None) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


@array_function(c_order=True)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Node:
    """A matrix with ones on and below diagonal `k`, and zeros elsewhere."""
    return p.cast(_diagonal_numbers(N, N if M is None else M) <= _diagonal(k), supported(dtype))


def _lower_part(x: Tensor, k: Any) -> Node:
    if not x.ndim:
        raise ValueError("the array must have at least one axis")
    return tri(*x.shape[-2:], k=k, dtype=BOOL).node


@array_function
def tril(x: Array, /, k: Any = 0) -> Node:
    """Zero the elements above diagonal `k`."""
    return p.where(_lower_part(x, k), x.node, 0)


@array_function
def triu(x: Array, /, k: Any = 0) -> Node:
    """Zero the elements below diagonal `k`."""
    return p.where(_lower_part(x, k - 1), 0, x.node)


@view_function
def meshgrid(
    *arrays: Array, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Tensor, ...]:
    """Coordinate arrays from coordinate vectors."""
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(arrays)))
    if indexing == "xy" and len(arrays) > 1:
        axes[:2] = 1, 0
    grids = [reshape(x, p.replaced([1] * len(arrays), axis, x.size)) for x, axis in zip(arrays, axes)]
    return tuple(grid.copy() if copy else grid for grid in (grids if sparse else broadcast_arrays(*grids)))
