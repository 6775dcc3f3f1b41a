"""The ONNX versions that the installed onnxruntime knows."""

from __future__ import annotations

import functools

import onnx
from onnx import helper

from ..reading.protos import copy_of, every
from .options import DEFAULT_OPSET, OLDEST_OPSET
from .starting import start_session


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
