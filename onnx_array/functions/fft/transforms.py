"""The functions of `numpy.fft`: their lengths, axes, scaling and dtypes."""

from __future__ import annotations

import functools
import numbers
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT16, FLOAT32, Node
from ...graph.sizes import to_size
from ...tensors import JitTensor, Tensor
from ...tensors.host_arrays import supported
from ...tensors.numbers import require_at_least, smaller, to_dim
from ..machinery.axes import as_int, as_sequence, one_axis
from ..machinery.definition import Array, Axes, Operand, array_function, takes_device
from ..manipulation.shapes import roll
from .routine import along_axis

_DIVISORS = {
    None: (None, "length"),
    "backward": (None, "length"),
    "ortho": ("root", "root"),
    "forward": ("length", None),
}
"""For each `norm`, what the forward transform is divided by, and what the inverse is."""


def _opposite(norm: str | None) -> str | None:
    return {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)


def _length(n: Any, default: Any) -> Any:
    length = to_dim(default) if n is None else as_int(n)
    require_at_least(length, 1, "Invalid number of FFT data points; there must be at least 1.")
    return length


def _along(x: Node, n: Any, axis: int, norm: str | None, *, is_real: bool, is_inverse: bool) -> Node:
    """Transform one axis, after cutting it or padding it with zeros."""
    if is_real and not is_inverse and x.dtype.kind == "c":
        raise TypeError(f"a real transform cannot take {x.dtype}; use fft, or pass the real part")
    axis, takes_half = one_axis(axis, x.ndim), is_real and is_inverse
    length = _length(n, 2 * (x.shape[axis] - 1) if takes_half else x.shape[axis])
    wanted = length // 2 + 1 if takes_half else length
    kept = smaller(x.shape[axis], wanted)
    points = p.cast(x, FLOAT32 if x.dtype == FLOAT16 else np.result_type(x.dtype, 1.0))
    zeros = p.full(p.replaced(x.shape, axis, wanted - kept), 0, points.dtype)
    points = p.concat(p.slice_axis(points, axis, 0, kept), zeros, axis=axis)
    points = p.reshape(points, p.replaced(x.shape, axis, wanted))
    if norm not in _DIVISORS:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    divisor = _DIVISORS[norm][is_inverse]
    result = along_axis(points, axis, to_size(length), is_real, is_inverse, divisor)
    return p.cast(result, FLOAT16) if takes_half and x.dtype == FLOAT16 else result


_fft = functools.partial(_along, is_real=False, is_inverse=False)
_ifft = functools.partial(_along, is_real=False, is_inverse=True)
_rfft = functools.partial(_along, is_real=True, is_inverse=False)
_irfft = functools.partial(_along, is_real=True, is_inverse=True)


def _plan(x: Tensor, s: Any, axes: Any) -> list[tuple[Any, int]]:
    """Return the length and the axis of each transform. None is the default length."""
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    axes = [one_axis(axis, x.ndim) for axis in axes]
    if s is None:
        return [(None, axis) for axis in axes]
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    lengths = [None if length is None else as_int(length) for length in s]
    return [(x.shape[axis] if n is not None and n == -1 else n, axis) for n, axis in zip(lengths, axes)]


def _plan_of_real(x: Tensor, s: Any, axes: Any, inverse: bool) -> list[tuple[Any, int]]:
    """`_plan`, with lengths taken from `x`, as they differ afterwards if an axis is named twice."""
    plan = _plan(x, s, axes)
    if not plan:
        raise IndexError("a real transform needs at least one axis")
    if s is not None:
        return plan
    plan = [(x.shape[axis], axis) for _, axis in plan]
    length, axis = plan[-1]
    return [*plan[:-1], (2 * (length - 1) if inverse else length, axis)]


@array_function
def fft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The discrete Fourier transform along one axis, cut or padded to `n` points."""
    return _fft(x.node, n, axis, norm)


@array_function
def ifft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The inverse of `fft`."""
    return _ifft(x.node, n, axis, norm)


@array_function
def rfft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The `n // 2 + 1` terms of non-negative frequency in the transform of a real signal."""
    return _rfft(x.node, n, axis, norm)


@array_function
def irfft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The inverse of `rfft`: a real signal of `n` points, by default an even number."""
    return _irfft(x.node, n, axis, norm)


@array_function
def hfft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The real transform of the Hermitian signal whose first half is `x`."""
    return _irfft(p.conjugate(x.node), n, axis, _opposite(norm))


@array_function
def ihfft(x: Array, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
    """The inverse of `hfft`."""
    return p.conjugate(_rfft(x.node, n, axis, _opposite(norm)))


@array_function
def fftn(x: Array, /, s: Any = None, axes: Any = None, norm: str | None = None) -> Node:
    """`fft` along several axes, by default all; `s` has their lengths."""
    node = x.node
    for n, axis in reversed(_plan(x, s, axes)):
        node = _fft(node, n, axis, norm)
    return node


@array_function
def ifftn(x: Array, /, s: Any = None, axes: Any = None, norm: str | None = None) -> Node:
    """The inverse of `fftn`."""
    node = x.node
    for n, axis in reversed(_plan(x, s, axes)):
        node = _ifft(node, n, axis, norm)
    return node


@array_function
def rfftn(x: Array, /, s: Any = None, axes: Any = None, norm: str | None = None) -> Node:
    """`rfft` along the last of the axes, and `fft` along the others."""
    *others, last = _plan_of_real(x, s, axes, inverse=False)
    node = _rfft(x.node, *last, norm)
    for n, axis in reversed(others):
        node = _fft(node, n, axis, norm)
    return node


@array_function
def irfftn(x: Array, /, s: Any = None, axes: Any = None, norm: str | None = None) -> Node:
    """The inverse of `rfftn`."""
    *others, last = _plan_of_real(x, s, axes, inverse=True)
    node = x.node
    for n, axis in others:
        node = _ifft(node, n, axis, norm)
    return _irfft(node, *last, norm)


@array_function
def fft2(x: Array, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Tensor:
    """`fftn`, by default along the last two axes."""
    return fftn(x, s, axes, norm)


@array_function
def ifft2(x: Array, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Tensor:
    """The inverse of `fft2`."""
    return ifftn(x, s, axes, norm)


@array_function
def rfft2(x: Array, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Tensor:
    """`rfftn`, by default along the last two axes."""
    return rfftn(x, s, axes, norm)


@array_function
def irfft2(x: Array, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Tensor:
    """The inverse of `rfft2`."""
    return irfftn(x, s, axes, norm)


def _points(n: Any) -> Any:
    if not isinstance(n, numbers.Integral):
        raise ValueError("n should be an integer")
    require_at_least(n, 0, "negative dimensions are not allowed")
    require_at_least(n, 1, "there are no frequencies for 0 points", ZeroDivisionError)
    return to_dim(to_size(n))


def _frequencies(cycles: Node, n: Any, d: Any, dtype: Any) -> Tensor:
    frequencies = JitTensor(cycles) * (1.0 / (n * d))
    if dtype is None:
        return frequencies
    if supported(dtype).kind != "f":
        raise ValueError(f"dtype must be a real floating-point type, not {supported(dtype)}")
    return frequencies.astype(dtype)


@takes_device
@array_function
def fftfreq(n: Any, /, d: Operand = 1.0, *, dtype: Any = None, device: Any = None) -> Tensor:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    n = _points(n)
    terms = p.iota(n)
    return _frequencies(p.where(terms * 2 < p.size(n), terms, terms - p.size(n)), n, d, dtype)


@takes_device
@array_function
def rfftfreq(n: Any, /, d: Operand = 1.0, *, dtype: Any = None, device: Any = None) -> Tensor:
    """The frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    n = _points(n)
    return _frequencies(p.iota(n // 2 + 1), n, d, dtype)


def _rolled_by_half(x: Tensor, axes: Any, direction: int) -> Tensor:
    axes = [one_axis(axis, x.ndim) for axis in as_sequence(range(x.ndim) if axes is None else axes)]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


@array_function(scalar=False)
def fftshift(x: Array, /, axes: Axes = None) -> Tensor:
    """Move the term of frequency 0 to the middle."""
    return _rolled_by_half(x, axes, 1)


@array_function(scalar=False)
def ifftshift(x: Array, /, axes: Axes = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _rolled_by_half(x, axes, -1)
