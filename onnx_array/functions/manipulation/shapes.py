"""Rearranging arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import INT64, Node
from ...graph.sizes import to_shape
from ...tensors import EagerTensor, JitTensor, Tensor, layout
from ...tensors.broadcasting import broadcast_node, broadcast_shape
from ...tensors.host_arrays import supported
from ...tensors.numbers import dim_from, is_unknown, larger, require_at_least, require_equal, to_dim
from ...tensors.promotion import result_dtype, to_node
from ...tensors.views import ReadOnly, Reshape, Transpose
from ..machinery.axes import as_int, as_sequence, as_shape, one_axis, read_copy, read_order, some_axes
from ..machinery.definition import Array, Axes, Nested, Operand, Out, array_function, view_function

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "concatenate", "expand_dims", "flip",
    "matrix_transpose", "moveaxis", "ndim", "permute_dims", "ravel", "repeat", "reshape", "roll", "shape",
    "size", "squeeze", "stack", "swapaxes", "tile", "transpose", "unstack",
]  # fmt: skip


@view_function
def shape(x: Array, /) -> tuple[Any, ...]:
    """The sizes of the axes."""
    return x.shape


@view_function
def ndim(x: Array, /) -> int:
    """The number of axes."""
    return x.ndim


@view_function
def size(x: Array, /, axis: Axes = None) -> Any:
    """The number of elements, in all or along some axes."""
    return math.prod(x.shape[index] for index in some_axes(axis, x.ndim))


def _stands_for_the_rest(size: Any) -> bool:
    """A formula in named sizes is taken for a length, even if its bounds do not show that."""
    if is_unknown(size) and not size.is_computed():
        require_at_least(size, 0, "a size that depends on named sizes cannot be negative")
    return bool(size < 0)


def _resolved(shape: Any, total: Any) -> tuple[Any, ...]:
    """Return `shape` with a size in place of its -1."""
    wanted = [as_int(size) for size in as_sequence(shape)]
    unknown = [axis for axis, size in enumerate(wanted) if _stands_for_the_rest(size)]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    elements, target = shape_env.shown(to_shape([total])[0]), shape_env.describe(to_shape(wanted))
    complaint = f"cannot reshape array of size {elements} into shape {target}"
    for axis in unknown:
        known = math.prod(p.replaced(wanted, axis))
        require_at_least(known, 1, complaint)
        wanted[axis] = total // known
    require_equal(math.prod(wanted), total, complaint)
    return as_shape(wanted)


@view_function
def reshape(x: Array, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape, as a view where NumPy would give one."""
    order, copy = read_order(order, "C", "CFA"), read_copy(copy)
    if (layout.order_of(x) if order == "A" else order) == "F":
        return transpose(reshape(transpose(x), as_sequence(shape)[::-1], copy=copy))
    step = Reshape(to_shape(_resolved(shape, x.size)))
    if x._is_scalar and not step.shape:
        return x
    if copy is False and isinstance(x, EagerTensor):
        x.numpy().reshape(tuple(map(sizes.estimate, step.shape)), copy=False)
    result = (x.copy("C") if copy else x)._view(step)
    if copy is False and isinstance(x, JitTensor) and not x._is_scalar:
        layout.require_view(result, x)
    return result


@view_function
def ravel(x: Array, /, order: str = "C") -> Tensor:
    """The elements along one axis. Unlike `reshape`, it gives a view only of contiguous memory."""
    order = read_order(order, "C")
    if order == "K":
        x = permute_dims(x, layout.axes_in_memory(x))
    elif (layout.order_of(x) if order == "A" else order) == "F":
        x = transpose(x)
    return reshape(layout.contiguous(x), -1)


@view_function
def permute_dims(x: Array, /, axes: Any = None) -> Tensor:
    """Reorder the axes; by default, reverse them."""
    order = some_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError("axes don't match array")
    return x if x._is_scalar else x._view(Transpose(order[::-1] if axes is None else order))


transpose = permute_dims


@view_function
def swapaxes(x: Array, /, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    order, a, b = list(range(x.ndim)), one_axis(axis1, x.ndim), one_axis(axis2, x.ndim)
    order[a], order[b] = b, a
    return permute_dims(x, order)


@view_function
def matrix_transpose(x: Array, /) -> Tensor:
    """Exchange the last two axes."""
    if x.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {x.ndim}")
    return swapaxes(x, -1, -2)


@view_function
def moveaxis(x: Array, /, source: Any, destination: Any) -> Tensor:
    """Move axes to new places, keeping the order of the others."""
    sources, destinations = some_axes(source, x.ndim), some_axes(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources)):
        order.insert(place, axis)
    return permute_dims(x, order)


@view_function
def expand_dims(x: Array, /, axis: Any = 0) -> Tensor:
    """Insert axes of size 1."""
    ndim = x.ndim + len(as_sequence(axis))
    added, kept = some_axes(axis, ndim), iter(x.shape)
    return reshape(x, [1 if index in added else next(kept) for index in range(ndim)])


@view_function
def squeeze(x: Array, /, axis: Axes = None) -> Tensor:
    """Remove axes of size 1."""
    dropped = [i for i, size in enumerate(x.shape) if size == 1] if axis is None else some_axes(axis, x.ndim)
    for index in dropped:
        require_equal(
            x.shape[index], 1, "cannot select an axis to squeeze out which has size not equal to one"
        )
    return x if x._is_scalar else reshape(x, [size for i, size in enumerate(x.shape) if i not in dropped])


@view_function
def flip(x: Array, /, axis: Axes = None) -> Tensor:
    """Reverse the order of elements along some axes."""
    axes = some_axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if index in axes else 1) for index in range(x.ndim))]


@view_function
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Split into views along an axis, which goes."""
    if not x.ndim:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    """The shape that arrays of these shapes broadcast to."""
    return tuple(map(to_dim, broadcast_shape([(), *(to_shape(as_shape(shape)) for shape in shapes)])))


@view_function
def broadcast_to(x: Array, /, shape: Any, subok: bool = False) -> Tensor:
    """A read-only view that repeats `x` to fill `shape`."""
    target = to_shape(as_shape(shape))
    return x._view(
        ReadOnly(
            lambda node: broadcast_node(node, target),
            lambda array: np.broadcast_to(array, tuple(map(sizes.estimate, target))),
        )
    )


@view_function
def broadcast_arrays(*arrays: Array, subok: bool = False) -> tuple[Tensor, ...]:
    """Views of the arrays with one common shape."""
    common = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if to_shape(x.shape) == to_shape(common) else broadcast_to(x, common) for x in arrays)


@array_function
def concat(
    arrays: Sequence[Array],
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Node:
    """Join arrays along an existing axis; with `axis=None`, flatten them first."""
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        arrays, axis = [ravel(x) for x in arrays], 0
    if not arrays[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    dtype = result_dtype(*{x.dtype for x in arrays}) if dtype is None else supported(dtype)
    parts = (x.astype(dtype, casting=casting, copy=False).node for x in arrays)
    return p.concat(*parts, axis=one_axis(axis, arrays[0].ndim))


concatenate = concat


@array_function
def stack(
    arrays: Sequence[Array],
    /,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Tensor:
    """Join arrays of one shape along a new axis."""
    if not arrays:
        raise ValueError("need at least one array to stack")
    if len({x.ndim for x in arrays}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concat([expand_dims(x, axis) for x in arrays], axis, dtype=dtype, casting=casting)


@array_function(scalar=False)
def roll(x: Array, /, shift: Nested, axis: Axes = None) -> Tensor:
    """Shift elements along axes; those that fall off one end come back at the other."""
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    shifts, axes = as_sequence(shift), as_sequence(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences of one length")
    node = x.node
    for position in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        amount, along = shifts[position % len(shifts)], one_axis(axes[position % len(axes)], x.ndim)
        length = x.shape[along]
        if isinstance(amount, Tensor):
            sources = (p.iota(length) - to_node(amount, INT64)) % p.size(length)
            node = p.take(node, sources, along)
        else:
            kept = (-as_int(amount)) % larger(length, 1)
            node = p.concat(
                p.slice_axis(node, along, kept, length - kept), p.slice_axis(node, along, 0, kept), axis=along
            )
    return JitTensor(node)


def _repeat_axis(x: Node, axis: int, count: Any, inside: bool) -> Node:
    """Repeat each element along `axis` if `inside`, and else the whole axis."""
    length = to_dim(x.shape[axis])
    split, filled = ((length, 1), (length, count)) if inside else ((1, length), (count, length))
    copies = p.broadcast(p.reshape(x, p.replaced(x.shape, axis, *split)), p.replaced(x.shape, axis, *filled))
    return p.reshape(copies, p.replaced(x.shape, axis, length * count))


@array_function(scalar=False)
def tile(x: Array, /, reps: Any) -> Node:
    """Repeat the whole array along each axis."""
    counts = as_shape(reps)
    node = p.reshape(x.node, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts, node.ndim - len(counts)):
        node = _repeat_axis(node, axis, count, inside=False)
    return node


@array_function
def repeat(x: Array, /, repeats: Operand, axis: int | None = None) -> Node:
    """Repeat each element a number of times, which may differ along the axis."""
    x, axis = (ravel(x), 0) if axis is None or not x.ndim else (x, one_axis(axis, x.ndim))
    if isinstance(repeats, Tensor) and repeats.dtype.kind not in "biu":
        raise UnsupportedTypeError(f"repeats must be integers, not {repeats.dtype}")
    if not isinstance(repeats, Tensor) or to_shape(repeats.shape) in ((), (1,)):
        (count,) = as_shape(reshape(repeats, ()).astype(INT64) if isinstance(repeats, Tensor) else repeats)
        return _repeat_axis(x.node, axis, count, inside=True)
    counts = broadcast_node(to_node(repeats, INT64), to_shape([x.shape[axis]]))
    counts = p.require(
        p.maximum(counts, 0), counts >= 0, ValueError, "repeats may not contain negative values."
    )
    total = dim_from(p.reduce_all(counts, p.add))
    # An output position copies the element numbered by how many runs have ended at or before it.
    ends = p.scatter(
        p.full((total + 1,), 0, INT64),
        p.cumulative(counts, p.add, 0),
        p.full(counts.shape, 1, INT64),
        0,
        p.add,
    )
    return p.take(x.node, p.slice_axis(p.cumulative(ends, p.add, 0), 0, 0, total), axis)
