"""Reductions and products of repeating views, in no more memory than what they look at."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .. import primitives as p
from .. import sizes
from ..node import FLOAT32, FLOAT64, Node, Primitive
from ..sizes import Shape, Size, Symbol
from .matching import typical
from .views import is_repeating, viewed

_SHORTEST_BLOCK = 4  # elements that are worth copying as one
_MOST_UNROLLED_TAPS = 32


class Run(NamedTuple):
    """How one axis of a view moves through the base."""

    axis: int | None
    """None if it stays in place."""
    step: int
    length: Size


@dataclasses.dataclass(frozen=True)
class Strided:
    """A view as NumPy keeps it: where it starts along each axis of a base, and a run for each of its own."""

    base: Node
    starts: Shape
    runs: tuple[Run, ...]

    @classmethod
    def of(cls, x: Node) -> Strided:
        """Look through as many of the steps that made `x` as have this form."""
        if (x.op.is_view or x.op is p.windows) and (view := cls.of(x.inputs[0])._after(x)):
            return view
        return cls(x, (0,) * x.ndim, tuple(Run(axis, 1, size) for axis, size in enumerate(x.shape)))

    def _after(self, step: Node) -> Strided | None:
        params, runs, starts = step.params, self.runs, list(self.starts)
        offsets: dict[int, Size] = {}
        if step.op is p.transpose:
            moves = [runs[axis][:2] for axis in params["axes"]]
        elif step.op is p.broadcast:
            padded = (Run(None, 0, 1),) * (step.ndim - len(runs)) + runs
            moves = [(None, 0) if run.length == 1 else run[:2] for run in padded]
        elif step.op is p.slice_:
            offsets = dict(enumerate(params["starts"]))
            moves = [(run.axis, run.step * k) for run, k in zip(runs, params["steps"])]
        elif step.op is p.windows:
            run, offsets = runs[params["axis"]], {params["axis"]: params["start"]}
            pair = ((run.axis, run.step * k) for k in params["steps"])
            moves = list(p.replaced([run[:2] for run in runs], params["axis"], *pair))
        elif step.op is not p.reshape or (moves := _split(runs, step.shape)) is None:  # type: ignore[assignment]
            return None
        for position, offset in offsets.items():
            if (axis := runs[position].axis) is not None:
                starts[axis] += offset * runs[position].step
        return Strided(self.base, tuple(starts), tuple(Run(a, k, n) for (a, k), n in zip(moves, step.shape)))

    def along(self, axis: int | None) -> list[int]:
        """Return the view's axes that move along this one of the base."""
        return [own for own, run in enumerate(self.runs) if run.axis == axis and run.length != 1]

    def arranged(self, x: Node, have: Sequence[int]) -> Node:
        """Put in their own order the view's axes `have`, along which the elements of `x` lie."""
        return p.transpose(
            p.reshape(x, (self.runs[own].length for own in have)), map(have.index, sorted(have))
        )


def _split(runs: Sequence[Run], shape: Shape) -> list[tuple[int | None, int]] | None:
    """Return the axes and steps after a reshape that only splits axes, and adds or drops some of size 1."""
    moves: list[tuple[int | None, int]] = []
    pending, covered = [run for run in runs if run.length != 1], 1
    for size in reversed(shape):
        if size == 1:
            moves.append((None, 0))
            continue
        if not pending:
            return None
        moves.append((pending[-1].axis, pending[-1].step * covered))
        if size * covered == pending[-1].length:
            pending, covered = pending[:-1], 1
        elif isinstance(size, int):
            covered *= size
        else:
            return None
    return None if pending else moves[::-1]


def repeats_much(x: Node) -> bool:
    return is_repeating(x) and typical(x.size) > 2 * typical(viewed(x).size)


def reduce_view(x: Node, combine: Primitive, axes: Collection[int], shape: Shape) -> Node | None:
    """Return `reduce(x, combine, axes)`, whose shape is given, without filling `x`."""
    view = Strided.of(x)
    repeats = p.size(sizes.product(view.runs[own].length for own in view.along(None) if own in axes))
    if not repeats_much(x) or view.base is x or (combine is p.multiply and repeats.scalar != 1):
        return None
    total, starts = view.base, list(view.starts)
    kept = [[own for own in view.along(axis) if own not in axes] for axis in range(total.ndim)]
    # First comes all that shrinks the base, and only then what repeats it.
    for axis in range(total.ndim):
        runs = [view.runs[own] for own in view.along(axis) if own in axes]
        runs.sort(key=lambda run: typical(run.length))
        last = runs.pop() if runs and not kept[axis] else None
        for run in runs:
            total = _combined(total, axis, run, combine)
            starts[axis] += min(run.step, 0) * (run.length - 1)
        if not kept[axis]:
            total = p.slice_axis(total, axis, starts[axis], *((last.length, last.step) if last else (1, 1)))
            total = p.reduce(total, combine, [axis]) if last else total
    for axis in reversed(range(total.ndim)):
        if kept[axis]:
            total = _read(total, axis, starts[axis], [view.runs[own] for own in kept[axis]])
    if combine is p.add and repeats.scalar != 1:
        total = total * p.cast(repeats, x.dtype)
    if repeats.scalar is None:
        total = p.where(repeats > 0, total, p.identity(combine, x.dtype))
    have = [own for group in kept for own in group]
    unrepeated = [size if own in have else 1 for own, size in enumerate(shape)]
    return p.broadcast(p.reshape(view.arranged(total, have), unrepeated), shape)


def _combined(x: Node, axis: int, run: Run, combine: Primitive) -> Node:
    """At each position that has a whole run from there on, combine the elements of that run."""
    gap, width = abs(run.step), run.length
    count = sizes.ramp(x.shape[axis] - sizes.ramp(width - 1) * gap)
    if not isinstance(width, int):
        terms = p.cast(x, FLOAT64 if x.dtype == FLOAT32 and combine is p.add else x.dtype)
        start = p.full(p.replaced(x.shape, axis, count), p.identity(combine, terms.dtype), terms.dtype)

        def step(k: Node, total: Node) -> list[Node]:
            return [combine(total, p.slice_axis(terms, axis, _as_size(k) * gap, count))]

        return p.cast(p.for_loop(width, step, [start])[0], x.dtype)
    # Each round combines runs twice as long as the last. The binary digits of the width pick those to use.
    parts, done = [], 0
    for digit in range(width.bit_length()):
        if digit:
            shift = gap << (digit - 1)
            length = sizes.ramp(x.shape[axis] - shift)
            x = combine(p.slice_axis(x, axis, 0, length), p.slice_axis(x, axis, shift, length))
        if width >> digit & 1:
            parts.append(p.slice_axis(x, axis, done * gap, count))
            done += 1 << digit
    return functools.reduce(combine, parts)


def _as_size(counter: Node) -> Size:
    return Symbol("tap", origin=counter).expr if counter.scalar is None else int(counter.scalar)


def _read(x: Node, axis: int, start: Size, runs: Sequence[Run]) -> Node:
    """Replace `axis` by one for each run."""
    if len(runs) == 1:
        return p.slice_axis(x, axis, start, runs[0].length, runs[0].step)
    steps = [p.iota(run.length) if run.step == 1 else p.iota(run.length) * run.step for run in runs]
    steps[0] = steps[0] if start == 0 else steps[0] + p.size(start)
    return p.take(x, functools.reduce(p.add, (p.along(s, n, len(runs)) for n, s in enumerate(steps))), axis)


def gathered(windows: Node) -> Node:
    """Fill an array with the windows, copying blocks of elements where they allow it."""
    (x,), axis, start = windows.inputs, windows.params["axis"], windows.params["start"]
    (count, width), (step, dilation) = windows.params["shape"], windows.params["steps"]
    is_plain = isinstance(width, int) and isinstance(start, int) and start >= 0 and dilation == 1 and step > 0
    if is_plain and count != 1 and (block := math.gcd(step, width)) >= _SHORTEST_BLOCK:
        blocks = sizes.ramp(x.shape[axis] - start) // block
        x = p.reshape(p.slice_axis(x, axis, start, blocks * block), p.replaced(x.shape, axis, blocks, block))
        start, width, step = 0, width // block, step // block
    runs = [run for run in (Run(axis, step, count), Run(axis, dilation, width)) if run.length != 1]
    return p.reshape(_read(x, axis, start, runs or [Run(axis, 1, 1)]), windows.shape)


@dataclasses.dataclass(frozen=True)
class Windowed:
    """A view that is summed over, as images: its base has axes of the batch, of channels and of space.

    Along an axis of space the view has two: one for the windows, and a summed one for their elements.
    """

    view: Strided
    free: dict[int, int]
    """For axes of the base, in order, the view's axis along it that is not summed."""
    summed: dict[int, int]

    @classmethod
    def of(cls, view: Strided, summed_axes: Collection[int]) -> Windowed | None:
        result = cls(view, {}, {})
        for axis in range(view.base.ndim):
            for own in view.along(axis):
                if (result.summed if own in summed_axes else result.free).setdefault(axis, own) != own:
                    return None
        return result if result.space and not view.along(None) else None

    @property
    def space(self) -> list[int]:
        return [axis for axis in self.free if axis in self.summed]

    @property
    def batch(self) -> list[int]:
        return [axis for axis in self.free if axis not in self.summed]

    @property
    def channels(self) -> list[int]:
        return [axis for axis in self.summed if axis not in self.free]

    @property
    def windows(self) -> list[Run]:
        return [self.view.runs[self.free[axis]] for axis in self.space]

    @property
    def taps(self) -> list[Run]:
        return [self.view.runs[self.summed[axis]] for axis in self.space]

    def images(self, is_trimmed: bool) -> Node:
        """Return the base as `(batch, channels, *space)`. Only forward windows, of which one exists, trim."""
        x, view, whole = self.view.base, self.view, self.free | self.summed
        for axis, start in enumerate(view.starts):
            if axis not in self.space:
                run = view.runs[whole[axis]] if axis in whole else Run(axis, 1, 1)
                x = p.slice_axis(x, axis, start, run.length, run.step)
        for axis, window, tap in zip(self.space, self.windows, self.taps) if is_trimmed else ():
            reach = (tap.length - 1) * tap.step + 1
            if view.starts[axis] != 0 or window.length != (x.shape[axis] - reach) // window.step + 1:
                x = p.slice_axis(x, axis, view.starts[axis], (window.length - 1) * window.step + reach)
        ones = [axis for axis in range(x.ndim) if axis not in whole]
        groups = [sizes.product(x.shape[axis] for axis in group) for group in (self.batch, self.channels)]
        moved = p.transpose(x, (*ones, *self.batch, *self.channels, *self.space))
        return p.reshape(moved, (*groups, *(x.shape[axis] for axis in self.space)))

    def filters(self, matrix: Node) -> Node:
        """Return rows that run along the summed axes in the shape `(rows, channels, *widths)`."""
        have = sorted(self.summed.values())
        split = p.reshape(matrix, (matrix.shape[0], *(self.view.runs[own].length for own in have)))
        moved = p.transpose(split, (0, *(1 + have.index(self.summed[a]) for a in self.channels + self.space)))
        channels = sizes.product(moved.shape[1 : 1 + len(self.channels)])
        return p.reshape(moved, (matrix.shape[0], channels, *(tap.length for tap in self.taps)))

    def result_shape(self, filters: Size) -> Shape:
        batch = sizes.product(self.view.runs[self.free[axis]].length for axis in self.batch)
        return batch, filters, *(window.length for window in self.windows)

    def restored(self, result: Node, filters_lead: bool) -> Node:
        """From `result_shape` to the order of the view's axes, with one for the filters before or after."""
        batch, space = ([self.free[axis] for axis in group] for group in (self.batch, self.space))
        have = [*batch, -1 if filters_lead else len(self.view.runs), *space]
        split = p.reshape(result, (*(self.view.runs[own].length for own in batch), *result.shape[1:]))
        return p.transpose(split, map(have.index, sorted(have)))

    def tap_by_tap(self, filters: Node) -> Node:
        """Return the filtered images as a sum over the elements of a window."""
        images, (count, channels, *widths) = self.images(is_trimmed=False), filters.shape
        batch, _, *counts = shape = self.result_shape(count)
        taps = p.reshape(filters, (count, channels, sizes.product(widths)))

        def term(k: Node) -> Node:
            x, spans = images, zip(self.space, self.windows, self.taps, p.strides_of(tuple(widths)))
            for place, (axis, window, tap, stride) in enumerate(spans, 2):
                position = _as_size(k) // stride % tap.length if len(widths) > 1 else _as_size(k)
                start = self.view.starts[axis] + position * tap.step
                x = p.slice_axis(x, place, start, window.length, window.step)
            x, weights = p.reshape(x, (batch, channels, sizes.product(counts))), p.take(taps, k, 2)
            return weights * x if channels == 1 else p.matmul(weights, x)

        if isinstance(length := taps.shape[2], int) and length <= _MOST_UNROLLED_TAPS:
            return p.reshape(functools.reduce(p.add, (term(p.size(k)) for k in range(length))), shape)
        zeros = p.full((batch, count, sizes.product(counts)), 0, images.dtype)
        return p.reshape(p.for_loop(length, lambda k, total: [total + term(k)], [zeros])[0], shape)
