"""Work on all pairs of points or boxes, whose few coordinates lie along the last axis.

Vector lanes then run over the points, and would gather the same coordinates again for every partner.
"""

from __future__ import annotations

from ...codegen.native.columns import Columns
from ...codegen.native.node import call
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import ArrayType, Node
from .registry import FORMS, Context

_MOST_COORDINATES, _FEWEST_POINTS, _FEWEST_ELEMENTS = 7, 16, 1 << 16


@FORMS.register(p.add, p.subtract, p.multiply, p.divide, p.maximum, p.minimum, p.less, p.less_equal, p.equal)
def _with_coordinates_apart(node: Node, context: Context) -> Node | None:
    if context.is_in_loop or node.ndim < 3 or sizes.estimate(node.size) < _FEWEST_ELEMENTS:
        return None
    points, width = node.shape[-2:]
    if not (
        isinstance(width, int) and 1 < width <= _MOST_COORDINATES and sizes.estimate(points) >= _FEWEST_POINTS
    ):
        return None
    if not any(x.shape[-2:] == (1, width) for x in node.inputs):
        return None

    def is_repeated(x: Node) -> bool:
        return x.shape[-2:] == (points, width) and sizes.estimate(x.size) * _FEWEST_POINTS <= sizes.estimate(
            node.size
        )

    return node.rebuild(_by_columns(x) if is_repeated(x) else x for x in node.inputs)


def _by_columns(x: Node) -> Node:
    """Return `x` as a view of a copy that has its last axis first."""
    *others, width = x.shape
    rows = p.reshape(x, (sizes.product(others), width))
    (columns,) = call(Columns("transpose"), [rows], ArrayType(x.dtype, rows.shape[::-1]))
    return p.move_axis(p.reshape(columns, (width, *others)), 0, -1)
