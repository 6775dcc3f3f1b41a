"""Rewrites that keep a model to what ONNX promises, and to what onnxruntime has done right since 1.20."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, FLOAT32, FLOAT64, INT64, Node
from ..graph.passes.matching import Context, either_way, may_be_large
from ..graph.passes.views import kept_axes
from ..graph.ranges import may_be_nan, range_of
from .builder import Faults
from .shortcuts import branchless_where
from .tuning import Demands, may_hold_nan, tunes

_INT32, _UINT64 = np.dtype("i4"), np.dtype("u8")
_FIRST_OPSET_WITH_SCATTERED_MAXIMA = 18
_VANISHING_EXPONENT = -746

_WRAPPING = (p.add, p.subtract, p.multiply, p.negative)
_ORDERING = (p.less, p.less_equal, p.maximum, p.minimum)
_SHIFTS = (p.left_shift, p.right_shift)
_ONLY_FOR_WIDE_SIGNED = (*_WRAPPING, *_ORDERING, p.equal, p.floor_divide, p.remainder)


@tunes(p.argsort, p.top, mends=Faults.OLD_RELEASE | Faults.CUDA)
def _nan_last(node: Node, context: Context, demands: Demands) -> Node | None:
    """ONNX does not say where TopK puts NaN, and before onnxruntime 1.32 one unsorts the rest too."""
    x, axis = context.new[node.inputs[0]], node.params["axis"]
    if not may_be_nan(node.inputs[0]):
        return None
    largest = node.params.get("largest", False)

    def exact(x: Node) -> list[Node]:
        # A second sort moves the NaNs to one end, and otherwise keeps the order of the first.
        is_nan = p.isnan(x)
        order = p.top(p.where(is_nan, 0, x), axis, x.shape[axis], largest)
        places = p.along(p.iota(x.shape[axis]), axis, x.ndim)
        offsets = p.cast(p.take_along(is_nan, order, axis), INT64) * p.size(x.shape[axis])
        regrouped = p.top(places - offsets if largest else places + offsets, axis, node.shape[axis], False)
        return [p.take_along(order, regrouped, axis)]

    return p.branch_on(may_hold_nan(x), exact, lambda x: [node.rebuild([x])], x)[0]


@tunes(p.reduce, first=True, mends=Faults.OLD_RELEASE | Faults.CUDA)
def _extreme_of_nothing(node: Node, context: Context, demands: Demands) -> Node | None:
    """Along an empty axis, ReduceMax fails in onnxruntime 1.20 and gives 0 for integers in 1.23."""
    (x,), combine = node.inputs, node.params["combine"]
    if combine not in (p.maximum, p.minimum) or x.dtype == BOOL or context.is_positive(p.term_count(node)):
        return None
    identities = p.full((node.size, 1), p.identity(combine, x.dtype), x.dtype)
    padded = p.concat(p.rows_of_terms(node, context.new[x]), identities, axis=1)
    return p.reshape(p.reduce(padded, combine, [1]), node.shape)


def vanishing_exp(x: Node) -> Node:
    """In onnxruntime 1.20, the float64 Exp never goes below 5.6e-309."""
    if x.dtype != FLOAT64 or range_of(x).low > _VANISHING_EXPONENT:
        return p.exp(x)
    return p.exp(x) * p.cast(x > _VANISHING_EXPONENT, x.dtype)


@tunes(p.exp)
def _exp(node: Node, context: Context, demands: Demands) -> Node | None:
    def absorbs(reader: Node | None) -> bool:
        terms = reader.inputs if reader is not None and reader.op in (p.add, p.subtract) else ()
        return any(x.scalar is not None and abs(float(x.scalar)) > 1e-200 for x in terms)

    is_felt = demands.strict and not all(map(absorbs, context.readers[node]))
    return vanishing_exp(context.new[node.inputs[0]]) if is_felt else None


@tunes(p.sqrt)
def _root_of_infinity(node: Node, context: Context, demands: Demands) -> Node | None:
    """In onnxruntime 1.20, the float32 Sqrt of infinity is NaN."""
    if not demands.strict or node.dtype != FLOAT32 or range_of(node).high < np.inf:
        return None
    x, largest = context.new[node.inputs[0]], np.finfo(FLOAT32).max
    return p.maximum(x - largest, p.sqrt(p.minimum(largest, x)))


@tunes(p.erf, mends=Faults.OLD_RELEASE)
def _erf_of_nan(node: Node, context: Context, demands: Demands) -> Node | None:
    """In onnxruntime 1.23, the float32 Erf of NaN is 1."""
    x = context.new[node.inputs[0]]
    return (
        p.minimum(p.maximum(x, 2), p.erf(x))
        if demands.strict and x.dtype == FLOAT32 and may_be_nan(x)
        else None
    )


@tunes(p.scatter, mends=Faults.CUDA)
def _last_write_stays(node: Node, context: Context, demands: Demands) -> Node | None:
    """ScatterElements promises no order among writes to one element."""
    x, indices, updates = (context.new[operand] for operand in node.inputs)
    axis = node.params["axis"]
    if node.params["combine"] or _are_distinct(indices, axis, x.shape[axis]) or _is_uniform(updates, axis):
        return None
    length, count = x.shape[axis], indices.shape[axis]
    if demands.opset >= _FIRST_OPSET_WITH_SCATTERED_MAXIMA:
        own = p.broadcast(p.along(p.iota(length), axis, x.ndim), x.shape)
        written = p.broadcast(p.along(p.iota(count) + p.size(length), axis, x.ndim), indices.shape)
        latest = p.scatter(own, indices, written, axis, p.maximum)
        return p.take_along(p.concat(x, updates, axis=axis), latest, axis)
    # A stable sort puts the writes to one element side by side, and each then takes the value of the last.
    places = indices + p.size(length) * p.cast(indices < 0, INT64)
    order = p.argsort(places, axis)
    ranked, ranks = p.take_along(places, order, axis), p.along(p.iota(count), axis, x.ndim)
    following = p.take(ranked, p.minimum(p.iota(count) + 1, p.size(count - 1)), axis)
    ends = p.where(p.equal(ranked, following), p.size(count - 1), ranks)
    backwards = (count - 1, count, -1)
    last = p.slice_axis(p.cumulative(p.slice_axis(ends, axis, *backwards), p.minimum, axis), axis, *backwards)
    values = p.take_along(updates, p.take_along(order, last, axis), axis)
    return p.scatter(x, p.take_along(indices, order, axis), values, axis)


def _lane_source(x: Node, axis: int) -> tuple[Node, int] | None:
    """Look through views that only copy the lanes of `x`. Return None if each lane repeats one element."""
    while x.shape[axis] != 1:
        if x.op is p.broadcast:
            axis -= x.ndim - x.inputs[0].ndim
        elif x.op is p.transpose:
            axis = x.params["axes"][axis]
        elif x.op is p.reshape and axis in (kept := kept_axes(x)):
            axis = kept[axis]
        elif x.op is p.reshape and x.inputs[0].op is p.broadcast and x.inputs[0].inputs[0].size == 1:
            return None
        else:
            return x, axis
        if axis < 0:
            return None
        x = x.inputs[0]
    return None


def _is_uniform(updates: Node, axis: int) -> bool:
    if (source := _lane_source(updates, axis)) is None:
        return True
    value, axis = source[0].value, source[1]
    return value is not None and value.tobytes() == np.roll(value, 1, axis).tobytes()


def _are_distinct(indices: Node, axis: int, length: sizes.Size) -> bool:
    if (source := _lane_source(indices, axis)) is None:
        return indices.shape[axis] == 1
    x, axis = source
    if x.value is not None and (x.value.min() >= 0 or isinstance(length, int)):
        places = np.where(x.value < 0, x.value + sizes.estimate(length), x.value)
        return bool(np.diff(np.sort(places, axis), axis=axis).all())
    return x.op in (p.iota, p.nonzero) or (x.op in (p.argsort, p.top) and x.params["axis"] == axis)


@tunes(p.minimum, p.maximum)
def _clip_as_floats(node: Node, context: Context, demands: Demands) -> Node | None:
    """Rounding keeps the order, so this is exact, and faster than doing without the int64 Max and Min."""
    if node.dtype != INT64 or not may_be_large(node):
        return None
    for inner, limit in either_way(node, node.op):
        for x, other in either_way(inner, p.maximum if node.op is p.minimum else p.minimum):
            if max(range_of(limit).magnitude, range_of(other).magnitude) < 2**53:
                x, limit, other = (p.cast(context.new[operand], FLOAT64) for operand in (x, limit, other))
                return p.cast(node.op(limit, inner.op(other, x)), INT64)
    return None


def with_sound_integers(node: Node) -> Node | None:
    """Return what stands for a node on integers whose kernel is missing or wrong in some release."""
    if not node.op.kinds or (dtype := node.inputs[0].dtype).kind not in "iu":
        return None
    if node.op in _SHIFTS:
        return _shift(node, *node.inputs)
    if node.op in _ONLY_FOR_WIDE_SIGNED and dtype not in (_INT32, INT64):
        return _widened(node)
    combine = node.params["combine"] if node.op is p.reduce else node.op
    if dtype.itemsize < 8 or combine not in (p.maximum, p.minimum):
        return None
    # From 1.21 to 1.31, vectors of int64 are compared as if their low halves had signs.
    is_single = all(x.size == 1 for x in node.inputs)
    if is_single or (dtype == INT64 and all(range_of(x).is_within(-(2**31), 2**31 - 1) for x in node.inputs)):
        return None
    if node.op is p.reduce:
        return _extreme_by_position(node, *node.inputs)
    x, y = node.inputs
    select = branchless_where if may_be_large(node) else p.where
    return select(x < y, y, x) if combine is p.maximum else select(x < y, x, y)


def _widened(node: Node) -> Node:
    dtype = node.inputs[0].dtype
    wide = _INT32 if dtype.itemsize < 4 else INT64

    def widened(x: Node) -> Node:
        is_wrapped = node.op in _WRAPPING and x.op is p.cast and x.inputs[0].dtype == wide
        return x.inputs[0] if is_wrapped else p.cast(x, wide)

    operands = list(map(widened, node.inputs))
    if dtype == _UINT64 and node.op in _ORDERING:
        result = node.rebuild(x + -(2**63) for x in operands)
        return result if result.dtype.kind == "b" else p.cast(result + -(2**63), dtype)
    if dtype == _UINT64 and node.op in (p.floor_divide, p.remainder):
        return _unsigned_division(node, *node.inputs)
    return p.cast(node.rebuild(operands), node.dtype)


def _unsigned_division(node: Node, x: Node, y: Node) -> Node:
    """Half of `x` fits an int64, and twice its quotient is at most 1 short."""
    rough = p.cast(p.cast(x >> 1, INT64) // p.cast(y, INT64), _UINT64) * p.cast(y < 2**63, _UINT64) * 2
    quotient = rough + p.cast(x - rough * y >= y, _UINT64)
    return (quotient if node.op is p.floor_divide else x - quotient * y) * p.cast(y > 0, _UINT64)


def _shift(node: Node, x: Node, count: Node) -> Node | None:
    """Up to onnxruntime 1.23, a count is taken modulo the width. Few widths have kernels."""
    if x.dtype.itemsize < 4:
        return _widened(node)
    last = 8 * x.dtype.itemsize - 1
    if range_of(count).is_within(0, last):
        return None
    fits = p.cast((count >= 0) & (count <= last), x.dtype)
    if node.op is p.right_shift and x.dtype.kind == "i":
        return x >> ((count | (fits - 1)) & last)
    return node.op(x, count & last) * fits


def _extreme_by_position(node: Node, x: Node) -> Node:
    rows = p.rows_of_terms(node, x)
    return p.reshape(p.take_along(rows, p.arg_reduce(rows, node.params["combine"], 1), 1), node.shape)
