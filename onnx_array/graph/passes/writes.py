"""Letting reads and writes through views reach the array behind them, so that no view is copied."""

from __future__ import annotations

from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import Node
from .positions import from_the_front, out_of_bounds
from .subarrays import Window, is_window

_WRITES = (p.update, p.scatter)


def through_windows(graph: Graph) -> Graph:
    """A write into a view is traced as a new view that is put back. Write into the array itself."""
    if any(map(_merges_axes, graph.nodes)):
        graph = graph.rewritten(_behind_merged_axes)
    inner, putting_back = _writes_into_views(graph)
    new: dict[Node, Node] = {}
    wholes: dict[Node, Node] = {}
    """For each write into a view, the whole array once it is done."""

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
        elif node.op is p.take and 0 not in node.shape and (source := _strided_source(inputs[0])):
            new[node] = _gathered(node, inputs[0], inputs[1], source)
        else:
            new[node] = node.rebuild(inputs)
        return new[node]

    return graph.rewritten(replace)


def _merges_axes(node: Node) -> bool:
    return node.op is p.reshape and not is_window(node)


def _behind_merged_axes(node: Node, inputs: list[Node]) -> Node:
    """Keep a reshape that is no window from copying the view that it reshapes."""
    node = node.rebuild(inputs)
    if _merges_axes(node) and (run := _as_run(Window.of(node.inputs[0]))) is not None:
        return p.reshape(run.read(), node.shape)
    if node.op is p.update and _merges_axes(part := node.inputs[1]):
        run = _as_run(
            Window.whole(node.inputs[0]).sliced(node.params["starts"], node.params["steps"], part.shape)
        )
        return node if run is None else p.reshape(run.written(p.reshape(part, run.shape)), node.shape)
    if node.op is p.scatter and _merges_axes(x := node.inputs[0]) and _is_transposed(x.inputs[0], set()):
        return _scattered_before_transposing(node, *node.inputs)
    return node


def _as_run(window: Window) -> Window | None:
    """If `window` is a contiguous part of its base, as `a[i]` is, return it as a slice of the flat base."""
    base, long = window.base, [axis for axis in window.axes if axis is not None and window.counts[axis] != 1]
    if len(long) < 2 or window.counts == base.shape or long != sorted(long) or set(window.steps) != {1}:
        return None
    if window.counts[long[0] + 1 :] != base.shape[long[0] + 1 :]:
        return None
    flat = Window.whole(p.reshape(base, (base.size,)))
    return flat.sliced((window.offset,), (1,), (sizes.product(window.counts),))


def _scattered_before_transposing(node: Node, x: Node, indices: Node, values: Node) -> Node:
    """Several indices merge their axes, as in `a.T[i, columns] = 0`."""
    window = Window.of(x.inputs[0])
    positions = window.unravelled(_flat_positions(node, Window.whole(x), indices))
    return p.reshape(window.on(_scattered(node, window.base, positions, values)).read(), node.shape)


def _writes_into_views(graph: Graph) -> tuple[set[Node], set[Node]]:
    """Return the writes into views, and the updates that only put such views back."""
    inner: set[Node] = set()
    for node in graph.nodes:
        if node.op in _WRITES and _is_transposed(node.inputs[0], inner):
            inner.add(node)
    putting_back: set[Node] = set()
    for node in (node for node in reversed(graph.nodes) if node.op is p.update):
        (x, part), starts, steps = node.inputs, node.params["starts"], node.params["steps"]
        while p.is_update_of(x, starts, steps, part.shape):  # reading that slice again gives the earlier part
            x = x.inputs[0]
        is_rooted = node in inner or not is_window(x)  # else `x` is a copy of a view, and no view
        if is_rooted and (writes := _writes_into(Window.of(x).sliced(starts, steps, part.shape), part)):
            inner.update(writes)
            putting_back.add(node)
    return inner, putting_back


def _is_transposed(x: Node, inner: set[Node]) -> bool:
    """Whether `x` is all of another array, with its axes in another order."""
    window = Window.of(x)
    is_whole = window.counts == window.base.shape and set(window.steps) == {1}
    return is_whole and (window.base in inner or window.place != Window.whole(window.base).place)


def _writes_into(target: Window, part: Node) -> list[Node]:
    """If `part` is the view `target` but for some writes, return those."""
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
    indices, values = operands
    return _scattered(write, window.base, _flat_positions(write, window, indices), values)


def _flat_positions(scatter: Node, window: Window, indices: Node) -> Node:
    axis = scatter.params["axis"]
    return window.flat_positions(axis, from_the_front(indices, window.shape[axis], out_of_bounds(scatter)))


def _scattered(scatter: Node, base: Node, positions: Node, values: Node) -> Node:
    flat = [p.reshape(x, (x.size,)) for x in (base, positions, values)]
    return p.reshape(p.scatter(*flat, 0, scatter.params["combine"]), base.shape)


def _strided_source(x: Node) -> Window | None:
    """Return the window that `x` is, or reshapes, if a gather had better look behind it."""
    window = Window.of(x.inputs[0] if x.op is p.reshape and not is_window(x) else x)
    if _is_iota(window.base):  # `ufunc.at` looks up its positions in one
        return window
    is_view = window.place != Window.whole(window.base).place
    return window if is_view and window.base.op in (p.parameter, p.pick, *_WRITES) else None


def _is_iota(x: Node) -> bool:
    return (x.inputs[0] if x.op is p.reshape else x).op is p.iota


def _gathered(take: Node, x: Node, indices: Node, source: Window) -> Node:
    axis, seen = take.params["axis"], source if is_window(x) else Window.whole(x)
    row = from_the_front(p.reshape(indices, (indices.size,)), x.shape[axis], out_of_bounds(take))
    positions = seen.flat_positions(axis, p.reshape(row, p.replaced([1] * x.ndim, axis, indices.size)))
    if seen is not source:
        positions = source.unravelled(positions)
    if _is_iota(source.base):
        return p.reshape(positions, take.shape)
    return p.reshape(p.take(p.reshape(source.base, (source.base.size,)), positions, 0), take.shape)
