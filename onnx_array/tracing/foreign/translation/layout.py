"""The operators that make, move and choose elements."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from .... import functions as xp
from ....frontend.bodies import record_branch
from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import INT64
from ....tensors import JitTensor
from ....tensors.numbers import larger
from ....tensors.promotion import to_node
from .integers import constant_in, ints_in, reshaped, sizes_in
from .translator import RULES, translates

_OPEN_ENDED = 2**31 - 1
_COMBINERS = {"add": xp.add, "mul": xp.multiply, "max": xp.maximum, "min": xp.minimum}

RULES.update(
    Identity=lambda x: x,
    Size=lambda x: to_node(x.size, INT64),
    Transpose=lambda x, perm=None: xp.transpose(x, perm),
    Concat=lambda *parts, axis: xp.concatenate(parts, axis),
    Squeeze=lambda x, axes=None: xp.squeeze(x, None if axes is None else tuple(ints_in(axes)) or None),
    Unsqueeze=lambda x, axes: xp.expand_dims(x, tuple(ints_in(axes))),
    Expand=lambda x, shape: xp.broadcast_to(x, xp.broadcast_shapes(x.shape, tuple(sizes_in(shape)))),
    Tile=lambda x, repeats: xp.tile(x, sizes_in(repeats)),
    Gather=lambda x, indices, axis=0: xp.take(x, indices, axis=axis),
    Trilu=lambda x, k=None, upper=1: (xp.triu if upper else xp.tril)(x, 0 if k is None else sizes_in(k)[0]),
)


@translates("Shape")
def _shape(x: Any, *, start: int = 0, end: int | None = None) -> Any:
    lengths = [p.reshape(p.size(size), (1,)) for size in x.shape[start:end]]
    return p.concat(*lengths, axis=0) if lengths else p.full((0,), 0, INT64)


@translates("Reshape")
def _reshape(x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    lengths = enumerate(sizes_in(shape))
    return reshaped(
        x, *[x.shape[axis] if sizes.to_size(n) == 0 and not allowzero else n for axis, n in lengths]
    )


@translates("Flatten")
def _flatten(x: Any, *, axis: int = 1) -> Any:
    return reshaped(x, math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@translates("ConstantOfShape")
def _full(shape: Any, *, value: Any = None) -> Any:
    fill = np.float32(0) if value is None else value.flat[0]
    return p.full(sizes_in(shape), fill, fill.dtype)


@translates("Range")
def _range(start: Any, limit: Any, delta: Any) -> Any:
    bounds = [sizes_in(x)[0] if x.dtype.kind == "i" else constant_in(x).item() for x in (start, limit, delta)]
    return xp.arange(*bounds, dtype=start.dtype)


def _as_in_python(start: Any, end: Any, step: int, length: Any) -> slice:
    if step < 0 and not (type(start) is int and start >= -1):
        start = larger(start, -length)  # before the first element, Python would select nothing
    # onnxruntime takes the largest int32 or int64 for an open end in either direction.
    is_far = type(end) is int and (end if step > 0 else -end) >= _OPEN_ENDED
    is_open = is_far or (type(end) is int and end in (_OPEN_ENDED, 2**63 - 1))
    return slice(start, None if is_open else end, step)


@translates("Slice")
def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    key = [slice(None)] * x.ndim
    chosen = itertools.count() if axes is None else ints_in(axes)
    strides = itertools.repeat(1) if steps is None else ints_in(steps)
    for axis, start, end, step in zip(chosen, sizes_in(starts), sizes_in(ends), strides):
        key[axis] = _as_in_python(start, end, step, x.shape[axis])
    return x[tuple(key)]


@translates("Split")
def _split(x: Any, split: Any = None, *, axis: int = 0, num_outputs: int = 0, outputs: int) -> Any:
    lengths = [(x.shape[axis] + outputs - 1) // outputs] * outputs if split is None else sizes_in(split)
    lengths[-1] = x.shape[axis] - sum(lengths[:-1])
    starts = itertools.accumulate(lengths, initial=0)
    return [p.slice_axis(x.node, axis, start, length) for start, length in zip(starts, lengths)]


def _leading(x: Any, shape: tuple[Any, ...], axis: int) -> Any:
    """The part of `x` that indices of this shape reach along every other axis."""
    return JitTensor(p.slice_(x.node, [0] * x.ndim, [1] * x.ndim, p.replaced(shape, axis, x.shape[axis])))


@translates("GatherElements")
def _gather_elements(x: Any, indices: Any, *, axis: int = 0) -> Any:
    return xp.take_along_axis(_leading(x, indices.shape, axis), indices, axis)


@translates("GatherND")
def _gather_by_coordinates(x: Any, indices: Any, *, batch_dims: int = 0) -> Any:
    batch = [
        JitTensor(p.along(p.iota(n), axis, indices.ndim - 1)) for axis, n in enumerate(x.shape[:batch_dims])
    ]
    return x[(*batch, *xp.unstack(indices, axis=-1))]


def _scattered(x: Any, key: tuple[Any, ...], updates: Any, reduction: str) -> Any:
    if reduction not in ("none", *_COMBINERS):
        raise NotImplementedError
    x = x.copy()
    if reduction == "none":
        x[key] = updates
    else:
        _COMBINERS[reduction].at(x, key, updates)
    return x


@translates("ScatterND")
def _scatter_by_coordinates(x: Any, indices: Any, updates: Any, *, reduction: str = "none") -> Any:
    return _scattered(x, tuple(xp.unstack(indices, axis=-1)), updates, reduction)


@translates("ScatterElements")
def _scatter_elements(x: Any, indices: Any, updates: Any, *, axis: int = 0, reduction: str = "none") -> Any:
    grid = [JitTensor(p.along(p.iota(n), at, x.ndim)) for at, n in enumerate(indices.shape)]
    return _scattered(x, p.replaced(grid, axis, indices), updates, reduction)


@translates("Pad")
def _pad(x: Any, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant") -> Any:
    amounts, widths, key = sizes_in(pads), [(0, 0)] * x.ndim, [slice(None)] * x.ndim
    chosen = range(x.ndim) if axes is None else ints_in(axes)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        widths[axis] = larger(before, 0), larger(after, 0)
        if any(sizes.bounds(sizes.to_size(amount))[0] < 0 for amount in (before, after)):
            if mode != "constant":
                raise NotImplementedError
            key[axis] = slice(larger(-before, 0), x.shape[axis] + larger(before, 0) + after)
    if mode == "constant" and value is not None and value.size:
        return xp.pad(x, widths, constant_values=value.reshape(()))[tuple(key)]
    return xp.pad(x, widths, mode)[tuple(key)]


@translates("DepthToSpace")
def _depth_to_space(x: Any, *, blocksize: int, mode: str = "DCR") -> Any:
    (n, channels, height, width), k = x.shape, blocksize
    depth = channels // k**2
    if mode == "DCR":
        blocks = reshaped(x, n, k, k, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = reshaped(x, n, depth, k, k, height, width).transpose(0, 1, 4, 2, 5, 3)
    return reshaped(blocks, n, depth, height * k, width * k)


@translates("If")
def _if(condition: Any, *, then_branch: Any, else_branch: Any) -> Any:
    try:
        (is_true,) = ints_in(condition)
    except NotImplementedError:
        try:
            return record_branch(condition, then_branch, else_branch)
        except p.Mismatch:
            raise NotImplementedError from None
    return then_branch() if is_true else else_branch()
