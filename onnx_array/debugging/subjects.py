"""The things that can be profiled or looked into, and their arguments."""

from __future__ import annotations

import os
from collections.abc import Mapping
from copy import deepcopy
from types import MethodType
from typing import Any

import numpy as np
import onnx
import onnx.inliner

from ..errors import Location, TracingError, located
from ..ort.sources import model_of
from ..runtime import files
from ..runtime.placement import ON_CPU
from ..runtime.session import Session
from ..tensors.scope import current_scope
from ..tracing.jit import JitFunction
from ..tracing.placed import Placed
from .model_program import ModelProgram
from .programs import Program, Values
from .runtimes import Home
from .traced_program import traced

Args = tuple[Any, ...]
Keywords = Mapping[str, Any]


def live(source: Any, args: Args, kwargs: Keywords) -> tuple[Session, dict[str, Any], set[Location]]:
    """Return the session that serves the call, its feed, and the lines of the user's that it runs."""
    subject, args = _subject(source, args)
    if isinstance(subject, JitFunction):
        session, feed = subject._live(*args, **kwargs)
        nodes = subject._latest().trace.graph.nested_nodes()
        return session, feed, {node.source for node in nodes if node.source}
    if isinstance(subject, Placed):
        return *subject._live(*args, **kwargs), set()
    feed = _feed(model_of(subject), args, kwargs)
    model = subject if isinstance(subject, onnx.ModelProto) else files.read(subject, with_data=True)
    return Session(model, ON_CPU, interruptible=True), feed, set()


def program(source: Any, args: Args, kwargs: Keywords) -> tuple[Program, Values]:
    """Return the program and its inputs, as copies that later changes to the originals do not reach."""
    subject, args = _subject(source, args)
    if isinstance(subject, JitFunction):
        return traced(subject, args, kwargs)
    if isinstance(subject, Placed):
        session, feed = subject._live(*args, **kwargs)
        model, home = session.model(), Home(session=session)
    else:
        model = deepcopy(subject) if isinstance(subject, onnx.ModelProto) else model_of(subject)
        feed, home = _feed(model, args, kwargs), Home(_folder(subject))
    if model.functions:
        model = onnx.inliner.inline_local_functions(model, convert_version=True)
    return ModelProgram(model, home, list(feed)), deepcopy(dict(feed.items()))


def _subject(source: Any, args: Args) -> tuple[Any, Args]:
    if current_scope() is not None:
        raise located(TracingError("a traced function has no values yet: call this from outside it"))
    if isinstance(source, MethodType) and isinstance(source.__func__, JitFunction):
        return source.__func__, (source.__self__, *args)
    if isinstance(source, onnx.ModelProto) and files.has_external_data(source):
        raise located(ValueError("the model's weights are in a file beside it, so pass the model's path"))
    if isinstance(source, Placed | onnx.ModelProto | str | os.PathLike):
        return source, args
    if not callable(source):
        expected = "a function, a loaded model, a ModelProto or a path, and then its arguments"
        raise located(TypeError(f"expected {expected}, not {type(source).__name__}"))
    return JitFunction(source), args


def _folder(source: Any) -> str | None:
    return os.path.dirname(os.path.abspath(source)) if isinstance(source, str | os.PathLike) else None


def _feed(model: onnx.ModelProto, args: Args, kwargs: Keywords) -> dict[str, Any]:
    types = {value.name: value.type for value in model.graph.input}
    defaults = {tensor.name for tensor in model.graph.initializer}
    needed = [name for name in types if name not in defaults]
    if len(args) == 1 and isinstance(args[0], Mapping) and all(name in types for name in args[0]):
        kwargs, args = {**args[0], **kwargs}, ()
    given = dict(zip(needed, args))
    problems = [
        *[f"it was given {len(args)}"] * (len(args) > len(needed)),
        *(f"it has no input {name!r}" for name in kwargs if name not in types),
        *(f"{name!r} was given twice" for name in kwargs if name in given),
        *(f"{name!r} is missing" for name in needed if name not in given and name not in kwargs),
    ]
    if problems:
        raise located(TypeError(f"the model takes the inputs {needed}, but {problems[0]}"))
    given |= kwargs
    return {name: _converted(name, given[name], types[name]) for name in types if name in given}


def _converted(name: str, value: Any, declared: onnx.TypeProto) -> Any:
    if not declared.HasField("tensor_type"):
        return value
    tensor, dtype = declared.tensor_type, onnx.helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type)
    array = np.asarray(value)
    casting: Any = "equiv" if hasattr(value, "dtype") and dtype.kind != "O" else "same_kind"
    if not np.can_cast(array.dtype, dtype, casting):
        raise located(TypeError(f"the input {name!r} must have the dtype {dtype}, not {array.dtype}"))
    shape = [
        size.dim_value if size.HasField("dim_value") else size.dim_param or "?" for size in tensor.shape.dim
    ]
    fits = len(shape) == array.ndim and all(
        isinstance(a, str) or a in (b, -1) for a, b in zip(shape, array.shape)
    )
    if tensor.HasField("shape") and not fits:
        raise located(ValueError(f"the input {name!r} must have the shape {shape}, not {list(array.shape)}"))
    return array.astype(dtype, copy=False)
