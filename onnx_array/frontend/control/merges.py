"""What a value loses when the paths of a branch or a loop meet, and what is done where that would show.

A Python number takes the type of the NumPy scalar that it meets, either becomes an array if it meets one, and
an array is passed on as a copy. So each value can have a tag that goes the same way, and says what it really
is. Tags cost state, and a trace has them only once an earlier one has needed one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...errors import Failure, TracingError
from ...graph import primitives as p
from ...graph.node import INT64, Node
from ...tensors import JitTensor
from ...tensors.numbers import number_from
from ...tensors.promotion import WEAK_TYPES, to_node
from ...tensors.scope import Buffer
from ..state.inputs import Retrace
from .aliases import entangle
from .decisions import Decisions

OF_TWO_TYPES = "it gives values of different Python types, and later code depends on which"
_ARRAY, _NUMBER, _SCALAR = 0, -1, -2
"""Any other tag counts among the arrays from outside."""
_MAY_WRAP = frozenset("add sub mul pow lshift iadd isub imul ipow ilshift neg invert abs".split())


class _Number(NamedTuple):
    kind: type
    objection: Callable[[], NoReturn]
    """Starts the trace again, without recording the site that merged it."""


class Merges:
    def __init__(self, decisions: Decisions, is_from_outside: Callable[[JitTensor], bool]) -> None:
        self._decisions, self._is_from_outside = decisions, is_from_outside
        self.has_tags = decisions.policy.needs_tags
        self.arrays: list[JitTensor] = []
        self._tags: dict[Buffer | Node, Any] = {}
        self._numbers: dict[Node, _Number] = {}
        """The scalars that are Python numbers on some paths."""
        self._without_axes: dict[Buffer, Callable[[], NoReturn]] = {}
        """The arrays that may be scalars or numbers on some paths, each with the objection to its site."""

    def tag_of(self, value: Any) -> Any:
        if not self.has_tags:
            self._decisions.policy.needs_tags = True
            raise Retrace("a merged value needs its tag")
        if type(value) is not JitTensor:
            return _NUMBER if type(value) in WEAK_TYPES else _SCALAR
        if value._is_scalar:
            return self._tags.get(value._node, _SCALAR)
        if not self._is_from_outside(value):
            return _ARRAY if value._steps else self._tags.get(value._buffer, _ARRAY)
        if not any(value is x for x in self.arrays):
            self.arrays.append(value)
        return next(tag for tag, x in enumerate(self.arrays, 1) if x is value)

    def with_tags(self, values: list[Any]) -> list[Any]:
        return [*values, *map(self.tag_of, values)] if self.has_tags else values

    def note(
        self, merged: list[Any], sources: Sequence[Sequence[Any]], objection: Callable[[], NoReturn]
    ) -> None:
        """`merged` has become of some values `with_tags`, and `sources` has for each what it may be."""
        for value, tag in zip(merged, merged[len(merged) // 2 :] if self.has_tags else ()):
            if type(value) is JitTensor:
                self._tags[value._node if value._is_scalar else value._buffer] = tag
        for value, options in zip(merged, sources):
            if type(value) is JitTensor and not (value._is_scalar or value.ndim):
                self._without_axes[value._buffer] = objection
            for source in options if _is_scalar(value) and value._node.value is None else ():
                if type(source) in WEAK_TYPES:
                    self._numbers[value._node] = _Number(WEAK_TYPES[type(source)], objection)
                elif (number := self._number(source)) is not None:
                    self._numbers[value._node] = number

    def _number(self, value: Any) -> _Number | None:
        return self._numbers.get(value._node) if _is_scalar(value) else None

    def is_number(self, value: Any) -> Node:
        return p.equal(to_node(self.tag_of(value), INT64), _NUMBER)

    def wider_dtype(self, value: Any) -> np.dtype | None:
        """Return the dtype of an array of such scalars, if it is another where one of them is a number."""
        number = self._number(value)
        dtype = number and np.result_type(value.dtype, np.dtype(number.kind))
        return dtype if number and dtype != value.dtype else None

    def require_same_answer(self, value: Any, question: Callable[[Any], Any], answer: Any) -> None:
        """Start the trace again if a question about the type of `value` has another answer on some path."""
        if (number := self._number(value)) is not None and question(number.kind()) != answer:
            number.objection()

    def computed(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        """Apply an operator. On Python numbers alone it gives a Python number, which does not wrap."""
        result = function(*operands)
        numbers = [number for x in operands if (number := self._number(x))] if self._numbers else None
        if not numbers or not _is_scalar(result) or result._node.value is not None:
            return result
        if sum(type(x) in WEAK_TYPES for x in operands) + len(numbers) < len(operands):
            return result
        examples = (
            WEAK_TYPES[type(x)](1) if type(x) in WEAK_TYPES else self._numbers[x._node].kind(1)
            for x in operands
        )
        kind = int if name == "invert" else type(function(*examples))
        self._numbers[result._node] = numbers[0]._replace(kind=kind)
        may_wrap = name in _MAY_WRAP and result.dtype.kind in "biu" and result.itemsize < 8
        if may_wrap or self.has_tags:
            is_number = self.is_number(operands[0]) & self.is_number(operands[-1])
            self._tags[result._node] = number_from(p.where(is_number, p.constant(_NUMBER), _SCALAR))
        if may_wrap:
            exact = function(*(JitTensor(p.cast(to_node(x), INT64), True) for x in operands))
            message = (
                f"a value is a Python number on this path and {result.dtype} on another, and the result here "
                "differs between the two. Give it one type, as with int()"
            )
            self._decisions.require(~is_number | (exact == result).node, Failure(TracingError, message))
        return result

    def may_be_a_scalar(self, value: Any) -> bool:
        return type(value) is JitTensor and not value._steps and value._buffer in self._without_axes

    def augmented(self, target: JitTensor, value: Any) -> JitTensor:
        """`target += x` changes an array for all its names, and not a scalar. `value` is `target + x`."""
        objection = self._without_axes[target._buffer]
        if type(value) is not JitTensor or value.node.type != target.node.type:
            objection()  # an array would keep its type
        tag, result = self.tag_of(target), JitTensor(value.node)
        target._write(JitTensor(p.where(to_node(tag, INT64) >= _ARRAY, result.node, target.node)))
        self._without_axes[result._buffer], self._tags[result._buffer] = objection, tag
        entangle(result._buffer, [target._buffer], objection)
        return result


def _is_scalar(value: Any) -> bool:
    return type(value) is JitTensor and value._is_scalar
