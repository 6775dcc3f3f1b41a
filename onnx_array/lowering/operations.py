"""ONNX nodes and subgraphs as plain records, which are cheap to make and to leave unused."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import Location
from ..graph.node import ArrayType


@dataclasses.dataclass
class Operation:
    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    name: str
    """Empty unless runtimes should quote it in an error."""
    domain: str
    source: Location | None

    @property
    def bodies(self) -> list[Subgraph]:
        return [value for value in self.attributes.values() if isinstance(value, Subgraph)]


@dataclasses.dataclass
class Subgraph:
    operations: list[Operation]
    inputs: list[tuple[str, ArrayType]]
    outputs: list[tuple[str, ArrayType]]


def needed_names(operations: Sequence[Operation], results: Sequence[str]) -> set[str]:
    """Return the values that `results` depend on, at any depth."""
    needed = set(results)
    for operation in reversed(operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(operation.inputs)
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
