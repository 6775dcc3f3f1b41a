"""A model's graphs as linked Python objects. Names may be empty or repeated, so nothing here goes by name."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import Literal

import onnx

from . import phrases

Role = Literal["input", "initializer", "result", "undefined"]


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    name: str
    role: Role
    type: onnx.TypeProto | None = None
    tensor: onnx.TensorProto | None = None
    """The data of an initializer, or of a Constant node."""
    maker: Step | None = None
    sizes: list[phrases.Size] | None = None
    """The elements, if it is a shape or a piece of one."""

    @property
    def type_text(self) -> str:
        return phrases.type_text(self.type)

    @functools.cached_property
    def contents(self) -> str:
        return "" if self.tensor is None else phrases.contents_text(self.tensor)

    @property
    def is_constant(self) -> bool:
        return self.role == "initializer" or self.tensor is not None


@dataclasses.dataclass(eq=False, repr=False)
class Step:
    """A node."""

    node: onnx.NodeProto
    name: str
    operator: str
    """With its domain, unless that is the standard one."""
    inputs: list[Value | None]
    outputs: list[Value | None]
    source: str = ""
    """As "file.py:line"."""
    attributes: dict[str, str] = dataclasses.field(default_factory=dict)
    computes: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """The operations that a Fused node contains, by source."""
    bodies: dict[str, Scope] = dataclasses.field(default_factory=dict)
    function: str | None = None
    """Its key in `Outline.functions`, if it calls one."""

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value]

    @property
    def results(self) -> list[Value]:
        return [value for value in self.outputs if value]

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple(name for names in self.computes.values() for name in names)

    def nested(self) -> Iterator[Step]:
        """Yield this step, and those of its bodies at any depth."""
        yield self
        for body in self.bodies.values():
            yield from body.nested()


@dataclasses.dataclass(eq=False, repr=False)
class Scope:
    """The main graph, a body or a local function."""

    name: str
    inputs: list[Value] = dataclasses.field(default_factory=list)
    initializers: list[Value] = dataclasses.field(default_factory=list)
    steps: list[Step] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)

    def nested(self) -> Iterator[Step]:
        for step in self.steps:
            yield from step.nested()

    def scopes(self) -> Iterator[Scope]:
        yield self
        for step in self.nested():
            yield from step.bodies.values()


@dataclasses.dataclass(eq=False, repr=False)
class Outline:
    graph: Scope
    functions: dict[str, Scope]
    opsets: dict[str, int]

    def scopes(self) -> Iterator[Scope]:
        for root in (self.graph, *self.functions.values()):
            yield from root.scopes()

    def steps(self) -> Iterator[Step]:
        for root in (self.graph, *self.functions.values()):
            yield from root.nested()
