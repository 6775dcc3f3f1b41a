"""Windows that slide along axes, and views with any strides."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node
from ...graph.sizes import Shape, Size, to_shape, to_size
from ...tensors import JitTensor, Tensor, layout
from ...tensors.aliasing import is_same
from ...tensors.numbers import require_at_least, require_equal, to_dim
from ...tensors.views import ViewStep
from ..machinery.axes import as_int, as_sequence, as_shape, one_axis
from ..machinery.definition import Array, view_function
from ..manipulation.shapes import broadcast_to

__all__ = ["as_strided", "sliding_window_view"]


def windows_of(x: Node, axis: int, width: Size) -> Node:
    """Return every run of `width` elements along `axis`, with the run on a new last axis."""
    starts = p.iota(x.shape[axis] - width + 1)
    return p.move_axis(p.take(x, p.along(starts, 0, 2) + p.iota(width), axis), axis + 1, -1)


class _Overlapping(ViewStep):
    """A view that may show an element more than once."""

    def back(self, x: Node, view: Node) -> Node:
        # The places that were not written must not undo those that were.
        old, positions = self.on_node(x), self.on_node(p.reshape(p.iota(x.size), x.shape))
        targets = p.reshape(p.where(is_same(view, old), -1, positions), (view.size,))
        padded = p.concat(p.reshape(x, (x.size,)), p.full((1,), 0, x.dtype), axis=0)
        written = p.scatter(padded, targets, p.reshape(view, (view.size,)), 0)
        return p.reshape(p.slice_axis(written, 0, 0, x.size), x.shape)


@dataclasses.dataclass(frozen=True)
class _Windows(_Overlapping):
    axis: int
    width: Size

    def on_node(self, x: Node) -> Node:
        return windows_of(x, self.axis, self.width)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        width = sizes.estimate(self.width)
        return np.lib.stride_tricks.sliding_window_view(x, width, self.axis, writeable=x.flags.writeable)


@view_function
def sliding_window_view(
    x: Array, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Tensor:
    """A view of every window of the given shape; the windows' axes come last."""
    widths = [as_int(width) for width in as_sequence(window_shape)]
    axes = range(x.ndim) if axis is None else [one_axis(index, x.ndim) for index in as_sequence(axis)]
    if len(widths) != len(axes):
        raise ValueError(f"got {len(widths)} window_shape elements for {len(axes)} axes")
    for index, width in zip(axes, widths):
        require_at_least(width, 0, "`window_shape` cannot contain negative values")
        require_at_least(x.shape[index], width, "window shape cannot be larger than input array shape")
        x = x._view(_Windows(index, to_size(width)))
    return x if writeable else broadcast_to(x, x.shape)


@dataclasses.dataclass(frozen=True)
class _Strided(_Overlapping):
    """`moves` has, for each new axis, how far one step along it goes along each old one."""

    shape: Shape
    strides: Shape
    moves: tuple[Shape, ...] = ()
    is_flat: bool = False
    """Whether the old array is read as having one axis."""

    def _positions(self, x: Node) -> Node:
        lengths = (x.size,) if self.is_flat else x.shape
        positions, complaint = p.full(self.shape, 0, INT64), "as_strided reaches outside the array"
        for old, (length, stride) in enumerate(zip(lengths, p.strides_of(lengths))):
            reaches = [(size - 1) * move[old] for size, move in zip(self.shape, self.moves)]
            is_used = sizes.minimum(sizes.product(self.shape), 1)
            lowest, highest = (sum(pick(r, 0) for r in reaches) for pick in (sizes.minimum, sizes.maximum))
            for margin in lowest, length - 1 - highest:
                require_at_least(margin * is_used, 0, complaint, IndexError)
            for axis, (size, move) in enumerate(zip(self.shape, self.moves)):
                if move[old] != 0:
                    positions += p.along(p.iota(size), axis, len(self.shape)) * p.size(move[old] * stride)
        return positions

    def on_node(self, x: Node) -> Node:
        return p.take(p.reshape(x, (x.size,)), self._positions(x), 0)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        shape, strides = ([sizes.estimate(size) for size in own] for own in (self.shape, self.strides))
        return np.lib.stride_tricks.as_strided(x, shape, strides)


def _move(stride: Any, old_strides: Sequence[Any]) -> Shape:
    """Write a stride as whole steps along the old axes, the longest first."""
    steps = [0] * len(old_strides)
    for axis in sorted(range(len(old_strides)), key=lambda axis: -abs(old_strides[axis])):
        if old_strides[axis] != 0:
            steps[axis] = abs(stride) // abs(old_strides[axis])
            steps[axis] *= 1 if (stride < 0) == (old_strides[axis] < 0) else -1
            stride = stride - steps[axis] * old_strides[axis]
    require_equal(
        stride, 0, "as_strided needs strides that lead from element to element", NotImplementedError
    )
    return to_shape(steps)


@view_function
def as_strided(
    x: Array, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> Tensor:
    """A view with the given shape and strides in bytes. While tracing, it must stay within `x`."""
    x = x[...] if x._is_scalar else x
    lengths = x.shape if shape is None else as_shape(shape)
    if strides is not None:
        strides = [as_int(stride) for stride in strides]
    elif layout.is_contiguous(x):
        strides = [to_dim(stride) * x.itemsize for stride in p.strides_of(to_shape(lengths))]
    else:
        strides = x.strides
    if len(strides) != len(lengths):
        raise ValueError("mismatch in length of strides and shape")
    step = _Strided(to_shape(lengths), to_shape(strides))
    if isinstance(x, JitTensor):
        if layout.order_of(x) == "F":
            x = x.T
        is_flat = layout.is_contiguous(x)
        moves = tuple(_move(stride, [x.itemsize] if is_flat else x.strides) for stride in strides)
        step = dataclasses.replace(step, moves=moves, is_flat=is_flat)
    view = x._view(step)
    return view if writeable else broadcast_to(view, view.shape)
