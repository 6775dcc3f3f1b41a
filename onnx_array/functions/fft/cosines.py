"""The discrete cosine and sine transforms, with the signatures of `scipy.fft`.

Each of the eight is `y[k] = 2 * sum(x[j] * wave(pi * (j + a) * (k + b) / half_period))`, where `a` and `b`
are 0, 1/2 or 1. A term that lies on an axis of the signal's symmetry counts half.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT32, FLOAT64, Node, evaluate_constant
from ...graph.sizes import Size, to_size
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_at_least, smaller
from ..machinery.axes import as_int, as_sequence, one_axis, some_axes
from ..machinery.definition import Array, array_function
from .transforms import fft, rfft

__all__ = ["dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"]

_LONGEST_MATRIX = 64
_DOUBLED_SHIFTS = {
    False: {1: (0, 0), 2: (1, 0), 3: (0, 1), 4: (1, 1)},
    True: {1: (2, 2), 2: (1, 2), 3: (2, 1), 4: (1, 1)},
}
_INVERSE_TYPES = {2: 3, 3: 2}
_POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}  # of the period, to divide by


@dataclasses.dataclass(frozen=True)
class _Transform:
    is_sine: bool
    type: int
    length: Size

    @property
    def period(self) -> Size:
        return 2 * (self.length + (0 if self.type != 1 else 1 if self.is_sine else -1))

    def doubled(self, side: int) -> Node:
        """`2 * (j + a)` for side 0, and `2 * (k + b)` for side 1."""
        return p.iota(self.length) * 2 + _DOUBLED_SHIFTS[self.is_sine][self.type][side]

    def weights(self, side: int, on_axis: float) -> Node:
        is_on_axis = p.equal(self.doubled(side) % p.size(self.period), 0)
        return p.where(is_on_axis, p.constant(on_axis), 1)

    def turned(self, quadrupled: Node) -> Node:
        """`exp(-1j * pi * steps / half_period)`, given four times the steps."""
        whole = p.size(4 * self.period)
        angle = p.cast(quadrupled % whole, FLOAT64) * (2 * math.pi) / p.cast(whole, FLOAT64)
        return p.complex_(p.cos(angle), -p.sin(angle))

    def wave(self, z: Node) -> Node:
        return -p.imag(z) if self.is_sine else p.real(z)

    def by_matrix(self, rows: Node, before: Node, after: Node) -> Node:
        waves = self.wave(self.turned(p.along(self.doubled(0), 0, 2) * self.doubled(1)))
        return p.matmul(
            rows, p.constant(evaluate_constant(p.along(before, 0, 2) * waves * after), rows.dtype)
        )

    def by_fft(self, rows: Node, before: Node, after: Node) -> Node:
        a, b = _DOUBLED_SHIFTS[self.is_sine][self.type]
        dtype, signal = p.complex_dtype(rows.dtype), rows * p.cast(before, rows.dtype)
        if b == 1:  # half a step in frequency
            signal = p.cast(signal, dtype) * p.cast(self.turned(p.iota(self.length) * 2), dtype)
        spectrum = (fft if b == 1 else rfft)(JitTensor(signal), self.period).node
        spectrum = p.slice_axis(spectrum, 1, b // 2, self.length)
        return self.wave(spectrum * p.cast(self.turned(self.doubled(1) * a), dtype)) * p.cast(
            after, rows.dtype
        )


def _along(x: Node, axis: int, n: Any, is_sine: bool, type: int, power: float, orthogonalize: bool) -> Node:
    if x.dtype.kind == "c":
        return p.complex_(
            *(_along(f(x), axis, n, is_sine, type, power, orthogonalize) for f in (p.real, p.imag))
        )
    lanes = p.move_axis(x, axis, -1)
    *others, given = lanes.shape
    length = given if n is None else to_size(as_int(n))
    require_at_least(length, 1 + (type == 1 and not is_sine), "too few data points for this transform")
    kept, count = smaller(given, length), math.prod(others)
    rows = p.slice_axis(p.reshape(lanes, (count, given)), 1, 0, kept)
    rows = p.concat(rows, p.full((count, length - to_size(kept)), 0, x.dtype), axis=1)

    transform, root = _Transform(is_sine, type, length), math.sqrt(0.5)
    before = transform.weights(0, root if orthogonalize else 0.5)
    scale = 2 * p.power(p.cast(p.size(transform.period), FLOAT64), -power)
    after = transform.weights(1, root if orthogonalize else 1.0) * scale
    is_short = isinstance(length, int) and length <= _LONGEST_MATRIX
    result = (transform.by_matrix if is_short else transform.by_fft)(
        p.reshape(rows, (count, length)), before, after
    )
    return p.move_axis(p.reshape(result, (*others, length)), -1, axis)


def _transforms(is_sine: bool, is_inverse: bool) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    @array_function
    def along_axes(
        x: Array,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: bool | None = None,
    ) -> Node:
        if type not in (1, 2, 3, 4):
            raise ValueError(f"invalid type {type!r} of the transform")
        if norm not in _POWERS:
            raise ValueError(f'Invalid norm value {norm!r}, should be "backward", "ortho" or "forward"')
        type, power = int(type), _POWERS[norm]
        if is_inverse:
            type, power = _INVERSE_TYPES.get(type, type), 1 - power
        axes = some_axes(range(-len(as_sequence(s)), 0) if axes is None and s is not None else axes, x.ndim)
        lengths = [None] * len(axes) if s is None else as_sequence(s)
        if len(lengths) != len(axes):
            raise ValueError("when given, axes and shape arguments have to be of the same length")
        node = p.cast(x.node, np.promote_types(x.dtype, FLOAT32) if x.dtype.kind in "fc" else FLOAT64)
        is_orthogonal = norm == "ortho" if orthogonalize is None or x.dtype.kind == "c" else orthogonalize
        for axis, n in zip(axes, lengths):
            node = _along(
                node, axis, None if n is None or n == -1 else n, is_sine, type, power, is_orthogonal
            )
        return node

    @array_function
    def along_axis(
        x: Array,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: bool | None = None,
    ) -> Tensor:
        if n is not None:
            require_at_least(as_int(n), 1, "invalid number of data points specified")
        return along_axes(x, type, [n], [one_axis(axis, x.ndim)], norm, orthogonalize=orthogonalize)

    return along_axis, along_axes


dct, dctn = _transforms(is_sine=False, is_inverse=False)
idct, idctn = _transforms(is_sine=False, is_inverse=True)
dst, dstn = _transforms(is_sine=True, is_inverse=False)
idst, idstn = _transforms(is_sine=True, is_inverse=True)
