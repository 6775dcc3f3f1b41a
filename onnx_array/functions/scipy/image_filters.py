"""The cores of `scipy.ndimage`'s filters, from which its own Python builds Gaussian, Sobel and other ones.

They compute in float64 and add in SciPy's order, as results that are cut to integers show the last bit.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph.node import FLOAT64, Node
from ...tensors import JitTensor, Tensor
from ...tensors.host_arrays import supported
from ...tensors.numbers import plain, require_equal
from ...tensors.promotion import to_node
from ..machinery.axes import as_sequence, one_axis, some_axes
from ..machinery.definition import Array, Operand, Raw, destination, view_function
from ..manipulation.padding import pad
from ..manipulation.shapes import expand_dims, flip
from .stencils import MOST_UNROLLED_TAPS, weighted_sum

__all__ = ["convolve", "correlate", "correlate1d", "maximum_filter1d", "minimum_filter1d", "uniform_filter1d"]

_EPSILON = float(np.finfo(FLOAT64).eps)
PAD_MODES = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}
"""NumPy's name for each of SciPy's ways to extend an image."""


def in_double(x: Tensor) -> Node:
    if x.dtype.kind == "c" or x.dtype == "f2":
        raise UnsupportedTypeError(f"images of {x.dtype} are not supported")
    return to_node(x, FLOAT64)


def extended(x: Node, widths: Sequence[tuple[Any, Any]], mode: str, cval: Any) -> Node:
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise RuntimeError("boundary mode not supported")
    border = {"constant_values": cval} if PAD_MODES[mode] == "constant" else {}
    return pad(JitTensor(x), widths, PAD_MODES[mode], **border).node


def output_dtype(output: Any, like: Tensor) -> np.dtype:
    return like.dtype if output is None else output.dtype if isinstance(output, Tensor) else supported(output)


def delivered(result: Node, output: Any, like: Tensor) -> Tensor:
    """`output` is an array to fill, a dtype, or None for that of the image."""
    if not isinstance(output, Tensor | np.ndarray):
        dtype = output_dtype(output, like)
        return JitTensor(p.cast(p.trunc(result) if dtype.kind == "b" else result, dtype), c_order=True)
    target = destination(output)
    require_equal(target.ndim, result.ndim, "output shape not correct", RuntimeError)
    for have, want in zip(target.shape, result.shape):
        require_equal(have, want, "output shape not correct", RuntimeError)
    target[...] = delivered(result, target.dtype, like)
    return target


def _margins(width: int, origin: int) -> tuple[int, int]:
    before = width // 2 + plain(origin)
    if width < 1:
        raise RuntimeError("incorrect filter size")
    if not 0 <= before < width:
        raise ValueError("Invalid origin; it must lie within the filter")
    return before, width - 1 - before


def extended_along(x: Node, axis: int, margins: tuple[int, int], mode: str, cval: Any) -> Node:
    return extended(x, p.replaced([(0, 0)] * x.ndim, axis, margins), mode, cval)


def correlated_along(x: Node, weights: Node, axis: int) -> Node:
    """The correlation wherever the weights fit. Symmetric ones take half the products."""
    (width,), known = weights.shape, weights.value
    assert isinstance(width, int)
    if width > 2 * MOST_UNROLLED_TAPS:
        return weighted_sum(x, p.reshape(weights, p.replaced([1] * x.ndim, axis, width)))
    taps = [p.slice_axis(x, axis, k, x.shape[axis] - width + 1) for k in range(width)]
    first, terms = width - 1, taps[:-1]
    for combine, sign in (p.add, 1), (p.subtract, -1):
        if (
            known is not None
            and width % 2
            and (abs(known - sign * known[::-1])[: width // 2] <= _EPSILON).all()
        ):
            first, terms = width // 2, [combine(taps[k], taps[-1 - k]) for k in range(width // 2)]
            break
    products = (term * p.take(weights, p.size(k), 0) for k, term in enumerate(terms))
    return functools.reduce(p.add, products, taps[first] * p.take(weights, p.size(first), 0))


@view_function
def correlate1d(
    input: Array,
    weights: Array,
    axis: int = -1,
    output: Raw = None,
    mode: str = "reflect",
    cval: Operand = 0.0,
    origin: int = 0,
) -> Tensor:
    if weights.ndim != 1 or not len(weights):
        raise RuntimeError("no filter weights given")
    axis, width = one_axis(axis, input.ndim), len(weights)
    padded = extended_along(in_double(input), axis, _margins(width, origin), mode, cval)
    return delivered(correlated_along(padded, p.reshape(in_double(weights), (width,)), axis), output, input)


def _running(combine: Callable[[Node, Node], Node], x: Node, width: int, axis: int) -> Node:
    """Combine each run of `width` elements, from runs whose lengths double."""
    length, parts, span = x.shape[axis] - width + 1, [], 1
    if width <= 16:  # one pass over memory
        return functools.reduce(combine, (p.slice_axis(x, axis, k, length) for k in range(width)))
    while span <= width:
        if width & span:
            parts.append(p.slice_axis(x, axis, width & (span - 1), length))
        if 2 * span <= width:
            x = combine(*(p.slice_axis(x, axis, start, x.shape[axis] - span) for start in (0, span)))
        span *= 2
    return functools.reduce(combine, parts)


def _line_filter(combine: Callable[[Node, Node], Node]) -> Callable[..., Tensor]:
    @view_function
    def line_filter(
        input: Array,
        size: int,
        axis: int = -1,
        output: Raw = None,
        mode: str = "reflect",
        cval: Operand = 0.0,
        origin: int = 0,
    ) -> Tensor:
        axis, size = one_axis(axis, input.ndim), int(size)
        padded = extended_along(in_double(input), axis, _margins(size, origin), mode, cval)
        result = _running(combine, padded, size, axis)
        return delivered(result / size if combine is p.add else result, output, input)

    return line_filter


uniform_filter1d, minimum_filter1d, maximum_filter1d = map(_line_filter, (p.add, p.minimum, p.maximum))


def _stencil(is_convolution: bool) -> Callable[..., Tensor]:
    @view_function
    def stencil(
        input: Array,
        weights: Array,
        output: Raw = None,
        mode: str = "reflect",
        cval: Operand = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Tensor:
        axes = some_axes(axes, input.ndim)
        origins = as_sequence(origin) if isinstance(origin, Sequence | np.ndarray) else [origin] * len(axes)
        if not weights.ndim == len(origins) == len(axes):
            raise RuntimeError("filter weights array has incorrect shape.")
        if list(axes) != sorted(axes):
            raise NotImplementedError("axes that are out of order are not supported")
        margins = [(0, 0)] * input.ndim
        for axis, width, shift in zip(axes, weights.shape, origins):
            before, after = _margins(int(width), shift)
            margins[axis] = (after, before) if is_convolution else (before, after)
        weights = flip(weights) if is_convolution else weights
        weights = expand_dims(weights, [axis for axis in range(input.ndim) if axis not in axes])
        taps = p.reshape(in_double(weights), [sum(pair) + 1 for pair in margins])
        padded = extended(in_double(input), margins, mode, cval)
        return delivered(weighted_sum(padded, taps, least=_EPSILON), output, input)

    return stencil


correlate, convolve = _stencil(is_convolution=False), _stencil(is_convolution=True)
