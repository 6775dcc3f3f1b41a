"""Convolution, pooling and resizing, on arrays of the shape `(batch, channels, *space)`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .... import functions as xp
from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import FLOAT64
from ....tensors import JitTensor
from ....tensors.numbers import larger, require_at_least
from ....tensors.promotion import to_node
from .integers import constant_in, reshaped, sizes_in
from .translator import RULES, translates

_MOST_SLICES = 11  # of a longer window, one gather is the smaller graph

Ints = Sequence[int] | None


class _Axis(NamedTuple):
    """How windows lie along one axis of space."""

    taps: int
    stride: int
    dilation: int
    before: Any
    after: Any
    count: Any

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1


def _axes(
    x: Any,
    kernel: Sequence[int],
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[_Axis]:
    rank, axes = len(kernel), []
    ones, pads = [1] * rank, pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    for length, *settings in zip(x.shape[2:], kernel, strides or ones, dilations or ones, pads, pads[rank:]):
        axis = _Axis(*settings, count=None)  # type: ignore[misc]
        if auto_pad.startswith("SAME"):
            if axis.dilation != 1:  # onnxruntime does not follow the standard there
                raise NotImplementedError
            total = larger(
                ((length + axis.stride - 1) // axis.stride - 1) * axis.stride + axis.span - length, 0
            )
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            axis = axis._replace(before=before, after=total - before)
        room = length + axis.before + axis.after - axis.span
        count = room // axis.stride + 1
        if ceil_mode:  # a last window may hang over the end, provided that it starts before the padding there
            starts = (length + axis.before - 1) // axis.stride + 1
            count = starts - larger(starts - (room + axis.stride - 1) // axis.stride - 1, 0)
        require_at_least(count, 1, "the window is larger than the padded array")
        axes.append(axis._replace(count=larger(count, 0)))
    return axes


def _windows(x: Any, axes: Sequence[_Axis], fill: float) -> Any:
    """Return every window of `x`, in the shape `(batch, channels, *taps, *counts)`."""
    reach = [(a.count - 1) * a.stride + a.span - a.before for a in axes]
    widths = [(a.before, larger(end - length, 0)) for a, end, length in zip(axes, reach, x.shape[2:])]
    node = xp.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill).node
    for index, (taps, stride, dilation, _, _, count) in enumerate(axes):
        place, at = 2 + index, 2 + 2 * index
        if taps == stride and dilation == 1:
            tiles = p.slice_axis(node, at, 0, count * taps)
            node = p.move_axis(p.reshape(tiles, p.replaced(node.shape, at, count, taps)), at + 1, place)
        elif taps > _MOST_SLICES:
            positions = p.along(p.iota(taps), 0, 2) * dilation + p.iota(count) * stride
            node = p.move_axis(p.take(node, positions, at), at, place)
        else:
            rows = [p.slice_axis(node, at, tap * dilation, count, stride) for tap in range(taps)]
            node = p.concat(
                *(p.reshape(y, (*y.shape[:place], 1, *y.shape[place:])) for y in rows), axis=place
            )
    return JitTensor(node)


@translates("Conv")
def _convolve(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    axes = _axes(x, [int(n) for n in weights.shape[2:]], strides, dilations, pads, auto_pad)
    counts, filters, depth = [axis.count for axis in axes], weights.shape[0], math.prod(weights.shape[1:])
    columns = reshaped(_windows(x, axes, 0), x.shape[0], group, depth, math.prod(counts))
    y = reshaped(reshaped(weights, group, filters // group, depth) @ columns, x.shape[0], filters, *counts)
    return y if bias is None else y + bias.reshape(filters, *[1] * len(axes))


@translates("ConvTranspose")
def _convolve_transposed(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = None,
    group: int = 1,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    """Spread the input out with zeros, and convolve it with the mirrored weights."""
    if auto_pad != "NOTSET":
        raise NotImplementedError
    (sources, filters, *kernel), rank = weights.shape, x.ndim - 2
    strides, pads, extra = strides or [1] * rank, pads or [0] * 2 * rank, output_padding or [0] * rank
    margins = [(taps - 1) * dilation for taps, dilation in zip(kernel, dilations or [1] * rank)]
    lengths = [
        larger(n - 1, 0) * k + 1 + 2 * m + e for n, k, m, e in zip(x.shape[2:], strides, margins, extra)
    ]
    spread = p.update(
        p.full((*x.shape[:2], *lengths), 0, x.dtype), x.node, (0, 0, *margins), (1, 1, *strides)
    )
    for axis, (length, before, after) in enumerate(zip(lengths, pads, pads[rank:]), 2):
        spread = p.slice_axis(spread, axis, before, larger(length - before - after, 0))
    mirrored = xp.flip(weights, tuple(range(2, x.ndim))).reshape(group, sources // group, filters, *kernel)
    mirrored = mirrored.swapaxes(1, 2).reshape(group * filters, sources // group, *kernel)
    return _convolve(JitTensor(spread), mirrored, bias, dilations=dilations, group=group)


@translates("MaxPool")
def _max_pool(
    x: Any,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    storage_order: int = 0,
    strides: Ints = None,
) -> Any:
    """Of equal elements the first has the whole derivative, as in PyTorch."""
    if x.dtype.kind != "f":
        raise NotImplementedError
    axes = _axes(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    taps = math.prod(kernel_shape)
    windows = reshaped(_windows(x, axes, -math.inf), *x.shape[:2], taps, *(axis.count for axis in axes))
    is_first = JitTensor(p.along(p.iota(taps), 2, windows.ndim)) == windows.argmax(2, keepdims=True)
    return xp.where(is_first, windows, 0).sum(2)


@translates("AveragePool")
def _average_pool(
    x: Any,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Any:
    axes = _axes(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    total = _windows(x, axes, 0).sum(tuple(range(2, x.ndim)))
    for index, (axis, length) in enumerate(zip(axes, x.shape[2:]), 2):
        places = (
            xp.arange(axis.taps)[:, None] * axis.dilation + xp.arange(axis.count) * axis.stride - axis.before
        )
        low, high = (-axis.before, length + axis.after) if count_include_pad else (0, length)
        total = total / JitTensor(
            p.along(((places >= low) & (places < high)).sum(0, x.dtype).node, index, x.ndim)
        )
    return total


RULES.update(
    GlobalAveragePool=lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    GlobalMaxPool=lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
)


def _source_positions(old: Any, new: Any, scale: Any, mode: str) -> Any:
    positions = xp.arange(new, dtype=FLOAT64)
    if mode == "asymmetric":
        return positions / scale
    if mode == "align_corners":
        return positions * (old - 1) / JitTensor(to_node(larger(new - 1, 1), FLOAT64))
    if mode == "half_pixel":
        return (positions + 0.5) / scale - 0.5
    if mode == "pytorch_half_pixel":
        return xp.where(JitTensor(to_node(new)) > 1, (positions + 0.5) / scale - 0.5, 0)
    raise NotImplementedError


_ROUNDINGS: dict[str, Any] = {
    "floor": xp.floor,
    "ceil": xp.ceil,
    "round_prefer_floor": lambda x: xp.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: xp.floor(x + 0.5),
}


@translates("Resize")
def _resize(
    x: Any,
    region: Any = None,
    scales: Any = None,
    shape: Any = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    antialias: int = 0,
    keep_aspect_ratio_policy: str = "stretch",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
) -> Any:
    if mode == "cubic" or antialias or keep_aspect_ratio_policy != "stretch" or x.dtype.kind != "f":
        raise NotImplementedError
    factors = [None] * x.ndim if shape is not None else constant_in(scales).tolist()
    lengths = sizes_in(shape) if shape is not None else list(map(_scaled, x.shape, factors))
    for axis, (old, new, factor) in enumerate(zip(x.shape, lengths, factors)):
        if sizes.to_size(old) == sizes.to_size(new) and factor in (None, 1):
            continue
        scale = factor or JitTensor(to_node(new, FLOAT64) / to_node(old, FLOAT64))
        places = xp.clip(_source_positions(old, new, scale, coordinate_transformation_mode), 0, old - 1)
        if mode == "nearest":
            x = xp.take(x, _ROUNDINGS[nearest_mode](places).astype(int), axis=axis)
            continue
        below, above = (
            xp.take(x, rounding(places).astype(int), axis=axis) for rounding in (xp.floor, xp.ceil)
        )
        x = below + (above - below) * JitTensor(p.along((places % 1).astype(x.dtype).node, axis, x.ndim))
    return x


def _scaled(length: Any, factor: Any) -> Any:
    numerator, denominator = factor.as_integer_ratio()
    if denominator > 1024:  # the product in float32, which runtimes take, could round to another length
        raise NotImplementedError
    return length * numerator // denominator
