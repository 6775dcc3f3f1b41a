"""Sort only as far as is read, as in `np.argsort(scores)[:, :k]`."""

from __future__ import annotations

from collections.abc import Container, Iterator

from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import Node
from .expand import expand

_LARGEST_SHARE = 1 / 4  # of an axis; beyond it, selecting saves little


def shorten_sorts(graph: Graph) -> Graph:
    """The graph must have no complex values and no float16 arithmetic."""
    if not any(node.op is p.argsort for node in graph.nested_nodes()):
        return graph
    whole = set(_sorted_anyway(graph))
    return expand(graph, lambda node: _shortened(node, whole))


def _order_behind(x: Node) -> Node | None:
    """Return the `argsort` that `x` is, or that it is in the order of."""
    order = x.inputs[1] if x.op is p.take_along else x
    return order if order.op is p.argsort and order.params["axis"] == x.params["axis"] else None


def _sorted_anyway(graph: Graph) -> Iterator[Node | None]:
    yield from map(_order_behind, graph.outputs)
    for node in graph.nodes:
        for x in node.inputs:
            order = _order_behind(x)
            if order is not None and order is not _order_behind(node) and _shortened(node, ()) is None:
                yield order


def _shortened(node: Node, whole: Container[Node | None]) -> Node | None:
    if node.op is not p.slice_:
        return None
    (source,) = node.inputs
    if (order := _order_behind(source)) is None or order in whole:
        return None
    axis, starts, steps = order.params["axis"], node.params["starts"], node.params["steps"]
    read = _positions(order.inputs[0], axis, starts[axis], steps[axis], node.shape[axis])
    if read is None:
        return None
    part = read if source is order else p.take_along(source.inputs[0], read, axis)
    return p.slice_(part, p.replaced(starts, axis, 0), p.replaced(steps, axis, 1), node.shape)


def _positions(x: Node, axis: int, start: sizes.Size, step: int, count: sizes.Size) -> Node | None:
    """Return that slice of `argsort(x, axis)`, if it is near one end."""
    length, last = x.shape[axis], start + step * (count - 1)
    lowest, highest = (start, last) if step > 0 else (last, start)
    # An empty slice may start anywhere.
    head, tail = (sizes.minimum(sizes.ramp(reach), length) for reach in (highest + 1, length - lowest))
    if sizes.estimate(head) <= _LARGEST_SHARE * sizes.estimate(length):
        return p.slice_axis(p.top(x, axis, head, False), axis, start, count, step)
    if sizes.estimate(tail) <= _LARGEST_SHARE * sizes.estimate(length):
        # Seen from the end of a stable sort, the last of equal elements leads.
        backwards = p.top(p.slice_axis(x, axis, length - 1, length, -1), axis, tail, True)
        return p.size(length - 1) - p.slice_axis(backwards, axis, length - 1 - start, count, -step)
    return None
