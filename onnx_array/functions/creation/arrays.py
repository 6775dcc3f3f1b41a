"""Making arrays from data, or from one value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph.node import FLOAT64, Node
from ...graph.sizes import to_shape
from ...runtime.devices import duplicate
from ...tensors import EagerTensor, JitTensor, Tensor, layout
from ...tensors.broadcasting import fitted
from ...tensors.eager import DeviceTensor, data_of, tensor_of, wrap
from ...tensors.host_arrays import native_array, supported
from ...tensors.promotion import dtype_of, holds_tensor, to_node
from ...tensors.scope import current_scope
from ..data_types.dtypes import astype
from ..machinery.axes import as_shape, read_copy, read_order
from ..machinery.definition import Array, Operand, array_function, as_tensor, takes_device, view_function
from ..machinery.overloads import call_overload

__all__ = [
    "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "copy", "empty", "empty_like",
    "from_dlpack", "full", "full_like", "ones", "ones_like", "require", "zeros", "zeros_like",
]  # fmt: skip

_NEEDS_A_COPY = "Unable to avoid copy while creating an array as requested."
_REQUIREMENTS = {
    name: names[0]
    for names in (
        "C C_CONTIGUOUS CONTIGUOUS", "F F_CONTIGUOUS FORTRAN", "A ALIGNED", "W WRITEABLE", "O OWNDATA",
        "E ENSUREARRAY",
    )
    for name in names.split()
}  # fmt: skip


@view_function
def copy(x: Array, /, order: str = "K", subok: bool = False) -> Tensor:
    """A copy of `x`. That of a scalar is an array, which can be written into."""
    return own_copy(x[...] if x._is_scalar else x, order)


@view_function
def own_copy(x: Array, /, order: str = "K") -> Tensor:
    """The method `copy`, which leaves a scalar one."""
    order = read_order(order, "K")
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
        raise ValueError(_NEEDS_A_COPY)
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
    order, copy = read_order(order, "K"), read_copy(copy)
    try:
        return _numbers(obj, dtype, order, copy)
    except UnsupportedTypeError as refusal:
        return call_overload(asarray, (obj, dtype, order), {"copy": copy}, refusal)


def _numbers(obj: Any, dtype: Any, order: str | None, copy: bool | None) -> Tensor:
    dtype = None if dtype is None else supported(dtype)
    if (
        isinstance(obj, np.ndarray)
        and (obj.dtype.isnative or copy is not False)
        and obj.dtype.kind in "biufc"
    ):
        obj = as_tensor(obj)
    elif hasattr(type(obj), "__dlpack__") and not isinstance(obj, Tensor | np.ndarray):
        obj = tensor_of(data_of(obj, may_copy=copy is not False))
    if not isinstance(obj, Tensor):
        obj, copy = _from_data(obj, dtype, copy), None
    x = as_tensor(obj)
    x = x[...] if x._is_scalar else x
    if dtype is not None and dtype != x.dtype:
        if copy is False:
            raise ValueError(_NEEDS_A_COPY)
        return astype(x, dtype, order)
    if copy:
        return x.copy(order)
    if order not in ("C", "F"):
        return x
    if copy is False and not layout.is_contiguous(x, order):
        raise ValueError(_NEEDS_A_COPY)
    return layout.contiguous(x, order)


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


def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Tensor:
    """`a`, or a copy if that is needed for it to have the flags named in `requirements`."""
    wanted = {_REQUIREMENTS[name.upper()] for name in requirements or ()}
    if wanted >= {"C", "F"}:
        raise ValueError('Cannot specify both "C" and "F" order')
    order = min(wanted & {"C", "F"}, default="K")
    x = asarray(a, dtype, order)
    return x if all(x.flags[name] for name in sorted(wanted & set("AOW"))) else x.copy(order)


@takes_device
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """Wrap the memory of another library's array."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"{type(x).__name__!r} object has no attribute '__dlpack__'")
    return asarray(
        x if isinstance(x, Tensor) else tensor_of(data_of(x, may_copy=copy is not False)), copy=copy
    )


@array_function(scalar=False, c_order=True)
def _filled(shape: Any, fill_value: Operand, dtype: Any) -> Node:
    if dtype is None:
        dtype = dtype_of(fill_value)
    dtype = supported(dtype)
    is_lossy = isinstance(fill_value, float) and dtype.kind in "iu"
    return fitted(p.cast(to_node(fill_value, None if is_lossy else dtype), dtype), to_shape(as_shape(shape)))


def _in_order(x: Tensor, order: str | None) -> Tensor:
    return x.copy("F") if read_order(order, "C", "CF") == "F" else x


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
    x, order = as_tensor(x), read_order(order, "K")
    if order in "KA" and type(x) is EagerTensor:
        order = layout.order_of(x)
    shape, dtype = x.shape if shape is None else shape, x.dtype if dtype is None else dtype
    result = full(shape, fill_value, dtype, "F" if order == "F" else "C")
    return layout.laid_out_as(x, result) if order in "KA" else result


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
