"""The standard ONNX model of a trace."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import DTYPES, Node
from ..graph.passes.sizes import substitute_sizes
from ..graph.sizes import Symbol
from ..runtime.options import Target
from . import trees
from .trace import Form, Trace

if TYPE_CHECKING:
    import onnx


def model_of(
    trace: Trace,
    name: str,
    input_names: Sequence[str],
    target: Target,
    numbers: Mapping[Any, int | float] | None = None,
    output_names: Sequence[str] | None = None,
) -> onnx.ModelProto:
    """Return a model whose inputs are the trace's arrays. `numbers` fixes its symbolic Python scalars."""
    from ..lowering import Style
    from ..runtime import files
    from ..runtime.portable import portable_model  # onnx takes long to import

    outputs = _named_outputs(trace, input_names)
    if not outputs:
        raise ValueError("the function returns no array or number, so there is nothing to make a model of")
    if output_names is not None and len(output_names) != len(outputs):
        raise ValueError(f"{len(output_names)} output names were given for {len(outputs)} outputs")
    guards = [(c.substitute(trace.facts.replacements), failure) for c, failure in trace.facts.guards.items()]
    graph = dataclasses.replace(
        trace.graph,
        outputs=tuple(node for _, node in outputs),
        assumptions=(*trace.graph.assumptions, *guards),
    )
    graph = _with_numbers(graph, len(input_names), numbers or {})
    needed = [assumption for assumption in graph.assumptions if assumption[0].verdict() is not True]
    graph = dataclasses.replace(graph, assumptions=tuple(dict(needed).items()))
    names = output_names or trees.unique_names((label for label, _ in outputs), taken=input_names)
    lowered = portable_model(graph, input_names, names, target, name, Style(True))
    return files.embed(lowered.model, lowered.weights)


def _named_outputs(trace: Trace, input_names: Sequence[str]) -> list[tuple[str, Node]]:
    """Return the results. A function that has none, and works in place, gives the arguments that it wrote."""
    graph = trace.graph
    written = dict(zip(trace.written, graph.outputs[len(graph.outputs) - len(trace.written) :]))
    is_positional = trace.structure is None or (
        trace.structure.keys is None and trace.structure.kind in (tuple, list)
    )
    outputs = []
    for label, (form, value) in zip(
        trees.paths(trace.structure, "output" if is_positional else ""), trace.results
    ):
        if form is not Form.STATIC:
            outputs.append((label, written[value] if form is Form.ARGUMENT else graph.outputs[value]))
        elif isinstance(value, int | float | complex) and np.asarray(value).dtype in DTYPES:
            outputs.append((label, p.constant(value)))
    return outputs or [(f"{input_names[index]}_out", node) for index, node in written.items()]


def _with_numbers(graph: Graph, arrays: int, numbers: Mapping[Any, int | float]) -> Graph:
    if not numbers:
        return graph
    fixed = {
        node: p.constant(value, node.dtype)
        for node, value in zip(graph.parameters[arrays:], numbers.values())
    }
    graph = graph.rewritten(lambda node, inputs: fixed[node] if node in fixed else node.rebuild(inputs))
    graph = dataclasses.replace(graph, parameters=graph.parameters[:arrays])
    return substitute_sizes(
        graph, {key: int(value) for key, value in numbers.items() if isinstance(key, Symbol)}
    )
