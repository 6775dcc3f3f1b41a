"""Eigenvalues and eigenvectors of any square matrix, by the stages of LAPACK's geev."""

from __future__ import annotations

from numpy.linalg import LinAlgError

from ....graph import primitives as p
from ....graph.node import Node
from . import balancing
from . import stacks as s
from .schur import as_complex, block_at, element, is_coupled_to_previous, quasi_triangular

_LEEWAY = 1000 - 2 * balancing.LARGEST_EXPONENT  # as much of the exponent's range as balancing leaves over


def _split_blocks(h: Node, i: Node) -> tuple[Node, Node]:
    """Return the eigenvalues at positions `i` of `h`, and the rotations that make its blocks triangular."""
    opens, closes = is_coupled_to_previous(h, i + 1), is_coupled_to_previous(h, i)
    block = block_at(h, p.where(closes, i - 1, i))
    values = p.where(opens, block.first, p.where(closes, block.second, as_complex(element(h, i, i))))
    length = s.norm(p.concat(*block.first_vector, axis=1), 1)
    cosine, sine = (s.over(part, length) for part in block.first_vector)
    offsets = s.transposed(i) - i
    own = p.where(opens, cosine, p.where(closes, p.conjugate(cosine), 1))
    beside = p.where(
        opens & p.equal(offsets, 1), sine, p.where(closes & p.equal(offsets, -1), -p.conjugate(sine), 0)
    )
    return values, p.where(p.equal(offsets, 0), own, beside)


def _triangular_eigenvectors(t: Node, values: Node) -> Node:
    """Substitute backwards for all columns at once."""
    rows, columns, n = s.row_numbers(t), s.column_numbers(t), t.shape[1]
    t, scale = s.normalised(s.upper_triangle(t))
    values = s.over(values, scale)
    least_gap = p.maximum(s.magnitude(values) * s.EPSILON, s.TINY)  # stands in where eigenvalues coincide

    def step(done: Node, x: Node) -> list[Node]:
        k = p.size(n - 1) - done
        gap = values - s.column(values, k)
        solved = p.matmul(s.row(t, k), x) / p.where(s.magnitude(gap) < least_gap, as_complex(-least_gap), gap)
        solved = p.where(columns > k, solved, s.row(x, k))
        return [s.over(p.where(p.equal(rows, k), solved, x), p.maximum(s.magnitude(solved), 1))]

    return s.repeat(n, step, [s.identities(t, n, n)])[0]


def _standardised(vectors: Node, values: Node, of_real_matrix: bool) -> Node:
    """Give the columns length 1 and, unless they are real, a real largest element."""
    vectors = s.over(vectors, s.largest(vectors, 1))
    peak = p.arg_reduce(s.squared_modulus(vectors), p.maximum, 1)
    turned = vectors * p.conjugate(s.phase(p.take_along(vectors, peak, 1)))
    turned = p.where(p.equal(s.row_numbers(vectors), peak), as_complex(p.real(turned)), turned)
    if of_real_matrix:
        previous, height = p.take(turned, p.iota(turned.shape[2]) - 1, 2), p.imag(values)
        turned = p.where(
            height > 0, turned, p.where(height < 0, p.conjugate(previous), as_complex(p.real(vectors)))
        )
    return s.over(turned, s.norm(turned, 1))


def eig(a: Node, vectors: bool) -> list[Node]:
    n = a.shape[1]
    if n == 0:
        return [as_complex(s.diagonal(a)), *[as_complex(a)] * vectors]
    is_finite = s.is_finite(a)
    a = p.require(p.where(is_finite, a, 0), is_finite, LinAlgError, "Array must not contain infs or NaNs")
    a, scale = s.normalised(a, _LEEWAY)
    order, in_core = balancing.isolating_order(a)
    core, row_scales = balancing.balanced(s.chosen(s.chosen(a, order, 1), s.transposed(order), 2), in_core)
    h, *basis = quasi_triangular(core, vectors)
    values, rotations = _split_blocks(h, s.column_numbers(a))
    if not vectors:
        return [s.times(values, scale)]
    h, z = (as_complex(s.corner(x, n, n)) for x in (h, *basis))
    x = _triangular_eigenvectors(p.matmul(p.matmul(s.adjoint(rotations), h), rotations), values)
    x = s.chosen(s.times(p.matmul(p.matmul(z, rotations), x), row_scales), p.argsort(order, 1), 1)
    return [s.times(values, scale), _standardised(x, values, not s.is_complex(a))]
