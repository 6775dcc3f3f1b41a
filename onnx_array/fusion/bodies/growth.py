"""Appending in place, which takes amortised constant time for each element."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node, make, primitive
from ...graph.sizes import Shape


@primitive(kinds="", can_fail=False, only="loops")
def resized(x: Node, shape: Shape) -> Node:
    """An array of `shape` whose first elements are those of `x`. The others have no value yet."""
    return make(resized, (x,), x.dtype, shape, shape=shape)


def _is_varying_state(x: Node) -> bool:
    while x.op is p.reshape:
        x = x.inputs[0]
    return x.op in (p.parameter, p.pick, p.update, p.scatter) and sizes.is_computed(x.size)


def appends(concat: Node) -> bool:
    """Whether `concat` adds rows to an array that an earlier step may have added rows to."""
    is_leading = all(size == 1 for size in concat.shape[: concat.params["axis"]])
    return is_leading and _is_varying_state(concat.inputs[0])


def shortened_in_place(y: Node) -> Node:
    """Return `y`, without a copy if it only drops the last rows of such an array."""
    if y.op is not p.slice_ or not _is_varying_state(x := y.inputs[0]):
        return y
    is_prefix = (
        set(y.params["starts"]) == {0} and set(y.params["steps"]) == {1} and y.shape[1:] == x.shape[1:]
    )
    return resized(x, y.shape) if is_prefix else y


def joined_by_writes(parts: Sequence[Node], axis: int, shape: Shape, *, keeps_first: bool) -> Node:
    """Return the concatenation of `parts` as writes into a new array, or into the first part."""
    start = parts[0].shape[axis] if keeps_first else 0
    whole = resized(parts[0] if keeps_first else p.constant(np.empty(0, parts[0].dtype)), shape)
    for part in parts[keeps_first:]:
        part = p.relabelled(part, p.replaced(shape, axis, part.shape[axis]))
        whole = p.update(whole, part, p.replaced([0] * len(shape), axis, start), [1] * len(shape))
        start += part.shape[axis]
    return whole
