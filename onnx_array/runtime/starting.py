"""The one place that starts an InferenceSession, and the options that its callers share."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort

from ..errors import Failure, located
from . import cuda

FATAL = 4  # errors reach the user as exceptions, so onnxruntime need not log them too
UNSAFE_PASSES = (
    "DivMulFusion", "ExpandElimination", "FuseReluClip", "GatherToSliceFusion", "MatMulScaleFusion",
    "MatmulTransposeFusion", "NoopElimination", "NotWhereFusion",
)  # fmt: skip
"""Each of these changes some model's answers by more than rounding."""

_CANNOT_LOAD = Failure(ValueError, "onnxruntime cannot load the model", None)
_CANNOT_FOLD_STRINGS = "External data type cannot be UNDEFINED or STRING"  # in onnxruntime 1.24 and 1.25
_NO_CUDA = re.compile(r"CUDA failure (34|35|100)\b|Failed to load (shared )?library")  # no driver, or no GPU
_OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|bad allocation|size overflow|Integer overflow")


def quiet_options(libraries: Sequence[str] = ()) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.log_severity_level = FATAL
    options.add_session_config_entry("session.disable_prepacking", "1")  # it copies the weights, for one run
    for library in libraries:
        options.register_custom_ops_library(library)
    return options


def save_optimized(options: ort.SessionOptions, path: str) -> None:
    """Make a session write the graph that it runs to `path`."""
    options.optimized_model_filepath = path
    # Without a data file, saving fails from 2 GB on.
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")


def start_session(
    model: onnx.ModelProto | bytes | Path,
    options: ort.SessionOptions | None = None,
    disabled_passes: Sequence[str] = (),
    *,
    providers: Sequence[str] = ("CPUExecutionProvider",),
    provider_options: Mapping[str, Mapping[str, Any]] | None = None,
    failure: Failure = _CANNOT_LOAD,
) -> ort.InferenceSession:
    """Return a session on all of `providers`, or raise `failure` with onnxruntime's reason added."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    defaults, advice = {cuda.PROVIDER: cuda.DEFAULT_OPTIONS}, ""
    if cuda.PROVIDER in providers:
        cuda.load_libraries()
        advice = f". {cuda.WHEN_NOT_STARTING}"
    try:
        session = ort.InferenceSession(
            os.fspath(source),
            options or quiet_options(),
            list(providers),
            [{**defaults.get(name, {}), **(provider_options or {}).get(name, {})} for name in providers],
            disabled_optimizers=set(disabled_passes),
            enable_fallback=0,
        )
    except Exception as error:  # onnxruntime's exceptions share no other base
        if _CANNOT_FOLD_STRINGS in str(error) and "ConstantFolding" not in disabled_passes:
            return start_session(
                source,
                options,
                [*disabled_passes, "ConstantFolding"],
                providers=providers,
                provider_options=provider_options,
                failure=failure,
            )
        kind = MemoryError if is_out_of_memory(error) else failure.kind
        raise located(
            kind(f"{failure.message}: {error}{advice if _NO_CUDA.search(str(error)) else ''}")
        ) from None
    if missing := [name for name in providers if name not in session.get_providers()]:
        working = ", ".join(session.get_providers())
        raise located(
            RuntimeError(f"{missing[0]} could not start; the providers that did: {working}{advice}")
        )
    return session


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)) is not None
