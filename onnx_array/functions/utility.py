"""Differences."""

from __future__ import annotations

from ..graph import primitives as p
from ..tensors import Tensor
from .axes import one_axis
from .definition import Array, array_function
from .manipulation import broadcast_to, concat

__all__ = ["diff"]


@array_function
def diff(
    x: Array, /, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None
) -> Tensor:
    """The `n`-th differences between neighbours along an axis."""
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if n == 0:
        return x
    if not x.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = one_axis(axis, x.ndim)
    edge = p.replaced(x.shape, axis, 1)
    x = concat(
        [
            part if part.ndim else broadcast_to(part, edge)
            for part in (prepend, x, append)
            if part is not None
        ],
        axis,
    )
    before = (slice(None),) * axis
    for _ in range(n):
        later, earlier = x[*before, 1:], x[*before, :-1]
        x = later != earlier if x.dtype == bool else later - earlier
    return x
