"""Gaussian elimination with partial pivoting, and Cholesky's symmetric form of it."""

from __future__ import annotations

from numpy.linalg import LinAlgError

from ....graph import primitives as p
from ....graph.node import BOOL, Node
from . import stacks as s


def _eliminate(a: Node) -> list[Node]:
    """Return U on and above the diagonal, and whether the number of row swaps was odd.

    Columns beyond the square are carried along as right-hand sides.
    """
    rows = s.row_numbers(a)

    def step(k: Node, a: Node, is_odd: Node) -> list[Node]:
        best = p.arg_reduce(p.where(rows >= k, s.magnitude(s.column(a, k)), -1), p.maximum, 1)
        a = s.chosen(a, p.where(p.equal(rows, k), best, p.where(p.equal(rows, best), k, rows)), 1)
        multipliers = s.column(a, k) / s.or_one(s.column(s.row(a, k), k))
        return [p.where(rows > k, a - multipliers * s.row(a, k), a), is_odd ^ p.not_equal(best, k)]

    return s.repeat(a.shape[1], step, [a, s.per_matrix(a, False, BOOL)])


def solve(a: Node, b: Node) -> list[Node]:
    n, rows = a.shape[1], s.row_numbers(a)
    reduced, _ = _eliminate(p.concat(a, b, axis=2))
    u, y = p.slice_axis(reduced, 2, 0, n), p.slice_axis(reduced, 2, n, b.shape[2])

    def substitute(done: Node, x: Node) -> list[Node]:
        k = p.size(n - 1) - done
        solved = s.row(x, k) / s.row(s.column(u, k), k)
        return [p.where(rows < k, x - s.column(u, k) * solved, p.where(p.equal(rows, k), solved, x))]

    (x,) = s.repeat(n, substitute, [y])
    return [
        p.require(x, p.reduce_all(p.not_equal(s.diagonal(u), 0), p.minimum), LinAlgError, "Singular matrix")
    ]


def slogdet(a: Node) -> list[Node]:
    u, is_odd = _eliminate(a)
    pivots = s.diagonal(u)
    sign = p.reduce(p.where(p.equal(pivots, 0), 0, s.phase(pivots)), p.multiply, [2])
    return [p.where(is_odd, -sign, sign) + 0, s.total(p.log(abs(pivots)), 2)]  # adding 0 clears a -0.0


def det(a: Node) -> list[Node]:
    sign, logarithm = slogdet(a)
    return [s.times(sign, p.exp(logarithm))]


def cholesky(a: Node, upper: bool) -> list[Node]:
    if upper:
        return [s.adjoint(*cholesky(s.adjoint(a), upper=False))]
    rows, columns = s.row_numbers(a), s.column_numbers(a)

    def step(k: Node, a: Node, has_failed: Node) -> list[Node]:
        pivot = s.real(s.row(s.column(a, k), k))
        root = p.sqrt(pivot)
        factor = p.where(p.equal(rows, k), p.cast(root, a.dtype), s.over(s.column(a, k), root))
        a = p.where(columns > k, a - factor * s.adjoint(factor), p.where(p.equal(columns, k), factor, a))
        return [a, has_failed | (pivot <= 0)]

    a, has_failed = s.repeat(a.shape[1], step, [a, s.per_matrix(a, False, BOOL)])
    lower = p.where(rows >= columns, a, 0)
    return [p.require(lower, ~has_failed, LinAlgError, "Matrix is not positive definite")]
