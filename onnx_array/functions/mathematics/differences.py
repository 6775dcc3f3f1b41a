"""Differences, derivatives, integrals and other work on sampled functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT64
from ...graph.primitives.derivatives import differentiated_as
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_at_least, require_equal
from ...tensors.promotion import result_dtype
from ..machinery.axes import one_axis, some_axes
from ..machinery.definition import Array, Operand, array_function, identity_at_zero
from ..manipulation.shapes import broadcast_to, concat, moveaxis, ravel
from ..searching import where
from ..statistics.reductions import all, cumsum, sum
from . import elementwise as ew

__all__ = ["diff", "ediff1d", "gradient", "trapezoid", "unwrap"]


@array_function
def ediff1d(ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Tensor:
    """The differences between neighbours in the flattened array, with optional values at either end."""
    x = ravel(ary)
    parts = [part for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return concat(parts, None, dtype=x.dtype)


@array_function
def trapezoid(y: Array, x: Array | None = None, dx: Operand = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoidal rule, over the points `x` or with spacing `dx`."""
    axis = one_axis(axis, y.ndim) - y.ndim
    rest = [slice(None)] * (-1 - axis)
    if x is not None:
        dx = diff(x)[:, *[None] * len(rest)] if x.ndim == 1 else diff(x, axis=axis)
    return sum(dx * (y[..., 1:, *rest] + y[..., :-1, *rest]) / 2.0, axis)


def _evenly_spaced(f: Tensor, h: Any, edge_order: int) -> Tensor:
    """The derivative along the last axis."""
    if edge_order == 1:
        first, last = (f[..., 1:2] - f[..., :1]) / h, (f[..., -1:] - f[..., -2:-1]) / h
    else:
        first = -1.5 / h * f[..., :1] + 2.0 / h * f[..., 1:2] - 0.5 / h * f[..., 2:3]
        last = 0.5 / h * f[..., -3:-2] - 2.0 / h * f[..., -2:-1] + 1.5 / h * f[..., -1:]
    return concat([first, (f[..., 2:] - f[..., :-2]) / (2.0 * h), last], -1)


def _parabola_slope(f: Tensor, steps: Tensor, at: int) -> Tensor:
    """For every three points in a row, the slope of their parabola at point 0, 1 or 2."""
    h, k = steps[:-1], steps[1:]
    weights = [(-(2 * h + k), h + k, -h), (-k, k - h, h), (k, -(h + k), h + 2 * k)][at]
    scales, values = (h * (h + k), h * k, k * (h + k)), (f[..., :-2], f[..., 1:-1], f[..., 2:])
    before, middle, after = (weight / scale * y for weight, scale, y in zip(weights, scales, values))
    return before + middle + after


def _unevenly_spaced(f: Tensor, steps: Tensor, edge_order: int) -> Tensor:
    if edge_order == 1:
        first, last = diff(f[..., :2]) / steps[0], diff(f[..., -2:]) / steps[-1]
    else:
        first, last = _parabola_slope(f[..., :3], steps[:2], 0), _parabola_slope(f[..., -3:], steps[-2:], 2)
    return concat([first, _parabola_slope(f, steps, 1), last], -1)


def _derivative(f: Tensor, spacing: Any, edge_order: int) -> Tensor:
    message = "too few elements to calculate a numerical gradient: at least (edge_order + 1) are required"
    require_at_least(f.shape[-1], edge_order + 1, message)
    if not isinstance(spacing, Tensor) or not spacing.ndim:
        return _evenly_spaced(f, spacing, edge_order)
    if spacing.ndim != 1:
        raise ValueError("distances must be either scalars or 1d")
    require_equal(
        spacing.size, f.shape[-1], "when 1d, distances must match the length of the corresponding dimension"
    )
    steps = diff(spacing.astype(result_dtype(spacing, 1.0)))
    # With equal steps, the value at a point has no part in its derivative, even if it is NaN.
    uneven = _unevenly_spaced(f, steps, edge_order)
    result = where(all(steps == steps[0]), _evenly_spaced(f, steps[0], edge_order), uneven)
    return JitTensor(differentiated_as(result.node, uneven.astype(result.dtype).node))


@array_function
def gradient(f: Array, *varargs: Operand, axis: Any = None, edge_order: int = 1) -> Any:
    """Derivatives by central differences along some axes, whose spacings or coordinates may follow `f`."""
    axes, spacings = some_axes(axis, f.ndim), list(varargs or [1.0])
    if len(spacings) == 1 and not getattr(spacings[0], "shape", ()):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order not in (1, 2):
        raise ValueError("'edge_order' must be 1 or 2")
    f = f.astype(FLOAT64) if f.dtype.kind in "iu" else f
    slopes = tuple(
        moveaxis(_derivative(moveaxis(f, index, -1), spacing, edge_order), -1, index).astype(f.dtype)
        for index, spacing in zip(axes, spacings)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@array_function
def unwrap(
    p: Array, discont: Operand | None = None, axis: int = -1, *, period: Operand = 2 * math.pi
) -> Tensor:
    """Remove the jumps of more than `discont`, by default half a period, by adding whole periods."""
    x = moveaxis(p, axis, -1)
    jumps = diff(x)
    dtype = result_dtype(jumps, period)
    half = period // 2 if np.issubdtype(dtype, np.integer) else period / 2
    shortest = ew.remainder(jumps + half, period) - half
    shortest = where((shortest == -half) & (jumps > 0) & (2 * half == period), half, shortest)
    corrections = where(abs(jumps) < (period / 2 if discont is None else discont), 0, shortest - jumps)
    result = concat([x[..., :1], x[..., 1:] + cumsum(corrections, -1)], -1, dtype=dtype, casting="unsafe")
    return moveaxis(result, -1, axis)


@identity_at_zero("n")
@array_function
def diff(
    x: Array, /, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None
) -> Tensor:
    """The `n`-th differences between neighbours along an axis."""
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if n == 0:
        return x
    if not x.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = one_axis(axis, x.ndim)
    edge = p.replaced(x.shape, axis, 1)
    x = concat(
        [
            part if part.ndim else broadcast_to(part, edge)
            for part in (prepend, x, append)
            if part is not None
        ],
        axis,
    )
    before = (slice(None),) * axis
    for _ in range(n):
        later, earlier = x[*before, 1:], x[*before, :-1]
        x = later != earlier if x.dtype == bool else later - earlier
    return x
