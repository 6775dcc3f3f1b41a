"""Rewrite the nodes that have no faithful ONNX operator into ones that do."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.decompositions import can_decompose, decompose
from ..graph.node import BOOL, INT64, Node, TupleNode
from ..graph.passes.windows import gathered
from ..graph.ranges import may_be_nan
from ..graph.rules import RuleTable
from .builder import Faults, Style
from .cuda import reduced_as_floats
from .operators import native_operator
from .portability import with_sound_integers

_FIRST_OPSET_WITH_BITCAST = 26
_SMALL_UPDATE = 0.25  # of the array; below that, writing single elements beats copying blocks

_REWRITES: RuleTable[Callable[..., Node | None]] = RuleTable(
    "rewriting for ONNX", lambda op, _: op in (p.update, p.windows)
)


def legalise(node: Node, style: Style, opset: int) -> Node | None:
    """Return what stands for `node` in ONNX, or None if it can be emitted as it is."""
    if isinstance(node, TupleNode):
        return None
    if 0 in node.shape and node.inputs and node.op is not p.pick and node.dtype.kind != "O":
        # Several kernels and optimisers mistake empty operands, and there is nothing to compute.
        return p.full(node.shape, 0, node.dtype)
    if node.op is p.check and not style.checks:
        return node.inputs[0]
    if Faults.CUDA in style.faults and (exact := reduced_as_floats(node)) is not None:
        return exact
    if style.avoids_old_kernels and (sound := with_sound_integers(node)) is not None:
        return sound
    if not style.strict and _needs_only_guards(node):
        return None
    if rewrite := _REWRITES.find(node.op):
        return rewrite(node, *node.inputs)
    if not node.op.is_elementwise or _has_exact_kernel(node, style.strict, opset):
        return None
    can_be_split = can_decompose(node.op, node.inputs[0].dtype.kind, "onnx")
    return decompose(node.op, node.inputs, "onnx", **node.params) if can_be_split else None


def _has_exact_kernel(node: Node, strict: bool, opset: int) -> bool:
    """Whether an operator serves this node better than a decomposition that it may have."""
    if node.op is p.signbit:
        return opset >= _FIRST_OPSET_WITH_BITCAST
    return native_operator(node.op, node.inputs[0].dtype, strict) is not None


def _needs_only_guards(node: Node) -> bool:
    """Whether the plain operator is right but for NaN, or for integers beyond 2**53."""
    if node.op is p.reduce:
        return node.dtype == INT64
    return node.op is p.scatter and node.dtype.kind == "f"


_REWRITES.add(p.windows, lambda node, _: gathered(node))


@_REWRITES.register(p.slice_)
def _slice(node: Node, x: Node) -> Node | None:
    """Slice clamps a backward slice's ends differently from NumPy, so take it forwards and then reverse."""
    spans = list(zip(node.params["starts"], node.params["steps"], node.shape))
    if all(step > 0 or (step, count) == (-1, size) for (_, step, count), size in zip(spans, x.shape)):
        return None
    lowest = [start if step > 0 else start + step * (count - 1) for start, step, count in spans]
    forwards = p.slice_(x, lowest, [abs(step) for _, step, _ in spans], node.shape)
    starts = tuple(0 if step > 0 else count - 1 for _, step, count in spans)
    steps = tuple(1 if step > 0 else -1 for _, step, _ in spans)
    # Made directly, as the builder would merge the two slices again.
    return p.make(p.slice_, (forwards,), x.dtype, node.shape, starts=starts, steps=steps, shape=node.shape)


@_REWRITES.register(p.update)
def _update(node: Node, x: Node, part: Node) -> Node:
    starts, steps = node.params["starts"], node.params["steps"]
    in_range = all(sizes.bounds(start)[0] >= 0 for start in starts)
    if set(steps) == {1} and in_range and sizes.estimate(part.size) >= _SMALL_UPDATE * sizes.estimate(x.size):
        return _splice(x, part, starts, 0)
    offsets = p.constant(0, INT64)
    for axis, stride in enumerate(p.strides_of(x.shape)):
        positions = p.iota(part.shape[axis]) * steps[axis] + p.size(starts[axis])
        offsets = offsets + p.along(positions * p.size(stride), axis, x.ndim)
    flat = [p.reshape(array, (array.size,)) for array in (x, offsets, part)]
    return p.reshape(p.scatter(*flat, 0), x.shape)


def _splice(x: Node, part: Node, starts: sizes.Shape, axis: int) -> Node:
    """Surround `part` with the rest of `x`, from `axis` on. Along earlier axes the two have equal sizes."""
    if axis == x.ndim:
        return part
    start, count = starts[axis], part.shape[axis]
    middle = _splice(p.slice_axis(x, axis, start, count), part, starts, axis + 1)
    if count == x.shape[axis]:
        return middle
    start = sizes.minimum(start, x.shape[axis]) if sizes.bounds(count)[0] < 1 else start
    before = p.slice_axis(x, axis, 0, start)
    after = p.slice_axis(x, axis, start + count, x.shape[axis] - start - count)
    return p.concat(before, middle, after, axis=axis)


@_REWRITES.register(p.scatter)
def _scatter(node: Node, x: Node, indices: Node, updates: Node) -> Node | None:
    axis, combine = node.params["axis"], node.params["combine"]
    if combine and x.dtype == BOOL:
        combine = p.combiner_for(combine, BOOL)
        return p.cast(p.scatter(p.cast(x, "u1"), indices, p.cast(updates, "u1"), axis, combine), BOOL)
    if combine in (p.maximum, p.minimum) and (may_be_nan(x) or may_be_nan(updates)):
        # ScatterElements lets an update replace a NaN, so NaNs travel apart.
        is_nan = p.scatter(p.isnan(x), indices, p.isnan(updates), axis, p.maximum)
        numbers = node.rebuild([p.where(p.isnan(x), 0, x), indices, p.where(p.isnan(updates), 0, updates)])
        return p.where(is_nan, np.nan, numbers)
    return None


@_REWRITES.register(p.reduce)
def _reduce(node: Node, x: Node) -> Node | None:
    """ReduceSum and ReduceProd round integers through float64 and saturate; MatMul and Mul are exact."""
    combine = node.params["combine"]
    is_count = (
        x.dtype == INT64
        and x.op is p.cast
        and x.inputs[0].dtype.kind in "biu"
        and x.inputs[0].dtype.itemsize < 4
    )
    if x.dtype.kind not in "iu" or combine in (p.maximum, p.minimum) or (combine is p.add and is_count):
        return None
    rows, length = p.rows_of_terms(node, x), p.term_count(node)
    if combine is p.add:
        return p.reshape(p.matmul(rows, p.full((length, 1), 1, x.dtype)), node.shape)
    padded = p.concat(p.full((node.size, 1), 1, x.dtype), rows, axis=1)
    return p.reshape(p.slice_axis(p.cumulative(padded, combine, 1), 1, length, 1), node.shape)


@_REWRITES.register(p.cumulative)
def _cumulative(node: Node, x: Node) -> Node | None:
    combine, axis = node.params["combine"], node.params["axis"]
    if combine is p.add:
        return None
    if combine is p.multiply and x.dtype.kind == "f":
        return p.sequential_cumulative(x, combine, axis)
    positions = p.iota(x.shape[axis])

    # These operations are exact, so the order is free: each step doubles the span that an element covers.
    def step(span: Node, total: Node) -> list[Node]:
        earlier = p.take(total, p.maximum(positions - span, 0), axis)
        combined = combine(earlier, total)
        return [span * 2, p.where(p.along(positions >= span, axis, x.ndim), combined, total)]

    return p.while_loop(lambda span, _: span < p.size(x.shape[axis]), step, [p.constant(1, INT64), x])[1]
