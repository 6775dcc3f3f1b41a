"""Derivatives of reads and writes at computed positions."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node
from ..arrays import or_zeros, positions_along, times, zeros_like
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Sweep
from .layout import is_large_part, linear, patch_through_views

_MOST_COMPARED_IN_PAIRS = 16


def _from_the_front(indices: Node, length: sizes.Size) -> Node:
    return p.where(indices < 0, indices + p.size(length), indices)


@COTANGENTS.register(p.take)
def _take(sweep: Sweep, node: Node, cotangent: Node) -> None:
    (x, indices), axis = node.inputs, node.params["axis"]
    shape = p.replaced(x.shape, axis, indices.size)
    if indices.ndim:
        places = p.broadcast(p.along(p.reshape(indices, (indices.size,)), axis, x.ndim), shape)
        patch_through_views(
            sweep, x, lambda whole: p.scatter(whole, places, p.reshape(cotangent, shape), axis, p.add)
        )
    elif is_large_part(node, x):
        is_read = p.equal(positions_along(x, axis), _from_the_front(_checked(node), x.shape[axis]))
        sweep.add(x, p.where(is_read, p.reshape(cotangent, shape), 0))
    else:
        patch_through_views(sweep, node, lambda part: part + cotangent)


def _checked(take: Node) -> Node:
    """Return the index of `take`. A gradient that does not need the value must still fail on it."""
    (x, index), axis = take.inputs, take.params["axis"]
    length = p.size(x.shape[axis])
    return p.require(
        index, (index >= -length) & (index < length), IndexError, f"index out of bounds for axis {axis}"
    )


@COTANGENTS.register(p.take_along)
def _take_along(sweep: Sweep, node: Node, cotangent: Node) -> None:
    x, indices = node.inputs
    patch_through_views(
        sweep, x, lambda whole: p.scatter(whole, indices, cotangent, node.params["axis"], p.add)
    )


@TANGENTS.register(p.scatter)
def _scatter_tangent(node: Node, of_x: Derivative, _: None, of_updates: Derivative) -> Any:
    (x, indices, updates), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
    if combine in (None, p.add):
        return linear(node, of_x, None, of_updates)
    if combine is p.multiply:
        return NotImplemented
    stays = p.cast(p.equal(x, node), x.dtype)
    wins = p.cast(p.equal(updates, p.take_along(node, indices, axis)), x.dtype)
    shares = times(or_zeros(of_x, x), stays), indices, times(or_zeros(of_updates, updates), wins)
    return times(p.scatter(*shares, axis, p.add), 1 / p.scatter(stays, indices, wins, axis, p.add))


@COTANGENTS.register(p.scatter)
def _scatter(sweep: Sweep, node: Node, cotangent: Node) -> Any:
    (x, indices, updates), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
    if combine not in (None, p.add):
        return NotImplemented
    read = p.take_along(cotangent, indices, axis)
    if combine is None:
        if updates in sweep.active and indices.shape[axis] != 1:
            read = p.where(_is_last_write(indices, x, axis), read, 0)
        cotangent = p.scatter(cotangent, indices, zeros_like(updates), axis)
    sweep.add(updates, read)
    sweep.add(x, cotangent)
    return None


def _is_last_write(indices: Node, x: Node, axis: int) -> Node:
    """Of several writes to one place, only the last has any effect."""
    order, count = positions_along(indices, axis), indices.shape[axis]
    if indices.op is p.broadcast and indices.inputs[0].size == count:  # the same for every row
        indices = p.reshape(indices.inputs[0], p.replaced((1,) * x.ndim, axis, count))
    if sizes.bounds(count)[1] > _MOST_COMPARED_IN_PAIRS:
        slots = p.full(p.replaced(indices.shape, axis, x.shape[axis]), 0, INT64)
        writers = p.scatter(slots, indices, p.broadcast(order, indices.shape), axis)
        return p.equal(p.take_along(writers, indices, axis), order)
    places = _from_the_front(indices, x.shape[axis])
    own, others = (
        p.reshape(places, p.replaced(places.shape, axis, *pair)) for pair in [(count, 1), (1, count)]
    )
    writers = p.where(p.equal(own, others), positions_along(others, axis + 1), 0)
    return p.equal(p.reshape(p.reduce(writers, p.maximum, [axis + 1]), places.shape), order)
