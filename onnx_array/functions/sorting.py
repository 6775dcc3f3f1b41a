"""Sorting and partitioning. Every sort is stable and puts NaN last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import INT64, ArrayType, Node
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import require_at_least, require_equal
from ..tensors.promotion import result_dtype
from .creation.arrays import zeros
from .indexing.subscripting import take_along_axis
from .machinery import kernels
from .machinery.axes import as_sequence, one_axis
from .machinery.checks import checked
from .machinery.definition import Array, array_function
from .manipulation.shapes import ravel

__all__ = ["argpartition", "argsort", "lexsort", "partition", "sort", "sort_complex"]


_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@array_function
def argsort(
    x: Array,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Node:
    """The positions that sort an axis, or the flattened array."""
    if kind not in _KINDS:
        raise ValueError(f"sort kind must be one of 'quicksort', 'heapsort', or 'stable' (got {kind!r})")
    x, axis = (ravel(x), 0) if axis is None or not x.ndim else (x, one_axis(axis, x.ndim))
    if descending:  # these reverse the order, but keep ties in theirs and NaN last
        x = -x if x.dtype.kind in "fc" else ~x
    return p.argsort(x.node, axis)


@array_function
def sort(
    x: Array,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A copy that is sorted along an axis, or flattened and sorted."""
    return take_along_axis(x, argsort(x, axis, kind, descending=descending), axis)


def _by_sorting(x: Node, kth: tuple[int, ...], axis: int, gives_positions: bool) -> list[Node]:
    order = p.argsort(x, axis)
    return [order if gives_positions else p.take_along(x, order, axis)]


def _by_selecting(
    inputs: Sequence[np.ndarray],
    results: Sequence[np.ndarray],
    kth: tuple[int, ...],
    axis: int,
    gives_positions: bool,
) -> None:
    (x,), (y,) = inputs, results
    y[...] = x.argpartition(kth, axis) if gives_positions else x
    if not gives_positions:
        y.partition(kth, axis)


# NumPy's selection has no interface for C.
_PARTITION = p.Routine("partition(NumPy, through Python)", _by_sorting, _by_selecting, is_optional=True)


def _partitioned(a: Tensor, kth: Any, axis: int | None, kind: str, gives_positions: bool) -> Tensor:
    if kind != "introselect":
        raise ValueError(f"select kind must be 'introselect' (got {kind!r})")
    a, axis = (ravel(a), 0) if axis is None or not a.ndim else (a, one_axis(axis, a.ndim))
    length, ranks = a.shape[axis], [int(k) if isinstance(k, np.integer) else k for k in as_sequence(kth)]
    for k in ranks:
        if result_dtype(k).kind not in "iu":
            raise TypeError("Partition index must be integer")
        if isinstance(k, Tensor):
            a = checked(a, (k >= -length) & (k < length), "kth out of bounds")
        elif 0 not in a.node.shape:
            require_at_least(length, k + 1, "kth out of bounds")
            require_at_least(length, -k, "kth out of bounds")
    options: dict[str, Any] = {"kth": tuple(ranks), "axis": axis, "gives_positions": gives_positions}
    if not ranks or not all(type(k) is int for k in ranks):
        return JitTensor(_by_sorting(a.node, **options)[0])
    result = ArrayType(INT64 if gives_positions else a.dtype, a.node.shape)
    return JitTensor(kernels.run(_PARTITION, [a.node], result, **options)[0])


@array_function
def argpartition(a: Array, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Tensor:
    """Positions that put each `kth` element in its sorted place, with none larger before it."""
    return _partitioned(a, kth, axis, kind, gives_positions=True)


@array_function
def partition(a: Array, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Tensor:
    """A copy with each `kth` element in its sorted place, and none larger before it."""
    return _partitioned(a, kth, axis, kind, gives_positions=False)


@array_function
def lexsort(keys: Sequence[Array], axis: int = -1) -> Tensor:
    """The positions that sort by the last key, then by the one before it, and so on."""
    if not keys:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first, *others = keys
    if not first.ndim:
        return zeros((), int)
    order = argsort(first, one_axis(axis, first.ndim))
    for key in others:
        for have, want in zip((key.ndim, *key.shape), (first.ndim, *first.shape)):
            require_equal(have, want, "all keys need to be the same shape")
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


@array_function
def sort_complex(a: Array) -> Tensor:
    """A complex copy, sorted by real and then by imaginary part."""
    is_short = a.dtype.kind in "iu" and a.itemsize <= 2
    return sort(a).astype(a.dtype if a.dtype.kind == "c" else np.complex64 if is_short else np.complex128)
