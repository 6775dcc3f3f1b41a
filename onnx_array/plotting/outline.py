"""Reading a model into scopes, with every type that can be told. A broken model is read as far as it goes."""

from __future__ import annotations

import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx

from ..ort.sources import Source, model_of
from . import inference, phrases
from .phrases import decoded, tensor_type
from .scopes import Outline, Scope, Step, Value

_SOURCE_LINE = re.compile(r"[^\n]{1,300}(:|, line )[0-9]{1,9}")
_DEEPEST_CALL = 20
_MOST_SIGNATURES = 8  # a function is read again for each, and the work must stay linear

Types = Sequence[onnx.TypeProto | None]


def outline_of(source: Source) -> Outline:
    model = model_of(source)
    reader = _Reader(model)
    opsets = _opsets(model)
    graph = reader.graph(model.graph, _Context(ChainMap(), opsets, {}), [])
    return Outline(graph, {key: reader.function(key) for key in reader.functions}, opsets)


class _Context(NamedTuple):
    values: ChainMap[str, Value]
    opsets: Mapping[str, int]
    arguments: Mapping[str, onnx.AttributeProto]
    """The attributes of the call, inside a function."""


def _domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else decoded(domain)


def _source(text: str) -> str:
    return text if _SOURCE_LINE.fullmatch(text) else ""


def _opsets(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in owner.opset_import}


def _qualified(domain: str, name: str, overload: str) -> str:
    text = f"{_domain(domain)}.{decoded(name)}" if _domain(domain) else decoded(name)
    return f"{text}:{decoded(overload)}" if overload else text


class _Reader:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.functions = {_qualified(f.domain, f.name, f.overload): f for f in model.functions}
        self._calls: dict[str, dict[Any, Scope | None]] = defaultdict(dict)
        self._depth = 0

    def graph(self, graph: onnx.GraphProto, outer: _Context, given: Types) -> Scope:
        """`given` has types for the inputs that declare none."""
        scope, own = Scope(decoded(graph.name)), {}
        for tensor in graph.initializer:
            type_ = tensor_type(tensor.data_type, tensor.dims)
            own[tensor.name] = Value(decoded(tensor.name), "initializer", type_, tensor)
        for sparse in graph.sparse_initializer:
            type_ = tensor_type(sparse.values.data_type, sparse.dims)
            own[sparse.values.name] = Value(
                decoded(sparse.values.name), "initializer", type_, _packed(sparse)
            )
        scope.initializers = list(own.values())
        for info, known in zip(graph.input, [*given, *[None] * len(graph.input)]):
            if info.name not in own:  # old models list their weights as inputs too
                own[info.name] = Value(decoded(info.name), "input", inference.merged(info.type, known))
                scope.inputs.append(own[info.name])
        declared = {i.name: i.type for i in (*graph.value_info, *graph.output) if i.type.WhichOneof("value")}
        context = outer._replace(values=outer.values.new_child(own))
        self._fill(scope, graph.node, [info.name for info in graph.output], declared, context)
        return scope

    def function(self, key: str) -> Scope:
        """Return a function with the types of its calls, if they all agree."""
        calls = list(self._calls[key].values())
        return calls[0] if len(calls) == 1 and calls[0] else self._read_function(key, [], {})

    def _read_function(self, key: str, given: Types, arguments: Mapping[str, onnx.AttributeProto]) -> Scope:
        function, scope = self.functions[key], Scope(key)
        declared = {info.name: info.type for info in function.value_info}
        for name, type_ in zip(function.input, [*given, *[None] * len(function.input)]):
            scope.inputs.append(Value(decoded(name), "input", inference.merged(declared.get(name), type_)))
        context = _Context(ChainMap(dict(zip(function.input, scope.inputs))), _opsets(function), arguments)
        self._depth += 1
        self._fill(scope, function.node, function.output, declared, context)
        self._depth -= 1
        return scope

    def _call(self, key: str, node: onnx.NodeProto, inputs: Sequence[Value | None]) -> Types:
        calls = self._calls[key]
        signature = (
            *(value and value.type_text for value in inputs),
            *(attribute.SerializeToString() for attribute in node.attribute),
        )
        if signature not in calls:
            calls[signature] = None  # ends a recursion
            if len(calls) <= _MOST_SIGNATURES and self._depth < _DEEPEST_CALL:
                arguments = {a.name: a for a in (*self.functions[key].attribute_proto, *node.attribute)}
                calls[signature] = self._read_function(
                    key, [x.type if x else None for x in inputs], arguments
                )
        scope = calls[signature]
        return [value.type for value in scope.outputs] if scope else []

    def _fill(
        self,
        scope: Scope,
        nodes: Sequence[onnx.NodeProto],
        outputs: Sequence[str],
        declared: Mapping[str, onnx.TypeProto],
        context: _Context,
    ) -> None:
        own = context.values.maps[0]

        def find(name: str) -> Value:
            value = own.get(name) or context.values.get(name)
            return value or own.setdefault(name, Value(decoded(name), "undefined", declared.get(name)))

        for node in nodes:
            operator = _qualified(node.domain, node.op_type, node.overload)
            step = Step(node, decoded(node.name), operator, [find(x) if x else None for x in node.input], [])
            self._describe(step, context)
            for name in node.output:
                value = own.get(name) if name else None
                if name and (value is None or value.role != "undefined"):  # else the nodes are out of order
                    value = own[name] = Value(decoded(name), "result", declared.get(name))
                if value:
                    value.role, value.maker = "result", step
                step.outputs.append(value)
            self._infer(step, context)
            scope.steps.append(step)
        scope.outputs = [find(name) for name in outputs]

    def _describe(self, step: Step, context: _Context) -> None:
        node = step.node
        step.source = _source(decoded(node.doc_string))
        for attribute in node.attribute:
            name = decoded(attribute.name)
            if attribute.HasField("g"):
                step.bodies[name] = self.graph(attribute.g, context, inference.body_input_types(step))
            elif attribute.graphs:
                for index, body in enumerate(attribute.graphs):
                    step.bodies[f"{name}[{index}]"] = self.graph(body, context, [])
            elif name == "computes" and node.op_type == "Fused":
                for entry in attribute.strings:
                    operation, _, source = decoded(entry).partition(" @ ")
                    step.computes.setdefault(_source(source), []).append(operation)
            else:
                step.attributes[name] = phrases.attribute_text(attribute)
        if step.computes:
            step.attributes.pop("key", None)  # of its loop, in a table of this process

    def _infer(self, step: Step, context: _Context) -> None:
        node = _with_arguments(step.node, context.arguments)
        if step.operator in self.functions:
            step.function = step.operator
            types = self._call(step.operator, node, step.inputs)
        else:
            types = inference.output_types(step, node, context.opsets)
        for value, type_ in zip(step.outputs, types):
            if value:
                value.type = inference.merged(value.type, type_)
        inference.note_constant(step, node)


def _with_arguments(node: onnx.NodeProto, arguments: Mapping[str, onnx.AttributeProto]) -> onnx.NodeProto:
    """Replace the node's references to the attributes of its function's call."""
    if not arguments or not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    bound = onnx.NodeProto(op_type=node.op_type, domain=node.domain, input=node.input, output=node.output)
    for attribute in node.attribute:
        actual = arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if actual is not None:
            bound.attribute.append(actual)
            bound.attribute[-1].name = attribute.name
    return bound


def _packed(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    """Return a tensor that has no values to show, and that equals another only if the data does."""
    data = onnx.SparseTensorProto(values=sparse.values, indices=sparse.indices)
    data.values.name = data.indices.name = ""
    return onnx.TensorProto(dims=sparse.dims, raw_data=data.SerializeToString())
