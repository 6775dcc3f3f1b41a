"""Random draws."""

from __future__ import annotations

from typing import Any

from ...codegen.native.draws import Draw
from ...codegen.native.node import call
from ...graph import primitives as p
from ...graph.node import INT64, Node
from .registry import routine_form


def _bounds(low: Node, high: Node, is_closed: bool) -> list[Node]:
    """Return the least integer to draw, and how far above it the greatest lies."""
    low, high = p.cast(low, INT64), p.cast(high, INT64)
    ok, complaint = (low <= high, "low > high") if is_closed else (low < high, "low >= high")
    return [low, p.require(high - low - int(not is_closed), ok, ValueError, complaint)]


@routine_form("draw")
def _draw(node: Node, sampler: str, kind: Any, settings: Any, **options: Any) -> list[Node]:
    state, *ends = node.inputs
    bounds = _bounds(ends[0], ends[1], bool(dict(settings).get("endpoint"))) if ends else []
    return call(
        Draw(node.params["algorithm"].name, sampler, kind.bits.__name__), [state, *bounds], *node.types
    )
