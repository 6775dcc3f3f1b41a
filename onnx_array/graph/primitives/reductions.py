"""Primitives that combine elements along axes. Results keep their operand's dtype, positions aside."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import shape_env, sizes
from ..node import (
    ALL_KINDS,
    BOOL,
    INT64,
    Node,
    Primitive,
    make,
    primitive,
)
from ..shape_env import describe
from ..sizes import Shape
from .elementwise import add, cast, common_shape, maximum, minimum, multiply
from .indexing import COMBINERS, nonzero
from .layout import full, replaced, reshape, size_from, transpose


def identity(combine: Primitive, dtype: np.dtype) -> Any:
    """Return the value that `combine` leaves other values unchanged by."""
    if combine in (add, multiply):
        return dtype.type(combine is multiply)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if combine is maximum else np.iinfo(dtype).max)
    return dtype.type(combine is minimum if dtype == BOOL else -np.inf if combine is maximum else np.inf)


def combiner_for(combine: Primitive, dtype: np.dtype) -> Primitive:
    return {add: maximum, multiply: minimum}.get(combine, combine) if dtype == BOOL else combine


def _reduce_with_numpy(x: np.ndarray, combine: Primitive, axes: tuple[int, ...]) -> Any:
    return getattr(np, combine.name).reduce(
        x, axes, x.dtype, keepdims=True, initial=identity(combine, x.dtype)
    )


@primitive(_reduce_with_numpy, kinds=ALL_KINDS, can_fail=False)
def reduce(x: Node, combine: Primitive, axes: Iterable[int]) -> Node:
    """Combine along `axes`, which stay, with size 1. An empty axis gives the identity."""
    assert combine in COMBINERS
    combine = combiner_for(combine, x.dtype)
    axes = tuple(sorted(axis % x.ndim for axis in axes if x.shape[axis] != 1))
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    if not axes:
        return x + 0 if combine is add and x.dtype.kind in "fc" else x  # NumPy's sum of -0.0 is 0.0
    if 0 in x.shape:
        return full(shape, identity(combine, x.dtype), x.dtype)
    return make(reduce, (x,), x.dtype, shape, combine=combine, axes=axes)


@primitive(kinds="biuf", can_fail=False, only="loops")
def reduce_blocks(x: Node, combine: Primitive, axes: tuple[int, ...], block: int) -> Node:
    """Like `reduce`, but along the first of `axes` only within each run of `block` elements."""
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    shape[axes[0]] = sizes.divide_up(x.shape[axes[0]], block)
    return make(reduce_blocks, (x,), x.dtype, tuple(shape), combine=combine, axes=axes, block=block)


def term_count(reduction: Node) -> sizes.Size:
    """Return how many elements go into each result of a `reduce`."""
    return sizes.product(reduction.inputs[0].shape[axis] for axis in reduction.params["axes"])


def rows_of_terms(reduction: Node, x: Node) -> Node:
    """Return `x`, which is like the operand of a `reduce`, as a matrix with a row for each result."""
    axes = reduction.params["axes"]
    moved = transpose(x, [*(axis for axis in range(x.ndim) if axis not in axes), *axes])
    return reshape(moved, (reduction.size, term_count(reduction)))


def reduce_all(x: Node, combine: Primitive) -> Node:
    return reshape(reduce(x, combine, range(x.ndim)), ())


def true_positions(mask: Node) -> Node:
    """Return the flat positions of a mask's true elements. All uses of one mask share one size."""
    return nonzero(reshape(mask, (mask.size,)), size_from(reduce_all(cast(mask, INT64), add)))


@primitive(
    lambda x, combine, axis: (np.argmax if combine is maximum else np.argmin)(x, axis, keepdims=True),
    kinds=ALL_KINDS,
    can_fail=False,
)
def arg_reduce(x: Node, combine: Primitive, axis: int) -> Node:
    """The position of the first NaN, or else of the first maximum or minimum. `axis` stays, with size 1."""
    assert combine in (maximum, minimum) and axis >= 0
    return make(arg_reduce, (x,), INT64, replaced(x.shape, axis, 1), combine=combine, axis=axis)


@primitive(
    lambda x, combine, axis: getattr(np, combine.name).accumulate(x, axis, x.dtype),
    kinds=ALL_KINDS,
    can_fail=False,
)
def cumulative(x: Node, combine: Primitive, axis: int) -> Node:
    assert combine in COMBINERS and axis >= 0
    combine = combiner_for(combine, x.dtype)
    return x if x.shape[axis] == 1 else make(cumulative, (x,), x.dtype, x.shape, combine=combine, axis=axis)


@primitive(lambda x, axis: np.argsort(x, axis, kind="stable"), kinds=ALL_KINDS, can_fail=False)
def argsort(x: Node, axis: int) -> Node:
    """The positions that sort `axis`: ascending, stable, and with NaN last."""
    assert axis >= 0
    return make(argsort, (x,), INT64, x.shape, axis=axis)


@primitive(kinds="biuf", can_fail=False)
def top(x: Node, axis: int, count: Any, largest: bool) -> Node:
    """The positions of the `count` smallest elements, or largest, in order. Of equal ones the first leads."""
    return make(top, (x,), INT64, replaced(x.shape, axis, count), axis=axis, count=count, largest=largest)


@primitive(np.matmul, kinds=ALL_KINDS, can_fail=False)
def matmul(a: Node, b: Node) -> Node:
    """The product of stacks of matrices; both operands have at least two axes."""
    assert a.dtype == b.dtype and min(a.ndim, b.ndim) >= 2
    inner = shape_env.agree(
        a.shape[-1],
        b.shape[-2],
        lambda: f"matmul: shapes {describe(a.shape)} and {describe(b.shape)} are not aligned",
    )
    shape: Shape = (*common_shape([a.shape[:-2], b.shape[:-2]]), a.shape[-2], b.shape[-1])
    return full(shape, 0, a.dtype) if inner == 0 or 0 in shape else make(matmul, (a, b), a.dtype, shape)
