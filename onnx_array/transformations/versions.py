"""Following an array through writes into parts of it, and undoing them."""

from __future__ import annotations

from ..graph import primitives as p
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import Node, TupleNode
from ..graph.passes.positions import with_sliced_positions
from ..graph.passes.writes import through_views
from ..graph.primitives.derivatives import variable
from .bodies import Loop, arms_of

REARRANGEMENTS = (p.reshape, p.transpose, variable)


def is_write(node: Node) -> bool:
    return node.op in (p.update, p.scatter, p.branch) or node.op.is_loop


def earlier_version(node: Node) -> Node | None:
    """Return the array that became `node` by a write into a part, or by an append, if there is one."""
    if node.op in (p.update, p.scatter, *REARRANGEMENTS):
        return node.inputs[0]
    if node.op is p.concat:
        return node.inputs[0] if node.params["axis"] == 0 and node.inputs[0].symbols else None
    if node.op is not p.pick:
        return None
    (results,), index = node.inputs, node.params["index"]
    if results.op is p.branch:
        first, second = (first_version(arm, index) for arm in arms_of(results))
        return results.inputs[1 + first] if first is not None and first == second else None
    if results.op.is_loop and index < (loop := Loop(results)).carried:
        return (
            loop.initial[index]
            if first_version(loop.body, index) == index + (loop.count is not None)
            else None
        )
    return None


def versions(node: Node) -> list[Node]:
    """Return `node` and each earlier version of it."""
    chain = [node]
    while (earlier := earlier_version(chain[-1])) is not None:
        chain.append(earlier)
    return chain


def first_version(body: Graph, index: int) -> int | None:
    """Return the position of the parameter of which an output is a later version."""
    root = versions(body.outputs[index])[-1]
    return body.parameters.index(root) if root.op is p.parameter else None


def undone(write: Node, after: Node) -> Node:
    """Return the earlier version of `write` from `after`, which has its value, and from what it overwrote."""
    assert not isinstance(write.inputs[0], TupleNode)
    before = write.inputs[0]
    if write.op is p.update:
        return write.rebuild([after, p.slice_(before, shape=write.inputs[1].shape, **write.params)])
    if write.op is p.scatter:
        indices, axis = write.inputs[1], write.params["axis"]
        return p.scatter(after, indices, p.take_along(before, indices, axis), axis)
    if write.op is p.concat:
        return p.slice_axis(after, 0, 0, before.shape[0])
    if write.op is p.transpose:
        return p.transpose(after, p.inverse_permutation(write.params["axes"]))
    return p.reshape(after, before.shape)


def with_direct_writes(body: Graph) -> Graph:
    """Make `A[i][j] = v` one write of one element. Through the row, undoing it would cost the row."""
    with shape_env.recording(None):
        return through_views(with_sliced_positions(body))
