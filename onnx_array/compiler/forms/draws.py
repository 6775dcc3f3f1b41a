"""Random draws."""

from __future__ import annotations

from ...codegen.native.draws import Draw
from ...codegen.native.node import call
from ...graph.node import Node
from .registry import routine_form


@routine_form("draw")
def _draw(node: Node, sampler: str, bits: str) -> list[Node]:
    return call(Draw(node.params["algorithm"].name, sampler, bits), node.inputs, *node.types)
