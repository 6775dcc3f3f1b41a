"""Sums of shifted copies of an array, on which the filters of `signal` and `ndimage` are written."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node

MOST_UNROLLED_TAPS = 128


def shifted(x: Node, starts: Sequence[Any], shape: Sequence[Any]) -> Node:
    return p.slice_(x, starts, [1] * x.ndim, shape)


def weighted_sum(x: Node, weights: Node, least: float | None = None) -> Node:
    """`result[i] = sum(x[i + k] * weights[k])` wherever the weights fit, adding in their C order.

    Both have the same rank. With `least`, weights that are no larger than it do not even spread a NaN.
    """
    shape = [size - width + 1 for size, width in zip(x.shape, weights.shape)]
    flat = p.reshape(weights, (weights.size,))

    def added(total: Node, window: Node, index: Node) -> Node:
        weight = p.take(flat, index, 0)
        if least is None:
            return total + window * weight
        counts = abs(weight) > least
        if counts.scalar is not None:
            return total + window * weight if counts.scalar else total
        return p.where(counts, total + window * weight, total)

    def step(index: Node, total: Node) -> list[Node]:
        window = x
        for axis, (width, stride) in enumerate(zip(weights.shape, p.strides_of(weights.shape))):
            if width != 1:
                window = p.take(window, p.iota(shape[axis]) + index // p.size(stride) % p.size(width), axis)
        return [added(total, window, index)]

    zeros = p.full(shape, 0, x.dtype)
    if not sizes.is_static(weights.shape) or sizes.estimate(weights.size) > MOST_UNROLLED_TAPS:
        return p.for_loop(weights.size, step, [zeros])[0]
    places = enumerate(itertools.product(*(range(sizes.estimate(width)) for width in weights.shape)))
    return functools.reduce(
        lambda total, at: added(total, shifted(x, at[1], shape), p.size(at[0])), places, zeros
    )
