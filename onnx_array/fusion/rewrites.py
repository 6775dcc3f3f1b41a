"""Before partitioning: write nodes in forms that loops run well."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import BOOL, INT64, Node
from ..graph.rules import RuleTable
from .blocking import blocked

_SMALL_PRODUCT = 1 << 15  # multiplications, below which a kernel of its own costs more than it saves
_NARROW_MATRIX = 64  # elements of a right operand for which packing never pays
_SMALL_ARRAY = 1024
_LARGE_REDUCTION = 1 << 16

Split = Callable[[Node], Node]
"""Gives a reduction in the steps that suit its size."""

_REWRITES: RuleTable[Callable[..., Node]] = RuleTable("rewriting for loops")


def prepare(graph: Graph, *, is_in_loop: bool = False) -> Graph:
    def split(reduction: Node) -> Node:
        """A loop pays for needless blocks at every step, so there only a large reduction gets them."""
        is_small = reduction.op is p.reduce and sizes.estimate(reduction.inputs[0].size) < _LARGE_REDUCTION
        return reduction if is_in_loop and is_small else blocked(reduction)

    def replace(node: Node, inputs: list[Node]) -> Node:
        node = node.rebuild(inputs)
        rewrite = _REWRITES.find(node.op)
        return node if rewrite is None else rewrite(node, *node.inputs, split=split)

    return graph.rewritten(replace)


def _most(size: sizes.Size) -> float:
    return sizes.bounds(size)[1]


@_REWRITES.register(p.reduce)
def _in_two_steps(node: Node, x: Node, split: Split) -> Node:
    return split(node)


@_REWRITES.register(p.arg_reduce)
def _first_extreme(node: Node, x: Node, split: Split) -> Node:
    axis = node.params["axis"]
    is_extreme = p.equal(x, split(p.reduce(x, node.params["combine"], [axis])))
    if x.dtype.kind == "f":
        is_extreme = is_extreme | p.isnan(x)
    dtype = np.dtype(np.int32) if _most(x.shape[axis]) < 2**31 else INT64
    positions = p.cast(p.along(p.iota(x.shape[axis]), axis, x.ndim), dtype)
    return p.cast(
        split(p.reduce(p.where(is_extreme, positions, np.iinfo(dtype).max), p.minimum, [axis])), INT64
    )


def suits_loops(product: Node) -> bool:
    """Whether a product is with vectors or tiny matrices. Memory then limits it, so fusing pays."""
    a, b = product.inputs
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    return (
        1 in (rows, columns)
        or _most(depth * columns) <= _NARROW_MATRIX
        or _most(product.size * depth) <= _SMALL_PRODUCT
    )


@_REWRITES.register(p.matmul)
def _product_as_sum(node: Node, a: Node, b: Node, split: Split) -> Node:
    if not suits_loops(node) or node.dtype == BOOL:
        return node
    return p.reshape(split(sum_of_products(a, b)), node.shape)


def sum_of_products(a: Node, b: Node) -> Node:
    """Return `a @ b` as a reduction, which has one more axis of size 1."""
    a, b = p.reshape(a, (*a.shape, 1)), p.reshape(b, (*b.shape[:-2], 1, *b.shape[-2:]))
    return p.reduce(a & b if a.dtype == BOOL else a * b, p.add, [-2])


@_REWRITES.register(p.scatter)
def _write_as_select(node: Node, x: Node, indices: Node, updates: Node, split: Split) -> Node:
    """Write one row of a small array by choosing between it and every old row."""
    axis, index = node.params["axis"], p.before_broadcast(indices)
    if node.params["combine"] or index.size != 1 or indices.shape[axis] != 1 or _most(x.size) > _SMALL_ARRAY:
        return node
    length = p.size(x.shape[axis])
    index = p.check(index, (index >= -length) & (index < length), p.out_of_bounds(node))
    is_chosen = p.equal(
        p.along(p.iota(x.shape[axis]), axis, x.ndim), p.where(index < 0, index + length, index)
    )
    return p.where(is_chosen, updates, x)
