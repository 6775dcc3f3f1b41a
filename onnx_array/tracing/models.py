"""The standard ONNX model of a trace."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import Failure, located, user_location
from ..frontend import trees
from ..frontend.control.decisions import with_checks
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import DTYPES, Node
from ..graph.passes.sizes import substitute_sizes
from ..graph.shape_env import Assumption, Condition, ShapeEnv
from ..graph.sizes import Symbol
from ..runtime import codec
from ..runtime.options import DEFAULT_TARGET, Target
from ..tensors import Tensor
from ..tensors.numbers import TracedNumber
from .trace import Form, Trace

if TYPE_CHECKING:
    import onnx

    from ..lowering import Lowered


def model_of(
    trace: Trace,
    name: str,
    input_names: Sequence[str],
    target: Target,
    numbers: Mapping[Any, int | float] | None = None,
    input_labels: Sequence[str] = (),
) -> onnx.ModelProto:
    """Return a model whose inputs are the trace's arrays. `numbers` fixes its symbolic Python scalars."""
    from ..runtime import files  # onnx takes long to import

    lowered = lowered_model(trace, name, input_names, target, numbers=numbers, input_labels=input_labels)
    return files.embed(lowered.model, lowered.weights)


def lowered_model(
    trace: Trace,
    name: str,
    input_names: Sequence[str],
    target: Target,
    *,
    numbers: Mapping[Any, int | float] | None = None,
    output_names: Sequence[str] | None = None,
    bounds: Sequence[Assumption] = (),
    strict: bool = True,
    checks: bool = True,
    input_labels: Sequence[str] = (),
) -> Lowered:
    """Return the model apart from its weights. It checks all that the trace relied on, and `bounds`.

    `input_labels` say what the inputs stand for, as the codec has it.
    """
    from ..compiler.pipeline import portable_model
    from ..lowering import Style

    outputs = _named_outputs(trace, input_names)
    if not outputs:
        raise located(ValueError("the function returns no array or number, so there is no model to make"))
    if output_names is not None and len(output_names) != len(outputs):
        raise located(ValueError(f"{len(output_names)} output names were given for {len(outputs)} outputs"))
    nodes = [output.node for output in outputs]
    if trace.state.passed is not None:
        nodes = with_checks(nodes, trace.graph.outputs[trace.state.passed])
    graph = dataclasses.replace(
        trace.graph,
        outputs=tuple(nodes),
        assumptions=(*trace.graph.assumptions, *_guards(trace.shape_env)),
    )
    graph = _with_numbers(graph, len(input_names), numbers or {})
    input_names = [*input_names, *trees.unique_names(["seed"] * len(trace.state.inputs), taken=input_names)]
    needed = [assumption for assumption in graph.assumptions if assumption[0].verdict() is not True]
    graph = dataclasses.replace(graph, assumptions=tuple(dict([*bounds, *needed]).items()))
    names = output_names or trees.unique_names((x.name or "output" for x in outputs), taken=input_names)
    style = Style(
        portable=True,
        strict=strict,
        checks=checks,
        arrays=trace.state.arrays,
        call_site=user_location(),
        keeps_opsets=target is not DEFAULT_TARGET,
    )
    lowered = portable_model(graph, input_names, names, dict(target.opsets), target.ir_version, name, style)
    labels = dict(zip(input_names, input_labels))
    labels |= {
        name: codec.label_of(x.node.dtype if x.coded is None else x.coded) for name, x in zip(names, outputs)
    }
    codec.record_labels(lowered.model, labels)
    return lowered


def _guards(known: ShapeEnv) -> list[Assumption]:
    """Return the answers that the trace took from its call. A float's answer holds for that call's sizes."""
    guards = list(known.guards.items())
    for symbol in sizes.in_order(known.sizes_in_float_guards):
        if symbol.origin is None and symbol.hint is not None:
            same = Condition(symbol.expr - symbol.hint, "==")
            guards.append((same, Failure(ValueError, f"the graph was traced for {same}", None)))
    return [(condition.substitute(known.replacements), failure) for condition, failure in guards]


def is_output(leaf: Any) -> bool:
    """Whether a leaf of a function's result can be an output of its model."""
    if isinstance(leaf, Tensor | TracedNumber):
        return True
    is_numeric = isinstance(leaf, int | float | complex | np.ndarray | np.generic)
    return is_numeric and np.asarray(leaf).dtype.newbyteorder("=") in DTYPES


class _Output(NamedTuple):
    name: str
    node: Node
    coded: np.dtype | None = None
    """The dtype of the strings or times that the node carries."""


def _named_outputs(trace: Trace, input_names: Sequence[str]) -> list[_Output]:
    """Return the results. A function that has none, and works in place, gives the arguments that it wrote."""
    graph = trace.graph
    written = dict(zip(trace.written, graph.outputs[len(graph.outputs) - len(trace.written) :]))
    names, outputs = trees.result_names(trace.structure), []
    for name, coded, (form, value) in zip(names, trees.coded_dtypes(trace.structure), trace.results):
        if form is not Form.STATIC:
            outputs.append(
                _Output(name, written[value] if form is Form.ARGUMENT else graph.outputs[value], coded)
            )
        elif is_output(value):
            outputs.append(_Output(name, p.constant(value)))
    return outputs or [_Output(f"{input_names[index]}_out", node) for index, node in written.items()]


def _with_numbers(graph: Graph, arrays: int, numbers: Mapping[Any, int | float]) -> Graph:
    if not numbers:
        return graph
    fixed = {
        node: p.constant(value, node.dtype)
        for node, value in zip(graph.parameters[arrays:], numbers.values())
    }
    graph = graph.rewritten(lambda node, inputs: fixed[node] if node in fixed else node.rebuild(inputs))
    graph = dataclasses.replace(graph, parameters=tuple(x for x in graph.parameters if x.op is p.parameter))
    return substitute_sizes(
        graph, {key: int(value) for key, value in numbers.items() if isinstance(key, Symbol)}
    )
