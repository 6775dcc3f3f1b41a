"""Flips and rotations, as views."""

from __future__ import annotations

from typing import Any

from numpy.exceptions import AxisError

from ...tensors import Tensor
from ..machinery.axes import one_axis
from ..machinery.definition import Array, view_function
from .shapes import flip, moveaxis, swapaxes

__all__ = ["fliplr", "flipud", "rollaxis", "rot90"]


def _flipped(m: Tensor, axis: int) -> Tensor:
    if m.ndim <= axis:
        raise ValueError(f"Input must be >= {axis + 1}-d.")
    return flip(m, axis)


@view_function
def fliplr(m: Array) -> Tensor:
    """Reverse the second axis."""
    return _flipped(m, 1)


@view_function
def flipud(m: Array) -> Tensor:
    """Reverse the first axis."""
    return _flipped(m, 0)


@view_function
def rot90(m: Array, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """Rotate by `k` quarter turns from the first of two axes towards the second."""
    if len(axes) != 2:
        raise ValueError("len(axes) must be 2.")
    first, second = (one_axis(axis, m.ndim) for axis in axes)
    if first == second:
        raise ValueError("Axes must be different.")
    mirrored = flip(m, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(mirrored, first, second) if k % 2 else mirrored


@view_function
def rollaxis(a: Array, axis: int, start: int = 0) -> Tensor:
    """Move an axis to just before the one that is at `start`."""
    if not -a.ndim <= start <= a.ndim:
        raise AxisError(f"'start' arg requires {-a.ndim} <= start < {a.ndim + 1}, but {start} was passed in")
    axis, start = one_axis(axis, a.ndim), start + a.ndim if start < 0 else start
    return moveaxis(a, axis, start - 1 if axis < start else start)
