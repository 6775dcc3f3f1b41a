"""The table of decompositions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from ..node import Node

Target = Literal["onnx", "loops"]
Rule = TypeVar("Rule", bound=Callable[..., Node])

_RULES: dict[tuple[str, str, Target], Callable[..., Node]] = {}


def decomposition(op: str, kinds: str = "f", only: Target | None = None) -> Callable[[Rule], Rule]:
    """Register `rule(*inputs, **params)` for `op` on operands whose dtype kind is in `kinds`.

    A rule never sees float16 or complex operands: passes remove those first. A rule for "loops" may use
    `bitcast` and `libm`, and nothing but element-wise primitives; one for "onnx" may use any other.
    """

    def register(rule: Rule) -> Rule:
        targets: tuple[Target, ...] = (only,) if only else ("onnx", "loops")
        _RULES.update({(op, kind, target): rule for kind in kinds for target in targets})
        return rule

    return register


def can_decompose(op: str, dtype: np.dtype, target: Target) -> bool:
    return (op, dtype.kind, target) in _RULES


def decompose(op: str, inputs: Sequence[Node], target: Target, **params: Any) -> Node:
    """Apply the rule for `op`. Its result may need decomposing in turn."""
    dtype: np.dtype = inputs[0].dtype
    rule = _RULES.get((op, dtype.kind, target))
    if rule is None:
        raise NotImplementedError(f"{op} is not supported for {dtype}")
    return rule(*inputs, **params)
