"""The ways of running a model that can be compared."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from .. import settings
from ..errors import Failure, located
from ..reading.protos import copy_of, graphs_in, normal_domain
from ..reading.value_types import dtype_named
from ..runtime import files
from ..runtime.interrupts import stoppable
from ..runtime.narrow import is_narrow
from ..runtime.placement import ON_CPU, Placement
from ..runtime.session import Session, referring_to_memory
from ..runtime.starting import quiet_options, start_session

Run = Callable[[Mapping[str, Any]], Sequence[Any]]

_OFF, _ALL = "ORT_DISABLE_ALL", "ORT_ENABLE_ALL"
_LEVELS = {name.lower(): name for name in ort.GraphOptimizationLevel.__members__}
_LEVELS |= {name.removeprefix("ort_enable_"): level for name, level in _LEVELS.items()}
_LEVELS |= dict.fromkeys(["off", "none", "disable"], _OFF) | dict.fromkeys(["onnxruntime", "ort"], _ALL)
_CHOICES = (
    "'reference', 'live', an optimisation level such as 'ORT_ENABLE_ALL', a provider or a list of them, "
    "a dict with 'providers' and 'level', or a function (model, feed) -> outputs"
)


@dataclasses.dataclass(frozen=True)
class Environment:
    """What a model needs around it to run."""

    weights: files.Weights = dataclasses.field(default_factory=dict)
    libraries: Sequence[str] = ()
    placement: Placement = ON_CPU
    """Where it runs when it is called."""


@dataclasses.dataclass(frozen=True, eq=False)
class Runtime:
    name: str
    level: str = _OFF
    placement: Placement = ON_CPU
    start: Callable[[onnx.ModelProto], Run] | None = None
    """How a runtime other than onnxruntime takes a model."""

    @classmethod
    def of(cls, given: Any) -> Runtime:
        given = given.name if isinstance(given, ort.GraphOptimizationLevel) else given
        word = given.lower() if isinstance(given, str) else getattr(given, "__name__", "").lower()
        if word in ("reference", "referenceevaluator", "onnx"):
            return REFERENCE
        if isinstance(given, str) and word in ("live", "jit"):
            return LIVE
        if isinstance(given, str) and word in _LEVELS:
            return UNOPTIMISED if _LEVELS[word] == _OFF else cls(_LEVELS[word], _LEVELS[word])
        if isinstance(given, Mapping) and given and set(given) <= {"providers", "level"}:
            level = cls.of(given.get("level", _OFF)).level
            placement = ON_CPU.changed(providers=given.get("providers"))
            return cls(f"{placement.providers[0]} at {level}", level, placement)
        if isinstance(given, list | tuple) or word.endswith("executionprovider"):
            placement = ON_CPU.changed(providers=given)
            return cls(placement.providers[0], _OFF, placement)
        if word.partition(":")[0] in ("cpu", "cuda", "webgpu") and isinstance(given, str):
            placement = ON_CPU.changed(device=given)
            return cls(placement.providers[0], _OFF, placement)
        if callable(given):
            return cls(
                getattr(given, "__name__", "function"), start=lambda m: lambda feed: given(m, dict(feed))
            )
        raise located(ValueError(f"unknown runtime {given!r}; give {_CHOICES}"))

    def runner(
        self, model: onnx.ModelProto, extra: Sequence[str], environment: Environment, is_body: bool
    ) -> Run:
        """Return a function that gives the model's outputs, and then the `extra` values."""
        if self.start is not None:
            run = self._in_users_terms(self.start, "load")(
                files.embed(_exposing(model, extra), environment.weights)
            )
        else:
            run = self._onnxruntime(model, extra, environment, is_body)
        return self._in_users_terms(lambda feed: self._checked(run(feed), model, extra), "run")

    def _checked(self, results: Any, model: onnx.ModelProto, extra: Sequence[str]) -> list[Any]:
        names = [*(output.name for output in model.graph.output), *extra]
        results = [results[name] for name in names] if isinstance(results, Mapping) else list(results)
        if len(results) != len(names):
            raise ValueError(f"it gave {len(results)} values for the {len(names)} outputs")
        return [x if isinstance(x, list | dict | None) else np.asarray(x) for x in results]

    def _cannot(self, verb: str) -> str:
        return f"{'onnxruntime' if self is UNOPTIMISED else self.name} cannot {verb} the model"

    def _in_users_terms(self, function: Callable[..., Any], verb: str) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            try:
                return function(*args)
            except Exception as error:  # the runtimes' exceptions share no other base
                reason = str(error).strip().partition("\n")[0][:600] or type(error).__name__
                raise located(RuntimeError(f"{self._cannot(verb)}: {reason}")) from error

        return call

    def _onnxruntime(
        self, model: onnx.ModelProto, extra: Sequence[str], environment: Environment, is_body: bool
    ) -> Run:
        first = len(model.graph.output)
        if extra and self.level != _OFF:
            try:
                session = self._session(_exposing(model, extra, behind="SequenceConstruct"), environment)
                run = _session_runner(session, model, is_body)
                return lambda feed: [y if i < first else y[0] for i, y in enumerate(run(feed))]
            except Exception:  # some are no tensors, or the opset has no sequences
                pass
        exposed = _exposing(model, extra)
        session = self._session(exposed, environment)
        dtypes = (dtype_named(y.type) for y in session.get_outputs())
        narrow = {index: dtype for index, dtype in enumerate(dtypes) if is_narrow(dtype)}
        if not narrow:
            return _session_runner(session, model, is_body)
        for index in narrow:  # onnxruntime cannot hand these over, and float32 holds them exactly
            _rename_output(exposed, index, "Cast", to=TensorProto.FLOAT)
        run = _session_runner(self._session(exposed, environment), model, is_body)
        return lambda feed: [y.astype(narrow[i]) if i in narrow else y for i, y in enumerate(run(feed))]

    def _session(self, model: onnx.ModelProto, environment: Environment) -> ort.InferenceSession:
        if self is LIVE:
            session = functools.partial(Session, weights=environment.weights, libraries=environment.libraries)
            return self._in_users_terms(session, "load")(model, environment.placement).inference_session
        options = quiet_options(environment.libraries)
        options.graph_optimization_level = ort.GraphOptimizationLevel.__members__[self.level]
        options.intra_op_num_threads = settings.current().threads
        weights = referring_to_memory(model, environment.weights)
        options.add_external_initializers(list(weights), list(weights.values()))
        return start_session(
            model,
            options,
            providers=self.placement.providers,
            provider_options=self.placement.provider_options,
            failure=Failure(RuntimeError, self._cannot("load")),
        )


def _start_reference(model: onnx.ModelProto) -> Run:
    from onnx.reference import ReferenceEvaluator  # slow to import

    evaluator = ReferenceEvaluator(model)

    def run(feed: Mapping[str, Any]) -> Any:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return evaluator.run(None, dict(feed))

    return run


UNOPTIMISED = Runtime(_OFF)
LIVE = Runtime("live", _ALL)
REFERENCE = Runtime("reference", start=_start_reference)


def _session_runner(session: ort.InferenceSession, model: onnx.ModelProto, is_body: bool) -> Run:
    has_loops = any(node.op_type == "Loop" for graph in graphs_in(model.graph) for node in graph.node)
    run = stoppable(session.run, ()) if has_loops and not is_body else session.run
    return lambda feed: run(None, {name: _for_onnxruntime(x) for name, x in feed.items()}, None)


def _for_onnxruntime(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.type.__module__ != "ml_dtypes":
        return value
    tensor = onnx.numpy_helper.from_array(value)  # packs those of less than a byte
    data = np.frombuffer(tensor.raw_data.ljust(value.nbytes, b"\0"), f"u{value.itemsize}")
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(data.reshape(value.shape), tensor.data_type)


def _exposing(model: onnx.ModelProto, extra: Sequence[str], behind: str = "") -> onnx.ModelProto:
    """Return a copy with more outputs.

    Optimisers spare a node that makes an output, but not one that is only read by a node `behind` it.
    """
    copy = copy_of(model)
    types = {value.name: value for value in (*model.graph.input, *model.graph.value_info)}
    for name in extra:
        copy.graph.output.append(types.get(name) or onnx.ValueInfoProto(name=name))
        if behind:
            _rename_output(copy, -1, behind)
    return copy


def _rename_output(model: onnx.ModelProto, index: int, op_type: str, **attributes: Any) -> None:
    output = model.graph.output[index]
    name = f"{output.name} (as seen through {op_type})"
    model.graph.node.append(helper.make_node(op_type, [output.name], [name], **attributes))
    output.CopyFrom(onnx.ValueInfoProto(name=name))
    if all(normal_domain(opset.domain) for opset in model.opset_import):
        model.opset_import.add(domain="", version=21)
