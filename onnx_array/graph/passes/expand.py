"""Replace nodes by their expansions until none is left to expand."""

from __future__ import annotations

from collections.abc import Callable

from ..graph import Graph, rebuild_with_bodies
from ..node import Node, walk


def expand(graph: Graph, rule: Callable[[Node], Node | None]) -> Graph:
    """Apply `rule`, which returns a replacement or None, everywhere: in bodies and in its own results."""
    final: dict[Node, Node] = {}

    def settle(root: Node) -> Node:
        for node in walk([root], lambda node: () if node in final else node.inputs):
            if node not in final:
                final[node] = replace(node, [final[operand] for operand in node.inputs])
        return final[root]

    def replace(node: Node, inputs: list[Node]) -> Node:
        rebuilt = rebuild_with_bodies(node, inputs, lambda body: expand(body, rule))
        if rebuilt in final:
            return final[rebuilt]
        if any(operand not in final for operand in rebuilt.inputs):  # the builder made nodes of its own
            return settle(rebuilt)
        replacement = rule(rebuilt)
        result = rebuilt if replacement is None or replacement is rebuilt else settle(replacement)
        final[rebuilt] = final[result] = result
        return result

    return graph.rewritten(replace)
