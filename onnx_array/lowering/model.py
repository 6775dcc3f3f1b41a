"""Assemble a ModelProto."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..graph import sizes
from ..graph.facts import Failure
from ..graph.graph import Graph
from ..graph.node import ArrayType
from ..graph.passes.expand import expand
from . import naming
from .builder import Builder, ModelParts, Style
from .legalise import legalise
from .operations import Operation, Subgraph, keep_only, needed_names, nested
from .protos import with_every_type

SMALLEST_WEIGHT_BYTES = 1024  # shape inference reads the values of smaller constants
_FOR_THIS_PROCESS = Style()


@dataclasses.dataclass
class Lowered:
    model: onnx.ModelProto
    failures: list[tuple[Failure, ...]]
    """What it means when the node whose name ends in `[check <index>]` fails."""
    weights: dict[str, np.ndarray]
    """The data of a portable model's large initializers, which may be too much for a ModelProto to hold."""


def lower(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opsets: Mapping[str, int],
    ir_version: int | None = None,
    name: str = "graph",
    style: Style = _FOR_THIS_PROCESS,
) -> Lowered:
    """Turn a graph without complex values, float16 arithmetic or routines into a model."""
    graph = expand(graph, functools.partial(legalise, strict=style.strict, opset=opsets[""]))
    parts = ModelParts(opsets[""], frozenset([*input_names, *output_names]), style)
    scope = _emit(Builder(parts), graph, input_names)
    results = [result for result, _ in scope.outputs]
    needed = needed_names(scope.operations, results)
    keep_only(needed, scope)
    constants = {label: node for node, label in parts.initializers.items() if label in needed}

    renamed = {}
    if style.portable:
        namer = naming.Namer(parts.reserved)
        naming.forget_chance_sources(scope, constants, style.call_site)
        renamed = {
            label: namer(naming.constant_name(node, style.arrays)) for label, node in constants.items()
        }
        renamed |= naming.value_names(scope, namer)
    renamed |= zip(results, output_names, strict=True)

    domains = sorted({"", *(operation.domain for operation in nested(scope))})
    imports = [helper.make_opsetid(domain, opsets.get(domain, 1)) for domain in domains]
    ir_version = ir_version or helper.find_min_ir_version_for(imports, ignore_unknown=True)
    proto = _Writer(parts, renamed).graph(scope, name)
    model = helper.make_model(proto, opset_imports=imports, ir_version=ir_version, producer_name="onnx_array")
    values = {renamed.get(label, label): node.params["value"] for label, node in constants.items()}
    weights = {k: v for k, v in values.items() if style.portable and v.nbytes >= SMALLEST_WEIGHT_BYTES}
    model.graph.initializer.extend(
        numpy_helper.from_array(v, k) for k, v in values.items() if k not in weights
    )
    return Lowered(with_every_type(model, weights) if style.portable else model, parts.failures, weights)


def _emit(builder: Builder, graph: Graph, input_names: Sequence[str]) -> Subgraph:
    results = builder.emit(graph, input_names)
    inputs = [(name, node.type) for name, node in zip(input_names, graph.parameters)]
    return builder.close(inputs, [(name, node.type) for name, node in zip(results, graph.outputs)])


class _Writer:
    def __init__(self, parts: ModelParts, renamed: Mapping[str, str]) -> None:
        self._parts, self._renamed = parts, renamed
        self._size_namer = naming.Namer(())
        self._size_names: dict[sizes.Size, str] = {}

    def graph(self, scope: Subgraph, name: str) -> onnx.GraphProto:
        inputs, outputs = ([self._value(*value) for value in side] for side in (scope.inputs, scope.outputs))
        types, declared = self._parts.types, dict(scope.outputs)
        inner = (y for operation in scope.operations for y in operation.outputs if y not in declared)
        value_info = [self._value(y, types[y]) for y in inner if y in types]
        return helper.make_graph(
            list(map(self._node, scope.operations)), name, inputs, outputs, value_info=value_info
        )

    def _node(self, operation: Operation) -> onnx.NodeProto:
        inputs, outputs = (
            [self._renamed.get(x, x) for x in side] for side in (operation.inputs, operation.outputs)
        )
        attributes = {
            key: self.graph(value, f"{outputs[0]}_{key}") if isinstance(value, Subgraph) else value
            for key, value in operation.attributes.items()
        }
        source = operation.source
        return helper.make_node(
            operation.op_type,
            inputs,
            outputs,
            operation.name or outputs[0],
            source and f"{os.path.basename(source.file)}:{source.line}",
            operation.domain or None,
            **attributes,
        )

    def _value(self, name: str, type_: ArrayType) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(type_.dtype)
        return helper.make_tensor_value_info(
            self._renamed.get(name, name), element, list(map(self._size, type_.shape))
        )

    def _size(self, size: sizes.Size) -> int | str:
        """Different sizes may print alike, but onnxruntime shares buffers between those with one name."""
        if not isinstance(size, int) and size not in self._size_names:
            self._size_names[size] = self._size_namer(str(size))
        return size if isinstance(size, int) else self._size_names[size]
