"""Reductions and products of sliding windows, in no more memory than what they slide over."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .. import primitives as p
from .. import sizes
from ..node import FLOAT32, FLOAT64, Node, Primitive
from ..sizes import Shape, Size
from .matching import typical
from .views import is_repeating, kept_axes, viewed

_SHORTEST_BLOCK = 4  # elements that are worth copying as one
_MOST_UNROLLED_TAPS = 32


class Sliding(NamedTuple):
    """The windows along one axis. Element `j` of window `i` is at `start + i * step + j * dilation`."""

    start: Size
    count: Size
    width: Size
    step: int
    dilation: int

    @classmethod
    def of(cls, windows: Node) -> Sliding:
        return cls(windows.params["start"], *windows.params["shape"], *windows.params["steps"])

    @property
    def span(self) -> Size:
        """The number of elements from the first that is read to the last, if the steps are positive."""
        return (self.count - 1) * self.step + (self.width - 1) * self.dilation + 1

    def exchanged(self) -> Sliding:
        return Sliding(self.start, self.width, self.count, self.dilation, self.step)

    def tap(self, x: Node, axis: int, position: int | Node) -> Node:
        """Return one element of every window."""
        if isinstance(position, int):
            return p.slice_axis(x, axis, self.start + position * self.dilation, self.count, self.step)
        first = position * self.dilation + p.size(self.start)
        return p.take(x, p.iota(self.count) * self.step + first, axis)


class Label(NamedTuple):
    """What an axis of a view runs along: a whole axis of the base, its windows, or one window's elements."""

    axis: int
    role: Literal["whole", "count", "width"]


@dataclasses.dataclass(frozen=True)
class Windowed:
    """A view, as windows along some axes of `base`, and then an order of the axes."""

    base: Node
    labels: tuple[Label | None, ...]
    """None for an axis of size 1 that the base lacks."""
    sliding: dict[int, Sliding]

    @classmethod
    def of(cls, x: Node) -> Windowed:
        """Look through as many of the steps that made `x` as can be put in this form."""
        if x.op in (p.transpose, p.reshape, p.windows):
            inner = cls.of(x.inputs[0])
            if (outer := inner._after(x)) is not None:
                return outer
        return cls(x, tuple(Label(axis, "whole") for axis in range(x.ndim)), {})

    def _after(self, step: Node) -> Windowed | None:
        if step.op is p.transpose:
            return dataclasses.replace(self, labels=tuple(self.labels[axis] for axis in step.params["axes"]))
        if step.op is p.windows:
            return self._split(step.params["axis"], Sliding.of(step))
        kept, before = kept_axes(step), step.inputs[0].shape
        if len(kept) == sum(size != 1 for size in before):
            labels = tuple(self.labels[kept[axis]] if axis in kept else None for axis in range(step.ndim))
            return dataclasses.replace(self, labels=labels)
        return self._in_blocks(before, step.shape)

    def _split(self, position: int, sliding: Sliding) -> Windowed | None:
        label = self.labels[position]
        if label is None or label.role != "whole":
            return None
        labels = p.replaced(self.labels, position, Label(label.axis, "count"), Label(label.axis, "width"))
        return Windowed(self.base, labels, {**self.sliding, label.axis: sliding})

    def _in_blocks(self, before: Shape, after: Shape) -> Windowed | None:
        """A reshape that splits axes in two makes windows that do not overlap."""
        result: Windowed | None = self
        position = 0
        for size in before:
            pair = after[position : position + 2]
            if result is None or not pair:
                return None
            if pair[0] != size:
                if len(pair) < 2 or not isinstance(pair[1], int) or pair[0] * pair[1] != size:
                    return None
                result = result._split(position, Sliding(0, pair[0], pair[1], pair[1], 1))
                position += 1
            position += 1
        return result if position == len(after) else None

    def length(self, label: Label | None) -> Size:
        if label is None:
            return 1
        return (
            self.base.shape[label.axis]
            if label.role == "whole"
            else getattr(self.sliding[label.axis], label.role)
        )

    def arranged(self, x: Node, have: Sequence[Label | None], want: Sequence[Label | None]) -> Node:
        """Reorder `x`, whose elements lie as `have` says, by `want`. Axes of size 1 are dropped."""
        have, want = ([label for label in side if self.length(label) != 1] for side in (have, want))
        return p.transpose(p.reshape(x, map(self.length, have)), map(have.index, want))

    def trimmed(self) -> Node:
        """Return the part of the base from which forward windows read, of which there must be some."""
        x = self.base
        for axis, sliding in self.sliding.items():
            fitting = (x.shape[axis] - (sliding.width - 1) * sliding.dilation - 1) // sliding.step + 1
            if sliding.start != 0 or sliding.count != fitting:
                x = p.slice_axis(x, axis, sliding.start, sliding.span)
        return x


def repeats_much(x: Node) -> bool:
    return is_repeating(x) and typical(x.size) > 2 * typical(viewed(x).size)


def reduce_windows(x: Node, combine: Primitive, axes: Sequence[int]) -> Node | None:
    """Return `reduce(x, combine, axes)` in some shape, if `x` is windows that overlap."""
    view = Windowed.of(x)
    if not view.sliding or not repeats_much(x):
        return None
    reduced = {view.labels[axis] for axis in axes}
    total, left = view.base, []
    for axis in reversed(range(total.ndim)):  # so that windows that stay do not move the next axis
        count, width = Label(axis, "count"), Label(axis, "width")
        if axis not in view.sliding:
            left.insert(0, Label(axis, "whole"))
        elif width in reduced:
            total = _combined(total, axis, view.sliding[axis], combine)
            left.insert(0, count)
        elif count in reduced:
            total = _combined(total, axis, view.sliding[axis].exchanged(), combine)
            left.insert(0, width)
        else:
            start, *shape, step, dilation = view.sliding[axis]
            total = p.windows(total, axis, start, tuple(shape), (step, dilation))
            left[:0] = count, width
    total = p.reduce(total, combine, [axis for axis, label in enumerate(left) if label in reduced])
    kept = [[label for label in side if label not in reduced] for side in (left, view.labels)]
    return view.arranged(total, *kept)


def _combined(x: Node, axis: int, sliding: Sliding, combine: Primitive) -> Node:
    """Combine the elements of each window."""
    if not isinstance(width := sliding.width, int):
        wide = FLOAT64 if x.dtype == FLOAT32 and combine is p.add else x.dtype
        start = p.full(p.replaced(x.shape, axis, sliding.count), p.identity(combine, wide), wide)
        terms = p.cast(x, wide)
        (total,) = p.for_loop(width, lambda k, total: [combine(total, sliding.tap(terms, axis, k))], [start])
        return p.cast(total, x.dtype)
    if sliding.dilation < 0:
        sliding = sliding._replace(
            start=sliding.start + (width - 1) * sliding.dilation, dilation=-sliding.dilation
        )
    # Each round combines runs twice as long as the last. The binary digits of the width pick those to use.
    parts, done = [], 0
    for digit in range(width.bit_length()):
        if digit:
            shift = sliding.dilation << (digit - 1)
            length = sizes.ramp(x.shape[axis] - shift)
            x = combine(p.slice_axis(x, axis, 0, length), p.slice_axis(x, axis, shift, length))
        if width >> digit & 1:
            parts.append(sliding.tap(x, axis, done))
            done += 1 << digit
    return functools.reduce(combine, parts)


class Filtering(NamedTuple):
    """A matrix product that sums over the elements of windows, and perhaps over channels."""

    view: Windowed
    batch: list[Label]
    channels: list[Label]
    spatial: list[int]
    filters: Node
    """Of shape `(filters, channels, *widths)`."""
    order: list[Label | None]
    """That of the product's axes, apart from the filters'."""
    filters_lead: bool

    @classmethod
    def of(cls, windows: Node, weights: Node, filters_lead: bool) -> Filtering | None:
        """Match `windows @ weights`, or `weights @ windows` if `filters_lead`."""
        if not is_repeating(windows) or sizes.product(weights.shape[:-2]) != 1:
            return None
        if filters_lead and sizes.product(windows.shape[:-2]) != 1:
            return None
        view = Windowed.of(windows.inputs[0] if windows.op is p.reshape else windows)
        labels = [label for label in view.labels if label is not None and view.length(label) != 1]
        first_part = windows.shape[:-1]
        splits = [
            n
            for n in range(len(labels) + 1)
            if sizes.product(map(view.length, labels[:n])) == sizes.product(first_part)
        ]
        if not splits or not view.sliding:
            return None
        free, summed = labels[: splits[0]], labels[splits[0] :]
        matrix = p.reshape(weights, weights.shape[-2:])
        if filters_lead:
            free, summed = summed, free
        else:
            matrix = p.transpose(matrix, (1, 0))
        if any(label.role == "count" for label in summed) or any(label.role == "width" for label in free):
            return None
        batch, channels = ([label for label in side if label.role == "whole"] for side in (free, summed))
        spatial = sorted(view.sliding)
        wanted = [*channels, *(Label(axis, "width") for axis in spatial)]
        filters = p.reshape(matrix, (matrix.shape[0], *map(view.length, summed)))
        filters = p.transpose(filters, (0, *(1 + summed.index(label) for label in wanted if label in summed)))
        widths = (view.sliding[axis].width for axis in spatial)
        filters = p.reshape(filters, (matrix.shape[0], sizes.product(map(view.length, channels)), *widths))
        return cls(view, batch, channels, spatial, filters, list(free), filters_lead)

    def images(self, base: Node) -> Node:
        """Return the base, or a part of it, in the shape `(batch, channels, *spatial)`."""
        leading = [label.axis for label in (*self.batch, *self.channels)]
        ones = [axis for axis in range(base.ndim) if axis not in (*leading, *self.spatial)]
        groups = (sizes.product(map(self.view.length, group)) for group in (self.batch, self.channels))
        moved = p.transpose(base, (*ones, *leading, *self.spatial))
        return p.reshape(moved, (*groups, *(base.shape[axis] for axis in self.spatial)))

    @property
    def shape(self) -> Shape:
        """That of the filtered images: `(batch, filters, *counts)`."""
        counts = (self.view.sliding[axis].count for axis in self.spatial)
        return sizes.product(map(self.view.length, self.batch)), self.filters.shape[0], *counts

    def as_product(self, filtered: Node, shape: Shape) -> Node:
        have: list[Label | str] = [*self.batch, "filters", *(Label(axis, "count") for axis in self.spatial)]
        want = ["filters", *self.order] if self.filters_lead else [*self.order, "filters"]
        split = p.reshape(filtered, (*map(self.view.length, self.batch), *self.shape[1:]))
        ones = [axis for axis, label in enumerate(have) if label not in want]
        return p.reshape(p.transpose(split, (*ones, *map(have.index, want))), shape)  # type: ignore[arg-type]

    def tap_by_tap(self) -> Node:
        """Return the filtered images as a sum over the elements of a window."""
        images, (filters, channels, *widths) = self.images(self.view.base), self.filters.shape
        batch, _, *counts = self.shape
        taps = p.reshape(self.filters, (filters, channels, sizes.product(widths)))

        def term(k: int | Node) -> Node:
            x, number = images, p.size(k) if isinstance(k, int) else k
            for place, (axis, stride) in enumerate(zip(self.spatial, p.strides_of(tuple(widths)))):
                position = number // p.size(stride) % p.size(widths[place])
                known = position.scalar
                x = self.view.sliding[axis].tap(x, 2 + place, position if known is None else int(known))
            x, weights = p.reshape(x, (batch, channels, sizes.product(counts))), p.take(taps, number, 2)
            return weights * x if channels == 1 else p.matmul(weights, x)

        if isinstance(count := taps.shape[2], int) and count <= _MOST_UNROLLED_TAPS:
            return p.reshape(functools.reduce(p.add, map(term, range(count))), self.shape)
        start = p.full((batch, filters, sizes.product(counts)), 0, images.dtype)
        return p.reshape(p.for_loop(count, lambda k, total: [total + term(k)], [start])[0], self.shape)


def gathered(windows: Node) -> Node:
    """Fill an array with the windows, copying blocks of elements where they allow it."""
    (x,), axis, sliding = windows.inputs, windows.params["axis"], Sliding.of(windows)
    start, count, width, step, dilation = sliding
    if width == 1 or count == 1:
        return p.reshape((sliding if width == 1 else sliding.exchanged()).tap(x, axis, 0), windows.shape)
    if isinstance(width, int) and isinstance(start, int) and start >= 0 and dilation == 1 and step > 0:
        block = math.gcd(step, width)
        if block >= _SHORTEST_BLOCK:
            blocks = sizes.ramp(x.shape[axis] - start) // block
            x = p.reshape(
                p.slice_axis(x, axis, start, blocks * block), p.replaced(x.shape, axis, blocks, block)
            )
            start, width, step = 0, width // block, step // block
    firsts, offsets = _progression(start, step, count), _progression(0, dilation, width)
    return p.reshape(p.take(x, p.along(firsts, 0, 2) + offsets, axis), windows.shape)


def _progression(start: Size, step: int, count: Size) -> Node:
    multiples = p.iota(count) if step == 1 else p.iota(count) * step
    return multiples if start == 0 else multiples + p.size(start)
