"""Letting reads and writes through views reach the array behind them, so that no view is copied."""

from __future__ import annotations

from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import Node
from .positions import from_the_front
from .subarrays import Subarray, is_subarray, keeps_unit_axes

_WRITES = (p.update, p.scatter)


def _can_go_through(node: Node) -> bool:
    """Whether it is a write that can be made in the array behind a view."""
    return node.op is p.scatter or (node.op is p.update and keeps_unit_axes(*node.inputs))


def through_views(graph: Graph) -> Graph:
    """A write into a view is traced as a new view that is put back. Write into the array itself."""
    if any(map(_merges_axes, graph.nodes)):
        graph = graph.rewritten(_behind_merged_axes)
    inner, putting_back = _writes_into_views(graph)
    new: dict[Node, Node] = {}
    wholes: dict[Node, Node] = {}
    """For each write into a view, the whole array once it is done."""

    def subarray_of(view: Node) -> Subarray:
        if is_subarray(view):
            return subarray_of(view.inputs[0]).through(view)
        if view not in inner:
            return Subarray.whole(new[view])
        return subarray_of(view.inputs[0]).on(wholes[view])

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node in putting_back:
            wholes[node] = subarray_of(node.inputs[1]).base
        elif node in inner:
            wholes[node] = _written(node, subarray_of(node.inputs[0]), inputs[1:])
        if node in wholes:
            new[node] = subarray_of(node).read() if node in inner else wholes[node]
        elif node.op is p.take and 0 not in node.shape and (source := _strided_source(inputs[0])):
            new[node] = _gathered(node, inputs[0], inputs[1], source)
        else:
            new[node] = node.rebuild(inputs)
        return new[node]

    return graph.rewritten(replace)


def _merges_axes(node: Node) -> bool:
    return node.op is p.reshape and not is_subarray(node)


def _behind_merged_axes(node: Node, inputs: list[Node]) -> Node:
    """Keep a reshape that is no subarray from copying the view that it reshapes."""
    node = node.rebuild(inputs)
    if _merges_axes(node) and (run := _as_run(Subarray.of(node.inputs[0]))) is not None:
        return p.reshape(run.read(), node.shape)
    if node.op is p.update and _merges_axes(part := node.inputs[1]):
        run = _as_run(
            Subarray.whole(node.inputs[0]).sliced(node.params["starts"], node.params["steps"], part.shape)
        )
        return node if run is None else p.reshape(run.written(p.reshape(part, run.shape)), node.shape)
    if node.op is p.scatter and _merges_axes(x := node.inputs[0]) and _is_transposed(x.inputs[0], set()):
        return _scattered_before_transposing(node, *node.inputs)
    return node


def _as_run(subarray: Subarray) -> Subarray | None:
    """If `subarray` is a contiguous part of its base, as `a[i]` is, return it as a slice of the flat base."""
    base, long = (
        subarray.base,
        [axis for axis in subarray.axes if axis is not None and subarray.counts[axis] != 1],
    )
    if len(long) < 2 or subarray.counts == base.shape or long != sorted(long) or set(subarray.steps) != {1}:
        return None
    if subarray.counts[long[0] + 1 :] != base.shape[long[0] + 1 :]:
        return None
    flat = Subarray.whole(p.reshape(base, (base.size,)))
    return flat.sliced((subarray.offset,), (1,), (sizes.product(subarray.counts),))


def _scattered_before_transposing(node: Node, x: Node, indices: Node, values: Node) -> Node:
    """Several indices merge their axes, as in `a.T[i, columns] = 0`."""
    subarray = Subarray.of(x.inputs[0])
    positions = subarray.unravelled(_flat_positions(node, Subarray.whole(x), indices))
    return p.reshape(subarray.on(_scattered(node, subarray.base, positions, values)).read(), node.shape)


def _writes_into_views(graph: Graph) -> tuple[set[Node], set[Node]]:
    """Return the writes into views, and the updates that only put such views back."""
    inner: set[Node] = set()
    for node in graph.nodes:
        if _can_go_through(node) and _is_transposed(node.inputs[0], inner):
            inner.add(node)
    putting_back: set[Node] = set()
    for node in (node for node in reversed(graph.nodes) if node.op is p.update and _can_go_through(node)):
        (x, part), starts, steps = node.inputs, node.params["starts"], node.params["steps"]
        while p.is_update_of(x, starts, steps, part.shape):  # reading that slice again gives the earlier part
            x = x.inputs[0]
        is_rooted = node in inner or not is_subarray(x)  # else `x` is a copy of a view, and no view
        if is_rooted and (writes := _writes_into(Subarray.of(x).sliced(starts, steps, part.shape), part)):
            inner.update(writes)
            putting_back.add(node)
    return inner, putting_back


def _is_transposed(x: Node, inner: set[Node]) -> bool:
    """Whether `x` is all of another array, with its axes in another order."""
    subarray = Subarray.of(x)
    is_whole = subarray.counts == subarray.base.shape and set(subarray.steps) == {1}
    return is_whole and (subarray.base in inner or subarray.place != Subarray.whole(subarray.base).place)


def _writes_into(target: Subarray, part: Node) -> list[Node]:
    """If `part` is the view `target` but for some writes, return those."""
    writes: list[Node] = []
    views: list[Node] = []
    node = part
    while node is not target.base and (_can_go_through(node) or is_subarray(node)):
        if node.op in _WRITES and any(view.op is p.slice_ for view in views):
            return []  # the slice drops some of what was written
        (writes if node.op in _WRITES else views).append(node)
        node = node.inputs[0]
    subarray = Subarray.whole(node)
    for view in reversed(views):
        subarray = subarray.through(view)
    return writes if node is target.base and subarray.place == target.place else []


def _written(write: Node, subarray: Subarray, operands: list[Node]) -> Node:
    """Return the base of `subarray`, after `write` into that subarray."""
    if write.op is p.update:
        (part,) = operands
        return subarray.sliced(write.params["starts"], write.params["steps"], part.shape).written(part)
    indices, values = operands
    return _scattered(write, subarray.base, _flat_positions(write, subarray, indices), values)


def _flat_positions(scatter: Node, subarray: Subarray, indices: Node) -> Node:
    axis = scatter.params["axis"]
    return subarray.flat_positions(
        axis, from_the_front(indices, subarray.shape[axis], p.out_of_bounds(scatter))
    )


def _scattered(scatter: Node, base: Node, positions: Node, values: Node) -> Node:
    flat = [p.reshape(x, (x.size,)) for x in (base, positions, values)]
    return p.reshape(p.scatter(*flat, 0, scatter.params["combine"]), base.shape)


def _strided_source(x: Node) -> Subarray | None:
    """Return the subarray that `x` is, or reshapes, if a gather had better look behind it."""
    subarray = Subarray.of(x.inputs[0] if x.op is p.reshape and not is_subarray(x) else x)
    if _is_iota(subarray.base):  # `ufunc.at` looks up its positions in one
        return subarray
    is_view = subarray.place != Subarray.whole(subarray.base).place
    return subarray if is_view and subarray.base.op in (p.parameter, p.pick, *_WRITES) else None


def _is_iota(x: Node) -> bool:
    return p.before_reshape(x).op is p.iota


def _gathered(take: Node, x: Node, indices: Node, source: Subarray) -> Node:
    axis, seen = take.params["axis"], source if is_subarray(x) else Subarray.whole(x)
    row = from_the_front(p.reshape(indices, (indices.size,)), x.shape[axis], p.out_of_bounds(take))
    positions = seen.flat_positions(axis, p.reshape(row, p.replaced([1] * x.ndim, axis, indices.size)))
    if seen is not source:
        positions = source.unravelled(positions)
    if _is_iota(source.base):
        return p.reshape(positions, take.shape)
    return p.reshape(p.take(p.reshape(source.base, (source.base.size,)), positions, 0), take.shape)
