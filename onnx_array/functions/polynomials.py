"""Polynomials, as arrays of coefficients from the highest power down."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import BOOL, FLOAT16, FLOAT64, INT64, Node
from ..tensors import JitTensor, Tensor
from ..tensors.broadcasting import aligned
from ..tensors.numbers import dim_from, larger, require_at_least, require_equal, to_dim
from ..tensors.promotion import result_dtype, to_node
from .creation.arrays import zeros, zeros_like
from .creation.ranges import arange
from .linalg.factorisations import eigvals
from .linalg.products import outer
from .linalg.rank import least_squares, lstsq
from .linalg.solving import inv
from .machinery.axes import as_shape
from .machinery.definition import Array, Operand, array_function, identity_at_zero
from .manipulation.shapes import concat, flip, ravel
from .mathematics import elementwise as ew
from .mathematics.convolution import convolve
from .sorting import sort
from .statistics.reductions import all, sum

__all__ = [
    "poly", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub", "polyval", "roots",
    "vander",
]  # fmt: skip

_MOST_UNROLLED = 32  # steps of Horner's rule, which fuse into one loop if they are written out
_NEGLIGIBLE_REMAINDER = 1e-8  # NumPy's polydiv uses the absolute tolerance of allclose


def _vector(x: Tensor) -> Tensor:
    if x.ndim > 1:
        raise ValueError("Polynomial must be 1d only.")
    return ravel(x)


def _first_true(mask: Node) -> Node:
    """Return the position of the first true element, or the length if there is none."""
    length = p.size(mask.shape[0])
    return p.minimum(p.reduce_all(p.where(mask, p.iota(mask.shape[0]), length), p.minimum), length)


def _from_first(x: Node, matters: Node) -> Node:
    """Drop the leading coefficients that do not matter, but keep the last in any case."""
    length = to_dim(x.shape[0])
    dropped = p.maximum(p.minimum(_first_true(matters), p.size(length - 1)), 0)
    count = dim_from(p.size(length) - dropped)
    return p.take(x, p.iota(count) + dropped, 0)


@array_function(c_order=True)
def vander(x: Array, N: Any = None, increasing: bool = False) -> Tensor:
    """The matrix whose columns are the first `N` powers of `x`, by default from the highest down."""
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    (width,) = as_shape(x.shape[0] if N is None else N)
    factors = p.where(p.equal(p.iota(width), 0), 1, to_node(x[:, None], np.promote_types(x.dtype, INT64)))
    powers = JitTensor(p.cumulative(factors, p.multiply, 1))
    return powers if increasing else flip(powers, 1)


@array_function
def polyval(coefficients: Array, x: Array, /) -> Any:
    """The polynomial's values at `x`, by Horner's rule."""
    if not coefficients.ndim:
        raise TypeError("iteration over a 0-d array")
    length, value = coefficients.shape[0], zeros_like(x)
    if type(length) is int and length <= _MOST_UNROLLED:
        for coefficient in coefficients:
            value = value * x + coefficient
        return value
    dtype = result_dtype(coefficients, x)
    table = to_node(coefficients, dtype)
    start, points = aligned(p.full(table.shape[1:], 0, dtype), to_node(x, dtype))

    def step(k: Node, total: Node) -> list[Node]:
        return [total * points + p.reshape(p.take(table, k, 0), start.shape)]

    return p.for_loop(length, step, [p.broadcast(start, p.common_shape([start.shape, points.shape]))])[0]


def _of_one_length(*polynomials: Tensor) -> list[Tensor]:
    a, b = (x if x.ndim else ravel(x) for x in polynomials)
    length = larger(a.shape[0], b.shape[0])
    return [concat([zeros((length - x.shape[0], *x.shape[1:]), x.dtype), x]) for x in (a, b)]


@array_function
def polyadd(a1: Array, a2: Array) -> Tensor:
    """The sum of two polynomials."""
    return ew.add(*_of_one_length(a1, a2))


@array_function
def polysub(a1: Array, a2: Array) -> Tensor:
    """The difference of two polynomials."""
    return ew.subtract(*_of_one_length(a1, a2))


def _without_leading_zeros(x: Tensor) -> Tensor:
    padded = concat([zeros(1, x.dtype), _vector(x)]).node  # so that no coefficients at all mean zero
    return JitTensor(_from_first(padded, p.cast(padded, BOOL)))


@array_function
def polymul(a1: Array, a2: Array) -> Node:
    """The product of two polynomials. Leading zeros go first, so its length depends on the values."""
    counts = [_without_leading_zeros(x).size for x in (a1, a2)]
    padded = [concat([zeros(1, x.dtype), _vector(x)]) for x in (a1, a2)]
    whole, length = padded[0].size + padded[1].size - 1, larger(counts[0] + counts[1] - 1, 0)

    def term_by_term() -> list[Node]:
        a, b = (x[x.size - count :] for x, count in zip(padded, counts))
        terms = ravel(outer(a, b)).node
        places = ravel(arange(a.shape[0])[:, None] + arange(b.shape[0]) + (whole - length)).node
        combine = p.maximum if terms.dtype == BOOL else p.add
        return [p.scatter(p.full((whole,), 0, terms.dtype), places, terms, 0, combine)]

    # The leading zeros can stay in a convolution, unless they would meet an infinity.
    is_finite = ew.isfinite(padded[0]).all() & ew.isfinite(padded[1]).all()
    convolution = convolve(*padded).node
    (product,) = p.cond(is_finite.node, lambda: [convolution], term_by_term)
    return JitTensor(product)[whole - length :].node


@array_function
def polydiv(u: Array, v: Array) -> tuple[Node, Node]:
    """The quotient and the remainder, which loses its negligible leading coefficients."""
    dividend, divisor = _vector(u) + 0.0, _vector(v) + 0.0
    for x in (dividend, divisor):
        require_at_least(x.shape[0], 1, "a polynomial must have a coefficient", IndexError)
    dtype, steps = result_dtype(dividend, divisor), dividend.shape[0] - divisor.shape[0] + 1
    scale, subtrahend = to_node(1.0 / divisor[0], dtype), to_node(divisor, dtype)
    quotient, remainder = p.full((larger(steps, 1),), 0, dtype), to_node(dividend, dtype)

    def step(k: Node, quotient: Node, remainder: Node) -> list[Node]:
        digit, places = scale * p.take(remainder, k, 0), p.iota(divisor.shape[0]) + k
        rest = p.take(remainder, places, 0) - digit * subtrahend
        return [
            p.where(p.equal(p.iota(quotient.shape[0]), k), digit, quotient),
            p.scatter(remainder, places, rest, 0),
        ]

    quotient, remainder = p.for_loop(larger(steps, 0), step, [quotient, remainder])
    return quotient, _from_first(remainder, ~(abs(remainder) <= _NEGLIGIBLE_REMAINDER))


@identity_at_zero("m")
@array_function
def polyder(coefficients: Array, /, m: int = 1) -> Tensor:
    """The derivative of order `m`."""
    if int(m) < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(int(m)):
        lower = coefficients[:-1]
        coefficients = lower * (lower.shape[0] - arange(lower.shape[0]))
    return coefficients


@identity_at_zero("m")
@array_function
def polyint(coefficients: Array, /, m: int = 1, k: Array | None = None) -> Tensor:
    """The antiderivative of order `m`, with one integration constant `k` for all steps or one for each."""
    m = int(m)
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    constants = zeros(1) if k is None else _vector(k)
    if m > 1 and constants.shape[0] == 1:
        constants = constants + zeros(m)
    require_at_least(constants.shape[0], m, "k must be a scalar or a rank-1 array of length 1 or >m.")
    for order in range(m):
        length = coefficients.shape[0]
        coefficients = concat([coefficients / (length - arange(length)), constants[order, None]])
    return coefficients


def _monic(points: Node) -> Node:
    length = to_dim(points.shape[0])
    is_leading = p.equal(p.iota(length + 1), 0)

    def step(k: Node, product: Node) -> list[Node]:
        shifted = p.take(product, p.iota(length + 1) - 1, 0)
        return [p.where(is_leading, product, product - p.take(points, k, 0) * shifted)]

    return p.for_loop(length, step, [p.cast(is_leading, points.dtype)])[0]


@array_function
def poly(seq_of_zeros: Array) -> Any:
    """The monic polynomial with the given roots, or the characteristic polynomial of a square matrix.

    It is complex if the argument is, even where conjugate pairs leave no imaginary part.
    """
    x = seq_of_zeros
    if x.ndim > 1:
        complaint = "input must be 1d or non-empty square 2d array."
        if x.ndim > 2:
            raise ValueError(complaint)
        require_equal(x.shape[0], x.shape[1], complaint)
        require_at_least(x.shape[0], 1, complaint)
        return poly(eigvals(x)) if x.dtype.kind == "c" else poly(eigvals(x)).real
    x = ravel(x).astype(FLOAT64 if x.dtype.kind in "biu" or x.dtype == FLOAT16 else x.dtype)
    if x.node.shape == (0,):
        return p.constant(1.0)
    product = _monic(x.node)
    if x.dtype.kind != "c":
        return product
    return p.where(all(sort(x) == sort(ew.conj(x))).node, p.cast(p.real(product), x.dtype), product)


@array_function
def roots(coefficients: Array, /) -> Tensor:
    """The roots, as the eigenvalues of the companion matrix. They are complex even where all are real."""
    if coefficients.ndim > 1:
        raise ValueError("Input must be a rank-1 array.")
    x = ravel(coefficients)
    length, is_nonzero = p.size(x.shape[0]), x.astype(BOOL)
    leading, trailing = _first_true(is_nonzero.node), _first_true(flip(is_nonzero).node)
    degree = dim_from(p.maximum(length - leading - trailing - 1, 0))
    at_origin = dim_from(p.where(leading < length, trailing, 0))

    values, columns = to_node(x, x.dtype if x.dtype.kind in "fc" else FLOAT64), p.iota(degree)
    top = -p.take(values, columns + leading + 1, 0) / p.take(values, columns * 0 + leading, 0)
    rows = p.along(columns, 0, 2)
    companion = p.where(p.equal(rows, 0), top, p.cast(p.equal(rows, columns + 1), values.dtype))
    others = eigvals(JitTensor(companion))
    return concat([others, zeros(at_origin, others.dtype)])


def _weighted(rows: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return rows
    if weights.ndim != 1:
        raise TypeError("expected a 1-d array for weights")
    require_equal(weights.shape[0], rows.shape[0], "expected w and y to have the same length", TypeError)
    return (rows * (weights[:, None] if rows.ndim == 2 else weights)).astype(rows.dtype, casting="same_kind")


@array_function
def polyfit(
    x: Array,
    y: Array,
    deg: int,
    rcond: Operand | None = None,
    full: bool = False,
    w: Array | None = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of degree `deg` that fits the points best in the sense of least squares.

    A poorly conditioned fit gives no warning; `full=True` returns its rank.
    """
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or y.ndim not in (1, 2):
        raise TypeError("expected a 1D vector for x, and a 1D or 2D array for y")
    x, y, count, order = x + 0.0, y + 0.0, x.shape[0], int(deg) + 1
    require_at_least(count, 1, "expected non-empty vector for x", TypeError)
    require_equal(count, y.shape[0], "expected x and y to have same length", TypeError)
    if rcond is None:
        rcond = JitTensor(to_node(count, x.real.dtype)) * np.finfo(x.dtype).eps

    powers = _weighted(vander(x, order), w)
    scale = ew.sqrt(sum(powers * powers, 0))  # columns of one length make the system better conditioned
    powers = powers / scale
    solution, residuals, *details = (lstsq if full else least_squares)(powers, _weighted(y, w), rcond)
    fit = (solution.T / scale).T
    if full:
        return fit, residuals, *details, to_node(rcond)
    if not cov:
        return fit
    covariance = inv(powers.T @ powers) / outer(scale, scale)
    covariance = covariance if y.ndim == 1 else covariance[..., None]
    if cov == "unscaled":
        return fit, covariance
    require_at_least(count, order + 1, "the number of data points must exceed order to scale the covariance")
    return fit, covariance * (residuals / (count - order))
