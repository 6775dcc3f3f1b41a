"""The discrete Fourier transform of the rows of a matrix, at any length, in O(n log n).

A fixed length is split into short factors, each a matrix product (Cooley and Tukey). A factor that does not
split becomes a convolution of a length that does (Bluestein). A symbolic length cannot be factored, so it
goes to `dft`, directly if it is a power of two and by Bluestein's method otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...graph import primitives as p
from ...graph.decompositions.complex import Pair, pack, unpack
from ...graph.node import FLOAT64, INT64, Node, evaluate_constant
from ...graph.sizes import Size

_COMPLEX128 = np.dtype(np.complex128)
_USUAL_FACTOR = 32  # longer ones cost arithmetic, and shorter ones cost passes over memory
_LONGEST_FACTOR = 128
_LONGEST_FRAME = 2048  # for two products, whose matrices grow faster than the length
_LARGEST_TABLE = 1 << 21  # of roots, to keep as a constant; a larger one is computed when the graph runs


def transform(rows: Node) -> Node:
    """Return the forward transform, unscaled, of real or complex rows that are not empty."""
    length = rows.shape[1]
    if isinstance(length, int):
        return _cooley_tukey(rows, length)
    wide, count = p.cast(rows, _COMPLEX128), p.size(length)
    (spectrum,) = p.cond(
        p.equal(count & (count - 1), 0),
        lambda: [_power_of_two(wide)],
        lambda: [_bluestein(wide, next_power_of_two(2 * length - 1), _power_of_two)],
    )
    return p.cast(spectrum, p.complex_dtype(rows.dtype))


def real_transform(rows: Node) -> Node:
    """Return the first `length // 2 + 1` terms of the transform of real rows."""
    length = rows.shape[1]
    if isinstance(length, int) and _USUAL_FACTOR < length <= _LONGEST_FRAME:
        rest = max(factor for factor in range(1, math.isqrt(length) + 1) if length % factor == 0)
        if length // rest <= _LONGEST_FACTOR:
            return _two_products(rows, length // rest, rest)
    return p.slice_axis(transform(rows), 1, 0, length // 2 + 1)


def _two_products(rows: Node, factor: int, rest: int) -> Node:
    """One step of Cooley and Tukey's, with the batch last, and half of the work left out by symmetry.

    Each kept term of the first stage has a matrix of its own for the second, which includes the twiddles.
    """
    batch, length, kept = rows.shape[0], factor * rest, factor // 2 + 1
    frequencies = np.arange(kept)[:, None] + factor * np.arange(rest)
    first = _roots(p.constant(np.outer(np.arange(kept), np.arange(factor))), factor).params["value"]
    second = _roots(p.constant(frequencies[..., None] * np.arange(rest)), length).params["value"]
    sign = np.where(2 * frequencies > length, -1, 1)[..., None]  # such a term stands for its conjugate
    first = np.stack([first.real, first.imag], 1).reshape(2 * kept, factor)
    second = np.block([[second.real, -second.imag], [sign * second.imag, sign * second.real]])

    blocks = p.reshape(p.transpose(rows, (1, 0)), (factor, rest * batch))
    halfway = p.reshape(p.matmul(p.constant(first, rows.dtype), blocks), (kept, 2 * rest, batch))
    terms = p.reshape(p.matmul(p.constant(second, rows.dtype), halfway), (kept * 2 * rest, batch))
    _, slots = np.unique(np.minimum(frequencies, length - frequencies), return_index=True)
    places = slots + slots // rest * rest
    return p.complex_(
        *(p.transpose(p.take(terms, p.constant(places + offset), 0), (1, 0)) for offset in (0, rest))
    )


def backward(rows: Node, forward: Callable[[Node], Node] = transform) -> Node:
    """Return the unscaled inverse. Exchanging the parts, unlike conjugating, makes no negative zeros."""

    def exchanged(z: Node) -> Node:
        return p.complex_(p.imag(z), p.real(z))

    return exchanged(forward(exchanged(p.cast(rows, p.complex_dtype(rows.dtype)))))


def _roots(steps: Node, order: Size) -> Node:
    """`exp(-2j * pi * steps / order)`. The angle is reduced in integers, so it is exact at quarter turns."""
    whole = p.size(order)
    quarters = steps % whole * 4
    turns = (quarters + whole // 2) // whole
    angle = p.cast(quarters - turns * whole, FLOAT64) / p.cast(whole, FLOAT64) * (math.pi / 2)
    cosine, sine = p.cos(angle), p.sin(angle)
    is_odd, is_behind = p.equal(turns & 1, 1), p.equal(turns & 2, 2)
    parts = Pair(p.where(is_odd, 0 - sine, cosine), 0 - p.where(is_odd, cosine, sine))
    return _tabulated(p.complex_(*(p.where(is_behind, 0 - part, part) for part in parts)))


def _tabulated(node: Node) -> Node:
    if not isinstance(node.size, int) or node.size > _LARGEST_TABLE:
        return node
    value = evaluate_constant(node)
    return node if value is None else p.constant(value)


def _root_matrix(height: int, width: int, order: int, like: Node) -> Node:
    steps = p.along(p.iota(height), 0, 2) * p.iota(width)
    return p.cast(_roots(steps, order), p.complex_dtype(like.dtype))


def _product(a: Node, b: Node) -> Node:
    """A complex matrix product, in which a real operand costs half."""
    if a.dtype.kind != "c":
        return p.complex_(p.matmul(a, p.real(b)), p.matmul(a, p.imag(b)))
    if b.dtype.kind != "c":
        return p.complex_(p.matmul(p.real(a), b), p.matmul(p.imag(a), b))
    return p.matmul(a, b)


def _factors(length: int) -> list[int]:
    """Split `length` into factors of about one size. Only the last can be long, if it does not split."""
    candidates = [factor for factor in range(2, _LONGEST_FACTOR + 1) if length % factor == 0]
    if length <= _USUAL_FACTOR or candidates in ([], [length]):
        return [length]
    ideal = math.log(length) / math.ceil(math.log2(length) / math.log2(_USUAL_FACTOR))
    factor = min(candidates, key=lambda factor: (factor == length, abs(math.log(factor) - ideal)))
    return [factor, *_factors(length // factor)]


def _cooley_tukey(rows: Node, length: int) -> Node:
    batch = count = rows.shape[0]
    *leading, last = factors = _factors(length)
    rest = length
    for factor in leading:
        rest //= factor
        blocks = _product(_root_matrix(factor, factor, factor, rows), p.reshape(rows, (count, factor, rest)))
        count = count * factor
        rows = p.reshape(blocks * _root_matrix(factor, rest, factor * rest, rows), (count, rest))
    if last == 1:
        rows = p.cast(rows, p.complex_dtype(rows.dtype))
    elif last <= _LONGEST_FACTOR:
        rows = _product(rows, _root_matrix(last, last, last, rows))
    else:
        rows = _bluestein(p.cast(rows, p.complex_dtype(rows.dtype)), _next_smooth(2 * last - 1), transform)
    # Each stage found one digit of the frequency, the least significant first.
    digits = p.transpose(p.reshape(rows, (batch, *factors)), (0, *range(len(factors), 0, -1)))
    return p.reshape(digits, (batch, length))


def _bluestein(rows: Node, padded: Size, forward: Callable[[Node], Node]) -> Node:
    """As `2 j k = j**2 + k**2 - (k - j)**2`, the transform is a convolution between two chirps."""
    batch, length = rows.shape
    positions, lags = p.iota(length), p.iota(padded)
    chirp = _roots(positions * positions, 2 * length)
    lags = p.minimum(lags, p.size(padded) - lags)
    taps = p.where(lags < p.size(length), p.take(chirp, p.minimum(lags, p.size(length - 1)), 0), 0)
    taps = _tabulated(p.reshape(p.conjugate(taps), (1, padded)))
    response = p.cast(divided(forward(taps), p.cast(p.size(padded), FLOAT64)), rows.dtype)

    chirp = p.cast(chirp, rows.dtype)
    signal = p.concat(rows * chirp, p.full((batch, padded - length), 0, rows.dtype), axis=1)
    return p.slice_axis(backward(forward(signal) * response, forward), 1, 0, length) * chirp


def divided(x: Node, divisor: Node) -> Node:
    """Divide a real or complex `x` by a real scalar."""
    divisor = p.cast(divisor, p.real_dtype(x.dtype))
    return p.complex_(p.real(x) / divisor, p.imag(x) / divisor) if x.dtype.kind == "c" else x / divisor


def _power_of_two(rows: Node) -> Node:
    return p.complex_(*unpack(p.dft(pack(Pair(p.real(rows), p.imag(rows))))))


def next_power_of_two(least: Size) -> Size:
    powers = p.constant(1 << np.arange(63), INT64)
    enough = p.where(powers >= p.size(least), powers, 1 << 62)
    return p.size_from(p.reduce_all(enough, p.minimum))


def _next_smooth(least: int) -> int:
    """Return a number of the form `c * 2**k`, with `c` up to 8, that is at most a quarter above `least`."""
    step = 1 << (least.bit_length() - 3)
    return -(-least // step) * step
