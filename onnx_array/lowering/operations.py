"""The ONNX nodes and subgraphs that we write, as plain records that are cheap to make and to leave unused."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import onnx

from ..errors import Location
from ..graph.node import ArrayType

ValueType: TypeAlias = "ArrayType | onnx.TypeProto"
"""Only the nodes of loaded models have values that are not arrays of ours."""

OWN_NAME = "<own name>"
"""Stands, in the name of an operation, for the name that its first result ends up with."""


@dataclasses.dataclass
class Operation:
    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    """An optional input or output that is left out has the empty name."""
    attributes: dict[str, Any]
    """Python values, Subgraphs or AttributeProtos."""
    name: str = ""
    """Empty unless runtimes should quote it in an error."""
    domain: str = ""
    source: Location | None = None

    @property
    def bodies(self) -> list[Subgraph]:
        return [value for value in self.attributes.values() if isinstance(value, Subgraph)]

    @property
    def results(self) -> list[str]:
        return list(filter(None, self.outputs))

    def setting(self, key: str, default: Any = None) -> Any:
        """Return the Python value of an attribute."""
        value = self.attributes.get(key, default)
        return onnx.helper.get_attribute_value(value) if isinstance(value, onnx.AttributeProto) else value

    def with_bodies(self, transform: Callable[[Subgraph], Subgraph], **changes: Any) -> Operation:
        """Return a copy whose bodies have been through `transform`."""
        attributes = {k: transform(v) if isinstance(v, Subgraph) else v for k, v in self.attributes.items()}
        return dataclasses.replace(self, attributes=attributes, **changes)


@dataclasses.dataclass
class Subgraph:
    operations: list[Operation]
    inputs: Sequence[tuple[str, ValueType]]
    outputs: Sequence[tuple[str, ValueType]]

    @classmethod
    def closing(
        cls,
        operations: list[Operation],
        inputs: Sequence[tuple[str, ValueType]],
        outputs: Sequence[tuple[str, ValueType]],
        copy: Callable[[str], str],
    ) -> Subgraph:
        """Each of a graph's outputs must be made in it, and be distinct; `copy` adds an Identity if not."""
        unclaimed = {name for operation in operations for name in operation.outputs}
        claimed = []
        for name, type_ in outputs:
            claimed.append((name if name in unclaimed else copy(name), type_))
            unclaimed.discard(name)
        return cls(operations, inputs, claimed)


def needed_names(operations: Sequence[Operation], results: Sequence[str]) -> set[str]:
    """Return the values that `results` depend on, at any depth."""
    needed = set(results)
    for operation in reversed(operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(filter(None, operation.inputs))
            for body in operation.bodies:
                needed |= needed_names(body.operations, [name for name, _ in body.outputs])
    return needed


def keep_only(needed: set[str], scope: Subgraph) -> None:
    scope.operations = [
        operation for operation in scope.operations if not needed.isdisjoint(operation.outputs)
    ]
    for operation in scope.operations:
        for body in operation.bodies:
            keep_only(needed, body)


def nested(scope: Subgraph) -> Iterator[Operation]:
    for operation in scope.operations:
        for body in operation.bodies:
            yield from nested(body)
        yield operation
