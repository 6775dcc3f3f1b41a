"""The edges to leave out of a tangled picture.

Graphviz routes an edge through every row that it passes, which for a few hundred long ones takes minutes.
"""

from __future__ import annotations

from .parts import Part
from .scopes import Scope, Step, Value

_MOST_ROWS_PASSED = 500  # by all edges together
_ALWAYS_DRAWN = 2


def long_edges(part: Part) -> set[tuple[Value, Step]]:
    """Return the values and readers whose edges pass the most rows, so that the others are few enough."""
    rows: dict[object, int] = {}
    passed: dict[tuple[Value, Step], int] = {}

    def box(step: Step) -> object:
        return part.groups.get(step, step)

    def place(scope: Scope) -> int:
        last = 0
        for step in part.steps_of(scope):
            bodies = step.bodies.values() if part.opens_bodies else ()
            above = [box(x.maker) for x in step.operands if x.maker and not x.is_constant]
            earlier = [rows.get(other, 0) for other in above if other != box(step)]
            row = rows[box(step)] = max([rows.get(box(step), 1) - 1, *earlier, *map(place, bodies)]) + 1
            for value in step.operands:
                # An input or a constant sits just above its first reader.
                source = box(value.maker) if value.maker and not value.is_constant else value
                if step not in part.groups and not (value.role == "initializer" and value.contents):
                    passed[value, step] = row - rows.setdefault(source, row - 1) - 1
            last = max(last, row)
        return last

    for scope in (part.outline.graph, *part.functions()):
        place(scope)
    total, longest = 0, None
    for length in sorted(length for length in passed.values() if length > 0):
        total += length
        if total > _MOST_ROWS_PASSED:
            longest = max(length - 1, _ALWAYS_DRAWN)
            break
    return set() if longest is None else {edge for edge, length in passed.items() if length > longest}
