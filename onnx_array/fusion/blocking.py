"""Reducing in blocks, so that threads can share the work and columns stay in the cache."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, Node
from ..graph.sizes import Size
from ..loops.nest import must_stay_in_order

_BLOCK_ELEMENTS = 1 << 14  # with its neighbours along the kept axes, a block stays in the cache
_FEWEST_ROWS_IN_BLOCK = 32  # keeps the partial results to a few percent of the data
_ENOUGH_TASKS = 32
_TALLY = np.dtype(
    np.uint16
)  # counts the true elements of a block; a vector holds four times as many as of int64


def _likely(shape: list[Size]) -> int:
    return max(sizes.estimate(sizes.product(shape)), 1)


def _fastest_axis(x: Node, depth: int = 8) -> int:
    """Return the axis along which the elements behind `x` lie side by side in memory, as far as it shows."""
    long_axes = [axis for axis, size in enumerate(x.shape) if size != 1]
    operands = x.inputs if x.op.is_elementwise or x.op.is_view else ()
    source = next((operand for operand in operands if operand.size == x.size), None)
    if source is not None and depth and long_axes:
        if x.op is p.transpose:
            return x.params["axes"].index(_fastest_axis(source, depth - 1))
        theirs = [axis for axis, size in enumerate(source.shape) if size != 1]
        if (x.op.is_elementwise or x.op is p.reshape) and len(theirs) == len(long_axes):
            return long_axes[theirs.index(_fastest_axis(source, depth - 1))]
    return long_axes[-1] if long_axes else 0


def blocked(node: Node) -> Node:
    """Reduce in two steps where one would leave threads idle, or walk down columns out of the cache."""
    if node.op is not p.reduce or must_stay_in_order(node.params["combine"], node.dtype):
        return node
    (x,), axes, fastest = node.inputs, node.params["axes"], _fastest_axis(node.inputs[0])
    if fastest in axes or fastest > axes[-1]:
        return _in_blocks(node)
    columns = p.reduce(p.move_axis(x, fastest, -1), node.params["combine"], [a - (a > fastest) for a in axes])
    return p.move_axis(_in_blocks(columns), -1, fastest)


def _in_blocks(node: Node, may_grow: bool = True) -> Node:
    if node.op is not p.reduce:
        return node
    (x,), combine, axes = node.inputs, node.params["combine"], node.params["axes"]
    lengths = [x.shape[axis] for axis in axes]
    row = _likely(list(x.shape[axes[-1] + 1 :]))
    # A symbolic length may be far larger at a later call, and a needless block costs little.
    is_open_ended = may_grow and not sizes.is_static(lengths) and sizes.is_static(node.shape)
    has_few_tasks = _likely(list(node.shape)) < _ENOUGH_TASKS
    block = max(_BLOCK_ELEMENTS // row, _FEWEST_ROWS_IN_BLOCK)
    if not (has_few_tasks or row > 1) or not (is_open_ended or _likely(lengths) >= 4 * block):
        return node
    split = len(axes) - 1
    while (
        split and _likely(lengths[split:]) < block and (sizes.is_static(lengths[split:]) or not is_open_ended)
    ):
        split -= 1
    count = max(block // _likely(lengths[split + 1 :]), 1)
    is_tally = combine is p.add and x.op is p.cast and x.inputs[0].dtype == BOOL and x.dtype.kind in "iu"
    if is_tally and sizes.bounds(count * sizes.product(lengths[split + 1 :]))[1] <= np.iinfo(_TALLY).max:
        x = p.cast(x.inputs[0], _TALLY)
    partial = p.cast(p.reduce_blocks(x, combine, axes[split:], count), node.dtype)
    return _in_blocks(p.reduce(partial, combine, axes), may_grow=False)
