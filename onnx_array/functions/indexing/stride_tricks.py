"""Windows that slide along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size, to_size
from ...tensors import Tensor
from ...tensors.numbers import require_at_least
from ...tensors.views import ReadOnly
from ..machinery.axes import as_int, as_sequence, one_axis
from ..machinery.definition import Array, view_function

__all__ = ["sliding_window_view"]


def windows_of(x: Node, axis: int, width: Size) -> Node:
    """Return every run of `width` elements along `axis`, with the run on a new last axis."""
    starts = p.iota(x.shape[axis] - width + 1)
    return p.move_axis(p.take(x, p.along(starts, 0, 2) + p.iota(width), axis), axis + 1, -1)


def _window_step(axis: int, width: Size) -> ReadOnly:
    return ReadOnly(
        lambda node: windows_of(node, axis, width),
        lambda array: np.lib.stride_tricks.sliding_window_view(array, sizes.estimate(width), axis),
    )


@view_function
def sliding_window_view(
    x: Array, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Tensor:
    """A read-only view of every window of the given shape; the windows' axes come last."""
    if writeable:
        raise NotImplementedError("sliding_window_view does not support writeable=True")
    widths = [as_int(width) for width in as_sequence(window_shape)]
    axes = range(x.ndim) if axis is None else [one_axis(index, x.ndim) for index in as_sequence(axis)]
    if len(widths) != len(axes):
        raise ValueError(f"got {len(widths)} window_shape elements for {len(axes)} axes")
    for index, width in zip(axes, widths):
        require_at_least(width, 0, "`window_shape` cannot contain negative values")
        require_at_least(x.shape[index], width, "window shape cannot be larger than input array shape")
        x = x._view(_window_step(index, to_size(width)))
    return x
