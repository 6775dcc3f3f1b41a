"""`lfilter` and `sosfilt`, as loops over time that round as SciPy's do: in transposed direct form II."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_at_least, require_equal
from ...tensors.promotion import result_dtype
from ..creation.arrays import zeros
from ..machinery.axes import one_axis
from ..machinery.checks import checked
from ..machinery.definition import Array, array_function
from ..manipulation.joining import atleast_1d, atleast_2d
from ..manipulation.padding import pad
from ..manipulation.shapes import broadcast_to, moveaxis, reshape
from .convolution import convolve

__all__ = ["lfilter", "sosfilt"]

_HIGHEST_ORDER = 64  # each delay is a variable of the loop

Section = tuple[Sequence[Node], Sequence[Node]]
"""Equally many coefficients of a numerator and of a denominator, whose first is 1."""


def _cascade(sections: Sequence[Section], signal: Node, delays: Sequence[Node]) -> tuple[Node, list[Node]]:
    """Filter along the first axis through each section in turn. Return the output and the last delays."""

    def step(time: Node, *before: Node) -> list[Node]:
        x, rest, after = p.take(signal, time, 0), iter(before), []
        for above, below in sections:
            first, *later = (next(rest) for _ in above[1:])
            y = first + above[0] * x
            after += [z + x * b - y * a for z, b, a in zip(later, above[1:], below[1:])]
            after.append(x * above[-1] - y * below[-1])
            x = y
        return [*after, x]

    *last, output = p.for_loop(signal.shape[0], step, delays)
    return output, last


def _stacked(rows: Sequence[Node]) -> Tensor:
    return JitTensor(p.concat(*(p.reshape(row, (1, *row.shape)) for row in rows), axis=0))


def _work_dtype(*operands: Tensor | None) -> np.dtype:
    dtype = result_dtype(*(x for x in operands if x is not None))
    if dtype.char not in "fdFD":
        raise NotImplementedError(f"input type '{dtype}' not supported")
    return dtype


@array_function
def lfilter(b: Array, a: Array, x: Array, axis: int = -1, zi: Array | None = None) -> Any:
    dtype, b, a = _work_dtype(b, a, x, zi), atleast_1d(b), atleast_1d(a)
    if b.ndim != 1 or a.ndim != 1 or not x.ndim:
        raise ValueError("b and a must be vectors, and x must be at least 1-D")
    for coefficients in b, a:
        require_at_least(coefficients.size, 1, "b and a must not be empty")
    axis, b, a = one_axis(axis, x.ndim), b.astype(dtype), a.astype(dtype)
    signal = moveaxis(x, axis, 0).astype(dtype)
    if zi is not None and zi.ndim != x.ndim:
        raise ValueError(f"zi must have {x.ndim} axes, as x has")
    initial = None if zi is None else moveaxis(zi, axis, 0).astype(dtype)
    output, final = (_finite_response if len(a) == 1 else _infinite_response)(b, a, signal, initial)
    return moveaxis(output, 0, axis) if zi is None else (moveaxis(output, 0, axis), moveaxis(final, 0, axis))


def _finite_response(b: Tensor, a: Tensor, signal: Tensor, initial: Tensor | None) -> tuple[Tensor, Tensor]:
    full = convolve(signal, reshape(b / a[0], (b.size, *[1] * (signal.ndim - 1))), method="direct").copy()
    if initial is not None:
        full[: b.size - 1] += initial
    return full[: signal.shape[0]], full[signal.shape[0] :]


def _infinite_response(b: Tensor, a: Tensor, signal: Tensor, initial: Tensor | None) -> tuple[Tensor, Tensor]:
    order = max(len(a), len(b)) - 1
    if order > _HIGHEST_ORDER:
        raise NotImplementedError(f"a recursive filter is supported up to order {_HIGHEST_ORDER}")
    scale = checked(a[0], a[0] != 0, "the filter coefficient a[0] must not be 0")
    above, below = ([c.node for c in pad(side, (0, order + 1 - len(side))) / scale] for side in (b, a))
    delays = broadcast_to(zeros((), signal.dtype) if initial is None else initial, (order, *signal.shape[1:]))
    output, last = _cascade([(above, below)], signal.node, [z.node for z in delays])
    return JitTensor(output), _stacked(last)


@array_function
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array | None = None) -> Any:
    dtype, sos = _work_dtype(sos, x, zi), atleast_2d(sos)
    if sos.ndim != 2 or not x.ndim:
        raise ValueError("sos array must be 2D, and x must be at least 1-D")
    require_equal(sos.shape[1], 6, "sos array must be shape (n_sections, 6)")
    sos = checked(sos, sos[:, 3] == 1, "sos[:, 3] should be all ones").astype(dtype)
    axis, count = one_axis(axis, x.ndim), len(sos)
    if not 0 < 2 * count <= _HIGHEST_ORDER:
        raise NotImplementedError(f"sosfilt is supported for 1 to {_HIGHEST_ORDER // 2} sections")
    signal = moveaxis(x, axis, 0).astype(dtype)
    shape = (count, 2, *signal.shape[1:])
    if zi is not None and zi.ndim != len(shape):
        raise ValueError(f"Invalid zi shape. It must have {len(shape)} axes")
    initial = zeros(shape, dtype) if zi is None else moveaxis(zi, axis + 1, 1).astype(dtype)
    for have, want in zip(initial.shape, shape):
        require_equal(
            have, want, "Invalid zi shape. It is that of x, with 2 along the axis, for each section"
        )
    sections = [([row[k].node for k in range(3)], [row[k].node for k in range(3, 6)]) for row in sos]
    delays = [z.node for z in reshape(initial, (2 * count, *shape[2:]))]
    output, last = _cascade(sections, signal.node, delays)
    result = moveaxis(JitTensor(output), 0, axis)
    return result if zi is None else (result, moveaxis(reshape(_stacked(last), shape), 1, axis + 1))
