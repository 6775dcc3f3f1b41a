"""An order of a body's nodes in which an array is read before it is overwritten, wherever there is one."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict

from ...graph import primitives as p
from ...graph.graph import Graph, bodies_of
from ...graph.node import Node
from .growth import resized

WRITES = (p.update, p.scatter, resized)
"""Each makes its result in the memory of its first operand, if nothing needs that afterwards."""


def lineage(node: Node) -> list[Node]:
    """Return `node` and, latest first, the arrays in whose memory it may be made."""
    chain = [node]
    while (earlier := _made_in(chain[-1])) is not None:
        chain.append(earlier)
    return chain


def _made_in(node: Node) -> Node | None:
    if node.op in WRITES or node.op is p.reshape:
        return node.inputs[0]
    return reused_operand(node.inputs[0], node.params["index"]) if node.op is p.pick else None


def reused_operand(control: Node, index: int) -> Node | None:
    """Return the operand in whose memory a loop or a branch may make one of its results."""
    if control.op.is_loop:
        return control.inputs[index + (control.op is p.loop)] if index < control.params["carried"] else None
    for arm in bodies_of(control).values() if control.op is p.branch else ():
        if (origin := lineage(arm.outputs[index])[-1]) in arm.parameters:
            return control.inputs[1 + arm.parameters.index(origin)]
    return None


def overwritten_by(node: Node) -> list[Node]:
    """Return the arrays that `node` overwrites if it can, and otherwise copies."""
    if node.op in WRITES:
        operands = [node.inputs[0]]
    else:
        reused = (reused_operand(node, index) for index in range(len(node.types)) if bodies_of(node))
        operands = [operand for operand in reused if operand is not None]
    return [p.before_reshape(operand) for operand in operands if operand.size != 1]


def reads_first(graph: Graph) -> list[Node]:
    """Return the nodes with each write as late as it can be."""
    nodes = graph.nodes
    position = {node: at for at, node in enumerate(nodes)}
    targets = {node: overwritten_by(node) for node in nodes}
    waiting = {node: len(set(graph.needs(node))) for node in nodes}
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for needed in dict.fromkeys(graph.needs(node)):
            users[needed].append(node)
    unread = Counter(array for node in nodes for array in set(map(p.before_reshape, node.inputs)))
    reads: list[int] = []
    writes: list[int] = []
    order: list[Node] = []

    def release(node: Node) -> None:
        heapq.heappush(writes if targets[node] else reads, position[node])

    for node in nodes:
        if not waiting[node]:
            release(node)
    while reads or writes:
        if reads:
            node = nodes[heapq.heappop(reads)]
        else:
            node = nodes[min(writes, key=lambda at: (any(unread[x] > 1 for x in targets[nodes[at]]), at))]
            writes.remove(position[node])
        order.append(node)
        unread.subtract(set(map(p.before_reshape, node.inputs)))
        for user in users[node]:
            waiting[user] -= 1
            if not waiting[user]:
                release(user)
    return order
