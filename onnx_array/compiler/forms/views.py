"""Helpers for operands that a native kernel can read in place, without a copy of the view."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node


def is_in_memory(x: Node) -> bool:
    return p.before_reshape(x).op in (p.parameter, p.constant, p.pick)


def without_repeats(x: Node) -> Node:
    """Return `x` with length 1 along the axes that only repeat."""
    return p.with_rank(x.inputs[0], x.ndim) if x.op is p.broadcast else x


def as_rows(x: Node, axis: int) -> Node:
    return p.reshape(p.move_axis(x, axis, -1), (sizes.product(p.replaced(x.shape, axis)), x.shape[axis]))


def from_rows(rows: Node, like: Node, axis: int) -> Node:
    return p.move_axis(p.reshape(rows, (*p.replaced(like.shape, axis), like.shape[axis])), -1, axis)


def as_flags(mask: Node) -> Node:
    """Return a vector of bytes that are 0 where the mask is false: those it was cast from, if it was."""
    source = p.before_reshape(mask)
    is_converted = source.op is p.cast and source.inputs[0].dtype.itemsize == 1
    return p.reshape(source.inputs[0] if is_converted else source, (mask.size,))
