"""Stacking arrays by their shapes, and splitting them again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...tensors import Tensor
from ...tensors.numbers import require_at_least, require_equal, smaller
from ..machinery.axes import one_axis
from ..machinery.definition import Array, Nested, array_function, as_tensor, view_function
from .shapes import concat

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "block", "column_stack", "dsplit",
    "dstack", "hsplit", "hstack", "split", "vsplit", "vstack",
]  # fmt: skip


def with_leading_axes(x: Tensor, ndim: int) -> Tensor:
    return x[(None,) * (ndim - x.ndim)] if x.ndim < ndim else x


def _each(lift: Callable[[Tensor], Tensor], arrays: Sequence[Tensor]) -> Any:
    return lift(arrays[0]) if len(arrays) == 1 else tuple(map(lift, arrays))


@view_function
def atleast_1d(*arys: Array) -> Any:
    """Views with at least one axis."""
    return _each(lambda x: with_leading_axes(x, 1), arys)


@view_function
def atleast_2d(*arys: Array) -> Any:
    """Views with at least two axes; a vector becomes a row."""
    return _each(lambda x: with_leading_axes(x, 2), arys)


@view_function
def atleast_3d(*arys: Array) -> Any:
    """Views with at least three axes; a matrix gains a last one."""
    return _each(lambda x: with_leading_axes(x, 2)[..., None] if x.ndim < 3 else x, arys)


@array_function
def hstack(tup: Sequence[Array], *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    """Join along the second axis, or vectors end to end."""
    axis = 1 if tup and tup[0].ndim > 1 else 0
    return concat([atleast_1d(x) for x in tup], axis, dtype=dtype, casting=casting)


@array_function
def vstack(tup: Sequence[Array], *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    """Join along the first axis; vectors count as rows."""
    return concat([atleast_2d(x) for x in tup], 0, dtype=dtype, casting=casting)


@array_function
def dstack(tup: Sequence[Array]) -> Tensor:
    """Join along the third axis."""
    return concat([atleast_3d(x) for x in tup], 2)


@array_function
def column_stack(tup: Sequence[Array]) -> Tensor:
    """Join along the second axis; vectors count as columns."""
    return concat([atleast_2d(x).T if x.ndim < 2 else x for x in tup], 1)


@array_function
def append(arr: Array, values: Array, axis: int | None = None) -> Tensor:
    """`arr` followed by `values`, both flattened unless there is an axis."""
    return concat([arr, values], axis)


def _leaves(blocks: Any, depth: int = 0) -> list[tuple[int, Tensor]]:
    """Return the arrays in nested lists, each with its depth."""
    if isinstance(blocks, tuple):
        raise TypeError("only lists can be used to arrange blocks, not tuples")
    if not isinstance(blocks, list):
        return [(depth, as_tensor(blocks))]
    if not blocks:
        raise ValueError("a list of blocks cannot be empty")
    return [leaf for item in blocks for leaf in _leaves(item, depth + 1)]


@array_function(scalar=False)
def block(arrays: Nested) -> Tensor:
    """Assemble an array from nested lists of blocks; the innermost lists run along the last axis."""
    depths, parts = zip(*_leaves(arrays))
    if len(set(depths)) > 1:
        raise ValueError("List depths are mismatched.")
    ndim = max(depths[0], *(part.ndim for part in parts))

    def assemble(blocks: Any, axis: int) -> Tensor:
        if not axis:
            return with_leading_axes(as_tensor(blocks), ndim)
        return concat([assemble(item, axis + 1) for item in blocks], axis)

    return assemble(arrays, -depths[0])


def _is_count(indices_or_sections: Any) -> bool:
    return not isinstance(indices_or_sections, tuple | list | range) and not np.ndim(indices_or_sections)


@view_function
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Split into views at the given positions, or into that many parts of nearly equal size."""
    axis = one_axis(axis, ary.ndim)
    if _is_count(indices_or_sections):
        count, length = int(indices_or_sections), ary.shape[axis]
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        cuts = (part * (length // count) + smaller(part, length % count) for part in range(1, count))
    else:
        cuts = indices_or_sections
    ends = itertools.chain([None], cuts, [None])
    return [ary[*[slice(None)] * axis, start:stop] for start, stop in itertools.pairwise(ends)]


@view_function
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Split into views at the given positions, or into that many equal parts."""
    if not _is_count(indices_or_sections):
        return array_split(ary, indices_or_sections, axis)
    axis = one_axis(axis, ary.ndim)
    count, length = int(indices_or_sections), ary.shape[axis]
    each = length // count
    require_at_least(count, 1, "number sections must be larger than 0.")
    require_equal(each * count, length, "array split does not result in an equal division")
    return [ary[*[slice(None)] * axis, part * each : (part + 1) * each] for part in range(count)]


def _require_axes(name: str, x: Tensor, ndim: int) -> None:
    if x.ndim < ndim:
        raise ValueError(f"{name} only works on arrays of {ndim} or more dimensions")


@view_function
def hsplit(ary: Array, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the second axis, or along the only one."""
    _require_axes("hsplit", ary, 1)
    return split(ary, indices_or_sections, 1 if ary.ndim > 1 else 0)


@view_function
def vsplit(ary: Array, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the first axis."""
    _require_axes("vsplit", ary, 2)
    return split(ary, indices_or_sections, 0)


@view_function
def dsplit(ary: Array, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the third axis."""
    _require_axes("dsplit", ary, 3)
    return split(ary, indices_or_sections, 2)
