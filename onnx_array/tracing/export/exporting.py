"""`export`: trace a function once, with named sizes, into a portable model."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import TracingError, located, warn_at
from ...estimators import is_estimator
from ...estimators.own_python import asks_for_a_row
from ...frontend import entry, trees
from ...frontend.conclusion import State
from ...frontend.entry import Following
from ...graph import primitives as p
from ...graph.node import DTYPES, FLOAT64, folding_at_most
from ...runtime.options import DEFAULT_OPSET, DEFAULT_TARGET, Target
from ...tables.traced import TracedTable
from ...tensors.scope import current_scope
from ..jit.function import JitFunction
from ..models import is_output, lowered_model
from ..tables import Tables
from ..trace import Input, Trace, trace
from ..unusable import Unusable
from .inputs import Inputs, checked_names
from .specs import DynamicAxes

if TYPE_CHECKING:
    import onnx

_FOLDED_BYTES = 1 << 28  # the user's weights and the trace's snapshot of them leave no room for a third copy


def export(
    function: Callable[..., Any],
    /,
    *args: Any,
    path: str | os.PathLike[str] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset: int | None = None,
    metadata: Mapping[str, str] | None = None,
    strict: bool = True,
    checks: bool = True,
    verify: bool = True,
    external_data: bool | None = None,
) -> onnx.ModelProto:
    """Return `function` as a standard ONNX model, and write that to `path` if one is given.

    args
        A `Spec` or an example array becomes an input, and so does each column that is read of a DataFrame or
        a Series. These may be nested in tuples, lists, dicts and dataclasses. Any other value is fixed in the
        model.
    dynamic_axes
        Names for sizes of the examples, as `{"x": {0: "batch"}}`.
    input_names, output_names
        Names to use in place of the parameters' names, and of the result's keys.
    opset
        By default 21, or the newest that an inlined model or operator needs.
    strict
        False gives a faster model, which may differ from NumPy at NaN, at signed zeros and in the last
        digits. The manual's page on export lists each case.
    checks
        False drops the run-time checks. What the model does with inputs that would fail them is undefined.
    verify
        If every input has an example, run the model and raise ValueError unless it matches the function.
        A model that draws random numbers has a stream of its own, and is not compared.
    external_data
        Whether the weights go to a file beside `path`. By default they do from 1.9 GB on. A model that
        large is returned with references to that file in place of its weights.
    """
    from ...runtime import files  # onnx takes long to import

    function = _plain_function(function)
    if path is None and args and isinstance(args[-1], str | os.PathLike) and str(args[-1]).endswith(".onnx"):
        raise located(TypeError(f"give the file as a keyword: path={os.fspath(args[-1])!r}"))
    target, properties = _target(opset), _properties(metadata)
    destination = None if path is None else files.destination(path)
    if external_data and destination is None:
        raise located(ValueError("external_data needs a path, to put the weights beside"))
    inputs = Inputs(function, args, input_names, dynamic_axes)
    with folding_at_most(_FOLDED_BYTES):
        draft = _draft(function, inputs, checked_names("output_names", output_names), target, strict, checks)
    for key, value in properties.items():
        draft.model.metadata_props.add(key=key, value=value)

    is_large = files.weight_bytes(draft.model) > files.LARGEST_INLINE_BYTES
    if is_large and (destination is None or external_data is False):
        raise located(ValueError("an ONNX file holds 2 GB at most; give a path, and leave external_data on"))
    with contextlib.ExitStack() as stack:
        source: onnx.ModelProto | Path = draft.model
        if not is_large:
            files.embed(draft.model, draft.weights)
        if destination is not None:
            source = stack.enter_context(files.replacing(destination))
            files.write(draft.model, source, is_large or bool(external_data), draft.weights)
        draft.weights.clear()
        if is_large:
            gc.collect()  # the trace's copy of the weights must go before onnxruntime makes its own
        if verify and inputs.examples is not None and not draft.is_random:
            _verify(function, inputs, source, draft)
        return files.read(source, with_data=False) if is_large else draft.model


def _plain_function(function: Any) -> Callable[..., Any]:
    if not callable(function):
        hint = "; pass a method of it, such as .predict" if is_estimator(function) else ""
        raise located(TypeError(f"export needs a function, not {type(function).__name__}{hint}"))
    if current_scope() is not None:
        raise located(TracingError("export cannot be called while a function is being traced"))
    if inspect.ismethod(function) and isinstance(function.__func__, JitFunction):
        return type(function)(_plain_function(function.__func__), function.__self__)
    return _plain_function(function.__wrapped__) if isinstance(function, JitFunction) else function


def _target(opset: int | None) -> Target:
    from ...runtime.versions import newest_opset

    if opset is None:
        return DEFAULT_TARGET
    target = Target.of({"": opset}, None)
    if opset > DEFAULT_OPSET and opset > newest_opset():
        raise located(ValueError(f"opset {opset} is too new; onnxruntime loads up to {newest_opset()}"))
    return target


def _properties(metadata: Mapping[str, str] | None) -> Mapping[str, str]:
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping) or not all(
        isinstance(x, str) for x in (*metadata, *metadata.values())
    ):
        raise located(TypeError(f"metadata must be a dict from strings to strings, not {metadata!r}"))
    return metadata


@dataclasses.dataclass
class _Draft:
    model: onnx.ModelProto
    weights: dict[str, np.ndarray]
    epsilon: float
    """That of the coarsest float in the graph."""
    written: list[int]
    """The inputs that the function writes into. They are the outputs if it returns nothing."""
    libraries: list[str]
    tables: Tables | None
    is_random: bool


def _draft(
    function: Callable[..., Any],
    inputs: Inputs,
    output_names: list[str] | None,
    target: Target,
    strict: bool,
    checks: bool,
) -> _Draft:
    try:
        traced, tables = _trace(function, inputs)
    except TracingError as error:
        if not asks_for_a_row(error):
            raise
        inputs.require_rows()  # scikit-learn refuses an empty batch, and so will the model
        traced, tables = _trace(function, inputs)
    names = inputs.names + (tables.input_names if tables else [])
    if clashes := set(output_names or ()).intersection(names):
        raise located(ValueError(f"output_names has {min(clashes)!r}, which is the name of an input"))
    _warn_of_limits(traced.state)
    lowered = lowered_model(
        traced,
        getattr(function, "__name__", "function"),
        names,
        target,
        output_names=output_names,
        bounds=inputs.sizes.assumptions(),
        strict=strict,
        checks=checks,
        input_labels=inputs.labels + (tables.input_labels if tables else []),
    )
    if tables:
        tables.describe(lowered.model)
    outputs = [output.name for output in lowered.model.graph.output]
    if unknown := [key for key in inputs.other_dynamic_axes if key not in outputs]:
        raise located(ValueError(f"dynamic_axes names {unknown[0]!r}, but the inputs are {inputs.names}"))
    foreign = [node.params for node in traced.graph.nested_nodes() if node.op is p.foreign]
    arrays = list(traced.graph.nested_arrays())
    arrays += [constant for params in foreign for constant in params["fragment"].constants.values()]
    floats = {node.dtype for node in arrays if node.dtype in DTYPES and node.dtype.kind in "fc"}
    epsilon = max(float(np.finfo(dtype).eps) for dtype in {*floats, FLOAT64})
    libraries = list(dict.fromkeys(path for params in foreign for path in params["libraries"]))
    return _Draft(
        lowered.model, lowered.weights, epsilon, traced.written, libraries, tables, traced.state.is_random
    )


def _trace(function: Callable[..., Any], inputs: Inputs) -> tuple[Trace, Tables | None]:
    def with_checked_outputs(*args: Any) -> Any:
        result = entry.traced(function)(*args)
        for leaf in trees.flattened(result)[0]:
            if leaf is not None and not is_output(leaf) and not isinstance(leaf, Unusable | TracedTable):
                kind = (
                    f"an array of {leaf.dtype}"
                    if isinstance(leaf, np.ndarray)
                    else f"a {type(leaf).__name__}"
                )
                raise located(
                    TracingError(f"the function returns {kind}, which cannot be an output of a model")
                )
        return result

    with_checked_outputs.__wrapped__ = function  # type: ignore[attr-defined]
    leaves = inputs.to_trace()
    tables = Tables(leaves, is_exporting=True) if inputs.tables else None
    if tables:
        return tables.trace(with_checked_outputs, inputs.structure, leaves), tables
    return trace(with_checked_outputs, inputs.structure, leaves, (), True, _following(inputs, leaves)), None


def _following(inputs: Inputs, leaves: list[Any]) -> Following:
    """With an example of each input, a branch that cannot be recorded goes the way that they take."""
    nodes = [leaf.node for leaf in leaves if isinstance(leaf, Input)]
    examples = dict(zip(nodes, (inputs.examples or {}).values()))
    return Following(examples=examples, has_call=inputs.examples is not None)


def _warn_of_limits(state: State) -> None:
    for caution in state.cautions:
        warn_at(*caution)
    if state.choices:
        notes = "; ".join(note for note in state.notes if note.startswith("specialised"))
        message = f"the model takes the branches that the examples take, and fails on other inputs: {notes}"
        warn_at(message, state.choices[0].location)


def _verify(
    function: Callable[..., Any], inputs: Inputs, model: onnx.ModelProto | Path, draft: _Draft
) -> None:
    from ...runtime.starting import quiet_options, start_session
    from .verification import verify

    assert inputs.examples is not None
    args = inputs.to_call()
    with np.errstate(all="ignore"):
        returned, _ = trees.flattened(function(*args))
    examples, tables = inputs.examples, draft.tables
    if tables:
        returned = list(tables.as_outputs(returned))
        examples = examples | dict(zip(tables.input_names, tables.feed(inputs.tables)))
    expected = [leaf for leaf in returned if leaf is not None]
    expected = expected or [trees.flattened(args)[0][inputs.positions[index]] for index in draft.written]
    session = start_session(model, quiet_options(draft.libraries))
    verify(session, examples, expected, draft.epsilon, may_be_wider=bool(tables and tables.guesses))
