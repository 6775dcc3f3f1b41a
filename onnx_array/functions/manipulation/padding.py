"""Padding. Each mode is a function that makes the border on one side of one axis."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import larger, require_at_least, smaller, to_dim
from ...tensors.promotion import to_node
from ..creation.ranges import linspace
from ..machinery.axes import as_int, as_sequence, one_axis
from ..machinery.definition import Array, Nested, array_function
from ..statistics import reductions
from ..statistics.quantiles import median

__all__ = ["pad"]


@dataclasses.dataclass(frozen=True)
class _Side:
    """One end of an axis of `x`, which is to grow by `width`."""

    x: Node
    axis: int
    width: Any
    is_end: bool

    @property
    def length(self) -> Any:
        return to_dim(self.x.shape[self.axis])

    def distances(self) -> Node:
        """For each new element, the number of new elements between it and the array."""
        steps = p.iota(self.width)
        return steps if self.is_end else p.size(self.width - 1) - steps

    def at_depths(self, depths: Node) -> Node:
        """The elements that lie so far inside from this end."""
        return p.take(self.x, p.size(self.length - 1) - depths if self.is_end else depths, self.axis)

    def nearest(self, count: Any = 1) -> Node:
        return p.slice_axis(self.x, self.axis, self.length - count if self.is_end else 0, count)

    def filled_with(self, values: Node) -> Node:
        return p.broadcast(values, p.replaced(self.x.shape, self.axis, self.width))


def _constant(side: _Side, value: Any) -> Node:
    return side.filled_with(p.cast(to_node(0 if value is None else value), side.x.dtype))


def _edge(side: _Side, _: None) -> Node:
    return side.filled_with(side.nearest())


def _wrap(side: _Side, _: None) -> Node:
    return side.at_depths(p.size(side.length - 1) - side.distances() % p.size(side.length))


def _mirror(skipped: int) -> Callable[[_Side, Any], Node]:
    """A mirror repeats the edge element, or stands on it and so skips it."""

    def border(side: _Side, reflect_type: str | None) -> Node:
        if reflect_type not in (None, "even", "odd"):
            raise ValueError(f"reflect_type must be 'even' or 'odd' (got {reflect_type!r})")
        half = p.size(larger(side.length - skipped, 1))
        passes, offsets = side.distances() // half, side.distances() % half
        inwards = p.equal(passes % 2, 0)
        depths = p.where(inwards, offsets + skipped, half - 1 - offsets)
        values = side.at_depths(p.minimum(depths, p.size(side.length - 1)))
        if reflect_type != "odd":
            return values
        # Mirroring the values too makes each round trip rise by twice the distance between the ends.
        edge, far = side.nearest(), dataclasses.replace(side, is_end=not side.is_end).nearest()
        inwards, rounds = (p.along(node, side.axis, values.ndim) for node in (inwards, (passes + 1) // 2))
        values = p.where(inwards, edge * 2 - values, values)
        return p.where(rounds > 0, values + p.cast(rounds, values.dtype) * 2 * (edge - far), values)

    return border


def _linear_ramp(side: _Side, end_value: Any) -> Node:
    edge = JitTensor(p.reshape(side.nearest(), p.replaced(side.x.shape, side.axis)))
    outer = 0 if end_value is None else end_value
    ramp = linspace(outer, edge, side.width, endpoint=False, dtype=edge.dtype, axis=side.axis).node
    return p.slice_axis(ramp, side.axis, side.width - 1, side.width, -1) if side.is_end else ramp


def _statistic(summarise: Callable[..., Tensor]) -> Callable[[_Side, Any], Node]:
    def border(side: _Side, count: Any) -> Node:
        if count is not None:
            count = as_int(round(count) if isinstance(count, float) else count)
            require_at_least(count, 0, "index can't contain negative values")
            if summarise in (reductions.max, reductions.min):
                require_at_least(count, 1, "stat_length of 0 yields no value for padding")
        part = side.nearest(side.length if count is None else smaller(count, side.length))
        value = summarise(JitTensor(part), side.axis, keepdims=True).node
        is_rounded = side.x.dtype.kind in "iu" and value.dtype.kind == "f"
        return side.filled_with(p.cast(p.rint(value) if is_rounded else value, side.x.dtype))

    return border


_MODES: dict[str, tuple[Callable[[_Side, Any], Node], str | None]] = {
    "constant": (_constant, "constant_values"),
    "empty": (_constant, None),
    "edge": (_edge, None),
    "wrap": (_wrap, None),
    "reflect": (_mirror(skipped=1), "reflect_type"),
    "symmetric": (_mirror(skipped=0), "reflect_type"),
    "linear_ramp": (_linear_ramp, "end_values"),
    "maximum": (_statistic(reductions.max), "stat_length"),
    "minimum": (_statistic(reductions.min), "stat_length"),
    "mean": (_statistic(reductions.mean), "stat_length"),
    "median": (_statistic(median), "stat_length"),
}
"""Each mode's border, and the keyword that it takes."""


def _stretched(items: list[Any], count: int) -> list[Any]:
    if len(items) not in (1, count):
        raise ValueError(f"padding takes 1 value or {count} here, not {len(items)}")
    return items * count if len(items) == 1 else items


def _pairs(setting: Any, ndim: int) -> list[list[Any]]:
    """Broadcast a setting to one pair, for before and after, for each axis."""
    rows = as_sequence(setting)
    if not any(isinstance(row, tuple | list) or getattr(row, "ndim", 0) for row in rows):
        rows = [rows]
    return [_stretched(as_sequence(row), 2) for row in _stretched(rows, ndim)]


def _width(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        raise TypeError("`pad_width` must be of integral type.")
    width = as_int(value)
    require_at_least(width, 0, "index can't contain negative values")
    return width


@array_function(scalar=False)
def pad(
    array: Array,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Nested = None,
    end_values: Nested = None,
    stat_length: Any = None,
    reflect_type: str | None = None,
) -> Node:
    """Add a border of any width to each axis, filled as `mode` says."""
    if callable(mode):
        raise NotImplementedError("pad does not support a function as its `mode`")
    if mode not in _MODES:
        raise ValueError(f"mode {mode!r} is not supported")
    border, keyword = _MODES[mode]
    settings = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
        "reflect_type": reflect_type,
    }
    setting = settings.pop(keyword) if keyword else None
    if unused := [name for name, value in settings.items() if value is not None]:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unused}")
    if isinstance(pad_width, dict):
        by_axis = {one_axis(axis, array.ndim): as_sequence(width) for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, [0]) for axis in range(array.ndim)]

    x = array.node
    for axis, (widths, values) in enumerate(zip(_pairs(pad_width, x.ndim), _pairs(setting, x.ndim))):
        parts = [x]
        for is_end, width, value in zip((False, True), map(_width, widths), values):
            side = _Side(x, axis, width, is_end)
            if type(width) is int and not width:
                if keyword == "stat_length" and value is not None and 0 not in array.node.shape:
                    border(side, value)  # which must be valid all the same
                continue
            if border is not _constant:
                message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
                require_at_least(side.length, smaller(width, 1), message)
            parts.insert(len(parts) * is_end, border(side, value))
        x = p.concat(*parts, axis=axis)
    return x
