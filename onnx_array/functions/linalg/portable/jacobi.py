"""Jacobi's methods for Hermitian eigenproblems and singular values.

Step `k` of a sweep rotates every pair of rows `i` and `j` with `i + j == k` modulo `n` at once, so `n` steps
meet each pair once, whether `n` is even or odd (Luk and Park's modulus ordering).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from numpy.linalg import LinAlgError

from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import FLOAT64, INT64, Node
from . import stacks as s
from .householder import qr

_MOST_SWEEPS = 100  # about ten are usual


def _matters(coupling: Node, diagonal_product: Node, tolerance: Any) -> Node:
    return s.squared_modulus(coupling) > abs(diagonal_product) * (tolerance * tolerance) + s.TINY


class _Rotations:
    """The rotations that zero `coupling[i]`, the element `[i, partners[i]]` of a Hermitian matrix."""

    def __init__(self, diagonal: Node, coupling: Node, partners: Node) -> None:
        self._partners = partners
        rows, partner_rows = s.row_numbers(diagonal), p.along(partners, 1, 3)
        leads, other = rows < partner_rows, p.take(diagonal, partners, 1)
        # Both rows of a pair must see the very same coupling, or their rotation is not unitary.
        coupling = p.where(leads, coupling, p.conjugate(p.take(coupling, partners, 1)))
        turns = _matters(coupling, diagonal * other, s.EPSILON) & p.not_equal(rows, partner_rows)
        half_gap = (diagonal - other) * 0.5
        radius = p.sqrt(half_gap * half_gap + s.squared_modulus(coupling))
        is_upper = (half_gap > 0) | (p.equal(half_gap, 0) & leads)
        tangent = p.where(turns, s.over(coupling, half_gap + p.where(is_upper, radius, -radius)), 0)
        secant = p.sqrt(1 + s.squared_modulus(tangent))
        self._sine = s.over(tangent, secant)
        self._versine = s.squared_modulus(tangent) / (secant * (secant + 1))  # 1 - cosine, to full precision
        self.diagonal = diagonal + s.real(p.conjugate(coupling) * tangent)

    def __call__(self, a: Node) -> Node:
        return a + (self._sine * p.take(a, self._partners, 1) - s.times(a, self._versine))


def _sweep(
    step: p.Body, hermitian_of: Callable[..., tuple[Node, Node]], state: list[Node]
) -> tuple[list[Node], Node]:
    """Apply `step(partners, *state)` until a matrix is diagonal. Return the last state, and whether it is.

    `hermitian_of(*state)` gives that matrix, as its diagonal and the rest.
    """
    n = state[0].shape[1]
    if n == 0:
        return state, p.constant(True)
    tolerance = (4 + p.sqrt(p.cast(p.size(n), FLOAT64))) * s.EPSILON  # above the noise of an inner product

    def is_coupled(*state: Node) -> Node:
        diagonal, rest = hermitian_of(*state)
        return s.anywhere(_matters(rest, diagonal * s.transposed(diagonal), tolerance))

    def paired_step(k: Node, *state: Node) -> Any:
        return step((k + p.size(n) - p.iota(n)) % p.size(n), *state)

    _, *state = p.while_loop(
        lambda sweeps, *state: (sweeps < _MOST_SWEEPS) & is_coupled(*state),
        lambda sweeps, *state: [sweeps + 1, *p.for_loop(n, paired_step, state)],
        [p.constant(0, INT64), *state],
    )
    return state, ~is_coupled(*state)


def _off_diagonal(a: Node) -> Node:
    return p.where(p.equal(s.row_numbers(a), s.column_numbers(a)), 0, a)


def eigh(a: Node, lower: bool, vectors: bool) -> list[Node]:
    rows, columns, n = s.row_numbers(a), s.column_numbers(a), a.shape[1]
    a = p.where(rows > columns if lower else rows < columns, a, s.adjoint(a))
    a = p.where(p.equal(rows, columns), p.cast(s.real(a), a.dtype), a)
    is_finite = s.is_finite(a)
    a, scale = s.normalised(a)

    def step(partners: Node, diagonal: Node, rest: Node, *basis: Node) -> list[Node]:
        partner_rows = p.along(partners, 1, 3)
        coupling = p.take_along(rest, p.broadcast(partner_rows, diagonal.shape), 2)
        rotate = _Rotations(diagonal, coupling, partners)
        in_block = p.equal(columns, rows) | p.equal(columns, partner_rows)
        return [rotate.diagonal, p.where(in_block, 0, rotate(s.adjoint(rotate(rest)))), *map(rotate, basis)]

    start = [s.transposed(s.real(s.diagonal(a))), _off_diagonal(a), *[s.identities(a, n, n)] * vectors]
    (values, _, *basis), converged = _sweep(step, lambda diagonal, rest, *_: (diagonal, rest), start)
    ok = converged & ~s.anywhere(~is_finite)
    order = p.argsort(p.require(values, ok, LinAlgError, "Eigenvalues did not converge"), 1)
    return [s.chosen(values, order, 1) * scale, *(s.adjoint(s.chosen(v, order, 1)) for v in basis)]


def _orthogonalise_rows(x: Node, vectors: bool) -> tuple[list[Node], Node]:
    """Hestenes' one-sided method: diagonalise `x @ adjoint(x)` without ever squaring the condition number."""

    def squared_lengths(x: Node) -> Node:
        return s.total(s.squared_modulus(x), 2)

    def step(partners: Node, x: Node, *basis: Node) -> list[Node]:
        rotate = _Rotations(squared_lengths(x), s.total(x * p.conjugate(p.take(x, partners, 1)), 2), partners)
        return [rotate(x), *map(rotate, basis)]

    def gram(x: Node, *_: Node) -> tuple[Node, Node]:
        return squared_lengths(x), _off_diagonal(p.matmul(x, s.adjoint(x)))

    return _sweep(step, gram, [x, *[s.identities(x, *x.shape[1:])] * vectors])


def _with_turned_columns(q: Node, turn: Node) -> Node:
    """Multiply the leading columns of `q` by the square matrix `turn`."""
    k = turn.shape[1]
    others = p.slice_axis(q, 2, k, q.shape[2] - k)
    return p.concat(p.matmul(p.slice_axis(q, 2, 0, k), turn), others, axis=2)


def svd(a: Node, full_matrices: bool, compute_uv: bool) -> list[Node]:
    has_nan, is_finite = s.anywhere(p.isnan(a)), s.is_finite(a)
    a, scale = s.normalised(p.where(is_finite, a, 0))

    # Two QR factorisations leave a square core, whichever side of `a` is longer, and make the sweeps fewer.
    k, mode = sizes.minimum(*a.shape[1:]), "complete" if full_matrices else "reduced"
    left, trapezoid = qr(a, mode)
    right, core = qr(s.adjoint(s.corner(trapezoid, k, a.shape[2])), mode)
    (x, *basis), converged = _orthogonalise_rows(s.corner(core, k, k), compute_uv)

    lengths = p.require(s.norm(x, 2), converged & ~has_nan, LinAlgError, "SVD did not converge")
    order = p.argsort(-lengths, 1)
    values = p.where(is_finite, s.chosen(lengths, order, 1) * scale, math.nan)
    if not compute_uv:
        return [values]
    # Dividing by the lengths would fail for rows that are zero or mere noise; QR completes the basis instead.
    directions, r = qr(s.adjoint(s.chosen(x, order, 1)), "reduced")
    u = _with_turned_columns(left, directions * s.phase(s.diagonal(r)))
    v = _with_turned_columns(right, s.adjoint(s.chosen(basis[0], order, 1)))
    return [p.where(is_finite, u, math.nan), values, p.where(is_finite, s.adjoint(v), math.nan)]
