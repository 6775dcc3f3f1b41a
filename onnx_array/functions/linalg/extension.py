"""The products whose form in `linalg` differs from that in the main namespace, and chains of matrices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from ...graph import sizes
from ...graph.sizes import to_size
from ...tensors import Tensor
from ...tensors.numbers import require_equal
from ..creation import diagonals
from ..machinery.axes import one_axis
from ..machinery.definition import Array, array_function
from . import products


def diagonal(x: Any, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of the last two axes."""
    return diagonals.diagonal(x, offset, -2, -1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    """The sum along a diagonal of the last two axes."""
    return diagonals.trace(x, offset, -2, -1, dtype)


@array_function
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Tensor:
    """The cross products of vectors of three elements."""
    for x in (x1, x2):
        message = "Both input arrays must be (arrays of) 3-dimensional vectors"
        require_equal(x.shape[one_axis(axis, x.ndim)], 3, message)
    return products.cross(x1, x2, axis=axis)


@array_function(c_order=True)
def outer(x1: Array, x2: Array, /) -> Tensor:
    """The outer product of two vectors."""
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"Input arrays must be one-dimensional, but they have {x1.ndim} and {x2.ndim} axes")
    return products.outer(x1, x2)


def _chain_product(factors: Sequence[Tensor]) -> Tensor:
    """Multiply matrices with the parentheses that need the fewest operations."""
    widths = [sizes.estimate(to_size(size)) for size in (factors[0].shape[0], *(x.shape[1] for x in factors))]

    @functools.cache
    def cheapest_split(start: int, stop: int) -> tuple[int, int]:
        def cost(split: int) -> int:
            parts = cheapest_split(start, split)[0] + cheapest_split(split, stop)[0]
            return parts + widths[start] * widths[split] * widths[stop]

        return min(((cost(split), split) for split in range(start + 1, stop)), default=(0, stop))

    def product(start: int, stop: int) -> Tensor:
        _, split = cheapest_split(start, stop)
        return factors[start] if split == stop else product(start, split) @ product(split, stop)

    return product(0, len(factors))


@array_function(c_order=True)
def multi_dot(arrays: Sequence[Array]) -> Tensor:
    """The product of a chain of matrices, in the fastest order. Its ends may be vectors."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    first, *middle, last = arrays
    if not middle:
        return products.dot(first, last)
    factors = [first[None] if first.ndim == 1 else first, *middle, last[:, None] if last.ndim == 1 else last]
    for x in factors:
        if x.ndim != 2:
            raise LinAlgError(f"{x.ndim}-dimensional array given. Array must be two-dimensional")
    return _chain_product(factors)[tuple(0 if end.ndim == 1 else slice(None) for end in (first, last))]
