"""Sort only as far as is read, as in `np.argsort(scores)[:, :k]`."""

from __future__ import annotations

from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import Node
from .expand import expand

_LARGEST_SHARE = 1 / 4  # of an axis; beyond it, selecting saves little


def shorten_sorts(graph: Graph) -> Graph:
    """The graph must have no complex values and no float16 arithmetic."""
    return expand(graph, _shortened) if any(node.op is p.argsort for node in graph.nested_nodes()) else graph


def _shortened(node: Node) -> Node | None:
    if node.op is not p.slice_:
        return None
    (source,) = node.inputs
    order = source.inputs[1] if source.op is p.take_along else source
    if order.op is not p.argsort or order.params["axis"] != source.params["axis"]:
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
