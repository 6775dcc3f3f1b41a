"""What the rule for an operator can do while its node is converted to another opset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx

from ..graph.node import constant
from ..locks import cached_property
from .fragments import Fragment
from .naming import Namer
from .operations import Operation, nested

Types = Mapping[str, onnx.TypeProto]


class Rewriter:
    """Collects the constants and nodes that rules add. `infer_types` is called only if one needs a type."""

    def __init__(self, fragment: Fragment, infer_types: Callable[[], Types] | None) -> None:
        self.constants = dict(fragment.constants)
        self.has_types = infer_types is not None
        self._infer_types = infer_types
        self._inputs = {name for name, _ in fragment.scope.inputs}
        scopes = [fragment.scope, *(body for op in nested(fragment.scope) for body in op.bodies)]
        made = (name for operation in nested(fragment.scope) for name in operation.outputs)
        self.namer = Namer([*made, *self.constants, *(name for s in scopes for name, _ in s.inputs)])
        self._before: list[Operation] = []
        self._after: list[Operation] = []

    def constant(self, value: Any, dtype: Any) -> str:
        self.constants[name := self.namer("constant")] = constant(value, dtype)
        return name

    def value_of(self, name: str) -> np.ndarray | None:
        return self.constants[name].value if name in self.constants and name not in self._inputs else None

    def type_of(self, name: str) -> onnx.TypeProto:
        return self._types.get(name, onnx.TypeProto())

    @cached_property
    def _types(self) -> Types:
        return self._infer_types() if self._infer_types else {}

    def before(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, in the form of opsets 17 and up, ahead of the one that is being converted."""
        self._before.append(Operation(op_type, inputs, (self.namer(op_type.lower()),), attributes))
        return self._before[-1].outputs[0]

    def after(self, operation: Operation, op_type: str, *inputs: str, **attributes: Any) -> None:
        """Pass the last result of `operation` through one more node."""
        *others, result = operation.outputs
        operation.outputs = *others, self.namer(operation.op_type.lower())
        self._after.insert(0, Operation(op_type, (operation.outputs[-1], *inputs), (result,), attributes))

    def finish(self, operation: Operation) -> list[Operation]:
        """Return `operation` between the nodes that were added around it."""
        operations = [*self._before, operation, *self._after]
        self._before, self._after = [], []
        return operations
