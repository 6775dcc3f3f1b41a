"""To and from tensors of strings and times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError, located
from ...graph.node import INT64
from ...runtime import codec
from ...tensors import Tensor
from ...tensors.coded import ArrayLike, CodedTensor
from ...tensors.promotion import holds_tensor
from ..creation.arrays import asarray
from ..machinery.definition import Function, as_tensor
from ..machinery.overloads import overloads
from ..manipulation.shapes import broadcast_to, stack
from ..searching import where
from .strings import StringTensor, in_one_pool
from .times import TimeTensor


def operand_of(value: Any) -> Any:
    """Return any array-like as a tensor, which is a coded one if it holds strings or times."""
    if isinstance(value, CodedTensor):
        return value
    if isinstance(value, ArrayLike):
        return value.as_tensor()
    if holds_tensor(value, (CodedTensor, ArrayLike)):
        return stack([operand_of(item) for item in value])
    if holds_tensor(value):
        return as_tensor(value)
    array = np.asarray(value)
    if not codec.is_coded(array.dtype):
        return as_tensor(value)
    is_scalar = not array.ndim and not isinstance(value, np.ndarray)
    if array.dtype.kind in codec.STRING_KINDS:
        return StringTensor.of(codec.encode(array), array.dtype, is_scalar)
    counts = as_tensor(codec.encode(array))
    return TimeTensor(counts[()] if is_scalar else counts, array.dtype.newbyteorder("="))


def operand_like(value: Any, dtype: np.dtype) -> Any:
    """Return `value` as NumPy would store it in an array of this coded dtype."""
    if not holds_tensor(value, (Tensor, ArrayLike)):
        return operand_of(np.asarray(value, dtype))
    return _astype(None, operand_of(value), dtype, copy=False)


def from_carrier(carrier: Any, dtype: np.dtype) -> Any:
    """The inverse of `CodedTensor.carrier`. It gives NumPy's arrays and scalars for NumPy's."""
    if not isinstance(carrier, Tensor):
        array = codec.decode(np.asarray(carrier, codec.carrier(dtype)), dtype)
        return array if isinstance(carrier, np.ndarray) else array[()]
    if dtype.kind in codec.TIME_KINDS:
        return TimeTensor(carrier, dtype)
    return StringTensor.of(carrier, dtype, carrier._is_scalar)


def common_codes(values: Sequence[Any]) -> tuple[list[Tensor], CodedTensor] | None:
    """Return codes that mean the same for all the values, and a tensor of that meaning. None for numbers."""
    operands = list(map(operand_of, values))
    if not any(isinstance(operand, CodedTensor) for operand in operands):
        return None
    dtype = np.result_type(*(operand.dtype for operand in operands))
    if dtype.kind == "O":  # a NaN is a missing string, and no other number is a string
        operands = [operand_like(x, dtype) if isinstance(x, float) else y for x, y in zip(values, operands)]
    if dtype.kind in codec.TIME_KINDS:
        codes = [operand_like(operand, dtype).codes for operand in operands]
        return codes, TimeTensor(codes[0], dtype)
    if other := next((x.dtype for x in operands if not isinstance(x, StringTensor)), None):
        raise located(UnsupportedTypeError(f"cannot join strings and {other} in one tensor"))
    codes, pool = in_one_pool(operands)
    return codes, StringTensor(codes[0], dtype, pool)


@overloads("astype")
def _astype(
    function: Function | None,
    x: Any,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    x, dtype = operand_of(x), np.dtype(dtype)
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(
            f"Cannot cast array data from {x.dtype!r} to {dtype!r} according to the rule {casting!r}"
        )
    if isinstance(x, StringTensor) and dtype.kind in codec.STRING_KINDS:
        is_unsized = dtype == np.dtype(str)
        if is_unsized and x.dtype.kind != "U":  # the width would depend on the values
            return operand_of(x._concrete(f"conversion from {x.dtype} to str").astype(str))
        result: Any = x.converted(x.dtype if is_unsized else dtype)
    elif isinstance(x, TimeTensor) and dtype.kind in codec.TIME_KINDS:
        result = x.converted(dtype)
    elif isinstance(x, TimeTensor) and dtype.kind in "biuf":
        return x.codes.astype(dtype)
    elif x.dtype.kind in "biu" and dtype.kind in codec.TIME_KINDS:
        return TimeTensor(x.astype(INT64), dtype)
    elif x.dtype.kind == "f" and dtype.kind in codec.TIME_KINDS:
        return TimeTensor(where(x != x, codec.NAT, x.astype(INT64)), dtype)
    else:
        raise located(UnsupportedTypeError(f"cannot convert a tensor of {x.dtype} to {dtype}"))
    return result.copy(order) if copy or (result.dtype != x.dtype and result.codes is x.codes) else result


@overloads("view")
def _view(function: Function, x: Any, dtype: Any = None) -> Any:
    x = operand_of(x)
    if dtype is None or np.dtype(dtype) == x.dtype:
        return x[...]
    counts = x.codes if isinstance(x, TimeTensor) else x
    if counts.dtype != INT64:
        return NotImplemented
    is_time = np.dtype(dtype).kind in codec.TIME_KINDS
    return TimeTensor(counts[...], np.dtype(dtype)) if is_time else counts.view(dtype)


@overloads("asarray")
def _asarray(function: Function, obj: Any, dtype: Any = None, order: Any = None, copy: Any = None) -> Any:
    if not holds_tensor(obj, (Tensor, ArrayLike)):
        array = np.array(obj, dtype, copy=copy)
        return operand_of(array) if codec.is_coded(array.dtype) else NotImplemented
    x = operand_of(obj)
    if dtype is not None and np.dtype(dtype) != x.dtype:
        return x.astype(dtype)[...]
    return (
        x.with_codes(asarray(x.codes, None, order, copy=copy))
        if isinstance(x, CodedTensor)
        else NotImplemented
    )


@overloads("_filled")
def _filled(function: Function, shape: Any, fill_value: Any, dtype: Any) -> Any:
    # An array of objects may hold anything, and is ours only if it is filled with text.
    is_of_objects = fill_value is None or np.dtype(dtype).kind == "O"
    if is_of_objects and not isinstance(fill_value, str | CodedTensor):
        return NotImplemented
    if dtype is not None and (not codec.is_coded(np.dtype(dtype)) or type(fill_value) is int):
        return NotImplemented
    value = operand_of(fill_value) if dtype is None else operand_like(fill_value, np.empty(0, dtype).dtype)
    return broadcast_to(value, shape).copy("C") if isinstance(value, CodedTensor) else NotImplemented
