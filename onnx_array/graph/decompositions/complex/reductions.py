"""The primitives that combine several complex elements: reductions, sorting, scatter and matmul."""

from __future__ import annotations

from collections.abc import Callable

from ... import primitives as p
from ... import sizes
from ...node import Node, Primitive
from .order import isnan
from .pairs import RULES, Pair, rule, select


@rule(p.matmul)
def matmul(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z, w
    return Pair(p.matmul(a, c) - p.matmul(b, d), p.matmul(a, d) + p.matmul(b, c))


@rule(p.arg_reduce)
def arg_reduce(z: Pair, combine: Primitive, axis: int) -> Node:
    leads = p.equal(z.real, p.reduce(z.real, combine, [axis]))
    contenders = p.where(leads, z.imag, p.identity(combine, z.imag.dtype))
    wins = leads & p.equal(contenders, p.reduce(contenders, combine, [axis]))
    rank = p.where(isnan(z), 2, p.cast(wins, "i4"))
    return p.arg_reduce(rank, p.maximum, axis)


@rule(p.argsort)
def argsort(z: Pair, axis: int) -> Node:
    """Stable sorts from the least significant key up. NumPy puts R + NaNj, NaN + Rj and NaN + NaNj last."""
    nan_class = p.cast(p.isnan(z.real), "i4") * 2 + p.cast(p.isnan(z.imag), "i4")
    order = p.argsort(z.imag, axis)
    for key in (z.real, nan_class):
        order = p.take_along(order, p.argsort(p.take_along(key, order, axis), axis), axis)
    return order


def _fold(length: sizes.Size, step: Callable[[Node, Pair], Pair], start: Pair, stacked: bool = False) -> Pair:
    """Return the last state of a loop, or all of them."""

    def body(index: Node, *state: Node) -> list[Node]:
        return [*step(index, Pair(*state))] * (2 if stacked else 1)

    return Pair(*p.for_loop(length, body, list(start))[-2:])


@rule(p.reduce)
def reduce(z: Pair, combine: Primitive, axes: tuple[int, ...]) -> Pair:
    if combine is p.add:
        return z.map(p.reduce, combine, axes)
    shape = z.real.shape
    result_shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    length, width = sizes.product(shape[axis] for axis in axes), sizes.product(result_shape)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows = z.map(p.transpose, [*axes, *kept]).map(p.reshape, (length, width))
    if combine is p.multiply:
        # In order, as regrouping changes which products overflow.
        ones = z.constant(1, 0).map(p.broadcast, (width,))
        result = _fold(length, lambda index, total: total * rows.map(p.take, index, 0), ones)
    else:
        identity = p.full((1, width), p.identity(combine, z.real.dtype), z.real.dtype)
        rows = rows.map(lambda part: p.concat(part, identity, axis=0))
        result = rows.map(p.take_along, arg_reduce(rows, combine, 0), 0)
    return result.map(p.reshape, result_shape)


@rule(p.cumulative)
def cumulative(z: Pair, combine: Primitive, axis: int) -> Pair:
    if combine is p.add:
        return z.map(p.cumulative, combine, axis)
    rows = z.map(p.move_axis, axis, 0)
    length, *shape = rows.real.shape

    def step(index: Node, total: Pair) -> Pair:
        row = rows.map(p.take, index, 0)
        return select(p.equal(index, 0), row, RULES[combine](total, row))

    start = z.constant(0, 0).map(p.broadcast, shape)
    return _fold(length, step, start, stacked=True).map(p.move_axis, 0, axis)


@rule(p.scatter)
def scatter(z: Pair, indices: Node, updates: Pair, axis: int, combine: Primitive | None) -> Pair:
    if combine is None or combine is p.add:
        return Pair(*(p.scatter(part, indices, new, axis, combine) for part, new in zip(z, updates)))
    combined = RULES[combine]

    # The parts do not combine separately, so apply one slice of updates at a time: it has no repeats.
    def step(index: Node, total: Pair) -> Pair:
        index = p.reshape(index, (1,))
        where = p.take(indices, index, axis)
        new = combined(total.map(p.take_along, where, axis), updates.map(p.take, index, axis))
        return scatter(total, where, new, axis, None)

    return _fold(indices.shape[axis], step, z)
