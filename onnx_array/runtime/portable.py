"""From a graph to a model that any ONNX runtime can load."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph.graph import Graph
from ..graph.passes.complex import split_complex
from ..graph.passes.half import widen_half
from ..graph.passes.routines import inline_routines
from ..graph.passes.sorts import shorten_sorts
from ..lowering import Lowered, Style, lower
from .options import Target


def portable_model(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    target: Target,
    name: str,
    style: Style,
) -> Lowered:
    """Return `graph` in standard ONNX."""
    graph = shorten_sorts(widen_half(split_complex(inline_routines(graph))))
    return lower(graph, input_names, output_names, dict(target.opsets), target.ir_version, name, style)
