"""Derivatives of reductions, running reductions, matrix products and the Fourier transform."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT16, FLOAT32, Node
from ..arrays import flipped, matrix_transpose, positions_along, times, total
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Sweep
from .layout import linear

TANGENTS.add(p.dft, linear)


@TANGENTS.register(p.reduce)
def _reduce_tangent(node: Node, t: Node) -> Node:
    (x,), combine, axes = node.inputs, node.params["combine"], node.params["axes"]
    if combine is p.add:
        return linear(node, t)
    if combine is p.multiply:
        return p.reduce(times(t, product_of_others(x, axes)), p.add, axes)
    is_chosen = p.equal(x, node) | p.isnan(x)
    ties = p.reduce(p.cast(is_chosen, FLOAT32 if x.dtype == FLOAT16 else p.real_dtype(x.dtype)), p.add, axes)
    return times(p.reduce(p.where(is_chosen, t, 0), p.add, axes), p.cast(1 / ties, x.dtype))


def product_of_others(x: Node, axes: tuple[int, ...]) -> Node:
    """For each element, the product of those before and after it. Dividing would fail at zeros."""
    order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
    moved = p.transpose(x, order)
    length, rest = sizes.product(moved.shape[: len(axes)]), moved.shape[len(axes) :]
    rows = p.reshape(moved, (length, *rest))

    def of_earlier(rows: Node) -> Node:
        shifted = p.slice_axis(p.concat(p.full((1, *rest), 1, x.dtype), rows, axis=0), 0, 0, length)
        return p.cumulative(shifted, p.multiply, 0)

    products = of_earlier(rows) * flipped(of_earlier(flipped(rows, 0)), 0)
    return p.transpose(p.reshape(products, moved.shape), p.inverse_permutation(order))


@COTANGENTS.register(p.reduce)
def _reduce(sweep: Sweep, node: Node, cotangent: Node) -> Any:
    (x,) = node.inputs
    return (
        sweep.add(x, p.broadcast(cotangent, x.shape)) if node.params["combine"] is p.add else NotImplemented
    )


@TANGENTS.register(p.cumulative)
def _cumulative_tangent(node: Node, t: Node) -> Any:
    (x,), combine, axis = node.inputs, node.params["combine"], node.params["axis"]
    if combine in (p.add, p.multiply):
        return linear(node, t) if combine is p.add else NotImplemented
    leaders = p.where(p.equal(x, node) | p.isnan(x), positions_along(x, axis), 0)
    return p.take_along(t, p.cumulative(leaders, p.maximum, axis), axis)


@COTANGENTS.register(p.cumulative)
def _cumulative(sweep: Sweep, node: Node, cotangent: Node) -> Any:
    if node.params["combine"] is not p.add:
        return NotImplemented
    axis = node.params["axis"]
    return sweep.add(node.inputs[0], flipped(node.rebuild([flipped(cotangent, axis)]), axis))


@TANGENTS.register(p.matmul)
def _matmul_tangent(node: Node, of_a: Derivative, of_b: Derivative) -> Derivative:
    a, b = node.inputs
    return total([None if of_a is None else p.matmul(of_a, b), None if of_b is None else p.matmul(a, of_b)])


@COTANGENTS.register(p.matmul)
def _matmul(sweep: Sweep, node: Node, cotangent: Node) -> None:
    a, b = node.inputs
    if a in sweep.active:
        sweep.add(a, p.matmul(cotangent, matrix_transpose(b)))
    if b in sweep.active:
        if b.ndim == 2:  # one long product sums over the stack
            a, cotangent = (p.reshape(x, (sizes.product(x.shape[:-1]), x.shape[-1])) for x in (a, cotangent))
        sweep.add(b, p.matmul(matrix_transpose(a), cotangent))


@COTANGENTS.register(p.dft)
def _dft(sweep: Sweep, node: Node, cotangent: Node) -> None:
    """On pairs the transpose is the unscaled inverse: the same transform with the parts exchanged."""
    sweep.add(node.inputs[0], flipped(p.dft(flipped(cotangent, 2)), 2))
