"""A transform along one axis as a node, which is pocketfft here and a portable algorithm in a model."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, ArrayType, Node
from ...graph.sizes import Size
from ..machinery import kernels
from .algorithms import backward, divided, real_transform, transform


def along_axis(
    x: Node, axis: int, length: Size, is_real: bool, is_inverse: bool, divisor: str | None
) -> Node:
    """Transform `length` points, and divide by the "length", by its "root" or by nothing.

    A real signal's spectrum has `length // 2 + 1` terms. `x` has just as many elements as it needs.
    """
    real, complex_ = p.real_dtype(x.dtype), p.complex_dtype(x.dtype)
    signal = ArrayType(real if is_real else complex_, p.replaced(x.shape, axis, length))
    spectrum = ArrayType(complex_, p.replaced(x.shape, axis, length // 2 + 1 if is_real else length))
    given, result = (spectrum, signal) if is_inverse else (signal, spectrum)
    options = {
        "axis": axis,
        "length": length,
        "is_real": is_real,
        "is_inverse": is_inverse,
        "divisor": divisor,
    }
    return kernels.run(_transform, [p.cast(x, given.dtype)], result, **options)[0]


def _with_real_ends(half: Node, length: Size) -> Node:
    """The terms of frequency 0 and `length / 2` in the spectrum of a real signal are real."""
    doubled = p.iota(half.shape[1]) * 2
    is_real = p.equal(doubled, 0) | p.equal(doubled, p.size(length))
    return p.complex_(p.real(half), p.where(is_real, 0, p.imag(half)))


@kernels.with_kernel("fft")
def _transform(
    x: Node, axis: int, length: Size, is_real: bool, is_inverse: bool, divisor: str | None
) -> list[Node]:
    if x.op is p.cast and x.inputs[0].dtype == p.real_dtype(x.dtype):
        (x,) = x.inputs  # a real operand costs half
    others = p.replaced(x.shape, axis)
    rows = p.reshape(p.move_axis(x, axis, -1), (sizes.product(others), x.shape[axis]))
    if is_real and is_inverse:
        half = _with_real_ends(p.cast(rows, p.complex_dtype(x.dtype)), length)
        mirrored = sizes.ramp(length - half.shape[1])
        spectrum = p.concat(half, p.conjugate(p.slice_axis(half, 1, mirrored, mirrored, -1)), axis=1)
        rows = p.real(backward(p.reshape(spectrum, (half.shape[0], length))))
    elif is_real:
        rows = _with_real_ends(real_transform(rows), length)
    else:
        rows = backward(rows) if is_inverse else transform(rows)
    if divisor:
        count = p.cast(p.size(length), FLOAT64)
        rows = divided(rows, p.sqrt(count) if divisor == "root" else count)
    return [p.move_axis(p.reshape(rows, (*others, rows.shape[1])), -1, axis)]
