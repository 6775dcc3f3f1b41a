"""The things that can be profiled or looked into, and their arguments."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from types import MethodType
from typing import Any

import onnx
import onnx.inliner

from ..errors import Location, TracingError, located
from ..runtime.devices import DeviceArray, on_host
from ..runtime.session import Session
from ..tensors.scope import current_scope
from ..tracing.foreign.loading import Model
from ..tracing.jit.function import JitFunction
from .model_program import ModelProgram
from .programs import Program, Values
from .retracing import traced
from .runtimes import Environment

Args = tuple[Any, ...]
Keywords = Mapping[str, Any]


def live(source: Any, args: Args, kwargs: Keywords) -> tuple[Session, dict[str, Any], set[Location]]:
    """Return the session that serves the call, its feed, and the lines of the user's that it runs."""
    subject, args = _subject(source, args)
    session, feed = subject._live(*args, **kwargs)
    nodes = subject._latest().trace.graph.nested_nodes() if isinstance(subject, JitFunction) else ()
    return session, feed, {node.source for node in nodes if node.source}


def program(source: Any, args: Args, kwargs: Keywords) -> tuple[Program, Values]:
    """Return the program, and copies of its inputs that later changes to the arguments do not reach."""
    subject, args = _subject(source, args)
    if isinstance(subject, JitFunction):
        return traced(subject, args, kwargs)
    given = subject._ports.bind(args, kwargs)
    feed: Values = {port.name: _own_copy(port.data(value)) for port, value in given.items()}
    model, weights = subject._content
    if model.functions:
        model = onnx.inliner.inline_local_functions(model, convert_version=True)
    names = [value.name for value in model.graph.input if value.name in feed]
    return ModelProgram(model, Environment(weights, subject._libraries, subject._placement), names), feed


def _own_copy(value: Any) -> Any:
    return on_host(value) if isinstance(value, DeviceArray) else copy.deepcopy(value)


def _subject(source: Any, args: Args) -> tuple[JitFunction | Model, Args]:
    if current_scope() is not None:
        raise located(TracingError("a traced function has no values yet: call this from outside it"))
    if isinstance(source, MethodType) and isinstance(source.__func__, JitFunction):
        return source.__func__, (source.__self__, *args)
    if isinstance(source, JitFunction | Model):
        return source, args
    if isinstance(source, onnx.ModelProto | bytes | str | os.PathLike):
        return Model(source), args
    if not callable(source):
        expected = "a function, a loaded model, a ModelProto or a path, and then its arguments"
        raise located(TypeError(f"expected {expected}, not {type(source).__name__}"))
    return JitFunction(source), args
