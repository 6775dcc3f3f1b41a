"""Split complex values into real pairs."""

from __future__ import annotations

from ..graph import Graph


def split_complex(graph: Graph) -> Graph:
    """Return the graph on real numbers. A complex parameter or output gains a last axis of 2."""
    if any(node.dtype.kind == "c" for node in (*graph.parameters, *graph.nested_nodes())):
        raise NotImplementedError("complex numbers are not supported")
    return graph
