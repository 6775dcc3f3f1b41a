"""Somebody else's ONNX graph, in a form that can be copied into ours any number of times."""

from __future__ import annotations

import dataclasses
import itertools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..graph.node import Node, constant, walk
from ..locks import cached_property
from .naming import Namer
from .operations import Operation, Subgraph, ValueType, nested
from .protos import SMALLEST_WEIGHT_BYTES, bodies_in, copy_of, every
from .writer import Writer

Attributes = Mapping[str, Any]

_LITERALS = {"value_int": "i8", "value_ints": "i8", "value_float": "f4", "value_floats": "f4"}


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


def fragment_of(model: onnx.ModelProto, weights: Mapping[str, np.ndarray], label: str) -> Fragment:
    """Return the fragment of a model. `weights` has the data that its initializers lack."""
    reader = _Reader(model)
    scope = reader.graph(model.graph, ChainMap(), {}, weights)
    used = {"", *(operation.domain for operation in nested(scope))}
    imports = itertools.chain(*(function.opset_import for function in model.functions), model.opset_import)
    opsets = {_domain(entry.domain): entry.version for entry in imports}
    opsets = {domain: opsets.get(domain, 1) for domain in sorted(used)}
    return Fragment(label, scope, reader.constants, reader.types, opsets)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class _Reader:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.constants: dict[str, Node] = {}
        self.types: dict[str, ValueType] = {}
        self._namer = Namer(())
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}
        self._callers: list[Any] = []

    def graph(
        self,
        graph: onnx.GraphProto,
        outer: ChainMap[str, str],
        attributes: Attributes,
        weights: Mapping[str, np.ndarray] | None = None,
    ) -> Subgraph:
        """Read the main graph, which comes with `weights`, or a body. `attributes` are those of a call."""
        names, is_body = outer.new_child(), weights is None
        operations: list[Operation] = []
        tensors = {t.name: t for t in graph.initializer} | {
            t.values.name: t for t in graph.sparse_initializer
        }
        inputs = [value for value in graph.input if not (is_body and value.name in tensors)]
        for name in dict.fromkeys([*(value.name for value in inputs), *tensors]):
            names[name] = self._namer(name)
        for name, tensor in tensors.items():
            self._constant(names[name], weights[name] if weights and name in weights else tensor, operations)
        self._nodes(graph.node, names, attributes, operations, [*graph.value_info, *graph.output])

        def declared(values: Iterable[onnx.ValueInfoProto]) -> list[tuple[str, ValueType]]:
            return [(_look_up(names, x.name), _nameless(x.type) if is_body else x.type) for x in values]

        def copy(name: str) -> str:
            operations.append(Operation("Identity", (name,), (self._namer(name),), {}))
            return operations[-1].outputs[0]

        return Subgraph.closing(operations, declared(inputs), declared(graph.output), copy)

    def _constant(self, name: str, data: Any, operations: list[Operation]) -> None:
        array = _array(data)
        if array.dtype == object:  # our constants are told apart by their bytes, which strings do not have
            operations.append(Operation("Constant", (), (name,), {"value": numpy_helper.from_array(array)}))
        else:
            self.constants[name] = constant(array)

    def _nodes(
        self,
        nodes: Sequence[onnx.NodeProto],
        names: ChainMap[str, str],
        given: Attributes,
        operations: list[Operation],
        value_info: Iterable[onnx.ValueInfoProto],
    ) -> None:
        elements = {value.name: value.type.tensor_type.elem_type for value in value_info}
        for node in _in_order(nodes):
            domain = _domain(node.domain)
            inputs = tuple(name and _look_up(names, name) for name in node.input)
            attributes = dict(self._attributes(node, names, given))
            if (key := (domain, node.op_type, node.overload)) in self._functions:
                names.update(zip(node.output, self._call(key, inputs, attributes, operations)))
                continue
            outputs = tuple(name and self._namer(name) for name in node.output)
            names.update(zip(node.output, outputs))
            if (domain, node.op_type) == ("", "Constant") and (data := _data_in(attributes)) is not None:
                self._constant(outputs[0], data, operations)
            elif any(outputs):
                if node.op_type == "BatchNormalization" and any(outputs[1:]):
                    inputs = *inputs[:3], *(self._scratch(x, inputs[0], operations) for x in inputs[3:])
                operations.append(Operation(node.op_type, inputs, outputs, attributes, "", domain))
                operations[-1].name = node.name if node.name.endswith("]") else ""  # it may be a check
            if not onnx.defs.has(node.op_type, domain):
                known = (name for name in node.output if elements.get(name))
                self.types |= {names[y]: helper.make_tensor_type_proto(elements[y], None) for y in known}

    def _scratch(self, name: str, data: str, operations: list[Operation]) -> str:
        """onnxruntime writes running statistics over the old ones, so give it a copy that each run makes."""

        def add(op_type: str, *inputs: str) -> str:
            operations.append(Operation(op_type, inputs, (self._namer(f"{name}_{op_type.lower()}"),), {}))
            return operations[-1].outputs[0]

        size = add("Size", data)
        return add("Mul", name, add("CastLike", add("Equal", size, size), name))

    def _attributes(
        self, node: onnx.NodeProto, names: ChainMap[str, str], given: Attributes
    ) -> Iterator[tuple[str, Any]]:
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                if attribute.ref_attr_name in given:
                    yield attribute.name, given[attribute.ref_attr_name]
            elif attribute.HasField("g"):
                yield attribute.name, self.graph(attribute.g, names, given)
            else:
                yield attribute.name, attribute

    def _call(
        self, key: Any, inputs: Sequence[str], attributes: Attributes, operations: list[Operation]
    ) -> list[str]:
        function = self._functions[key]
        if key in self._callers:
            raise ValueError(f"its function {function.name!r} calls itself")
        self._callers.append(key)
        names = ChainMap(dict(zip(function.input, itertools.chain(inputs, itertools.repeat("")))))
        given = {default.name: default for default in function.attribute_proto} | dict(attributes)
        self._nodes(function.node, names, given, operations, function.value_info)
        self._callers.pop()
        return [_look_up(names, name) for name in function.output]


def _look_up(names: Mapping[str, str], name: str) -> str:
    if name not in names:
        raise ValueError(f"nothing in it defines the value {name!r}")
    return names[name]


def _in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX wants each node after those that it reads, but onnxruntime also runs models that are unsorted."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    order = walk(range(len(nodes)), lambda index: [makers[x] for x in _read_by(nodes[index]) if x in makers])
    return [nodes[index] for index in order]


def _read_by(node: onnx.NodeProto) -> list[str]:
    names = list(node.input)
    for body in bodies_in(node):
        own = {value.name for value in (*body.input, *body.initializer)}.union(*(n.output for n in body.node))
        read = itertools.chain(*map(_read_by, body.node), (value.name for value in body.output))
        names += [name for name in read if name not in own]
    return names


def _nameless(type_: onnx.TypeProto) -> onnx.TypeProto:
    """onnxruntime takes sizes with one name to be equal, across all the models that we join."""
    copy = copy_of(type_)
    for dim in every(onnx.TensorShapeProto.Dimension, copy):
        if dim.HasField("dim_param"):
            dim.ClearField("dim_param")
    return copy


def _data_in(attributes: Attributes) -> Any:
    """Return what a Constant node holds, unless that is a literal string."""
    for key, attribute in attributes.items():
        if key in _LITERALS:
            return np.array(helper.get_attribute_value(attribute), _LITERALS[key])
        if key in ("value", "sparse_value"):
            return helper.get_attribute_value(attribute)
    return None


def _array(data: np.ndarray | onnx.TensorProto | onnx.SparseTensorProto) -> np.ndarray:
    if not isinstance(data, onnx.SparseTensorProto):
        return data if isinstance(data, np.ndarray) else numpy_helper.to_array(data)
    values, indices = _array(data.values), _array(data.indices)
    dense = np.full(tuple(data.dims), "" if values.dtype == object else 0, values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return dense
