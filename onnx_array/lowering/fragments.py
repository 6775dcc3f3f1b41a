"""A loaded ONNX graph, in a form that can be copied into ours any number of times."""

from __future__ import annotations

import dataclasses
import itertools
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..graph.node import Node, constant
from ..locks import cached_property
from ..reading import ir
from ..reading.protos import SMALLEST_WEIGHT_BYTES, copy_of, every
from ..reading.reader import read_call, read_model
from ..reading.tensors import to_array
from .naming import Namer
from .operations import Operation, Subgraph, ValueType, nested
from .writer import Writer


@dataclasses.dataclass(eq=False)
class Fragment:
    """Every name in it is unique, it calls no local function, and all its constants are in `constants`."""

    label: str
    """What errors call it."""
    scope: Subgraph
    """The types in its bodies name no size."""
    constants: dict[str, Node]
    """An input that is among these has a default value."""
    types: dict[str, ValueType]
    """The dtypes that the model declares for the results of operators that onnx does not know."""
    opsets: dict[str, int]
    conversions: dict[Any, Fragment] = dataclasses.field(default_factory=dict)

    @cached_property
    def operators(self) -> frozenset[str]:
        return frozenset(operation.op_type for operation in nested(self.scope))

    def declared(self, name: str) -> onnx.TypeProto:
        """Return the type that the model declares for an input or an output."""
        type_ = dict([*self.scope.inputs, *self.scope.outputs])[name]
        assert isinstance(type_, onnx.TypeProto)
        return type_

    @property
    def has_loops(self) -> bool:
        return not self.operators.isdisjoint(["Loop", "Scan"])

    def with_constants(self, operands: Mapping[str, Node]) -> Fragment:
        """Return a copy that has as constants the inputs whose operands are."""
        known = {name: node for name, node in operands.items() if node.value is not None}
        scope = dataclasses.replace(self.scope, inputs=[x for x in self.scope.inputs if x[0] not in known])
        return Fragment(self.label, scope, self.constants | known, self.types, self.opsets)

    def outline(
        self, inputs: Mapping[str, ValueType], values: Mapping[str, np.ndarray]
    ) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
        """Return a model that declares nothing about its outputs, and the large constants that it lacks.

        `inputs` has the types of the inputs that stay open, and `values` has the data of the others.
        """
        arrays = {name: node.params["value"] for name, node in self.constants.items() if name not in inputs}
        arrays |= values
        outputs = [(name, self.types.get(name, onnx.TypeProto())) for name, _ in self.scope.outputs]
        scope = Subgraph(self.scope.operations, list(inputs.items()), outputs)
        graph = Writer(self.types, {}).graph(scope, "outline")
        weights = {name: array for name, array in arrays.items() if array.nbytes >= SMALLEST_WEIGHT_BYTES}
        graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in arrays.items() if k not in weights)
        imports = [helper.make_opsetid(*entry) for entry in self.opsets.items()]
        ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=imports, ir_version=ir_version), weights


def fragment_of(proto: onnx.ModelProto, weights: Mapping[str, np.ndarray], label: str) -> Fragment:
    """Return the fragment of a model. `weights` has the data that its initializers lack."""
    model = read_model(proto)
    flattener = _Flattener(model, weights)
    scope = flattener.subgraph(model.graph)
    versions = ChainMap(model.graph.opsets, *(f.opsets for f in reversed(model.functions.values())))
    used = {"", *(operation.domain for operation in nested(scope))}
    opsets = {domain: versions.get(domain, 1) for domain in sorted(used)}
    return Fragment(label, scope, flattener.constants, flattener.types, opsets)


class _Flattener:
    """Gives each value a name of its own, inlines the functions, and sets the constants apart."""

    def __init__(self, model: ir.Model, weights: Mapping[str, np.ndarray]) -> None:
        self.constants: dict[str, Node] = {}
        self.types: dict[str, ValueType] = {}
        self._model = model
        self._weights = {x: weights[x.name] for x in model.graph.initializers if x.name in weights}
        self._namer = Namer(())
        self._names: dict[ir.Value, str] = {}
        self._callers: list[str] = []

    def subgraph(self, graph: ir.Graph) -> Subgraph:
        is_body = graph is not self._model.graph
        inputs = [(x, t) for x, t in zip(graph.inputs, graph.input_types) if not (is_body and x.is_constant)]
        for value in dict.fromkeys([*(value for value, _ in inputs), *graph.initializers]):
            self._define(value)
        operations: list[Operation] = []
        for value in graph.initializers:
            self._constant(value, operations)
        self._nodes(graph, operations)

        def ports(typed: Iterable[tuple[ir.Value, onnx.TypeProto]]) -> list[tuple[str, ValueType]]:
            return [(self._name(x), _nameless(type_) if is_body else type_) for x, type_ in typed]

        def copy(name: str) -> str:
            operations.append(Operation("Identity", (name,), (self._namer(name),), {}))
            return operations[-1].outputs[0]

        return Subgraph.closing(
            operations, ports(inputs), ports(zip(graph.outputs, graph.output_types)), copy
        )

    def _define(self, value: ir.Value | None) -> str:
        if value:
            self._names[value] = self._namer(value.name)
        return self._name(value)

    def _name(self, value: ir.Value | None) -> str:
        if value and value not in self._names:
            raise ValueError(f"nothing in it defines the value {value.name!r}")
        return self._names[value] if value else ""

    def _constant(self, value: ir.Value, operations: list[Operation]) -> None:
        assert value.tensor is not None
        name = self._name(value)
        array = self._weights[value] if value in self._weights else to_array(value.tensor)
        if array.dtype == object:  # our constants are told apart by their bytes, which strings do not have
            operations.append(Operation("Constant", (), (name,), {"value": numpy_helper.from_array(array)}))
        else:
            self.constants[name] = constant(array)

    def _nodes(self, graph: ir.Graph, operations: list[Operation]) -> None:
        for node in graph.sorted_nodes():
            inputs = tuple(map(self._name, node.inputs))
            if node.function:
                self._call(node, node.function.name, inputs, operations)
            elif node.results and node.results[0].is_constant:
                self._define(node.results[0])
                self._constant(node.results[0], operations)
            elif node.results:
                self._operation(node, inputs, operations)

    def _call(self, node: ir.Node, name: str, inputs: Sequence[str], operations: list[Operation]) -> None:
        if node.operator in self._callers:
            raise ValueError(f"its function {name!r} calls itself")
        function = read_call(self._model, node)
        self._names.update(zip(function.inputs, itertools.chain(inputs, itertools.repeat(""))))
        self._callers.append(node.operator)
        self._nodes(function, operations)
        self._callers.pop()
        results = list(map(self._name, function.outputs))
        self._names.update((value, result) for value, result in zip(node.outputs, results) if value)

    def _operation(self, node: ir.Node, inputs: tuple[str, ...], operations: list[Operation]) -> None:
        bodies = node.bodies | node.passed_bodies
        attributes = {k: self.subgraph(bodies[k]) if k in bodies else v for k, v in node.attributes.items()}
        outputs = tuple(map(self._define, node.outputs))
        if node.op_type == "BatchNormalization" and any(outputs[1:]):
            inputs = *inputs[:3], *(self._scratch(x, inputs[0], operations) for x in inputs[3:])
        name = node.name if node.name.endswith("]") else ""  # it may be a check
        operations.append(Operation(node.op_type, inputs, outputs, attributes, name, node.domain))
        if not onnx.defs.has(node.op_type, node.domain):
            for value in node.results:
                if value.type and (element := value.type.tensor_type.elem_type):
                    self.types[self._name(value)] = helper.make_tensor_type_proto(element, None)

    def _scratch(self, name: str, data: str, operations: list[Operation]) -> str:
        """onnxruntime writes running statistics over the old ones, so give it a copy that each run makes."""

        def add(op_type: str, *inputs: str) -> str:
            operations.append(Operation(op_type, inputs, (self._namer(f"{name}_{op_type.lower()}"),), {}))
            return operations[-1].outputs[0]

        size = add("Size", data)
        return add("Mul", name, add("CastLike", add("Equal", size, size), name))


def _nameless(type_: onnx.TypeProto) -> onnx.TypeProto:
    """onnxruntime takes sizes with one name to be equal, across all the models that we join."""
    copy = copy_of(type_)
    for dim in every(onnx.TensorShapeProto.Dimension, copy):
        if dim.HasField("dim_param"):
            dim.ClearField("dim_param")
    return copy
