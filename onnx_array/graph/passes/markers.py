"""Drop the markers that only transformations read."""

from __future__ import annotations

from ..graph import Graph, rebuild_with_bodies
from ..node import Node
from ..primitives.derivatives import MARKERS, custom_derivative, differentiated_as, variable


def drop_markers(graph: Graph) -> Graph:
    def replace(node: Node, inputs: list[Node]) -> Node | list[Node]:
        if node.op in (variable, differentiated_as):
            return inputs[0]
        if node.op is custom_derivative:
            return inputs[: node.params["count"]]
        return rebuild_with_bodies(node, inputs, drop_markers)

    return graph.rewritten(replace) if any(node.op in MARKERS for node in graph.nested_nodes()) else graph
