"""onnxruntime removes a Cast that undoes another, and forgets the bodies that read its result."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Mapping

from .operations import Operation, Subgraph, nested

_ARITHMETIC = frozenset(["Add", "Div", "Mul", "Sub"])
_MAY_BE_NO_OPS = _ARITHMETIC | {"Expand", "Identity", "Reshape", "Slice", "Transpose"}


def shield_casts(scope: Subgraph, constants: Container[str], fresh: Callable[[str], str]) -> None:
    """Put a Reshape, which costs nothing and which it leaves in, between each such Cast and the bodies."""
    bodies = [body for operation in scope.operations for body in operation.bodies]
    read_inside = {name for body in bodies for operation in nested(body) for name in operation.inputs}
    producers = {name: operation for operation in scope.operations for name in operation.results}
    operations, scope.operations = scope.operations, []
    for operation in operations:
        is_exposed = operation.op_type == "Cast" and operation.outputs[0] in read_inside
        if is_exposed and _may_come_from_a_cast(operation.inputs[0], producers, constants):
            value, shape = fresh("cast"), fresh("shape")
            scope.operations += [
                dataclasses.replace(operation, outputs=(value,)),
                Operation("Shape", (value,), (shape,), {}, source=operation.source),
                Operation("Reshape", (value, shape), operation.outputs, {}, source=operation.source),
            ]
        else:
            scope.operations.append(operation)
    for body in bodies:
        shield_casts(body, constants, fresh)


def _may_come_from_a_cast(name: str, producers: Mapping[str, Operation], constants: Container[str]) -> bool:
    """Whether it may be a Cast's result, once the optimiser has dropped what changes nothing."""
    while (producer := producers.get(name)) is not None and producer.op_type in _MAY_BE_NO_OPS:
        variables = [x for x in producer.inputs if x not in constants]
        if not variables or (producer.op_type in _ARITHMETIC and len(variables) > 1):
            return False
        name = variables[0]
    return producer is not None and producer.op_type == "Cast"
