"""Element-wise functions of integers."""

from __future__ import annotations

import numpy as np

from ...graph import primitives as p
from ...graph.node import BOOL, Node
from ..machinery import kernels
from ..machinery.ufunc import Ufunc

__all__ = ["bitwise_count", "gcd", "lcm"]


def _magnitude(x: Node) -> Node:
    """Unsigned, so that the most negative integer has one too."""
    return p.cast(abs(x), f"u{x.dtype.itemsize}") if x.dtype.kind == "i" else x


def _euclid(a: Node, b: Node) -> Node:
    shape = p.common_shape([a.shape, b.shape])
    a, b = p.broadcast(a, shape), p.broadcast(b, shape)
    return kernels.run(_common_divisors, [a, b], a.type)[0]


@kernels.with_kernel("gcd")
def _common_divisors(*state: Node) -> list[Node]:
    def step(a: Node, b: Node) -> list[Node]:
        return [p.where(p.equal(b, 0), a, b), a % b]  # the remainder by 0 is 0, so a finished pair stays

    return p.while_loop(lambda _, b: p.reduce_all(p.cast(b, BOOL), p.maximum), step, state)[:1]


def _gcd(a: Node, b: Node) -> Node:
    return p.cast(_euclid(_magnitude(a), _magnitude(b)), a.dtype)


def _lcm(a: Node, b: Node) -> Node:
    m, n = _magnitude(a), _magnitude(b)
    return p.cast(m // _euclid(m, n) * n, a.dtype)


def _bitwise_count(x: Node) -> Node:
    """Add neighbouring fields of 1, 2, 4, ... bits, until one field is the whole word."""
    counts, width = _magnitude(x), 8 * x.dtype.itemsize
    for field in (1 << level for level in range(width.bit_length() - 1)):
        every_other = (2**width - 1) // (2**field + 1)
        counts = (counts & every_other) + ((counts >> field) & every_other)
    return p.cast(counts, np.uint8)


gcd = Ufunc(np.gcd, _gcd)
lcm = Ufunc(np.lcm, _lcm)
bitwise_count = Ufunc(np.bitwise_count, _bitwise_count)
