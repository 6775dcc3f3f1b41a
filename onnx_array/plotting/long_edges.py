"""The edges to leave out of a tangled picture.

Graphviz routes an edge through every row that it passes, which for a few hundred long ones takes minutes.
"""

from __future__ import annotations

from ..reading.ir import Graph, Node, Value
from .formatting import contents_text
from .parts import Part

_MOST_ROWS_PASSED = 500  # by all edges together
_ALWAYS_DRAWN = 2


def long_edges(part: Part) -> set[tuple[Value, Node]]:
    """Return the values and consumers whose edges pass the most rows, so that the others are few enough."""
    rows: dict[object, int] = {}
    passed: dict[tuple[Value, Node], int] = {}

    def box(node: Node) -> object:
        return part.groups.get(node, node)

    def place(graph: Graph) -> int:
        last = 0
        for node in part.nodes_of(graph):
            bodies = node.bodies.values() if part.opens_bodies else ()
            above = [box(x.producer) for x in node.operands if x.producer and not x.is_constant]
            earlier = [rows.get(other, 0) for other in above if other != box(node)]
            row = rows[box(node)] = max([rows.get(box(node), 1) - 1, *earlier, *map(place, bodies)]) + 1
            for value in node.operands:
                # An input or a constant sits just above its first consumer.
                source = box(value.producer) if value.producer and not value.is_constant else value
                if node not in part.groups and not (
                    value.role == "initializer" and contents_text(value.tensor)
                ):
                    passed[value, node] = row - rows.setdefault(source, row - 1) - 1
            last = max(last, row)
        return last

    for graph in (part.model.graph, *part.functions()):
        place(graph)
    total, longest = 0, None
    for length in sorted(length for length in passed.values() if length > 0):
        total += length
        if total > _MOST_ROWS_PASSED:
            longest = max(length - 1, _ALWAYS_DRAWN)
            break
    return set() if longest is None else {edge for edge, length in passed.items() if length > longest}
