"""The tables in which transformations keep their rule for each primitive."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .node import PRIMITIVES, Primitive

Rule = TypeVar("Rule")
Function = TypeVar("Function", bound=Callable[..., Any])

RULE_TABLES: list[RuleTable[Any]] = []


class RuleTable(Generic[Rule]):
    """What one transformation does with each primitive, for all its dtype kinds or for some.

    `is_needed(primitive, kind)` tells whether the transformation must have a rule. The kind is None for
    a primitive that has none.
    """

    def __init__(self, name: str, is_needed: Callable[[Primitive, str | None], bool] | None = None) -> None:
        self.name, self._is_needed = name, is_needed
        self._rules: dict[tuple[Primitive, str | None], Rule] = {}
        RULE_TABLES.append(self)

    def add(self, op: Primitive, rule: Rule, kinds: str | None = None) -> None:
        for kind in kinds or [None]:
            self._rules[op, kind] = rule

    def register(self, *ops: Primitive) -> Callable[[Function], Function]:
        """Make the decorated function the rule for `ops`."""

        def decorator(rule: Any) -> Any:
            for op in ops:
                self.add(op, rule)
            return rule

        return decorator

    def find(self, op: Primitive, kind: str | None = None) -> Rule | None:
        return self._rules.get((op, kind)) or self._rules.get((op, None))

    def __getitem__(self, op: Primitive) -> Rule:
        if (rule := self.find(op)) is None:
            raise NotImplementedError(f"{op} is not supported for {self.name}")
        return rule

    def missing(self) -> list[tuple[Primitive, str | None]]:
        """Return the primitives and kinds that need a rule and have none."""
        return [
            (op, kind)
            for op in PRIMITIVES.values()
            for kind in op.kinds or [None]
            if self._is_needed and self._is_needed(op, kind) and self.find(op, kind) is None
        ]
