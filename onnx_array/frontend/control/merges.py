"""What a value loses when the paths of a branch or a loop meet, and what is done where that would show.

A Python number takes the type of the NumPy scalar that it meets, and an array is passed on as a copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from ...graph.node import Node, walk
from ...tensors import JitTensor
from ...tensors.promotion import WEAK_TYPES
from ...tensors.scope import Buffer

Objection = Callable[[], NoReturn]
OF_TWO_TYPES = "it gives a Python number or a NumPy scalar, and later code asks which"


class MergedNumbers:
    """The scalars that are Python numbers on some paths."""

    def __init__(self) -> None:
        self._numbers: dict[Node, tuple[type, Objection]] = {}

    def note(self, result: Any, sources: Sequence[Any], objection: Objection) -> None:
        """`sources` are the values that `result` may be. The objection has its site left unrecorded."""
        if type(result) is not JitTensor or not result._is_scalar:
            return
        for source in sources:
            if type(source) in WEAK_TYPES:
                self._numbers[result._node] = WEAK_TYPES[type(source)], objection
            elif (found := next(self._behind(source), None)) is not None:
                self._numbers[result._node] = found

    def _behind(self, value: Any) -> Iterator[tuple[type, Objection]]:
        if self._numbers and type(value) is JitTensor and value._is_scalar:
            nodes = walk([value._node], lambda x: x.inputs if x.op.is_elementwise else ())
            yield from (self._numbers[node] for node in nodes if node in self._numbers)

    def require_same_answer(self, value: Any, question: Callable[[Any], Any], answer: Any) -> None:
        """Start the trace again if a question about the type of `value` has another answer on some path."""
        for kind, objection in self._behind(value):
            if question(kind()) != answer:
                objection()


class Origins:
    """Which of the arrays from outside each merged array is, as a number that goes the same way. 0 is none.

    It costs a trace more state, so it is only followed once such an array has been seen to be stored.
    """

    def __init__(self, is_followed: bool, is_from_outside: Callable[[JitTensor], bool]) -> None:
        self.is_followed, self._is_from_outside = is_followed, is_from_outside
        self.arrays: list[JitTensor] = []
        self._numbers: dict[Buffer, Any] = {}

    def of(self, value: Any) -> Any:
        if type(value) is not JitTensor or value._is_scalar:
            return 0
        if not self._is_from_outside(value):
            return 0 if value._steps else self._numbers.get(value._buffer, 0)
        if not any(value is x for x in self.arrays):
            self.arrays.append(value)
        return next(number for number, x in enumerate(self.arrays, 1) if x is value)

    def added_to(self, values: list[Any]) -> list[Any]:
        return [*values, *map(self.of, values)] if self.is_followed else values

    def read_from(self, merged: list[Any]) -> None:
        """`merged` is what has become of the values that `added_to` gave."""
        for value, number in zip(merged, merged[len(merged) // 2 :] if self.is_followed else ()):
            if type(value) is JitTensor:
                self._numbers[value._buffer] = number
