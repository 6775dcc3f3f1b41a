"""Derivatives of the primitives that move elements. Each is linear, so a tangent moves as its value does."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.primitives.derivatives import variable
from ...graph.sizes import Size
from ..arrays import flipped, is_inexact, or_zeros, zeros_like
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Patch, Sweep

_LEAST_DENSE_SHARE = 1 / 8


@TANGENTS.register(p.reshape, p.transpose, p.broadcast, p.slice_, p.update, p.concat, p.take, p.take_along)
def linear(node: Node, *tangents: Derivative) -> Node:
    return node.rebuild(or_zeros(t, x) if is_inexact(x) else x for t, x in zip(tangents, node.inputs))


def written_back(view: Node, whole: Node, part: Node) -> Node:
    """Return `whole` with `part` in the place from which `view` reads its own operand."""
    if view.op is p.slice_:
        return p.update(whole, part, view.params["starts"], view.params["steps"])
    if view.op is p.take:
        axis = view.params["axis"]
        shape = p.replaced(whole.shape, axis, 1)
        return p.scatter(whole, p.broadcast(view.inputs[1], shape), p.reshape(part, shape), axis)
    if view.op is p.transpose:
        return p.transpose(part, p.inverse_permutation(view.params["axes"]))
    return p.reshape(part, whole.shape)


def is_writable_view(node: Node) -> bool:
    if node.op is p.take:
        return not node.inputs[1].ndim
    return node.op in (p.slice_, p.reshape, p.transpose, variable)


def patch_through_views(sweep: Sweep, node: Node, patch: Patch) -> None:
    """Patch the array that `node` is a view of. Then reading one element of `A[i]` costs no row of zeros."""

    def around(view: Node, inner: Patch) -> Patch:
        def outer(whole: Node) -> Node:
            part = whole if view.op is variable else view.rebuild([whole, *view.inputs[1:]])
            return written_back(view, whole, inner(part))

        return outer

    while is_writable_view(node) and node not in sweep.variables:
        node, patch = node.inputs[0], around(node, patch)
    sweep.patch(node, patch)


def is_large_part(part: Node, whole: Node) -> bool:
    """Whether padding `part` with zeros, which fuses, costs about as much as reading it."""
    is_in_proportion = sizes.symbols_of(part.shape) == sizes.symbols_of(whole.shape)
    return is_in_proportion and sizes.estimate(part.size) >= _LEAST_DENSE_SHARE * sizes.estimate(whole.size)


@COTANGENTS.register(p.reshape, p.transpose)
def _rearranged(sweep: Sweep, node: Node, cotangent: Node) -> None:
    (x,) = node.inputs
    sweep.add(x, written_back(node, x, cotangent))


@COTANGENTS.register(p.broadcast)
def _broadcast(sweep: Sweep, node: Node, cotangent: Node) -> None:
    sweep.add(node.inputs[0], cotangent)


@COTANGENTS.register(p.slice_)
def _slice(sweep: Sweep, node: Node, cotangent: Node) -> None:
    (x,) = node.inputs
    if not is_large_part(node, x):
        return patch_through_views(sweep, node, lambda part: part + cotangent)
    starts, steps = list(node.params["starts"]), list(node.params["steps"])
    for axis, step in enumerate(steps):
        if step < 0:
            cotangent, steps[axis] = flipped(cotangent, axis), -step
            starts[axis] += step * (node.shape[axis] - 1)
    terms = sweep.terms(x)
    for at, term in enumerate(terms):  # as after `x[1:] += y`, which left zeros just there
        if term.op is p.update and p.slice_(term, starts, steps, node.shape) is zeros_like(node):
            terms[at] = p.update(term, cotangent, starts, steps)
            return None
    return sweep.add(x, _padded(cotangent, x, starts, steps))


def _padded(part: Node, whole: Node, starts: list[Size], steps: list[int]) -> Node:
    """The neighbours in a stencil often have one cotangent. With a border all round, they share one array."""
    margins = [length - own for length, own in zip(whole.shape, part.shape)]
    is_thin = all(
        isinstance(m, int) and 0 <= 8 * m <= sizes.estimate(n) for m, n in zip(margins, whole.shape)
    )
    if set(steps) != {1} or not is_thin:
        return p.update(zeros_like(whole), part, starts, steps)
    room = p.full([length + margin for length, margin in zip(whole.shape, margins)], 0, whole.dtype)
    corner = [margin - start for margin, start in zip(margins, starts)]
    return p.slice_(p.update(room, part, margins, steps), corner, steps, whole.shape)


@COTANGENTS.register(p.update)
def _update(sweep: Sweep, node: Node, cotangent: Node) -> None:
    x, part = node.inputs
    sweep.add(part, p.slice_(cotangent, shape=part.shape, **node.params))
    sweep.add(x, p.update(cotangent, zeros_like(part), **node.params))


@COTANGENTS.register(p.concat)
def _concat(sweep: Sweep, node: Node, cotangent: Node) -> None:
    axis, start = node.params["axis"], 0
    for part in node.inputs:
        sweep.add(part, p.slice_axis(cotangent, axis, start, part.shape[axis]))
        start += part.shape[axis]
