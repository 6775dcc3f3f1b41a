"""Exact similarities that make a matrix's eigenvalues easier to find (Parlett and Reinsch)."""

from __future__ import annotations

from ....graph import primitives as p
from ....graph.node import BOOL, FLOAT64, INT64, Node
from . import stacks as s

LARGEST_EXPONENT = 300
_MOST_SWEEPS = 100  # stopping early costs nothing but balance
_WORTHWHILE = 0.95


def isolating_order(a: Node) -> tuple[Node, Node]:
    """Return the order of rows and columns that makes `a` as nearly upper triangular as peeling can.

    Also return which of the new rows form the core that is left; the others have eigenvalues on the diagonal.
    """
    n = a.shape[1]
    links = p.not_equal(a, 0) & p.not_equal(s.row_numbers(a), s.column_numbers(a))

    def peel(_: Node, depth: Node, places: Node) -> list[Node]:
        in_core = p.equal(places, 0)
        core_links = links & in_core & s.transposed(in_core)
        sinks = in_core & ~p.reduce(core_links, p.maximum, [2])
        rises = in_core & ~s.transposed(p.reduce(core_links, p.maximum, [1]))
        return [s.anywhere(sinks | rises), depth - 1, p.where(sinks, depth, p.where(rises, -depth, places))]

    start = [p.constant(True), p.size(n + 1), p.full((a.shape[0], n, 1), 0, INT64)]
    *_, places = p.while_loop(lambda changed, *_: changed, peel, start)
    order = p.argsort(places, 1)
    return order, p.equal(s.chosen(places, order, 1), 0)


def balanced(a: Node, in_core: Node) -> tuple[Node, Node]:
    """Return `a * d.T / d`, whose core has rows and columns of like norms, and the powers of two `d`."""
    rows = s.row_numbers(a)

    def step(k: Node, a: Node, exponents: Node, changed: Node) -> list[Node]:
        down = s.norm(p.where(in_core, s.column(a, k), 0), 1)
        across = s.norm(p.where(s.transposed(in_core), s.row(a, k), 0), 2)
        before = s.row(exponents, k)
        wanted = before + s.binary_exponent(p.sqrt(across) / p.sqrt(s.or_one(down)))
        after = p.clamp(wanted, -LARGEST_EXPONENT, LARGEST_EXPONENT)
        factor = p.power(2.0, after - before)
        helps = down * factor + across / factor < (down + across) * _WORTHWHILE
        helps &= s.row(in_core, k) & (p.minimum(down, across) > 0)
        moves = helps & p.equal(rows, k)
        factors = p.where(moves, factor, 1)
        a = s.times(a, s.transposed(factors) / factors)
        return [a, p.where(moves, after, exponents), changed | s.anywhere(helps)]

    def sweep(sweeps: Node, a: Node, exponents: Node, _: Node) -> list[Node]:
        return [sweeps + 1, *s.repeat(a.shape[1], step, [a, exponents, p.constant(False)])]

    start = [p.constant(0, INT64), a, p.full(in_core.shape, 0, FLOAT64), p.constant(True, BOOL)]
    _, a, exponents, _ = p.while_loop(
        lambda sweeps, *state: (sweeps < _MOST_SWEEPS) & state[-1], sweep, start
    )
    return a, p.power(2.0, exponents)
