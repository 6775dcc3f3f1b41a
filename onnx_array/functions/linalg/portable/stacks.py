"""The vocabulary of the algorithms. Vectors and scalars keep all three axes, and so broadcast as written."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import FLOAT64, Node

EPSILON = float(np.finfo(FLOAT64).eps)
TINY = float(np.finfo(FLOAT64).smallest_normal) / EPSILON
"""The smallest divisor that leaves room for a sum of quotients."""

MATRIX = (1, 2)


def is_complex(z: Node) -> bool:
    return z.dtype.kind == "c"


def on_parts(build: Callable[[Node], Node], z: Node) -> Node:
    return p.complex_(build(p.real(z)), build(p.imag(z))) if is_complex(z) else build(z)


def times(z: Node, real_factor: Node) -> Node:
    return on_parts(lambda part: part * real_factor, z)


def over(z: Node, real_divisor: Node) -> Node:
    return on_parts(lambda part: part / real_divisor, z)


def real(z: Node) -> Node:
    return p.real(z) if is_complex(z) else z


def squared_modulus(z: Node) -> Node:
    return p.real(z) * p.real(z) + p.imag(z) * p.imag(z) if is_complex(z) else z * z


def magnitude(z: Node) -> Node:
    """A cheap stand-in for the modulus, which it is within a factor of 1.5 of."""
    return p.maximum(abs(p.real(z)), abs(p.imag(z))) if is_complex(z) else abs(z)


def or_one(z: Node) -> Node:
    """`z`, made safe to divide by."""
    return p.where(p.equal(z, 0), 1, z)


def phase(z: Node) -> Node:
    """`z / abs(z)`, and 1 at 0."""
    z = or_one(z)
    if not is_complex(z):
        return p.sign(z)
    z = over(z, magnitude(z))
    return over(z, p.sqrt(squared_modulus(z)))


def total(x: Node, *axes: int) -> Node:
    return p.reduce(x, p.add, axes)


def largest(z: Node, *axes: int) -> Node:
    return p.maximum(p.reduce(magnitude(z), p.maximum, axes), 0)


def norm(z: Node, *axes: int) -> Node:
    """The Euclidean norm, which neither overflows nor underflows on the way."""
    scale = or_one(largest(z, *axes))
    return p.sqrt(total(squared_modulus(over(z, scale)), *axes)) * scale


def binary_exponent(x: Node) -> Node:
    """The whole number nearest to log2(x), held to where both 2**e and 2**-e are normal."""
    return p.clamp(p.rint(p.log(x) * (1 / math.log(2))), -1022, 1022)


def normalised(a: Node, leeway: int = 0) -> tuple[Node, Node]:
    """Split into matrices whose largest element is within about 2**leeway of 1, and powers of two."""
    exponent = binary_exponent(largest(a, *MATRIX))
    scale = p.power(2.0, exponent - p.clamp(exponent, -leeway, leeway) if leeway else exponent)
    return over(a, scale), scale


def is_finite(a: Node) -> Node:
    return p.reduce(magnitude(a) < math.inf, p.minimum, MATRIX)


def anywhere(mask: Node) -> Node:
    return p.reduce_all(mask, p.maximum)


def transposed(a: Node) -> Node:
    return p.transpose(a, (0, 2, 1))


def adjoint(a: Node) -> Node:
    return p.conjugate(transposed(a))


def row_numbers(a: Node) -> Node:
    return p.reshape(p.iota(a.shape[1]), (1, a.shape[1], 1))


def column_numbers(a: Node) -> Node:
    return p.reshape(p.iota(a.shape[2]), (1, 1, a.shape[2]))


def row(a: Node, index: Node) -> Node:
    return p.take(a, p.reshape(index, (1,)), 1)


def column(a: Node, index: Node) -> Node:
    return p.take(a, p.reshape(index, (1,)), 2)


def chosen(a: Node, indices: Node, axis: int) -> Node:
    """Rows (axis 1) or columns (axis 2), which may be other ones in each matrix."""
    return p.take_along(a, p.broadcast(indices, p.replaced(a.shape, axis, indices.shape[axis])), axis)


def corner(a: Node, rows: Any, columns: Any) -> Node:
    return p.slice_(a, (0, 0, 0), (1, 1, 1), (a.shape[0], rows, columns))


def diagonal(a: Node) -> Node:
    """The main diagonals, as rows."""
    count, rows, columns = a.shape
    positions = p.iota(sizes.minimum(rows, columns)) * p.size(columns + 1)
    return p.take(p.reshape(a, (count, 1, rows * columns)), positions, 2)


def upper_triangle(a: Node) -> Node:
    return p.where(row_numbers(a) <= column_numbers(a), a, 0)


def identities(like: Node, rows: Any, columns: Any) -> Node:
    ones = p.equal(p.along(p.iota(rows), 0, 2), p.iota(columns))
    return p.broadcast(p.cast(ones, like.dtype), (like.shape[0], rows, columns))


def per_matrix(like: Node, value: Any, dtype: Any) -> Node:
    return p.full((like.shape[0], 1, 1), value, dtype)


def repeat(count: sizes.Size, step: p.Body, state: Sequence[Node]) -> list[Node]:
    """`for_loop`, without tracing a step that could only index empty matrices."""
    return list(state) if count == 0 else p.for_loop(count, step, state)
