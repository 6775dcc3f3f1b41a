"""A model as linked objects. Names may be empty or repeated, so nothing here goes by name."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Literal

import onnx

from ..graph.node import walk
from ..locks import cached_property
from .value_types import type_text

Role = Literal["input", "initializer", "result", "undefined"]
FunctionId = tuple[str, str, str]
"""A domain, a name and an overload."""


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    name: str
    role: Role
    type: onnx.TypeProto | None = None
    """What the model declares, until `type_propagation` fills the gaps."""
    tensor: onnx.TensorProto | onnx.SparseTensorProto | None = None
    """The data of an initializer, or of a Constant node."""
    producer: Node | None = None

    @property
    def type_text(self) -> str:
        return type_text(self.type)

    @property
    def is_constant(self) -> bool:
        return self.tensor is not None


@dataclasses.dataclass(eq=False, repr=False)
class Node:
    proto: onnx.NodeProto
    name: str
    domain: str
    """Empty for the standard one."""
    operator: str
    """With its domain and its overload, as in "com.microsoft.Gelu"."""
    written_attributes: dict[str, onnx.AttributeProto]
    attributes: dict[str, onnx.AttributeProto]
    """In a function that was read for a call, references are replaced by the call's attributes."""
    function: onnx.FunctionProto | None
    """The local function that it calls."""
    source: str
    """The "file.py:line" that made it, in a model of ours."""
    computes: dict[str, list[str]]
    """The operations that a Fused node contains, by source."""
    inputs: list[Value | None] = dataclasses.field(default_factory=list)
    outputs: list[Value | None] = dataclasses.field(default_factory=list)
    """An optional input or output that is left out is None."""
    bodies: dict[str, Graph] = dataclasses.field(default_factory=dict)
    passed_bodies: dict[str, Graph] = dataclasses.field(default_factory=dict)
    """Those that it refers to, which belong to the call of its function."""

    @property
    def op_type(self) -> str:
        return self.proto.op_type

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value]

    @property
    def results(self) -> list[Value]:
        return [value for value in self.outputs if value]

    @property
    def captures(self) -> list[Value]:
        """The outer values that its bodies read."""
        if not self.bodies:
            return []
        return list(dict.fromkeys(value for body in self.bodies.values() for value in body.captures))

    def integer(self, attribute: str, default: int = 0) -> int:
        return self.attributes[attribute].i if attribute in self.attributes else default

    def all_nodes(self) -> Iterator[Node]:
        """Yield this node, and those of its bodies at any depth."""
        yield self
        for body in self.bodies.values():
            yield from body.all_nodes()


@dataclasses.dataclass(eq=False, repr=False)
class Graph:
    """The main graph, a body or a local function."""

    name: str
    opsets: dict[str, int] = dataclasses.field(default_factory=dict)
    inputs: list[Value] = dataclasses.field(default_factory=list)
    """One that has a default value is also among the initializers."""
    initializers: list[Value] = dataclasses.field(default_factory=list)
    nodes: list[Node] = dataclasses.field(default_factory=list)
    """In the model's order."""
    outputs: list[Value] = dataclasses.field(default_factory=list)
    input_types: list[onnx.TypeProto] = dataclasses.field(default_factory=list)
    output_types: list[onnx.TypeProto] = dataclasses.field(default_factory=list)
    """As its signature declares them, which may say less than the values do. A function has none."""

    @cached_property
    def required_inputs(self) -> list[Value]:
        return [value for value in dict.fromkeys(self.inputs) if not value.is_constant]

    @cached_property
    def captures(self) -> list[Value]:
        """The values that it reads at any depth, and does not define."""
        own = {*self.inputs, *self.initializers, *(value for node in self.nodes for value in node.results)}
        read = [value for node in self.nodes for value in node.operands] + self.outputs
        read += [value for node in self.nodes for value in node.captures]
        return [value for value in dict.fromkeys(read) if value not in own]

    def sorted_nodes(self) -> list[Node]:
        """Return each node after those that it reads. ONNX asks for that order, but onnxruntime does not."""
        own = set(self.nodes)

        def producers(node: Node) -> list[Node]:
            return [x.producer for x in node.operands + node.captures if x.producer and x.producer in own]

        return walk(self.nodes, producers)

    def all_nodes(self) -> Iterator[Node]:
        for node in self.nodes:
            yield from node.all_nodes()

    def all_graphs(self) -> Iterator[Graph]:
        yield self
        for node in self.all_nodes():
            yield from node.bodies.values()


@dataclasses.dataclass(eq=False, repr=False)
class Model:
    graph: Graph
    functions: dict[str, Graph]
    """By the `operator` of the nodes that call them."""
    function_protos: dict[FunctionId, onnx.FunctionProto]

    def all_graphs(self) -> Iterator[Graph]:
        for root in (self.graph, *self.functions.values()):
            yield from root.all_graphs()

    def all_nodes(self) -> Iterator[Node]:
        for root in (self.graph, *self.functions.values()):
            yield from root.all_nodes()
