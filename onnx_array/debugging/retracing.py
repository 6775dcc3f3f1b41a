"""Traces a function again, with the value of each of its expressions as one more result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import located
from ..frontend import entry, hooks, trees
from ..frontend.entry import Following
from ..frontend.state.guards import identifier
from ..runtime.devices import on_host
from ..tensors import JitTensor
from ..tracing.arguments import read_call
from ..tracing.jit.function import JitFunction
from ..tracing.jit.signatures import History, trace_call
from ..tracing.trace import Form
from .programs import Program, Values
from .recording import Recording
from .traced_program import TracedProgram


def traced(function: JitFunction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Program, Values]:
    """Trace `function` afresh, and return it with its inputs. What it has compiled stays as it is."""
    call = read_call(*function._parameters.arrange(tuple(args), dict(kwargs)))
    if call.tables:
        raise located(TypeError("a function of tables cannot be stepped through; pass ox.export of it"))
    names, recordings = call.names(function._parameters), []

    def with_every_value(*args: Any, **kwargs: Any) -> Any:
        recordings.append(recording := Recording())
        copy = hooks.callee(function.__wrapped__)
        with recording:
            result = copy(*args, **kwargs)
        return entry.returned(result), [JitTensor(node) for _, node in recording.outermost()]

    vars(with_every_value)["__wrapped__"] = function.__wrapped__
    # As inputs, Python floats are not folded into constants that have forgotten their lines.
    history = History(call.numbers)
    history.has_changed = [type(number) is float for number in call.numbers]
    try:
        signature = trace_call(
            with_every_value, call, names, history, None, Following(has_call=True, is_for_a_model=False)
        )
    except Exception:  # some code accepts only real floats; any other error comes again
        signature = None
    signature = signature or trace_call(
        with_every_value, call, names, history, False, Following(has_call=True, is_for_a_model=False)
    )

    trace, recording = signature.trace, recordings[-1]
    graph, count = trace.graph, len(trace.results) - len(recording.outermost())
    assert trace.structure is not None
    labels = trees.paths(trace.structure.children[0], "output")
    results = [(label, *result) for label, result in zip(labels, trace.results[:count])]
    outputs = [
        (label, graph.outputs[i]) for label, form, i in results if form not in (Form.STATIC, Form.ARGUMENT)
    ]
    written = zip(trace.written, graph.outputs[len(graph.outputs) - len(trace.written) :])
    outputs += [(graph.parameters[index].params["name"], node) for index, node in written]
    values = [(e, graph.outputs[i]) for (e, _), (_, i) in zip(recording.outermost(), trace.results[count:])]

    floats = [name for name, kind in zip(names, call.kinds) if kind is float]
    input_names = [*(node.params["name"] for node in graph.parameters[: len(call.arrays)]), *floats]
    arrays = [
        *map(on_host, call.arrays),
        *(np.array(call.numbers[at], dtype) for at, dtype in signature.scalars),
    ]
    assert trace.reading is not None
    input_names += [identifier(node.params["name"]) for node in trace.state.inputs]
    arrays += trace.reading.inputs
    program = TracedProgram(graph, function, recording, input_names, outputs, values)
    return program, {node: np.array(array) for node, array in zip(graph.parameters, arrays)}
