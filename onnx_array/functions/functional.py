"""Applying a user's function along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..graph import primitives as p
from ..graph.node import Node
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import require_at_least
from ..tensors.promotion import to_node
from ..tensors.scope import Scope, current_scope
from .creation.arrays import asarray
from .machinery.axes import as_sequence, one_axis
from .machinery.definition import as_tensor
from .manipulation.shapes import broadcast_to, expand_dims, moveaxis, reshape, stack

__all__ = ["apply_along_axis", "apply_over_axes"]


def _map_rows(function: Callable[[Tensor], Any], rows: Tensor) -> Tensor:
    if current_scope() is None:
        results = [asarray(function(row), copy=True) for row in rows]
        return stack(results, dtype=results[0].dtype, casting="unsafe")
    table = rows.node

    def step(index: Node) -> list[Node]:
        with Scope(nested=True):
            row = JitTensor(p.take(table, index, 0))
            return [to_node(function(broadcast_to(row, row.shape)))]  # read-only, as a write would be lost

    return JitTensor(p.for_loop(rows.shape[0], step, [])[0])


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Replace each vector along an axis by `func1d` of it. A trace records the function once, in a loop."""
    arr = as_tensor(arr)
    axis = one_axis(axis, arr.ndim)
    *others, length = (lanes := moveaxis(arr, axis, -1)).shape
    require_at_least(math.prod(others), 1, "Cannot apply_along_axis when any iteration dimensions are 0")
    results = _map_rows(lambda row: func1d(row, *args, **kwargs), reshape(lanes, (math.prod(others), length)))
    added = results.ndim - 1
    return moveaxis(
        reshape(results, (*others, *results.shape[1:])), range(-added, 0), range(axis, axis + added)
    )


def apply_over_axes(func: Callable[[Tensor, int], Any], a: Any, axes: Any) -> Tensor:
    """Apply `func(a, axis)` for each axis in turn, putting back an axis that it removes."""
    x = asarray(a)
    for axis in (one_axis(axis, x.ndim) for axis in as_sequence(axes)):
        result = asarray(func(x, axis))
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        x = result if result.ndim == x.ndim else expand_dims(result, axis)
    return x
