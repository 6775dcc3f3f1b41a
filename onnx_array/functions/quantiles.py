"""Medians and quantiles. All sort the lanes of an array and then pick from them."""

from __future__ import annotations

import math

import numpy as np

from ..tensors import Tensor
from . import elementwise as ew
from .axes import some_axes
from .definition import Array, Axes, array_function
from .manipulation import moveaxis, reshape
from .searching import where
from .sorting import sort
from .statistical import any, mean

__all__ = ["median"]


def lanes_of(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return `x` with `axes` merged into one last axis."""
    moved = moveaxis(x, axes, range(-len(axes), 0))
    return reshape(moved, (*moved.shape[: x.ndim - len(axes)], math.prod(x.shape[axis] for axis in axes)))


@array_function
def median(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The middle value along some axes, or the mean of the middle two."""
    axes = some_axes(axis, a.ndim)
    lanes = sort(lanes_of(a, axes))
    count = lanes.shape[-1]
    middle = mean(lanes[..., (count - 1) // 2 : count // 2 + 1], -1)
    result = where(any(ew.isnan(lanes[..., -1:]), -1), np.nan, middle)
    return reshape(result, [1 if i in axes else n for i, n in enumerate(a.shape)]) if keepdims else result
