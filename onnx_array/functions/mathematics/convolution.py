"""Convolution and correlation of vectors.

The work is one sum, `result[i] = sum(signal[i + k - lead] * taps[k])`, over the `k` that meet the signal.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, FLOAT16, FLOAT32, INT64, Node
from ...graph.sizes import to_size
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import larger, require_at_least, smaller, to_dim
from ...tensors.promotion import result_dtype, to_node
from ...tensors.scope import current_scope
from ..indexing.stride_tricks import windows_of
from ..machinery.definition import Array, array_function
from ..manipulation.joining import atleast_1d
from . import elementwise as ew

__all__ = ["convolve", "correlate"]

_MOST_UNROLLED_TAPS = 32  # up to here, one fused loop over shifted slices beats matrix products
_BLOCK = 64


def _stretch(x: Node, lead: Any, length: Any) -> Node:
    """Return `length` elements of `x` between zeros, starting `lead` before it."""
    trail = larger(length - lead - to_dim(x.shape[0]), 0)
    return p.slice_axis(
        p.concat(p.full((lead,), 0, x.dtype), x, p.full((trail,), 0, x.dtype), axis=0), 0, 0, length
    )


def _all_finite(x: Node) -> Node:
    return p.reduce_all(ew.isfinite(JitTensor(x)).node, p.minimum)


@dataclasses.dataclass
class _Sum:
    signal: Node
    taps: Node
    lead: Any
    length: Any

    @property
    def width(self) -> Any:
        return to_dim(self.taps.shape[0])

    def _term(self, shifted: Node, k: Node) -> Node:
        product = shifted * p.take(self.taps, k, 0)
        is_padded = to_size(self.length + self.width - 1) != self.signal.shape[0]
        if not is_padded or _all_finite(self.taps).scalar or product.dtype.kind in "iu":
            return product
        position = p.iota(self.length) + (k - p.size(self.lead))  # an infinite tap must not meet the padding
        return p.where((position >= 0) & (position < p.size(self.signal.shape[0])), product, 0)

    def _padded(self) -> Node:
        return _stretch(self.signal, self.lead, self.length + self.width - 1)

    def unrolled(self) -> Node:
        terms = (
            self._term(p.slice_axis(self._padded(), 0, k, self.length), p.size(k)) for k in range(self.width)
        )
        return functools.reduce(p.add, terms)

    def tap_by_tap(self) -> list[Node]:
        padded, positions = self._padded(), p.iota(self.length)

        def step(k: Node, total: Node) -> list[Node]:
            return [total + self._term(p.take(padded, positions + k, 0), k)]

        return p.for_loop(self.width, step, [p.full((self.length,), 0, padded.dtype)])

    def by_blocks(self) -> list[Node]:
        """Multiply by the taps' Toeplitz matrix, one diagonal of square blocks at a time."""
        rows, diagonals = (self.length + _BLOCK - 1) // _BLOCK, (self.width + 2 * _BLOCK - 2) // _BLOCK
        signal = p.reshape(
            _stretch(self.signal, self.lead, (rows + diagonals) * _BLOCK), (rows + diagonals, _BLOCK)
        )
        taps = _stretch(self.taps, _BLOCK, (diagonals + 1) * _BLOCK)
        offsets = p.along(p.iota(_BLOCK), 0, 2) + (_BLOCK - p.iota(_BLOCK))

        def step(k: Node, total: Node) -> list[Node]:
            return [
                total + p.matmul(p.take(signal, p.iota(rows) + k, 0), p.take(taps, offsets + k * _BLOCK, 0))
            ]

        (total,) = p.for_loop(diagonals, step, [p.full((rows, _BLOCK), 0, taps.dtype)])
        return [p.slice_axis(p.reshape(total, (rows * _BLOCK,)), 0, 0, self.length)]

    def _suits_conv(self) -> bool:
        """Whether ONNX's Conv gives this sum. It has only float32, and multiplies its padding too."""
        scope, is_unpadded = current_scope(), self._padded() is self.signal
        is_safe = is_unpadded or bool(_all_finite(self.taps).scalar)
        is_exporting = scope is not None and scope.root.is_exporting
        return is_exporting and self.taps.dtype == FLOAT32 and type(self.width) is int and is_safe

    def by_windows(self) -> Node:
        """The form that lowering writes as Conv."""
        product = p.matmul(windows_of(self._padded(), 0, self.width), p.along(self.taps, 0, 2))
        return p.reshape(product, (self.length,))

    def result(self) -> Node:
        if self._suits_conv() and self.width > 1:
            return self.by_windows()
        if type(self.width) is int and self.width <= _MOST_UNROLLED_TAPS:
            return self.unrolled()
        if self.taps.dtype.kind in "iu":
            return self.by_blocks()[0]
        # The zeros of a Toeplitz matrix would spread a NaN or an infinity over whole blocks.
        return p.cond(_all_finite(self.signal) & _all_finite(self.taps), self.by_blocks, self.tap_by_tap)[0]


def _convolution(a: Tensor, v: Tensor, mode: str, leans_right: Any) -> Node:
    """Return part of the full convolution. `leans_right` chooses between two middles for "same"."""
    if a.ndim != 1 or v.ndim != 1:
        raise ValueError(f"the operands must have 1 axis each, not {a.ndim} and {v.ndim}")
    for name, x in (("a", a), ("v", v)):
        require_at_least(x.size, 1, f"{name} cannot be empty")
    short, long = smaller(a.size, v.size), larger(a.size, v.size)
    parts = {
        "full": (0, a.size + v.size - 1),
        "same": ((short - 1 + leans_right) // 2, long),
        "valid": (short - 1, long - short + 1),
    }
    if mode not in parts:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    start, length = parts[mode]
    dtype = result_dtype(a, v)
    work = INT64 if dtype == BOOL else FLOAT32 if dtype == FLOAT16 else dtype
    taps, signal = sorted((v, a), key=lambda x: sizes.estimate(x.node.size))
    total = _Sum(to_node(signal, work), to_node(taps[::-1], work), taps.size - 1 - start, length)
    return p.cast(total.result(), dtype)


@array_function
def convolve(a: Array, v: Array, mode: str = "full") -> Node:
    """The discrete linear convolution of two vectors."""
    return _convolution(atleast_1d(a), atleast_1d(v), mode, leans_right=0)


@array_function
def correlate(a: Array, v: Array, mode: str = "valid") -> Node:
    """The sums of `a[i + k] * conj(v[i])` for a range of shifts `k`."""
    mirrored = v.conj()[::-1] if v.ndim else v
    return _convolution(a, mirrored, mode, leans_right=smaller(larger(v.size - a.size, 0), 1))
