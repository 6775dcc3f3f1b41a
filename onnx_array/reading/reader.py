"""From protos to `ir`. A broken model is read as far as it goes, for each user to refuse or to show.

A name stands for its latest definition in the graph; failing that, for the first that is still to come; and
failing that, for a value of an outer graph. What nothing defines has the role "undefined".
"""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .ir import FunctionId, Graph, Model, Node, Value
from .protos import decoded, normal_domain
from .value_types import type_of_tensor

Scope = ChainMap[str, Value]

_SOURCE_LINE = re.compile(r"[^\n]{1,300}(:|, line )[0-9]{1,9}")
_LITERAL_DTYPES = {"value_int": "i8", "value_ints": "i8", "value_float": "f4", "value_floats": "f4"}


def read_model(proto: onnx.ModelProto) -> Model:
    """The result refers to the parts of `proto`, and copies no weights."""
    functions = {(normal_domain(f.domain), f.name, f.overload): f for f in proto.functions}
    graph = _Reader(functions, _opsets(proto)).graph(proto.graph, Scope())
    bodies = (_Reader(functions, _opsets(f)).function(f) for f in functions.values())
    return Model(graph, {body.name: body for body in bodies}, functions)


def read_call(model: Model, call: Node) -> Graph:
    """Return a new copy of the function that `call` calls, with the call's attributes in place."""
    function = call.function
    assert function is not None
    arguments = {decoded(default.name): default for default in function.attribute_proto} | call.attributes
    reader = _Reader(model.function_protos, _opsets(function), arguments, call.bodies | call.passed_bodies)
    return reader.function(function)


@dataclasses.dataclass
class _Reader:
    """Reads the main graph or one function, with the bodies in it."""

    functions: Mapping[FunctionId, onnx.FunctionProto]
    opsets: dict[str, int]
    arguments: Mapping[str, onnx.AttributeProto] | None = None
    """The attributes of the call. Without one, references to them stay as they are."""
    passed_bodies: Mapping[str, Graph] = dataclasses.field(default_factory=dict)

    def graph(self, proto: onnx.GraphProto, outer: Scope) -> Graph:
        graph = Graph(decoded(proto.name), self.opsets)
        tensors = {t.name: t for t in proto.initializer} | {
            t.values.name: t for t in proto.sparse_initializer
        }
        own = {name: Value(decoded(name), "initializer", type_of_tensor(t), t) for name, t in tensors.items()}
        graph.initializers = list(own.values())
        for info in proto.input:
            graph.inputs.append(own.setdefault(info.name, Value(decoded(info.name), "input", _type_in(info))))
        graph.input_types = [info.type for info in proto.input]
        graph.output_types = [info.type for info in proto.output]
        declared = _declared_types([*proto.value_info, *proto.output])
        self._fill(graph, proto.node, [info.name for info in proto.output], declared, outer.new_child(own))
        return graph

    def function(self, proto: onnx.FunctionProto) -> Graph:
        graph = Graph(_qualified((normal_domain(proto.domain), proto.name, proto.overload)), self.opsets)
        declared = _declared_types(proto.value_info)
        graph.inputs = [Value(decoded(name), "input", declared.get(name)) for name in proto.input]
        self._fill(graph, proto.node, proto.output, declared, Scope(dict(zip(proto.input, graph.inputs))))
        return graph

    def _fill(
        self,
        graph: Graph,
        protos: Sequence[onnx.NodeProto],
        outputs: Sequence[str],
        declared: Mapping[str, onnx.TypeProto],
        scope: Scope,
    ) -> None:
        own, outer = scope.maps[0], scope.maps[1:]

        def resolve(name: str, consumer: Node | None = None) -> Value:
            value = own.get(name)
            if value is None or (consumer and value.producer is consumer):
                value = next((names[name] for names in outer if name in names), value)
            return value or own.setdefault(name, Value(decoded(name), "undefined", declared.get(name)))

        # Every result is defined before any name is resolved, as the nodes may be out of order.
        graph.nodes = [self._node(proto, declared) for proto in protos]
        definitions = [{k: y for k, y in zip(node.proto.output, node.outputs) if y} for node in graph.nodes]
        for results in definitions:
            for name, value in results.items():
                own.setdefault(name, value)
        for node, results in zip(graph.nodes, definitions):
            node.inputs = [resolve(name, node) if name else None for name in node.proto.input]
            self._read_bodies(node, scope)
            if node.operator == "Constant" and node.outputs and (result := node.outputs[0]):
                result.tensor = _constant_in(node.attributes)
            own.update(results)
        graph.outputs = [resolve(name) for name in outputs]

    def _node(self, proto: onnx.NodeProto, declared: Mapping[str, onnx.TypeProto]) -> Node:
        key = normal_domain(proto.domain), proto.op_type, proto.overload
        written = {decoded(attribute.name): attribute for attribute in proto.attribute}
        node = Node(
            proto,
            name=decoded(proto.name),
            domain=key[0],
            operator=_qualified(key),
            written_attributes=written,
            attributes=self._bound(written),
            function=self.functions.get(key),
            source=_source_line(decoded(proto.doc_string)),
            computes=_fused_operations(written) if proto.op_type == "Fused" else {},
        )
        node.outputs = [
            Value(decoded(name), "result", declared.get(name), producer=node) if name else None
            for name in proto.output
        ]
        return node

    def _bound(self, attributes: dict[str, onnx.AttributeProto]) -> dict[str, onnx.AttributeProto]:
        if self.arguments is None:
            return attributes
        return {
            name: self.arguments[reference] if reference else attribute
            for name, attribute in attributes.items()
            if not (reference := decoded(attribute.ref_attr_name)) or reference in self.arguments
        }

    def _read_bodies(self, node: Node, scope: Scope) -> None:
        for name, attribute in node.written_attributes.items():
            if (reference := decoded(attribute.ref_attr_name)) and reference in self.passed_bodies:
                node.passed_bodies[name] = self.passed_bodies[reference]
            if attribute.HasField("g"):
                node.bodies[name] = self.graph(attribute.g, scope)
            for index, body in enumerate(attribute.graphs):
                node.bodies[f"{name}[{index}]"] = self.graph(body, scope)


def _opsets(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {normal_domain(entry.domain): entry.version for entry in owner.opset_import}


def _qualified(key: FunctionId) -> str:
    domain, name, overload = key
    text = f"{domain}.{decoded(name)}" if domain else decoded(name)
    return f"{text}:{decoded(overload)}" if overload else text


def _source_line(text: str) -> str:
    return text if _SOURCE_LINE.fullmatch(text) else ""


def _fused_operations(attributes: Mapping[str, onnx.AttributeProto]) -> dict[str, list[str]]:
    operations: dict[str, list[str]] = {}
    for entry in attributes["computes"].strings if "computes" in attributes else ():
        operation, _, source = decoded(entry).partition(" @ ")
        operations.setdefault(_source_line(source), []).append(operation)
    return operations


def _type_in(info: onnx.ValueInfoProto) -> onnx.TypeProto | None:
    return info.type if info.type.WhichOneof("value") else None


def _declared_types(infos: Iterable[onnx.ValueInfoProto]) -> dict[str, onnx.TypeProto]:
    return {info.name: type_ for info in infos if (type_ := _type_in(info)) is not None}


def _constant_in(
    attributes: Mapping[str, onnx.AttributeProto],
) -> onnx.TensorProto | onnx.SparseTensorProto | None:
    """Return what a Constant node holds, unless that is a literal string or an unbound reference."""
    for name, attribute in attributes.items():
        if attribute.HasField("t"):
            return attribute.t
        if attribute.HasField("sparse_tensor"):
            return attribute.sparse_tensor
        if name in _LITERAL_DTYPES and not attribute.ref_attr_name:
            with contextlib.suppress(ValueError, TypeError):
                values = helper.get_attribute_value(attribute)
                return numpy_helper.from_array(np.array(values, _LITERAL_DTYPES[name]))
    return None
