"""Letting reads and writes through views reach the array behind them, so that no view is copied."""

from __future__ import annotations

from .. import primitives as p
from ..graph import Graph
from ..node import Node
from .positions import from_the_front, out_of_bounds
from .subarrays import Window, is_window

_WRITES = (p.update, p.scatter)


def through_windows(graph: Graph) -> Graph:
    """A write into a view is traced as a new view that is put back. Write into the array itself."""
    inner: set[Node] = set()
    putting_back: set[Node] = set()
    for node in reversed(graph.nodes):
        is_rooted = node.op is p.update and (node in inner or not is_window(node.inputs[0]))
        if is_rooted and (writes := _writes_into_own_slice(node)):
            inner.update(writes)
            putting_back.add(node)
    new: dict[Node, Node] = {}
    wholes: dict[Node, Node] = {}
    """For each of those writes, the whole array once it is done."""

    def window_of(view: Node) -> Window:
        if is_window(view):
            return window_of(view.inputs[0]).through(view)
        if view not in inner:
            return Window.whole(new[view])
        return window_of(view.inputs[0]).on(wholes[view])

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node in putting_back:
            wholes[node] = window_of(node.inputs[1]).base
        elif node in inner:
            wholes[node] = _written(node, window_of(node.inputs[0]), inputs[1:])
        if node in wholes:
            new[node] = window_of(node).read() if node in inner else wholes[node]
        elif node.op is p.take and _is_strided(inputs[0]) and 0 not in node.shape:
            new[node] = _gathered(node, Window.of(inputs[0]), inputs[1])
        else:
            new[node] = node.rebuild(inputs)
        return new[node]

    return graph.rewritten(replace)


def _writes_into_own_slice(update: Node) -> list[Node]:
    """If the part that `update` writes is the slice that it replaces, but for other writes, return those."""
    (x, part), starts, steps = update.inputs, update.params["starts"], update.params["steps"]
    while p.is_update_of(x, starts, steps, part.shape):  # reading that slice again gives the earlier part
        x = x.inputs[0]
    target = Window.of(x).sliced(starts, steps, part.shape)
    writes: list[Node] = []
    views: list[Node] = []
    node = part
    while node is not target.base and (node.op in _WRITES or is_window(node)):
        if node.op in _WRITES and any(view.op is p.slice_ for view in views):
            return []  # the slice drops some of what was written
        (writes if node.op in _WRITES else views).append(node)
        node = node.inputs[0]
    window = Window.whole(node)
    for view in reversed(views):
        window = window.through(view)
    return writes if node is target.base and window.place == target.place else []


def _written(write: Node, window: Window, operands: list[Node]) -> Node:
    """Return the base of `window`, after `write` into that window."""
    if write.op is p.update:
        (part,) = operands
        return window.sliced(write.params["starts"], write.params["steps"], part.shape).written(part)
    (indices, values), axis = operands, write.params["axis"]
    positions = window.flat_positions(axis, from_the_front(indices, window.shape[axis], out_of_bounds(write)))
    flat = [p.reshape(x, (x.size,)) for x in (window.base, positions, values)]
    return p.reshape(p.scatter(*flat, 0, write.params["combine"]), window.base.shape)


def _is_strided(view: Node) -> bool:
    """Whether `view` is a part of an array that is in memory anyway."""
    base = Window.of(view).base
    return base.size != view.size and base.op in (p.parameter, p.pick, *_WRITES)


def _gathered(take: Node, window: Window, indices: Node) -> Node:
    axis, rank = take.params["axis"], len(window.shape)
    row = from_the_front(p.reshape(indices, (indices.size,)), window.shape[axis], out_of_bounds(take))
    positions = window.flat_positions(axis, p.reshape(row, p.replaced([1] * rank, axis, indices.size)))
    return p.reshape(p.take(p.reshape(window.base, (window.base.size,)), positions, 0), take.shape)
