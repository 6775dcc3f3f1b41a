"""Small operations on nodes that the rules share."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import ArrayType, Node
from ..graph.primitives.derivatives import absorbing_multiply
from ..graph.sizes import Shape


def is_inexact(x: Node | ArrayType) -> bool:
    return x.dtype.kind in "fc"


def zeros_like(x: Node | ArrayType) -> Node:
    return p.full(x.shape, 0, x.dtype)


def or_zeros(derivative: Node | None, x: Node | ArrayType) -> Node:
    """A derivative that is known to be zero is None."""
    return zeros_like(x) if derivative is None else derivative


def total(terms: Iterable[Node | None]) -> Node | None:
    present = [term for term in terms if term is not None]
    return functools.reduce(operator.add, present) if present else None


def uniform_value(x: Node) -> Any:
    """Return the constant that every element of `x` is, or None."""
    while x.op.is_view:
        x = x.inputs[0]
    return x.scalar


def times(a: Node, b: Any) -> Node:
    """The product in the chain rule, where a factor that is 0 outweighs one that is infinite or NaN."""
    b = b if isinstance(b, Node) else p.constant(b, a.dtype)
    for factor, other in (a, b), (b, a):
        value = uniform_value(factor)
        if value is not None and value != 0 and np.isfinite(value):
            product = other if value == 1 else other * value
            return p.broadcast(product, p.common_shape([a.shape, b.shape]))
    return absorbing_multiply(a, b)


def summed_to(x: Node, shape: Shape) -> Node:
    """Undo a broadcast from `shape`, by adding up the copies."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = [axis for axis, size in enumerate(padded) if size == 1 and x.shape[axis] != 1]
    return p.reshape(p.reduce(x, p.add, axes) if axes else x, shape)


def matrix_transpose(x: Node) -> Node:
    return p.move_axis(x, -1, -2)


def flipped(x: Node, axis: int) -> Node:
    return p.slice_axis(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def positions_along(x: Node, axis: int) -> Node:
    """0, 1, 2, ... along one axis of `x`, ready to broadcast."""
    return p.along(p.iota(x.shape[axis]), axis, x.ndim)
