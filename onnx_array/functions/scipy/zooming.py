"""`scipy.ndimage.zoom`: resampling by B-splines."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, INT64, Node
from ...graph.sizes import Size, to_size
from ...tensors import Tensor
from ...tensors.numbers import larger, plain
from ...tensors.promotion import to_node
from ..machinery.definition import Array, Operand, Raw, view_function
from .image_filters import correlated_along, delivered, extended, extended_along, in_double, output_dtype

__all__ = ["zoom"]

_APRON = 12  # SciPy's padding before the prefilter, for the modes in which that has no exact border
_PREFILTER_BORDERS = {
    "reflect": "reflect",
    "grid-mirror": "reflect",
    "nearest": "reflect",
    "grid-wrap": "wrap",
}
_SHORT = 20  # on a shorter axis SciPy's reflecting prefilter is inexact, so its own matrix is used
_MARGIN = 4  # beyond the reach of every spline

Tap = tuple[Node, Node]
"""For each new position along an axis, an old one and its weight."""


def _basis(order: int, t: Any) -> list[Any]:
    """The B-splines that are not 0 at the fraction `t` of an interval, by de Boor's recurrence."""
    values: list[Any] = [1.0]
    for n in range(1, order + 1):
        pairs = enumerate(zip([0.0, *values], [*values, 0.0]))
        values = [((t + (n - k)) * left + ((k + 1) - t) * right) / n for k, (left, right) in pairs]
    return values


@functools.cache
def _prefilter(order: int) -> np.ndarray:
    """The weights that turn samples into a spline's coefficients, as far out as they matter."""
    samples = np.trim_zeros(np.array(_basis(order, 0.0 if order % 2 else 0.5)))
    poles = [z for z in np.roots(samples) if abs(z) < 1]
    reach = math.ceil(math.log(2.0**-54, max(map(abs, poles))))
    lags = abs(np.arange(-reach, reach + 1))
    return np.sum([z ** (lags + len(poles) - 1) / np.polyval(np.polyder(samples), z) for z in poles], 0)


def _roughly_prefiltered(x: Node, axis: int, order: int) -> Node:
    import scipy.ndimage  # which takes long

    rows = p.move_axis(x, axis, -1)
    matrix = scipy.ndimage.spline_filter1d(np.eye(sizes.estimate(x.shape[axis])), order, mode="reflect")
    return p.move_axis(
        p.reshape(p.matmul(p.reshape(rows, (1, *rows.shape)), p.constant(matrix)), rows.shape), -1, axis
    )


def _coordinates(old: Size, new: Size, mode: str, grid_mode: bool) -> Node:
    steps, count, last = (p.cast(x, FLOAT64) for x in (p.iota(new), p.size(new), p.size(old - 1)))
    if grid_mode:
        places = (steps + 0.5) * ((last + 1) / count) - 0.5
    else:
        places = steps * p.where(count > 1, last / (count - 1), 1)
    if mode == "wrap":  # in which the first and last samples coincide
        places = p.where(places < 0, places + last, p.where(places > last, places - last, places))
    return abs(places) if mode == "mirror" else places


def _taps(places: Node, order: int) -> list[Tap]:
    shifted = places if order % 2 else places + 0.5
    whole = p.floor(shifted)
    t = shifted - whole
    weights = {0: [p.full(t.shape, 1, FLOAT64)], 1: [1 - t, 1 - (1 - t)]}.get(order) or _basis(order, t)
    return [(p.cast(whole, INT64) + (k - order // 2), weight) for k, weight in enumerate(weights)]


def _resampled(x: Node, taps: dict[int, list[Tap]]) -> Node:
    """Sum over every combination of one tap for each axis."""

    def term(choice: Sequence[Tap]) -> Node:
        value = x
        for axis, (positions, _) in zip(taps, choice):
            value = p.take(value, positions, axis)
        weights = (p.along(weight, axis, x.ndim) for axis, (_, weight) in zip(taps, choice))
        return functools.reduce(p.multiply, weights, value)

    return functools.reduce(p.add, map(term, itertools.product(*taps.values())))


def _new_length(length: Any, factor: Any) -> Size:
    """Round half to even, without asking for a symbolic length if the factor has few bits."""
    above, below = float(plain(factor)).as_integer_ratio()
    if type(length) is int or below > 1024:
        return round(int(length) * plain(factor))
    whole = length * above // below
    return to_size((2 * length * above + below - 1 + whole % 2) // (2 * below))


def _rounded(x: Node, dtype: np.dtype) -> Node:
    if dtype.kind not in "iu":
        return x
    return p.clamp(p.trunc(p.where(x > 0, x + 0.5, x - 0.5)), np.iinfo(dtype).min, np.iinfo(dtype).max)


@view_function
def zoom(
    input: Array,
    zoom: Any,
    output: Raw = None,
    order: int = 3,
    mode: str = "constant",
    cval: Operand = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Tensor:
    order = int(order)
    if not 0 <= order <= 5 or not input.ndim:
        raise RuntimeError("the spline order must be from 0 to 5, and the input's rank above 0")
    factors = [zoom] * input.ndim if isinstance(zoom, numbers.Real) else list(zoom)
    if len(factors) != input.ndim:
        raise RuntimeError("sequence argument must have length equal to input rank")
    factors = [x.item() if isinstance(x, Tensor) else x for x in factors]
    x, old = in_double(input), input.node.shape
    if prefilter and all(factor == 1 for factor in factors):
        return delivered(x, output, input)
    is_filtered = prefilter and order > 1
    apron = _APRON if is_filtered and mode in ("nearest", "grid-constant") else 0
    x = extended(x, [(apron, apron)] * x.ndim, mode, cval)
    taps, is_outside = {}, p.constant(False)
    for axis, (length, factor) in enumerate(zip(input.shape, factors)):
        new = _new_length(length, factor)
        is_rough = (
            is_filtered and mode in ("reflect", "grid-mirror") and type(length) is int and length < _SHORT
        )
        if new == old[axis] and (is_filtered or order < 2) and not is_rough:  # a spline meets its samples
            x = p.slice_axis(x, axis, apron, new)
            continue
        if is_rough:
            x = _roughly_prefiltered(x, axis, order)
        elif is_filtered:
            weights, border = _prefilter(order), _PREFILTER_BORDERS.get(mode, "mirror")
            padded = extended_along(x, axis, (len(weights) // 2, len(weights) // 2), border, 0)
            x = correlated_along(padded, p.constant(weights), axis)
        places = _coordinates(old[axis], new, mode, grid_mode)
        if mode == "constant":
            is_beyond = (places < 0) | (places > p.cast(p.size(larger(length - 1, 0)), FLOAT64))
            is_outside |= p.along(is_beyond, axis, x.ndim)
        x = extended_along(
            x, axis, (_MARGIN, _MARGIN), "mirror" if mode in ("constant", "wrap") else mode, cval
        )
        taps[axis] = [(positions + _MARGIN, weight) for positions, weight in _taps(places + apron, order)]
        if order > 1:  # else all axes go together, so that ties between integers round as in SciPy
            x = _resampled(x, {axis: taps.pop(axis)})
    result = p.where(is_outside, p.cast(to_node(cval), FLOAT64), _resampled(x, taps))
    return delivered(_rounded(result, output_dtype(output, input)), output, input)
