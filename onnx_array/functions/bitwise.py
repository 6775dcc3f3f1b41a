"""Packing bits into bytes, and unpacking them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..tensors import Tensor
from ..tensors.numbers import larger, require_at_least
from .creation.arrays import zeros
from .machinery.axes import as_int
from .machinery.definition import Array, array_function
from .manipulation.joining import atleast_1d
from .manipulation.shapes import concat, moveaxis, ravel, reshape
from .searching import where
from .statistics.reductions import sum

__all__ = ["packbits", "unpackbits"]


def _place_values(bitorder: str) -> np.ndarray:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    values = np.array([1 << place for place in range(8)], np.uint8)
    return values[::-1] if bitorder == "big" else values


def _axis_last(a: Tensor, axis: int | None) -> Tensor:
    return ravel(a) if axis is None else moveaxis(atleast_1d(a), axis, -1)


def _with_length(x: Tensor, length: Any) -> Tensor:
    """Cut the last axis, or fill it up with zeros."""
    filler = zeros((*x.shape[:-1], larger(length - x.shape[-1], 0)), x.dtype)
    return concat([x, filler], -1)[..., :length]


@array_function
def packbits(a: Array, /, axis: int | None = None, bitorder: str = "big") -> Tensor:
    """Pack each eight truth values along an axis, or of the flattened array, into a uint8."""
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    bits = _axis_last(a != 0, axis)
    count = (bits.shape[-1] + 7) // 8
    octets = reshape(_with_length(bits, 8 * count), (*bits.shape[:-1], count, 8))
    return moveaxis(sum(where(octets, _place_values(bitorder), 0), -1, np.uint8), -1, axis or 0)


@array_function
def unpackbits(a: Array, /, axis: int | None = None, count: Any = None, bitorder: str = "big") -> Tensor:
    """Spread each uint8 over eight zeros and ones; keep `count` of them, or drop `-count`."""
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    packed = _axis_last(a, axis)
    total = 8 * packed.shape[-1]
    bits = reshape(packed[..., None] & _place_values(bitorder) != 0, (*packed.shape[:-1], total))
    if count is not None:
        count = as_int(count)
        require_at_least(total, -count, "-count larger than number of elements")
        bits = _with_length(bits, total + count if count < 0 else count)
    return moveaxis(bits.astype(np.uint8), -1, axis or 0)
