"""Pooling and convolution, for the reductions and products of windows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT32, ArrayType, Node
from ..graph.passes.matching import Context, typical
from ..graph.passes.windows import Filtering, Label, Sliding, Windowed, reduce_windows, repeats_much
from ..graph.ranges import range_of
from .tuning import Demands, rough_sum, tunes

_LARGEST_POOL = 64  # elements; the kernels visit each for every window, and add them in sequence
_MOST_SPATIAL_AXES = 3


def _attributes(slidings: Iterable[Sliding], context: Context) -> dict[str, Any] | None:
    """Return the attributes for these windows, if the operators have them. None takes an empty axis."""
    _, counts, widths, steps, dilations = zip(*slidings)
    is_forward = min(*steps, *dilations) > 0
    if len(counts) > _MOST_SPATIAL_AXES or not (is_forward and sizes.is_static(widths)):
        return None
    if not all(map(context.is_positive, counts)):
        return None
    optional = {"strides": steps, "dilations": dilations}
    return {"kernel_shape": widths} | {key: value for key, value in optional.items() if set(value) != {1}}


def _pooled(operator: str, x: Node, axes: tuple[int, ...], context: Context) -> Node | None:
    """Return the elements of a reduction over all of each window, if those lie along the last axes."""
    view = Windowed.of(x)
    base, spatial = view.base, sorted(view.sliding)
    if x.dtype != FLOAT32 or not spatial or spatial != list(range(base.ndim - len(spatial), base.ndim)):
        return None
    if {view.labels[axis] for axis in axes} != {Label(axis, "width") for axis in spatial}:
        return None
    attributes = _attributes((view.sliding[axis] for axis in spatial), context)
    if not attributes or "dilations" in attributes or math.prod(attributes["kernel_shape"]) > _LARGEST_POOL:
        return None
    if len(spatial) == 1 and attributes.get("strides") == attributes["kernel_shape"]:
        return None  # a reduction of rows is faster
    images, leading = view.trimmed(), base.shape[: spatial[0]]
    if len(leading) != 2 or not context.is_positive(leading[1]):
        leading = sizes.product(leading), 1
        images = p.reshape(images, (*leading, *images.shape[spatial[0] :]))
    shape = (*leading, *(view.sliding[axis].count for axis in spatial))
    pooled = p.standard(
        images, operator=operator, type=ArrayType(x.dtype, shape), attributes=tuple(attributes.items())
    )
    have = [Label(axis, "count" if axis in spatial else "whole") for axis in range(base.ndim)]
    return view.arranged(pooled, have, [label for axis, label in enumerate(view.labels) if axis not in axes])


@tunes(p.divide)
def _average_pool(node: Node, context: Context, demands: Demands) -> Node | None:
    total, count = node.inputs
    total = total.inputs[0] if total.op is p.reshape else total
    if total.op is not p.reduce or total.params["combine"] is not p.add or count.scalar is None:
        return None
    (x,), axes = total.inputs, total.params["axes"]
    if sizes.product(x.shape[axis] for axis in axes) != count.scalar.item():
        return None
    pooled = _pooled("AveragePool", context.new[x], axes, context)
    return None if pooled is None else p.reshape(pooled, node.shape)


@tunes(p.reduce)
def _reduce(node: Node, context: Context, demands: Demands) -> Node | None:
    x, combine, axes = context.new[node.inputs[0]], node.params["combine"], node.params["axes"]
    pooled = _pooled("MaxPool", x, axes, context) if combine is p.maximum else None
    if pooled is not None and (not demands.strict or range_of(x).is_finite):
        return p.reshape(pooled, node.shape)
    if (total := reduce_windows(x, combine, axes)) is not None:
        # NumPy's sum of -0.0 is 0.0.
        shows_sign = demands.strict and range_of(total).has_negative_zero and node not in context.sign_blind
        return p.reshape(total + 0 if combine is p.add and shows_sign else total, node.shape)
    if pooled is None:
        return None

    # MaxPool skips NaN, and takes -inf for the least finite number.
    def fast(base: Node) -> list[Node]:
        result = _pooled("MaxPool", _viewing(x, base), axes, context)
        assert result is not None
        return [p.reshape(result, node.shape)]

    base = Windowed.of(x).base
    return p.branch_on(
        p.isfinite(rough_sum(base)), fast, lambda base: [node.rebuild([_viewing(x, base)])], base
    )[0]


def _viewing(x: Node, base: Node) -> Node:
    """Return the windows `x` over another base."""
    return base if Windowed.of(x).base is x else x.rebuild([_viewing(x.inputs[0], base)])


@tunes(p.matmul)
def _convolution(node: Node, context: Context, demands: Demands) -> Node | None:
    a, b = (context.new[x] for x in node.inputs)
    for windows, weights, filters_lead in (a, b, False), (b, a, True):
        if (filtering := Filtering.of(windows, weights, filters_lead)) is None:
            continue
        view = filtering.view
        attributes = _attributes((view.sliding[axis] for axis in filtering.spatial), context)
        if attributes and node.dtype == FLOAT32 and context.is_positive(filtering.filters.size):
            filtered = p.standard(
                filtering.images(view.trimmed()),
                filtering.filters,
                operator="Conv",
                type=ArrayType(node.dtype, filtering.shape),
                attributes=tuple(attributes.items()),
            )
            return filtering.as_product(filtered, node.shape)
        if (
            repeats_much(windows)
            and typical(windows.size) > 4 * typical(node.size)
            and node.dtype.kind != "b"
        ):
            return filtering.as_product(filtering.tap_by_tap(), node.shape)
    return None
