"""Francis's double-shift QR iteration, which keeps a real matrix real.

It ends in a triangular matrix but for 2-by-2 blocks on the diagonal. So the real eigenvalues of a real matrix
come out exactly real, and the others in exactly conjugate pairs.
"""

from __future__ import annotations

from typing import NamedTuple

from numpy.linalg import LinAlgError

from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import INT64, Node
from . import stacks as s
from .householder import annihilating

# Counted in sweeps since the last eigenvalue split off; two or three are usual.
_ODD_SHIFT_EVERY, _SETTLE_FOR_NORMWISE_AFTER, _GIVE_UP_AFTER = 10, 40, 300
_MARGIN = 2  # of zeros, so that three rows from any of a matrix's own exist
_ODD_SHIFT = 0.75 + 0.4375**0.5 * 1j  # LAPACK's, which breaks the cycles that permutation matrices fall into


class Block(NamedTuple):
    """The eigenvalues of a 2-by-2 block, of which `second` is the nearer to its last element."""

    first: Node
    second: Node
    first_vector: tuple[Node, Node]


def as_complex(x: Node) -> Node:
    return p.cast(x, p.complex_dtype(x.dtype))


def element(h: Node, i: Node, j: Node) -> Node:
    """`h[i, j]`, for rows of positions that may differ from matrix to matrix."""
    count, rows, columns = h.shape
    positions = i * p.size(columns) + j
    flat = p.reshape(h, (count, 1, rows * columns))
    return p.take_along(flat, p.broadcast(positions, (count, 1, positions.shape[2])), 2)


def block_at(h: Node, top: Node) -> Block:
    a, b, c, d = (element(h, i, j) for i in (top, top + 1) for j in (top, top + 1))
    half_gap = s.times(a - d, p.constant(0.5))
    extent = p.maximum(s.magnitude(half_gap), p.sqrt(s.magnitude(b)) * p.sqrt(s.magnitude(c)))
    scale = p.power(2.0, s.binary_exponent(extent))  # exact, so that a double eigenvalue stays one
    b_is_less = s.magnitude(b) < s.magnitude(c)  # dividing the greater first could overflow
    product = s.over(s.over(p.where(b_is_less, b, c), scale) * p.where(b_is_less, c, b), scale)
    gap = s.over(half_gap, scale)
    discriminant = gap * gap + product
    # The root gets the sign that adds to the gap instead of cancelling it.
    root = p.sqrt(discriminant if s.is_complex(h) else abs(discriminant))
    reach = gap + p.where(s.real(p.conjugate(gap) * root) < 0, -root, root)
    move = s.times(product / s.or_one(reach), scale)
    first, second, reach = a + move, d - move, s.times(reach, scale)
    if not s.is_complex(h):
        is_pair, height = discriminant < 0, root * scale
        upper = p.complex_((a + d) * 0.5, height)
        first = p.where(is_pair, upper, as_complex(first))
        second = p.where(is_pair, p.conjugate(upper), as_complex(second))
        reach = p.where(is_pair, p.complex_(half_gap, height), as_complex(reach))
    return Block(first, second, (reach, as_complex(c)))


def _hessenberg(a: Node, basis: list[Node]) -> list[Node]:
    def step(k: Node, a: Node, *basis: Node) -> list[Node]:
        reflection, _ = annihilating(s.column(a, k), k + 1)
        return list(map(reflection.after, (reflection.inverse.before(a), *basis)))

    a, *basis = s.repeat(sizes.maximum(a.shape[1] - 2, 0), step, [a, *basis])
    return [p.where(s.row_numbers(a) <= s.column_numbers(a) + 1, a, 0), *basis]


def _deflated(h: Node, sweeps: Node) -> Node:
    """Zero the negligible elements below the diagonal, by the criterion of Ahues and Tisseur."""
    j = s.column_numbers(h)
    i = p.minimum(j + 1, p.size(h.shape[1] - 1))
    a, d = element(h, j, j), element(h, i, i)
    below, above, gap, last = map(s.magnitude, (element(h, i, j), element(h, j, i), a - d, d))
    scale = s.or_one(p.maximum(below, above) + p.maximum(gap, last))
    is_small = below <= (s.magnitude(a) + last) * s.EPSILON
    is_harmless = below * (above / scale) <= gap * (last / scale) * s.EPSILON + s.TINY
    floor = p.where(sweeps > _SETTLE_FOR_NORMWISE_AFTER, s.largest(h, *s.MATRIX) * s.EPSILON, s.TINY)
    return p.where(((is_small & is_harmless) | (below <= floor)) & (s.row_numbers(h) > j), 0, h)


def is_coupled_to_previous(h: Node, i: Node) -> Node:
    previous = p.maximum(i - 1, 0)
    return (i > 0) & p.not_equal(element(h, p.maximum(i, 0), previous), 0)


def _window(h: Node) -> tuple[Node, Node]:
    """Return the first and last rows of the lowest unreduced block of three or more, or else zeros."""
    i = s.column_numbers(s.corner(h, 1, h.shape[2] - _MARGIN))
    coupled = is_coupled_to_previous(h, i)
    last = p.reduce(p.where(coupled & is_coupled_to_previous(h, i - 1), i, 0), p.maximum, [2])
    return p.reduce(p.where(~coupled & (i <= last), i, 0), p.maximum, [2]), last


def _shifted_column(h: Node, first: Node, last: Node, sweeps: Node) -> Node:
    """Return the direction of the window's first column in `(h - shift) @ (h - other_shift)`."""
    up_one, up_two = p.maximum(last - 1, 0), p.maximum(last - 2, 0)
    spread = s.magnitude(element(h, last, up_one)) + s.magnitude(element(h, up_one, up_two))
    odd_shift = as_complex(element(h, last, last)) + as_complex(spread) * _ODD_SHIFT
    is_odd = p.equal((sweeps + 1) % _ODD_SHIFT_EVERY, 0)
    shift = p.where(is_odd, odd_shift, block_at(h, up_one).second)
    other_shift = shift if s.is_complex(h) else p.conjugate(shift)

    h00, h01, h10, h11, h21 = (
        as_complex(element(h, first + i, first + j)) for i, j in ((0, 0), (0, 1), (1, 0), (1, 1), (2, 1))
    )
    scale = s.or_one(s.magnitude(h00 - shift) + s.magnitude(h10))
    h10 = s.over(h10, scale)
    head = s.over(h00 - shift, scale) * (h00 - other_shift) + h01 * h10
    column = p.concat(head, h10 * ((h00 - shift) + (h11 - other_shift)), h10 * h21, axis=1)
    return column if s.is_complex(h) else p.real(column)


def _chase_bulge(h: Node, basis: list[Node], first: Node, last: Node, start: Node) -> list[Node]:
    """One sweep: reflect three rows at a time, from each window's first row to its last."""
    offsets = p.reshape(p.iota(3), (1, 3, 1))

    def step(k: Node, h: Node, *basis: Node) -> list[Node]:
        three = p.iota(3) + k

        def replace(a: Node, part: Node, axis: int) -> Node:
            return p.scatter(a, p.broadcast(p.along(three, axis, 3), part.shape), part, axis)

        rows = p.take(h, three, 1)
        bulge = p.where(p.equal(first, k), start, s.column(rows, k - 1))
        in_window = (first <= k) & (k < last) & (offsets + k <= last)
        reflection, _ = annihilating(p.where(in_window, bulge, 0), p.constant(0, INT64))
        is_cleared = (offsets > 0) & (s.column_numbers(h) < k)
        h = replace(h, p.where(is_cleared, 0, reflection.inverse.before(rows)), 1)
        return [k + 1, *(replace(a, reflection.after(p.take(a, three, 2)), 2) for a in (h, *basis))]

    end = p.reduce_all(last, p.maximum)
    begin = p.reduce_all(p.where(last > 0, first, end), p.minimum)
    return p.while_loop(lambda k, *_: k < end, step, [begin, h, *basis])[1:]


def quasi_triangular(a: Node, vectors: bool) -> list[Node]:
    """Return `h`, and with `vectors` the unitary `z`, such that `a == z @ h @ adjoint(z)`.

    Both have a margin of further rows and columns.
    """
    count, n, _ = a.shape
    a = p.concat(a, p.full((count, n, _MARGIN), 0, a.dtype), axis=2)
    a = p.concat(a, p.full((count, _MARGIN, n + _MARGIN), 0, a.dtype), axis=1)
    h, *basis = _hessenberg(a, [s.identities(a, *a.shape[1:])] * vectors)

    def proceed(sweeps: Node, first: Node, last: Node, *_: Node) -> Node:
        return s.anywhere(last > 0) & ~s.anywhere(sweeps > _GIVE_UP_AFTER)

    def sweep(sweeps: Node, first: Node, last: Node, h: Node, *basis: Node) -> list[Node]:
        h, *turned = _chase_bulge(h, list(basis), first, last, _shifted_column(h, first, last, sweeps))
        h = _deflated(h, sweeps)
        first, new_last = _window(h)
        return [p.where(p.equal(new_last, last) & (last > 0), sweeps + 1, 0), first, new_last, h, *turned]

    sweeps = s.per_matrix(h, 0, INT64)
    h = _deflated(h, sweeps)
    _, _, last, h, *basis = p.while_loop(proceed, sweep, [sweeps, *_window(h), h, *basis])
    return [p.require(h, last <= 0, LinAlgError, "Eigenvalues did not converge"), *basis]
