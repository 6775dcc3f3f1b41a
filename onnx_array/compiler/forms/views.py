"""Seeing through views that a native kernel can read where they lie."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node


def before_broadcast(x: Node) -> Node:
    """Return `x` with length 1 along the axes that only repeat."""
    if x.op is not p.broadcast:
        return x
    (source,) = x.inputs
    return p.reshape(source, (1,) * (x.ndim - source.ndim) + source.shape)


def as_rows(x: Node, axis: int) -> Node:
    return p.reshape(p.move_axis(x, axis, -1), (sizes.product(p.replaced(x.shape, axis)), x.shape[axis]))


def from_rows(rows: Node, like: Node, axis: int) -> Node:
    return p.move_axis(p.reshape(rows, (*p.replaced(like.shape, axis), like.shape[axis])), -1, axis)
