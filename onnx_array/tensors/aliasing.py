"""Whether NumPy would make a view or a copy, which depends on a memory layout that a graph does not have.

An argument has the layout of the caller's array, and a computed array is taken to be in C order.
The difference shows only after a write, so only then does a trace rely on the layout.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import Node, TupleNode, walk
from ..graph.shape_env import Condition
from ..graph.sizes import Shape, Size
from .scope import Buffer, MemoryLayout, current_scope
from .views import Part, Pick, Reshape, Slice, Transpose, ViewStep

UNKNOWN_LAYOUT = (
    "this write involves a reshaped array, and whether NumPy shares its memory depends on a layout "
    "that is not known here. Call .copy() before or after reshaping, or pass C-contiguous arguments"
)


def layout_of(array: Any) -> MemoryLayout:
    if not isinstance(array, np.ndarray) or array.flags.c_contiguous:
        return "C"
    return "F" if array.flags.f_contiguous else (array.shape, array.strides)


def is_argument(buffer: Buffer) -> bool:
    return buffer.scope is not None and buffer in buffer.scope.root.argument_layouts


def _assumed_layout(buffer: Buffer) -> MemoryLayout:
    return "C" if buffer.scope is None else buffer.scope.root.argument_layouts.get(buffer, "C")


def _dense_strides(shape: Shape, itemsize: int) -> list[Size]:
    return [stride * itemsize for stride in p.strides_of(shape)]


def _assumed_strides(buffer: Buffer) -> Sequence[Size]:
    layout, (dtype, shape) = _assumed_layout(buffer), buffer.node.type
    if isinstance(layout, tuple):
        return layout[1]
    way = 1 if layout == "C" else -1
    return _dense_strides(shape[::way], dtype.itemsize)[::way]


def _after(step: ViewStep, x: Node, strides: Sequence[Size]) -> Sequence[Size]:
    if isinstance(step, Slice):
        return [stride * skip for stride, skip in zip(strides, step.steps)]
    if isinstance(step, Pick):
        return p.replaced(strides, step.axis)
    if isinstance(step, Transpose):
        return [strides[axis] for axis in step.axes]
    if isinstance(step, Part):
        return strides
    if isinstance(step, Reshape) and list(strides) == _dense_strides(x.shape, x.dtype.itemsize):
        return _dense_strides(step.shape, x.dtype.itemsize)
    shape, exact = ([shape_env.specialise(size) for size in own] for own in (x.shape, strides))
    return step.on_array(as_strided(np.empty(1, x.dtype), shape, exact)).strides  # no element is ever read


def strides_of(buffer: Buffer, steps: Sequence[ViewStep]) -> Sequence[Size]:
    node, strides = buffer.node, _assumed_strides(buffer)
    for step in steps:
        strides, node = _after(step, node, strides), step.on_node(node)
    return strides


def _probe(buffer: Buffer, steps: Sequence[ViewStep]) -> np.ndarray:
    """Return an array with the likely shape and strides of a view. Its elements must never be read."""
    shape, strides = (list(map(sizes.estimate, x)) for x in (buffer.node.shape, _assumed_strides(buffer)))
    probe = as_strided(np.empty(1, buffer.node.dtype), shape, strides)
    for step in steps:
        probe = np.moveaxis(probe, step.axis, 0)[0, ...] if isinstance(step, Pick) else step.on_array(probe)
    return probe


def _is_whole(buffer: Buffer, steps: Sequence[ViewStep]) -> bool:
    """Whether a view is all of a buffer in C order, whatever the sizes."""
    return _assumed_layout(buffer) == "C" and all(isinstance(step, Reshape) for step in steps)


def is_likely_contiguous(buffer: Buffer, steps: Sequence[ViewStep]) -> bool:
    try:
        return _is_whole(buffer, steps) or _probe(buffer, steps).flags.c_contiguous
    except (ValueError, IndexError):  # the estimates of the sizes do not fit each other
        return False


def only_splits(old: Shape, new: Shape) -> bool:
    """Whether a reshape merges no axes, so that it is a view in any layout."""
    rest = [size for size in new if size != 1]
    for size in old:
        covered: Size = 1
        while covered != size and rest:
            covered = covered * rest.pop(0)
        if covered != size:
            return False
    return True


def reshape_is_view(buffer: Buffer, steps: Sequence[ViewStep], old: Shape, new: Shape) -> tuple[bool, bool]:
    """Return whether reshaping the view that `steps` give is a view too, and whether that is certain."""
    if _is_whole(buffer, steps):
        return True, True
    is_static = sizes.is_static((*buffer.node.shape, *old))
    try:
        probe = _probe(buffer, steps)
        probe.reshape(tuple(map(sizes.estimate, new)), copy=False)
    except (ValueError, IndexError):
        return False, is_static
    # Symbolic sizes could decide it either way: an axis of length 1 merges with any other.
    return True, is_static or min(probe.shape) > 1


def is_contiguity_certain(buffer: Buffer, steps: Sequence[ViewStep], shape: Shape) -> bool:
    return _have_hints(buffer, shape) or reshape_is_view(buffer, steps, shape, (sizes.product(shape),))[1]


def _have_hints(buffer: Buffer, shape: Shape) -> bool:
    return None not in map(sizes.hint, (*buffer.node.shape, *shape))


def guard_merging_axes(buffer: Buffer, steps: Sequence[ViewStep], shape: Shape) -> None:
    """Guard the symbolic sizes that decide which neighbouring axes of a view lie end to end in memory."""
    is_static = sizes.is_static((*buffer.node.shape, *shape))
    if is_static or _is_whole(buffer, steps) or not _have_hints(buffer, shape):
        return
    extent: Size = buffer.node.dtype.itemsize
    for size, stride in zip(shape[::-1], strides_of(buffer, steps)[::-1]):
        if shape_env.decide(Condition(size - 2, ">=")):
            shape_env.decide(Condition(stride - extent, "=="))
            extent = stride * size
        else:
            shape_env.decide(Condition(size, "=="))


def has_one_axis(shape: Shape) -> bool:
    """Whether at most one axis is longer than 1, so that C order and Fortran order are the same."""
    return sum(size != 1 for size in shape) < 2


def is_layout_known(buffer: Buffer) -> bool:
    return is_argument(buffer) or _inherited_from(buffer) is not None


def rely_on_layout(buffer: Buffer) -> None:
    """Have the trace serve only calls in which `buffer` has its assumed layout, or raise if it cannot."""
    scope = current_scope()
    if scope is None or buffer.first is None:
        return
    if is_argument(buffer):
        scope.root.layouts_relied_on.add(buffer)
        return
    # Only a captured array can lack both flags. One in Fortran order is the transpose of its buffer.
    is_contiguous = any(scope.root.flag_of(buffer, flag) for flag in ("c_contiguous", "f_contiguous"))
    if not is_contiguous or (sources := _inherited_from(buffer)) is None:
        refuse()
    scope.root.layouts_relied_on.update(sources)
    scope.root.relies_on_c_order |= not has_one_axis(buffer.node.shape)


def is_same(a: Node, b: Node) -> Node:
    """Like `==`, but NaN is the same as NaN, and -0.0 is not the same as 0.0."""
    if a.dtype.kind == "c":
        return is_same(p.real(a), p.real(b)) & is_same(p.imag(a), p.imag(b))
    if a.dtype.kind != "f":
        return p.equal(a, b)
    return (p.equal(a, b) & p.equal(p.signbit(a), p.signbit(b))) | (p.isnan(a) & p.isnan(b))


def refuse() -> NoReturn:
    raise located(TracingError(UNKNOWN_LAYOUT))


def _inherited_from(buffer: Buffer) -> list[Buffer] | None:
    """Return the arguments whose C order a computed array has taken on. None if it may have another order."""
    scope = current_scope()
    if scope is None or buffer.first is None or has_one_axis(buffer.node.shape):
        return []

    def operands(node: Node) -> tuple[Node, ...]:
        if node in scope.placeholders:
            return (scope.first_values[node],)
        return () if isinstance(node, TupleNode) or node.op is p.matmul or node.ndim < 2 else node.inputs

    nodes = walk([buffer.first], operands)
    if any(node.op is p.transpose for node in nodes):
        return None
    parameters = {x for x in nodes if x.op is p.parameter and x.ndim > 1 and x not in scope.placeholders}
    arguments = [x for x in scope.root.argument_layouts if x.node.ndim > 1]
    # Any other parameter, such as a loop's state, may come from any argument.
    if parameters <= {x.first for x in arguments}:
        arguments = [x for x in arguments if x.first in parameters]
    return arguments if all(_gives_c_order(_assumed_layout(x)) for x in arguments) else None


def _gives_c_order(layout: MemoryLayout) -> bool:
    """Whether NumPy puts in C order what it computes from such an array, as it does for `x[::2] + 1`."""
    if isinstance(layout, str):
        return layout == "C"
    steps = [abs(stride) for size, stride in zip(*layout) if size > 1 and stride]
    return steps == sorted(steps, reverse=True)
