"""Pooling and convolution, for the reductions and products of windows."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, ArrayType, Node
from ..graph.passes.matching import Context, typical
from ..graph.passes.views import is_repeating
from ..graph.passes.windows import Strided, Windowed, reduce_view, repeats_much
from ..graph.ranges import range_of
from .tuning import Demands, rough_sum, tunes

_LARGEST_POOL = 64  # elements; the kernels visit each for every window, and add them in sequence
_MOST_SPATIAL_AXES = 3


def _attributes(windowed: Windowed, context: Context) -> dict[str, Any] | None:
    """Return the attributes for these windows, if the operators can take them: in float32, and not empty."""
    (_, steps, counts), (_, dilations, widths) = zip(*windowed.windows), zip(*windowed.taps)
    is_plain = min(*steps, *dilations) > 0 and sizes.is_static(widths) and len(widths) <= _MOST_SPATIAL_AXES
    # If the bounds allow the count of all the windows to be negative, a check makes sure that one fits.
    all_windows = (windowed.view.base.shape[axis] - width + 1 for axis, width in zip(windowed.space, widths))
    is_filled = all(
        context.is_positive(count) or (count == every and sizes.bounds(count)[0] < 0)
        for count, every in zip(counts, all_windows)
    )
    if windowed.view.base.dtype != FLOAT32 or not is_plain or not is_filled:
        return None
    optional = {"strides": steps, "dilations": dilations}
    return {"kernel_shape": widths} | {key: value for key, value in optional.items() if set(value) != {1}}


def _filtered(name: str, windowed: Windowed, attributes: dict[str, Any], *filters: Node) -> Node:
    type_ = ArrayType(FLOAT32, windowed.result_shape(filters[0].shape[0] if filters else 1))
    images = windowed.images(is_trimmed=True)
    return p.standard(images, *filters, operator=name, type=type_, attributes=tuple(attributes.items()))


def _pooled(name: str, x: Node, reduction: Node, context: Context) -> Node | None:
    """Return a reduction of `x` over all of each window, if those lie along the last axes."""
    windowed = Windowed.of(Strided.of(x), reduction.params["axes"])
    if not windowed or windowed.channels or max(windowed.batch, default=0) > windowed.space[0]:
        return None
    attributes = _attributes(windowed, context)
    if not attributes or "dilations" in attributes or math.prod(attributes["kernel_shape"]) > _LARGEST_POOL:
        return None
    if len(windowed.space) == 1 and attributes.get("strides") == attributes["kernel_shape"]:
        return None  # a reduction of rows is faster
    return p.reshape(windowed.restored(_filtered(name, windowed, attributes), False), reduction.shape)


@tunes(p.divide)
def _average_pool(node: Node, context: Context, demands: Demands) -> Node | None:
    total, count = node.inputs
    total = p.before_reshape(total)
    if total.op is not p.reduce or total.params["combine"] is not p.add or count.scalar is None:
        return None
    (x,) = total.inputs
    is_mean = p.term_count(total) == count.scalar.item()
    pooled = _pooled("AveragePool", context.new[x], total, context) if is_mean else None
    return None if pooled is None else p.reshape(pooled, node.shape)


@tunes(p.reduce, first=True)
def _reduce(node: Node, context: Context, demands: Demands) -> Node | None:
    x, combine = context.new[node.inputs[0]], node.params["combine"]
    pooled = _pooled("MaxPool", x, node, context) if combine is p.maximum else None
    if pooled is not None and (not demands.strict or range_of(node.inputs[0]).is_finite):
        return pooled
    if (total := reduce_view(x, combine, node.params["axes"], node.shape)) is not None:
        shows_sign = demands.strict and range_of(total).has_negative_zero and node not in context.sign_blind
        return total + 0 if combine is p.add and shows_sign else total  # NumPy's sum of -0.0 is 0.0
    if pooled is None:
        return None

    # MaxPool skips NaN, and takes -inf for the least finite number.
    def viewing(base: Node, view: Node = x) -> Node:
        return base if view is source else view.rebuild([viewing(base, view.inputs[0])])

    def fast(base: Node) -> list[Any]:
        return [_pooled("MaxPool", viewing(base), node, context)]

    source = Strided.of(x).base
    is_finite = p.isfinite(rough_sum(source))
    return p.branch_on(is_finite, fast, lambda base: [node.rebuild([viewing(base)])], source)[0]


def _matrix_of_windows(matrix: Node, sums_rows: bool) -> Windowed | None:
    """Match an operand of a product whose rows, or else whose columns, are windows."""
    if not is_repeating(matrix) or (not sums_rows and sizes.product(matrix.shape[:-2]) != 1):
        return None
    view = Strided.of(p.before_reshape(matrix))
    leading: list[sizes.Size] = list(
        itertools.accumulate((run.length for run in view.runs), operator.mul, initial=1)
    )
    if (rows := sizes.product(matrix.shape[:-1])) not in leading:
        return None
    split = leading.index(rows)
    return Windowed.of(view, range(split, len(view.runs)) if sums_rows else range(split))


@tunes(p.matmul)
def _convolution(node: Node, context: Context, demands: Demands) -> Node | None:
    a, b = (context.new[x] for x in node.inputs)
    for windows, weights, filters_lead in (a, b, False), (b, a, True):
        windowed = _matrix_of_windows(windows, sums_rows=not filters_lead)
        if not windowed or sizes.product(weights.shape[:-2]) != 1 or node.dtype.kind == "b":
            continue
        matrix = p.reshape(weights, weights.shape[-2:])
        filters = windowed.filters(matrix if filters_lead else p.transpose(matrix, (1, 0)))
        if (attributes := _attributes(windowed, context)) and context.is_positive(filters.size):
            result = _filtered("Conv", windowed, attributes, filters)
        elif repeats_much(windows) and typical(windows.size) > 2 * typical(node.size):
            result = windowed.tap_by_tap(filters)
        else:
            continue
        return p.reshape(windowed.restored(result, filters_lead), node.shape)
    return None
