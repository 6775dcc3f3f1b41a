"""Assemble a ModelProto."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper

from ..graph.facts import Failure
from ..graph.graph import Graph
from ..graph.node import ArrayType
from ..graph.passes.expand import expand
from .builder import Builder, ModelParts, Operation, Subgraph
from .legalise import legalise


@dataclasses.dataclass
class Lowered:
    model: onnx.ModelProto
    failures: list[tuple[Failure, ...]]
    """What it means when the node whose name ends in `[check <index>]` fails."""


def lower(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opsets: Mapping[str, int],
    ir_version: int | None = None,
    name: str = "graph",
) -> Lowered:
    """Turn a graph without complex values, float16 arithmetic or routines into a model."""
    graph = expand(graph, legalise)
    has_matmul = any(node.op == "matmul" for node in graph.nested_nodes())
    parts = ModelParts(opsets[""], has_matmul, frozenset([*input_names, *output_names]))
    builder = Builder(parts)
    results = builder.emit(graph, input_names)

    unclaimed = {output for operation in builder.operations for output in operation.outputs}
    renamed: dict[str, str] = {}
    for result, output_name in zip(results, output_names, strict=True):
        renamed[result if result in unclaimed else builder.several("Identity", [result], 1)[0]] = output_name
        unclaimed.discard(result)

    writer = _Writer(parts, renamed)
    inputs = [(input_name, node.type) for input_name, node in zip(input_names, graph.parameters)]
    outputs = [(result, node.type) for result, node in zip(renamed, graph.outputs)]
    proto = writer.graph(Subgraph(builder.operations, inputs, outputs), name)
    for node, constant_name in parts.initializers.items():
        if constant_name in writer.live:
            proto.initializer.append(numpy_helper.from_array(node.params["value"], constant_name))

    imports = [helper.make_opsetid(domain, opsets.get(domain, 1)) for domain in sorted(writer.domains)]
    ir_version = ir_version or helper.find_min_ir_version_for(imports, ignore_unknown=True)
    model = helper.make_model(proto, opset_imports=imports, ir_version=ir_version, producer_name="onnx_array")
    return Lowered(model, parts.failures)


class _Writer:
    """Writes the operations that outputs depend on. Emitters are free to leave others behind."""

    def __init__(self, parts: ModelParts, renamed: Mapping[str, str]) -> None:
        self.parts, self.renamed = parts, renamed
        self.live: set[str] = set()
        self.domains = {""}

    def graph(self, scope: Subgraph, name: str) -> onnx.GraphProto:
        outputs = {output for output, _ in scope.outputs}
        self.live |= outputs
        nodes, typed = [], []
        for operation in reversed(scope.operations):
            if not self.live.isdisjoint(operation.outputs):
                nodes.append(self._node(operation))
                typed += [y for y in operation.outputs[::-1] if y in self.parts.types and y not in outputs]
        return helper.make_graph(
            nodes[::-1],
            name,
            [self._value(*value) for value in scope.inputs],
            [self._value(*value) for value in scope.outputs],
            value_info=[self._value(value, self.parts.types[value]) for value in reversed(typed)],
        )

    def _node(self, operation: Operation) -> onnx.NodeProto:
        self.live.update(operation.inputs)
        self.domains.add(operation.domain)
        attributes = {
            key: self.graph(value, f"{operation.name}_{key}") if isinstance(value, Subgraph) else value
            for key, value in operation.attributes.items()
        }
        inputs, outputs = (
            [self.renamed.get(x, x) for x in names] for names in (operation.inputs, operation.outputs)
        )
        domain = operation.domain or None
        return helper.make_node(
            operation.op_type, inputs, outputs, operation.name, domain=domain, **attributes
        )

    def _value(self, name: str, type_: ArrayType) -> onnx.ValueInfoProto:
        shape = [size if isinstance(size, int) else str(size) for size in type_.shape]
        element = helper.np_dtype_to_tensor_dtype(type_.dtype)
        return helper.make_tensor_value_info(self.renamed.get(name, name), element, shape)
