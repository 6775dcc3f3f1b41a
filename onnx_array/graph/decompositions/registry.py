"""The tables of decompositions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..node import Backend, Node, Primitive
from ..rules import Function, RuleTable

# The back ends' own tables say what must have a rule in one place or the other.
_TABLES: dict[Backend, RuleTable[Callable[..., Node]]] = {
    "onnx": RuleTable("decomposition for ONNX"),
    "loops": RuleTable("decomposition for loops"),
}


def decomposition(
    op: Primitive, kinds: str = "f", only: Backend | None = None
) -> Callable[[Function], Function]:
    """Register `rule(*inputs, **params)` for `op` on operands whose dtype kind is in `kinds`.

    A rule never sees float16 or complex operands: passes remove those first. A rule for "loops" may use
    `bitcast` and `libm`, and nothing but element-wise primitives; one for "onnx" may use any other.
    """

    def register(rule: Function) -> Function:
        for table in [_TABLES[only]] if only else _TABLES.values():
            table.add(op, rule, kinds)
        return rule

    return register


def can_decompose(op: Primitive, kind: str | None, backend: Backend) -> bool:
    return _TABLES[backend].find(op, kind) is not None


def decompose(op: Primitive, inputs: Sequence[Node], backend: Backend, **params: Any) -> Node:
    """Apply the rule for `op`. Its result may need decomposing in turn."""
    rule = _TABLES[backend].find(op, inputs[0].dtype.kind)
    if rule is None:
        raise NotImplementedError(f"{op} is not supported for {inputs[0].dtype}")
    return rule(*inputs, **params)
