"""Packing bits into bytes, and unpacking them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import ArrayType, Node
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import larger, require_at_least
from .creation.arrays import zeros
from .machinery import kernels
from .machinery.axes import as_int
from .machinery.definition import Array, array_function
from .manipulation.joining import atleast_1d
from .manipulation.shapes import concat, moveaxis, ravel, reshape

__all__ = ["packbits", "unpackbits"]


_UINT8 = np.dtype(np.uint8)


def _is_big_endian(bitorder: str) -> bool:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return bitorder == "big"


def _place_values(is_big_endian: bool) -> Node:
    return p.constant([1 << (7 - place if is_big_endian else place) for place in range(8)], _UINT8)


@kernels.with_kernel("packbits")
def _packed(octets: Node, is_big_endian: bool) -> list[Node]:
    return [
        p.reshape(p.reduce(p.where(octets, _place_values(is_big_endian), 0), p.add, [-1]), octets.shape[:-1])
    ]


@kernels.with_kernel("unpackbits")
def _unpacked(packed: Node, is_big_endian: bool) -> list[Node]:
    return [
        p.cast(p.not_equal(p.reshape(packed, (*packed.shape, 1)) & _place_values(is_big_endian), 0), _UINT8)
    ]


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
    bits = _axis_last(a.astype(bool), axis)
    count = (bits.shape[-1] + 7) // 8
    octets = reshape(_with_length(bits, 8 * count), (*bits.shape[:-1], count, 8))
    result = ArrayType(_UINT8, octets.node.shape[:-1])
    (packed,) = kernels.run(_packed, [octets.node], result, is_big_endian=_is_big_endian(bitorder))
    return moveaxis(JitTensor(packed), -1, axis or 0)


@array_function
def unpackbits(a: Array, /, axis: int | None = None, count: Any = None, bitorder: str = "big") -> Tensor:
    """Spread each uint8 over eight zeros and ones; keep `count` of them, or drop `-count`."""
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    packed = _axis_last(a, axis)
    total = 8 * packed.shape[-1]
    result = ArrayType(_UINT8, (*packed.node.shape, 8))
    (octets,) = kernels.run(_unpacked, [packed.node], result, is_big_endian=_is_big_endian(bitorder))
    bits = reshape(JitTensor(octets), (*packed.shape[:-1], total))
    if count is not None:
        count = as_int(count)
        require_at_least(total, -count, "-count larger than number of elements")
        bits = _with_length(bits, total + count if count < 0 else count)
    return moveaxis(bits, -1, axis or 0)
