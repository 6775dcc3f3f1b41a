"""Faster ways to the same answers, around the kernels that are slow in onnxruntime."""

from __future__ import annotations

import math

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.decompositions.trigonometric import in_quarter_turns
from ..graph.node import FLOAT64, INT64, Node, walk
from ..graph.passes.matching import Context, may_be_large
from ..graph.passes.views import is_repeating
from ..graph.ranges import may_be_nan, range_of
from .tuning import Demands, magnitudes_with_fallback, may_hold_nan, tunes, with_fallback

SHORT_AXIS = 8  # along a last axis up to this long, broadcasting costs many times the arithmetic
_LONGEST_MOVED_CHAIN = 32
_SHORTEST_BLOCK = 24
_MOST_COLUMNS = 4


def branchless_where(condition: Node, if_true: Node, if_false: Node) -> Node:
    """`where`, without the branch for each element that the kernel of Where takes, and mispredicts."""
    shape = p.common_shape([condition.shape, if_true.shape, if_false.shape])
    for kept, other, flags in (if_true, if_false, condition), (if_false, if_true, ~condition):
        values = range_of(kept)
        is_plain = kept.dtype.kind != "f" or (
            values.is_finite and values.low >= 0 and not values.has_negative_zero
        )
        if is_plain and other.scalar == 0 and not np.signbit(other.scalar):
            return p.broadcast(kept * p.cast(flags, kept.dtype), shape)
    if if_true.dtype.kind == "i":
        return if_false + (if_true - if_false) * p.cast(condition, if_true.dtype)
    both = p.concat(*(p.reshape(p.broadcast(x, shape), (1, *shape)) for x in (if_false, if_true)), axis=0)
    indices = p.cast(p.reshape(p.broadcast(condition, shape), (1, *shape)), INT64)
    return p.reshape(p.take_along(both, indices, 0), shape)


def _is_unpredictable(condition: Node, depth: int = 3) -> bool:
    """Whether a mask may often change between neighbours, unlike tests for special values or positions."""
    if condition.op in (p.less, p.less_equal):
        is_of_positions = all(_is_positional(x) for x in condition.inputs)
        return not is_of_positions and not any(x.scalar in (np.inf, -np.inf) for x in condition.inputs)
    if condition.op in (p.invert, p.bitwise_and, p.bitwise_or, p.bitwise_xor) and depth:
        return any(_is_unpredictable(x, depth - 1) for x in condition.inputs)
    return condition.op is p.parameter


def _is_positional(x: Node, depth: int = 3) -> bool:
    if x.op in (p.iota, p.size, p.constant):
        return True
    return (
        depth > 0
        and x.op in (p.reshape, p.add, p.subtract)
        and all(_is_positional(y, depth - 1) for y in x.inputs)
    )


@tunes(p.where)
def _where(node: Node, context: Context, demands: Demands) -> Node | None:
    condition, *arms = node.inputs
    if node.dtype.kind not in "iuf" or not may_be_large(node) or all(x.size == 1 for x in arms):
        return None
    if condition.shape != node.shape or not _is_unpredictable(condition):
        return None
    return branchless_where(*(context.new[x] for x in node.inputs))


@tunes(p.where)
def _replacing_nan(node: Node, context: Context, demands: Demands) -> Node | None:
    test, filling, x = node.inputs
    if test.op is not p.isnan or test.inputs[0] is not x or x.shape != node.shape or not may_be_large(x):
        return None
    x, filling = context.new[x], context.new[filling]
    filled = with_fallback(x, may_hold_nan(x), lambda x, filling: p.where(p.isnan(x), filling, x), x, filling)
    return filled if may_be_nan(filling) else p.without_nan(filled)


@tunes(p.reduce, p.arg_reduce)
def _extreme(node: Node, context: Context, demands: Demands) -> Node | None:
    """The kernels skip NaN. Looking for one in all the array is faster than in each row."""
    (source,) = node.inputs
    if node.params["combine"] not in (p.maximum, p.minimum) or not may_be_large(source):
        return None
    x = context.new[source]
    numbers = p.without_nan(x) if x.dtype.kind == "f" else x
    fast = _position_by_blocks(node, numbers) if node.op is p.arg_reduce else node.rebuild([numbers])
    if demands.strict and may_be_nan(source):
        return with_fallback(fast, may_hold_nan(x), lambda x: node.rebuild([x]), x)
    return fast


def _position_by_blocks(node: Node, x: Node) -> Node:
    """ArgMax has no vector instructions and ReduceMax has, so in a long row first find the block."""
    combine, length = node.params["combine"], x.shape[-1]
    if node.params["axis"] != x.ndim - 1 or not isinstance(length, int) or x.dtype.kind != "f":
        return node.rebuild([x])
    fitting = [block for block in range(_SHORTEST_BLOCK, min(length // 8, 2048) + 1) if length % block == 0]
    if not fitting:
        return node.rebuild([x])
    block = min(fitting, key=lambda block: abs(math.log(block**2 / (2 * length))))
    blocks = p.reshape(x, (node.size * (length // block), block))
    peaks = p.reshape(p.reduce(blocks, combine, [1]), (node.size, length // block))
    best = p.reshape(p.arg_reduce(peaks, combine, 1), (node.size,))
    inside = p.arg_reduce(p.take(blocks, p.iota(node.size) * (length // block) + best, 0), combine, 1)
    return p.reshape(best * block + p.reshape(inside, best.shape), node.shape)


@tunes(p.add, p.subtract, p.multiply, p.divide, p.maximum, p.minimum)
def _pick_column_last(node: Node, context: Context, demands: Demands) -> Node | None:
    """Copying a column out of a narrow array costs more than computing all of its columns."""
    parts = [p.before_reshape(x) for x in node.inputs]
    if not all(x.op is p.slice_ and x.ndim > 1 and x.size == node.size for x in parts):
        return None
    (a,), (b,) = (x.inputs for x in parts)
    is_column = parts[0].shape == (*a.shape[:-1], 1) and sizes.bounds(a.shape[-1])[1] <= _MOST_COLUMNS
    is_alike = a is not b and a.shape == b.shape and parts[0].params == parts[1].params
    are_own = all(x.shape == node.shape and context.is_private(x) for x in node.inputs)
    if not (is_column and is_alike and are_own and may_be_large(node)):
        return None
    return p.reshape(parts[0].rebuild([node.op(context.new[a], context.new[b])]), node.shape)


@tunes(p.matmul)
def _transposed_times_vector(node: Node, context: Context, demands: Demands) -> Node | None:
    """Gemm would copy the matrix to transpose it."""
    a, b = (context.new[x] for x in node.inputs)
    if node.ndim != 2 or node.shape[1] != 1 or a.op is not p.transpose or is_repeating(a):
        return None
    return p.reshape(p.matmul(p.transpose(b, (1, 0)), a.inputs[0]), node.shape)


@tunes(p.multiply)
def _squared_magnitude(node: Node, context: Context, demands: Demands) -> Node | None:
    length, other = node.inputs
    if length is not other or length.op is not p.hypot:
        return None
    x, y = (context.new[part] for part in length.inputs)
    fast = x * x + y * y
    if not demands.strict or not may_be_nan(fast):
        return fast
    return magnitudes_with_fallback(
        fast, may_hold_nan(fast), lambda z, x, y: p.where(p.isinf(x) | p.isinf(y), np.inf, z), fast, x, y
    )


@tunes(p.sin, p.cos)
def _sine_and_cosine(node: Node, context: Context, demands: Demands) -> Node | None:
    """Of one angle, the two share nearly all their work."""
    (x,) = node.inputs
    if node.dtype != FLOAT64:
        return None
    if not demands.strict:  # onnxruntime 1.20 has no float64 Cos
        return 1 - 2 * (half := p.sin(context.new[x] * 0.5)) * half if node.op is p.cos else None
    if not {p.sin, p.cos} <= {reader.op for reader in context.readers[x] if reader is not None}:
        return None
    if (x, p.sin) not in context.memo:
        context.memo[x, p.sin], context.memo[x, p.cos] = in_quarter_turns(context.new[x], p.sin, p.cos)
    return context.memo[x, node.op]


@tunes(p.transpose)
def _transpose_first(node: Node, context: Context, demands: Demands) -> Node | None:
    """Do the arithmetic for each channel after the channels have left the last axis, on fewer bytes."""
    (result,), axes = node.inputs, node.params["axes"]
    if axes[-1] == node.ndim - 1 or sizes.bounds(result.shape[-1])[1] > SHORT_AXIS:
        return None
    chain: dict[Node, None] = {}

    def needs(x: Node) -> tuple[Node, ...]:
        is_own = (
            x.op.is_elementwise and not x.op.can_fail and x.shape == result.shape and context.is_private(x)
        )
        if not is_own or len(chain) == _LONGEST_MOVED_CHAIN:
            return ()
        chain[x] = None
        return x.inputs

    order = walk([result], needs)
    sources = [x for x in order if x not in chain and x.size != 1]
    whole = [x for x in sources if x.shape == result.shape]
    if len(whole) != 1 or (len(sources) == 1 and whole[0].dtype.itemsize >= node.dtype.itemsize):
        return None
    moved: dict[Node, Node] = {}
    for x in order:
        if x in chain:
            moved[x] = x.rebuild(moved[operand] for operand in x.inputs)
        else:
            padded = p.with_rank(context.new[x], node.ndim)
            moved[x] = p.transpose(padded, axes) if x.ndim else context.new[x]
    return moved[result]
