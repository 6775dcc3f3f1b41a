"""From a jitted function to a model that takes the same arrays and numbers."""

from __future__ import annotations

import dataclasses

from ..errors import located
from ..runtime import files
from ..tracing.arguments import Call
from ..tracing.foreign.loading import Model
from ..tracing.jit.function import JitFunction
from ..tracing.jit.signatures import History, Signature, trace_call
from ..tracing.models import lowered_model
from ..tracing.trace import Trace


def frozen(name: str, function: JitFunction) -> Model:
    if not function._cache.members():
        message = f"the part {name!r} has no model yet: call it once, or give the pipeline ox.export of it"
        raise located(ValueError(message))
    latest, parameters = function._latest(), function._parameters
    if latest.signature.tables:
        raise located(ValueError(f"the part {name!r} takes a table; give the pipeline ox.export of it"))
    call = dataclasses.replace(latest.outline, numbers=tuple(latest.last_numbers))
    names = call.names(parameters)
    is_number = [kind in (int, float) for kind in call.kinds]
    try:
        trace = _most_general(function, call, names, latest.record.number_names).trace
    except Exception as error:
        error.add_note(f"while saving the part {name!r}, whose Python numbers must become inputs")
        raise
    if obstacle := _obstacle(trace, has_numbers=any(is_number)):
        raise located(ValueError(f"the part {name!r} {obstacle}, so its model would behave differently"))

    for guard in [guard for guard in trace.shape_env.guards if guard.is_about_overflow]:
        del trace.shape_env.guards[guard]  # a model has no wider integers to test it with
    inputs = [*call.of_arrays(names), *(label for label, wanted in zip(names, is_number) if wanted)]
    lowered = lowered_model(trace, name, inputs, function._target, input_labels=call.labels())
    if any(value.name not in names for value in lowered.model.graph.input):
        message = f"the part {name!r} draws random numbers, for which a model needs a seed as one more input"
        raise located(ValueError(f"{message}; give the pipeline ox.export of it"))
    lowered.model.graph.input.sort(key=lambda value: names.index(value.name))
    owners = zip(call.of_arrays(names), call.of_arrays(call.owners(parameters)))
    options = function._options()
    options["donate_argnames"] = [label for label, owner in owners if owner in function._donated]
    return Model(files.embed(lowered.model, lowered.weights), **options)


def _most_general(function: JitFunction, call: Call, names: list[str], number_names: list[str]) -> Signature:
    """Make every Python number symbolic, and every size too if the function allows it."""
    history = History(call.numbers)
    history.group = list(range(len(call.numbers)))
    history.has_changed = [label in names for label in number_names]
    try:
        return trace_call(function.__wrapped__, call, names, history, True)
    except Exception:  # some code accepts only real ints
        return trace_call(function.__wrapped__, call, names, history, None)


def _obstacle(trace: Trace, has_numbers: bool) -> str | None:
    if trace.written:
        return "writes into an argument"
    if any(node.dtype.kind == "c" for node in (*trace.graph.parameters, *trace.graph.outputs)):
        return "takes or gives complex numbers"
    return "needs the value of a Python number" if has_numbers and trace.shape_env.float_guards else None
