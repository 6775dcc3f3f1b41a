"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for every element-wise function."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import broadcast_node
from ...tensors.host_arrays import supported
from ...tensors.numbers import require_at_least
from ...tensors.promotion import WEAK_TYPES, result_dtype, to_node
from ..creation.arrays import asarray
from ..creation.ranges import arange
from ..indexing.subscripting import entries_of, scattered
from ..manipulation.shapes import broadcast_to, moveaxis, ravel, repeat, reshape
from ..mathematics.differences import diff
from ..statistics import reductions
from .axes import one_axis
from .checks import as_indices, checked
from .definition import Array, Axes, Nested, Operand, Out, array_function, destination
from .ufunc import Ufunc

_LOGICAL = {"logical_and": p.minimum, "logical_or": p.maximum}
_COMBINERS = {op.name: op for op in p.COMBINERS} | _LOGICAL


def _require_binary(ufunc: Ufunc, method: str) -> None:
    if (ufunc.nin, ufunc.nout) != (2, 1):
        raise ValueError(f"{method} only supported for binary functions")


def _work_dtype(ufunc: Ufunc, x: Tensor, dtype: Any) -> np.dtype:
    if ufunc.__name__ in ("add", "multiply"):
        return reductions.total_dtype(x, dtype)
    if dtype is not None:
        return supported(dtype)
    return supported(ufunc.model.resolve_dtypes((None, x.dtype, None), reduction=True, casting="unsafe")[0])


def _fold(
    ufunc: Ufunc, first: Node, rows: Node, mask: Node | None = None, restarts: Node | None = None
) -> list[Node]:
    """Apply `ufunc` along the first axis of `rows`, in order; return the last result and all of them.

    Only the elements in `mask` count, and a row that `restarts` replaces the result so far.
    """

    def step(index: Node, total: Node) -> list[Node]:
        row = p.take(rows, index, 0)
        result = p.cast(ufunc.build(total, row), total.dtype)
        result = result if mask is None else p.where(p.take(mask, index, 0), result, total)
        return [result if restarts is None else p.where(p.take(restarts, index, 0), row, result)] * 2

    return p.for_loop(rows.shape[0], step, [first])


@array_function
def _reduce(
    ufunc: Ufunc,
    array: Array,
    axis: Axes = 0,
    dtype: Any = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Any:
    _require_binary(ufunc, "reduce")
    x, name = array.astype(_work_dtype(ufunc, array, dtype)), ufunc.__name__
    options = {"keepdims": keepdims, "initial": initial, "where": where}
    if name in ("add", "multiply"):
        return (reductions.sum if name == "add" else reductions.prod)(x, axis, x.dtype, **options)
    if name in _LOGICAL and initial is None:
        options["initial"] = ufunc.identity
    if name in _COMBINERS:
        return (reductions.max if _COMBINERS[name] is p.maximum else reductions.min)(x, axis, **options)
    if where is not True and initial is None and ufunc.identity is None:
        raise ValueError(f"{name} has no identity, so to use a where mask one has to specify 'initial'")
    axes = reductions.reduced_axes(axis, x.ndim)
    if len(axes) > 1 and ufunc.identity is None and name not in ("fmax", "fmin"):
        raise ValueError(
            f"reduction operation {name!r} is not reorderable, so at most one axis may be specified"
        )
    if getattr(initial, "ndim", 0):
        raise ValueError("setting an array element with a sequence: initial must be a scalar")

    def in_rows(values: Tensor) -> Tensor:
        moved = moveaxis(broadcast_to(values, x.shape), axes, range(len(axes)))
        return reshape(moved, (math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :]))

    rows, mask = in_rows(x), None if where is True else in_rows(asarray(where, bool)).node
    initial = ufunc.identity if initial is None else initial
    if initial is None:
        require_at_least(
            rows.shape[0], 1, f"zero-size array to reduction operation {name} which has no identity"
        )
        first, rows = rows[0].node, rows[1:]
    else:
        first = p.broadcast(p.cast(to_node(initial), x.dtype), rows.shape[1:])
    result = _fold(ufunc, first, rows.node, mask)[0]
    return (
        p.reshape(result, [1 if i in axes else size for i, size in enumerate(x.shape)])
        if keepdims
        else result
    )


@array_function
def _accumulate(ufunc: Ufunc, array: Array, axis: int = 0, dtype: Any = None, out: Out = None) -> Node:
    _require_binary(ufunc, "accumulate")
    x, axis = to_node(array, _work_dtype(ufunc, array, dtype)), one_axis(axis, array.ndim)
    if combine := _COMBINERS.get(ufunc.__name__):
        return p.cumulative(x, combine, axis)
    rows = JitTensor(p.move_axis(x, axis, 0))
    if 0 not in x.shape:
        rows[1:] = JitTensor(_fold(ufunc, rows[0].node, rows[1:].node)[1])
    return p.move_axis(rows.node, 0, axis)


@array_function
def _reduceat(
    ufunc: Ufunc, array: Array, indices: Array, axis: int = 0, dtype: Any = None, out: Out = None
) -> Node:
    _require_binary(ufunc, "reduceat")
    x, axis = to_node(array, _work_dtype(ufunc, array, dtype)), one_axis(axis, array.ndim)
    starts, length = as_indices(indices), array.shape[axis]
    starts = checked(starts, (starts >= 0) & (starts < length), "index out-of-bounds in reduceat", IndexError)
    # Runs may overlap, so lay them end to end first. One that would be empty has its first element.
    counts = diff(starts, append=length).clip(1)
    runs = repeat(arange(starts.size), counts)
    sources = arange(runs.size) + (starts + counts - reductions.cumsum(counts))[runs]
    members = p.take(x, sources.node, axis)
    if (combine := _COMBINERS.get(ufunc.__name__)) is None:
        rows, ends = p.move_axis(members, axis, 0), reductions.cumsum(counts) - 1
        goes_on = (diff(runs, prepend=-1) == 0).node
        running = _fold(ufunc, p.full(rows.shape[1:], 0, x.dtype), rows, restarts=~goes_on)[1]
        return p.move_axis(p.take(running, ends.node, 0), 0, axis)
    totals = p.full(p.replaced(x.shape, axis, starts.size), p.identity(combine, x.dtype), x.dtype)
    return p.scatter(
        totals, p.broadcast(p.along(runs.node, axis, x.ndim), members.shape), members, axis, combine
    )


def _outer(ufunc: Ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    a, b = asarray(a), asarray(b)
    return ufunc(a[(..., *[None] * b.ndim)], b, **options)


@array_function(scalar=False)
def _applied_at(ufunc: Ufunc, x: Array, entries: Nested, *operands: Array) -> Tensor:
    name, flat = ufunc.__name__, ravel(x)
    positions = reshape(arange(x.size), x.shape)[tuple(entries)]
    values = [ravel(JitTensor(broadcast_node(value.node, positions.node.shape))) for value in operands]
    positions = ravel(positions)
    combine = p.add if name == "subtract" else _COMBINERS.get(name)
    if combine and name not in _LOGICAL and x.dtype == result_dtype(x, *values):
        updates = values[0].astype(x.dtype)
        updates = -updates if name == "subtract" else updates
        return reshape(scattered(flat, [positions], updates, combine), x.shape)

    def step(index: Node, current: Node) -> list[Node]:
        state, iteration = JitTensor(current), JitTensor(index, True)
        state[positions[iteration]] = ufunc(
            state[positions[iteration]], *(value[iteration] for value in values)
        )
        return [state.node]

    return reshape(JitTensor(p.for_loop(positions.shape[0], step, [flat.node])[0]), x.shape)


def _at(ufunc: Ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    if (b is None) != (ufunc.nin == 1) or ufunc.nout != 1:
        raise ValueError(f"{ufunc.__name__}.at needs {ufunc.nin} operands and one result")
    target = destination(a)
    if type(b) in WEAK_TYPES and result_dtype(target, b) == target.dtype:
        b = asarray(b, target.dtype)
    target[...] = _applied_at(ufunc, target, entries_of(indices), *([] if b is None else [b]))


Ufunc.reduce, Ufunc.accumulate, Ufunc.reduceat = _reduce, _accumulate, _reduceat
Ufunc.outer, Ufunc.at = _outer, _at
