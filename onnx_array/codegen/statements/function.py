"""One LLVM function of a loop's kernel: the kernel's own `run`, or a task that threads share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ...graph.node import INT64
from ..ir_builder import IRBuilder, Register, literal

Key = TypeVar("Key")
Found = TypeVar("Found")


class Function(IRBuilder):
    """All ways out of it lead through one block, which can free what it allocated."""

    def __init__(self, header: str, declarations: dict[str, None]) -> None:
        super().__init__(header, declarations)
        self._results: list[str] = []

    def leave(self, result: Register) -> None:
        self._results.append(f"[{result.name}, %{self._block}]")
        self.do("br label %exit")
        self._begin(self._label())

    def finish(self, clean_up: Callable[[], None]) -> str:
        self.leave(literal(0))
        self.do("unreachable")
        self._begin("exit")
        self.variables = {}
        result = self.name(f"phi i64 {', '.join(self._results)}")
        clean_up()
        self.do(f"ret i64 {result}")
        return self.text()


class Captures:
    """The values that a task takes from its caller, in the array that it gets as `%sizes`."""

    def __init__(self, task: IRBuilder) -> None:
        self._task = task
        self._names: dict[tuple[str, str], str] = {}

    def _loaded(self, type_: str, name: str) -> str:
        if not name.startswith("%"):
            return name
        if (type_, name) not in self._names:
            place = self._task.at_entry(f"getelementptr i64, ptr %sizes, i64 {len(self._names)}")
            self._names[type_, name] = self._task.at_entry(f"load {type_}, ptr {place}")
        return self._names[type_, name]

    def register(self, theirs: Register) -> Register:
        assert theirs.lanes == 1
        return theirs._replace(name=self._loaded(theirs.type, theirs.name))

    def pointer(self, theirs: str) -> str:
        return self._loaded("ptr", theirs)

    def pack(self, caller: IRBuilder) -> str:
        """Fill the array in `caller`, and return its address."""
        array = caller.slot(f"[{max(len(self._names), 1)} x i64]")
        for position, (type_, name) in enumerate(self._names):
            caller.do(f"store {type_} {name}, ptr {caller.offset(array, INT64, literal(position))}")
        return array


class Inherited(dict[Key, Found]):
    """A table that asks `inherit` for what it lacks."""

    def __init__(self, inherit: Callable[[Key], Found]) -> None:
        self._inherit = inherit

    def __missing__(self, key: Key) -> Found:
        return self._inherit(key)
