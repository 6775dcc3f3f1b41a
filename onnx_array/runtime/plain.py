"""Sessions like those that a user would start for a finished model."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime as ort
from onnx import helper

from ..errors import located
from ..lowering.protos import copy_of, every
from .options import DEFAULT_OPSET, OLDEST_OPSET

FATAL = 4  # errors reach the user as exceptions, so onnxruntime need not log them too
UNSAFE_PASSES = (
    "DivMulFusion", "ExpandElimination", "FuseReluClip", "GatherToSliceFusion", "MatMulScaleFusion",
    "MatmulTransposeFusion", "NoopElimination", "NotWhereFusion",
)  # fmt: skip
"""Each of these changes some model's answers by more than rounding."""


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
    model: onnx.ModelProto | Path,
    options: ort.SessionOptions | None = None,
    disabled_passes: Sequence[str] = (),
) -> ort.InferenceSession:
    source = os.fspath(model) if isinstance(model, Path) else model.SerializeToString()
    try:
        return ort.InferenceSession(
            source,
            options or quiet_options(),
            providers=["CPUExecutionProvider"],
            disabled_optimizers=set(disabled_passes),
        )
    except Exception as error:  # onnxruntime's exceptions share no other base
        raise located(ValueError(f"onnxruntime cannot load the model: {error}")) from None


def probe_model(opset: int = OLDEST_OPSET) -> onnx.ModelProto:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, []) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "probe", [x], [y])
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])


@functools.cache
def newest_opset() -> int:
    """Return the newest opset that both onnx and onnxruntime, as installed, know."""
    for opset in range(onnx.defs.onnx_opset_version(), OLDEST_OPSET, -1):
        try:
            start_session(probe_model(opset))
        except ValueError:
            continue
        return opset
    return OLDEST_OPSET


def with_known_versions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model under versions that onnxruntime knows, if none of its operators has changed since.

    onnx.helper stamps a model with onnx's newest versions, which onnxruntime learns only months later.
    """
    opset = max((entry.version for entry in model.opset_import if not entry.domain), default=0)
    if opset <= DEFAULT_OPSET and model.ir_version <= probe_model(DEFAULT_OPSET).ir_version:
        return model
    newest, model = newest_opset(), copy_of(model)
    model.ir_version = min(model.ir_version, probe_model(newest).ir_version)
    operators = {node.op_type for node in every(onnx.NodeProto, model) if not node.domain}
    if newest < opset <= onnx.defs.onnx_opset_version() and all(
        onnx.defs.get_schema(name, opset).since_version <= newest for name in operators if onnx.defs.has(name)
    ):
        for entry in every(onnx.OperatorSetIdProto, model):
            entry.version = entry.version if entry.domain else newest
    return model
