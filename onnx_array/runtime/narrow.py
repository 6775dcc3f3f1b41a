"""Inputs and outputs in bfloat16 and the smaller types, which onnxruntime's Python side cannot hand over.

They cross as float32, which holds each of their values exactly.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..graph.node import DTYPES
from ..reading.protos import copy_of
from ..reading.value_types import dtype_in


def is_narrow(dtype: np.dtype | None) -> bool:
    return dtype is not None and dtype not in DTYPES and dtype.kind != "O"


def carrier_of(name: str) -> str:
    return f"{name} (as float32)"


def with_carriers(model: onnx.ModelProto, inputs: Collection[str]) -> onnx.ModelProto:
    """Return a model that takes float32 for the narrow ones of `inputs`, and gives it for such outputs."""
    if not any(is_narrow(dtype_in(value.type)) for value in (*model.graph.input, *model.graph.output)):
        return model
    model = copy_of(model)
    for value in model.graph.input:
        if value.name in inputs and is_narrow(dtype := dtype_in(value.type)):
            keeps_infinity: Any = {"saturate": 0} if str(dtype).startswith("float8_e5m2") else {}
            element = value.type.tensor_type.elem_type
            cast = helper.make_node(
                "Cast", [carrier_of(value.name)], [value.name], to=element, **keeps_infinity
            )
            model.graph.node.insert(0, cast)
            value.name, value.type.tensor_type.elem_type = cast.input[0], onnx.TensorProto.FLOAT
    for index, value in enumerate(model.graph.output):
        if is_narrow(dtype_in(value.type)):
            name = carrier_of(f"output {index}")
            model.graph.node.append(helper.make_node("Cast", [value.name], [name], to=onnx.TensorProto.FLOAT))
            value.name, value.type.tensor_type.elem_type = name, onnx.TensorProto.FLOAT
    return model
