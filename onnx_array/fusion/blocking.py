"""Reducing in blocks, which gives threads their share and keeps columns in the cache."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node, make, primitive
from ..graph.sizes import Size

_BLOCK_ELEMENTS = 1 << 14  # with its neighbours along the kept axes, a block stays in the cache
_FEWEST_ROWS_IN_BLOCK = 32  # keeps the partial results to a few percent of the data
_ENOUGH_TASKS = 32


@primitive()
def reduce_blocks(x: Node, combine: str, axes: tuple[int, ...], block: int) -> Node:
    """Like `reduce`, but along the first of `axes` only within each run of `block` elements."""
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    shape[axes[0]] = (x.shape[axes[0]] + block - 1) // block
    return make("reduce_blocks", (x,), x.dtype, tuple(shape), combine=combine, axes=axes, block=block)


def must_stay_in_order(combine: str, dtype: np.dtype) -> bool:
    """A float product overflows or not according to its order, and NumPy's is sequential."""
    return combine == "multiply" and dtype.kind == "f"


def _likely(shape: list[Size]) -> int:
    return max(sizes.estimate(sizes.product(shape)), 1)


def blocked(node: Node, may_grow: bool = True) -> Node:
    """Reduce in two steps where one would leave threads idle, or walk down columns out of the cache."""
    if node.op != "reduce" or must_stay_in_order(node.params["combine"], node.dtype):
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
    partial = reduce_blocks(x, combine, axes[split:], max(block // _likely(lengths[split + 1 :]), 1))
    return blocked(p.reduce(partial, combine, axes), may_grow=False)
