"""Derivatives of the factorisations, by formula. Every operand is a stack of matrices in double precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...functions.linalg import factorisations, solving
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...tensors import JitTensor
from ..arrays import matrix_transpose, or_zeros, times, total
from ..forward import Derivative, no_derivative
from .reductions import product_of_others
from .routines import TRANSPOSES, formula


def _call(function: Callable[..., Any], *operands: Node, **options: Any) -> list[Node]:
    results = function(*map(JitTensor, operands), **options)
    return [y.node for y in (results if isinstance(results, tuple) else [results])]


def _solve(a: Node, b: Node) -> Node:
    return _call(solving.solve, a, b)[0]


def _product(*factors: Node) -> Node:
    return factors[0] if len(factors) == 1 else p.matmul(_product(*factors[:-1]), factors[-1])


def _adjoint(x: Node) -> Node:
    return p.conjugate(matrix_transpose(x))


def _real(x: Node) -> Node:
    return p.cast(x, p.real_dtype(x.dtype))


def _imaginary(x: Node) -> Node:
    """`x` without its real part."""
    return x - p.cast(_real(x), x.dtype)


def _depth(x: Node) -> Node:
    """How far below the diagonal each element lies."""
    return p.along(p.iota(x.shape[1]), 0, 2) - p.iota(x.shape[2])


def _on_diagonal(x: Node) -> Node:
    return p.where(p.equal(_depth(x), 0), x, 0)


def _column_sums(x: Node) -> Node:
    return p.reduce(x, p.add, [1])


def _diagonal(x: Node) -> Node:
    return p.reshape(_column_sums(_on_diagonal(x)), (x.shape[0], x.shape[2]))


def _row(values: Node, like: Node) -> Node:
    return p.cast(p.reshape(values, (values.shape[0], 1, values.shape[1])), like.dtype)


def _off_diagonal_ratio(x: Node, divisor: Node) -> Node:
    is_diagonal = p.equal(_depth(x), 0)
    return times(x, p.where(is_diagonal, 0, 1 / p.where(is_diagonal, 1, divisor)))


def _over_gaps(x: Node, values: Node) -> Node:
    """`x[i, j] / (values[j] - values[i])`, and 0 on the diagonal."""
    row = _row(values, x)
    return _off_diagonal_ratio(x, row - matrix_transpose(row))


def _hermitian(t: Node, lower: bool) -> Node:
    """The matrix that one triangle of `t` stands for, as NumPy reads only that."""
    strict = p.where(_depth(t) > 0 if lower else _depth(t) < 0, t, 0)
    return strict + _adjoint(strict) + p.cast(_real(_on_diagonal(t)), t.dtype)


def _inner_product(t: Node, weights: Node) -> Node:
    return p.reshape(p.reduce(times(t, weights), p.add, [1, 2]), t.shape[:1])


def _columns(x: Node, start: sizes.Size, stop: sizes.Size) -> Node:
    return p.slice_axis(x, 2, start, stop - start)


def _with_complement(whole: Node, of_leading: Node) -> Node:
    """Extend the tangent of a unitary matrix's leading columns. The rest rotate as little as they can."""
    count, width = of_leading.shape[2], whole.shape[2]
    if count == width:
        return of_leading
    rest = -_product(_columns(whole, 0, count), p.matmul(_adjoint(of_leading), _columns(whole, count, width)))
    return p.concat(of_leading, rest, axis=2)


@formula
def solve(node: Node, of_a: Derivative, of_b: Derivative) -> Sequence[Derivative]:
    residual = total([of_b, None if of_a is None else -p.matmul(of_a, p.pick(node, 0))])
    return [_solve(node.inputs[0], or_zeros(residual, node.inputs[1]))]


def _solve_transposed(node: Node, cotangent: Node) -> Sequence[Derivative]:
    of_b = _solve(matrix_transpose(node.inputs[0]), cotangent)
    return [-p.matmul(of_b, matrix_transpose(p.pick(node, 0))), of_b]


TRANSPOSES["solve"] = _solve_transposed


@formula
def det(node: Node, t: Node) -> Sequence[Derivative]:
    (a,), value = node.inputs, p.reshape(p.pick(node, 0), (t.shape[0], 1, 1))

    def by_singular_values() -> list[Node]:
        u, values, vh = _call(factorisations.svd, a)
        phase = p.reshape(_call(solving.det, p.matmul(u, vh))[0], value.shape)
        return [phase * p.conjugate(p.matmul(u * _row(product_of_others(values, (1,)), u), vh))]

    is_singular = p.reduce_all(p.equal(value, 0), p.maximum)
    (cofactors,) = p.cond(
        is_singular, by_singular_values, lambda: [value * matrix_transpose(_call(solving.inv, a)[0])]
    )
    return [_inner_product(t, cofactors)]


@formula
def slogdet(node: Node, t: Node) -> Sequence[Derivative]:
    trace = _inner_product(t, matrix_transpose(_call(solving.inv, node.inputs[0])[0]))
    return [times(_imaginary(trace), p.pick(node, 0)) if t.dtype.kind == "c" else None, _real(trace)]


@formula
def cholesky(node: Node, t: Node, upper: bool) -> Sequence[Derivative]:
    factor = _adjoint(p.pick(node, 0)) if upper else p.pick(node, 0)
    whitened = _solve(factor, _adjoint(_solve(factor, _hermitian(t, not upper))))
    tangent = p.matmul(factor, p.where(_depth(t) > 0, whitened, 0.5 * _on_diagonal(whitened)))
    return [_adjoint(tangent) if upper else tangent]


@formula
def qr(node: Node, t: Node, mode: str) -> Sequence[Derivative]:
    if mode == "raw":
        raise no_derivative(node, 'qr(mode="raw")')
    q, r = p.picks(node) if mode == "reduced" else _call(factorisations.qr, node.inputs[0])
    count = q.shape[2]
    divided = matrix_transpose(_solve(*(matrix_transpose(_columns(x, 0, count)) for x in (r, t))))
    inside = p.matmul(_adjoint(q), divided)
    below = p.where(_depth(inside) > 0, inside, 0)
    rotation = below - _adjoint(below) + _imaginary(_on_diagonal(inside))
    of_q = p.matmul(q, rotation - inside) + divided
    of_r = p.where(_depth(r) > 0, 0, p.matmul(_adjoint(q), t) - p.matmul(rotation, r))
    if mode == "complete":
        padding = p.full(p.replaced(t.shape, 1, t.shape[1] - count), 0, t.dtype)
        return [_with_complement(p.pick(node, 0), of_q), p.concat(of_r, padding, axis=1)]
    return [of_r] if mode == "r" else [of_q, of_r]


@formula
def eigh(node: Node, t: Node, lower: bool, vectors: bool) -> Sequence[Derivative]:
    triangle = "L" if lower else "U"
    values, v = p.picks(node) if vectors else _call(factorisations.eigh, node.inputs[0], UPLO=triangle)
    projected = _product(_adjoint(v), _hermitian(t, lower), v)
    return [_real(_diagonal(projected)), p.matmul(v, _over_gaps(projected, values))][: len(node.types)]


@formula
def eig(node: Node, t: Node, vectors: bool) -> Sequence[Derivative]:
    values, v = p.picks(node) if vectors else _call(factorisations.eig, node.inputs[0])
    projected = _solve(v, p.matmul(p.cast(t, v.dtype), v))
    of_v = p.matmul(v, _over_gaps(projected, values))
    # Each vector keeps its length 1, and its largest element stays real.
    largest = p.arg_reduce(abs(v), p.maximum, 1)
    stretch = p.real(_column_sums(times(of_v, p.conjugate(v))))
    twist = p.imag(times(p.take_along(of_v, largest, 1), 1 / p.take_along(v, largest, 1)))
    return [_diagonal(projected), of_v - times(p.complex_(stretch, twist), v)][: len(node.types)]


@formula
def svd(node: Node, t: Node, full_matrices: bool, compute_uv: bool) -> Sequence[Derivative]:
    factors = p.picks(node) if compute_uv else _call(factorisations.svd, node.inputs[0], full_matrices=False)
    whole_u, values, whole_v = factors[0], factors[1], _adjoint(factors[2])
    u, v = (_columns(x, 0, values.shape[1]) for x in (whole_u, whole_v))
    projected, row = _product(_adjoint(u), t, v), _row(values, t)
    if not compute_uv:
        return [_real(_diagonal(projected))]
    apart = 0.5 * _over_gaps(projected + _adjoint(projected), values)
    together = 0.5 * _off_diagonal_ratio(projected - _adjoint(projected), row + matrix_transpose(row))
    phase = times(_imaginary(_on_diagonal(projected)), 1 / row)
    of_u, of_v = p.matmul(u, apart + together + phase), p.matmul(v, apart - together)
    if t.shape[1] != values.shape[1]:
        of_u += _outside(u, p.matmul(t, v), row)
    if t.shape[2] != values.shape[1]:
        of_v += _outside(v, p.matmul(_adjoint(t), u), row)
    of_u, of_v = _with_complement(whole_u, of_u), _with_complement(whole_v, of_v)
    return [of_u, _real(_diagonal(projected)), _adjoint(of_v)]


def _outside(basis: Node, x: Node, lengths: Node) -> Node:
    """The part of each column of `x` that is at right angles to `basis`, over its length in `lengths`."""
    return times(x - p.matmul(basis, p.matmul(_adjoint(basis), x)), 1 / lengths)
