"""The convolutions and correlations of `scipy.signal`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import sizes
from ...graph.node import BOOL, FLOAT32, FLOAT64, INT64
from ...graph.sizes import to_size
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import larger, require_at_least, smaller, to_dim
from ...tensors.promotion import result_dtype
from ..fft import transforms
from ..fft.algorithms import next_power_of_two
from ..machinery.axes import some_axes
from ..machinery.definition import Array, Operand, array_function
from ..manipulation.padding import pad
from ..manipulation.shapes import flip
from ..mathematics import convolution
from ..mathematics import elementwise as ew
from .stencils import MOST_UNROLLED_TAPS, shifted, weighted_sum

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve", "oaconvolve"]

_BOUNDARIES = {
    **dict.fromkeys(["fill", "pad"], "constant"),
    **dict.fromkeys(["wrap", "circular"], "wrap"),
    **dict.fromkeys(["symm", "symmetric"], "symmetric"),
}


def _window(a: Tensor, b: Tensor, mode: str, axes: Sequence[int]) -> list[tuple[Any, Any]]:
    """Return where the result starts in the full convolution, and its length, along each of `axes`."""
    if a.ndim != b.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    if 0 in (*a.node.shape, *b.node.shape):
        raise NotImplementedError("an empty operand is not supported")
    pairs = [(a.shape[axis], b.shape[axis]) for axis in axes]
    for pair in pairs:
        require_at_least(smaller(*pair), 1, "an empty operand is not supported", NotImplementedError)
    if mode == "full":
        return [(0, n + m - 1) for n, m in pairs]
    if mode == "same":
        return [((m - 1) // 2, n) for n, m in pairs]
    if mode != "valid":
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")
    excesses = [sum(larger(pair[i] - pair[1 - i], 0) for pair in pairs) for i in (0, 1)]
    complaint = "For 'valid' mode, one must be at least as large as the other in every dimension"
    if len(pairs) > 1:
        require_at_least(0, smaller(*excesses), complaint)
    return [(smaller(n, m) - 1, larger(n, m) - smaller(n, m) + 1) for n, m in pairs]


def _cut(full: Tensor, axes: Sequence[int], window: Sequence[tuple[Any, Any]]) -> Tensor:
    starts, shape = [0] * full.ndim, list(full.shape)
    for axis, (start, length) in zip(axes, window):
        starts[axis], shape[axis] = start, length
    return JitTensor(shifted(full.node, starts, shape))


def _fast_length(least: Any) -> Any:
    import scipy.fft  # which takes long

    if type(least) is int:
        return scipy.fft.next_fast_len(least, real=True)
    return to_dim(next_power_of_two(to_size(least)))


@array_function
def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: Any = None) -> Tensor:
    if not (in1.ndim or in2.ndim):
        return in1 * in2
    chosen = some_axes(axes, in1.ndim)
    if not chosen:
        raise ValueError("when provided, axes cannot be empty")
    _window(in1, in2, "full", chosen)
    # Along an axis of length 1 the product broadcasts, which is the convolution already.
    along = [axis for axis in chosen if 1 not in (in1.node.shape[axis], in2.node.shape[axis])]
    if along:
        lengths = [_fast_length(in1.shape[axis] + in2.shape[axis] - 1) for axis in along]
        is_complex = "c" in (in1.dtype.kind, in2.dtype.kind)
        there, back = (
            (transforms.fftn, transforms.ifftn) if is_complex else (transforms.rfftn, transforms.irfftn)
        )
        a, b = (there(x if x.dtype.kind in "fc" else x.astype(FLOAT64), lengths, along) for x in (in1, in2))
        full = back(a * b, lengths, along)
    else:
        full = in1 * in2
    along = list(range(in1.ndim)) if mode == "same" else along
    window = _window(in1, in2, mode, along)
    for axis in range(in1.ndim) if mode == "same" else ():
        if axis not in chosen:
            window[axis] = ((full.shape[axis] - in1.shape[axis]) // 2, in1.shape[axis])
    return _cut(full, along, window)


oaconvolve = fftconvolve


def _direct(a: Tensor, b: Tensor, window: Sequence[tuple[Any, Any]], **border: Any) -> Tensor:
    dtype = result_dtype(a, b)
    work = INT64 if dtype == BOOL else FLOAT32 if dtype == "f2" else dtype
    leads = [larger(m - 1 - start, 0) for m, (start, _) in zip(b.shape, window)]
    trails = [larger(start + length - n, 0) for n, (start, length) in zip(a.shape, window)]
    padded = pad(a.astype(work), list(zip(leads, trails)), **border).node
    needed = [to_size(length + m - 1) for m, (_, length) in zip(b.shape, window)]
    starts = [start + lead + 1 - m for m, lead, (start, _) in zip(b.shape, leads, window)]
    total = weighted_sum(shifted(padded, starts, needed), flip(b).astype(work).node)
    return JitTensor(total).astype(dtype)


@array_function
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Tensor:
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    if not (in1.ndim or in2.ndim):
        return in1 * in2
    axes, dtype = range(in1.ndim), result_dtype(in1, in2)
    window = _window(in1, in2, mode, axes)
    small, large = sorted((in2, in1), key=lambda x: sizes.estimate(x.node.size))
    is_long = sizes.estimate(small.node.size) > MOST_UNROLLED_TAPS * (8 if in1.ndim == 1 else 1)
    if method == "fft" or (method == "auto" and is_long and dtype.kind in "fc"):
        result = fftconvolve(in1, in2, mode)
        return (result if dtype.kind in "fc" else ew.rint(result)).astype(dtype)
    if in1.ndim == 1:
        return _cut(convolution.convolve(in1, in2), axes, window)
    return _direct(large, small, window)


def _reversed(x: Tensor) -> Tensor:
    return flip(x.conj())


@array_function
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Tensor:
    return convolve(in1, _reversed(in2), mode, method)


def _in_plane(a: Tensor, b: Tensor, mode: str, boundary: str, fill: Any, leans_right: bool) -> Tensor:
    if (a.ndim, b.ndim) != (2, 2):
        raise ValueError("the inputs must both be 2-D arrays")
    if boundary not in _BOUNDARIES:
        raise ValueError("Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric'.")
    window = _window(a, b, mode, (0, 1))
    if mode == "same" and leans_right:
        window = [(m // 2, n) for n, m in zip(a.shape, b.shape)]
    if mode == "valid":
        b, a = sorted((b, a), key=lambda x: sizes.estimate(x.node.size))
        return _direct(a, b, window)
    border = {"constant_values": fill} if _BOUNDARIES[boundary] == "constant" else {}
    return _direct(a, b, window, mode=_BOUNDARIES[boundary], **border)


@array_function
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Operand = 0
) -> Tensor:
    return _in_plane(in1, in2, mode, boundary, fillvalue, leans_right=False)


@array_function
def correlate2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Operand = 0
) -> Tensor:
    if mode == "valid" and result_dtype(in1, in2).kind == "c" and in2.size > in1.size:
        in1, in2 = ew.conj(in1), ew.conj(in2)  # SciPy conjugates the smaller operand
    return _in_plane(in1, _reversed(in2), mode, boundary, fillvalue, leans_right=True)
