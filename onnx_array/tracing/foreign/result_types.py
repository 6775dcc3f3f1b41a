"""Settling the types of a fragment's results.

A size is the one that inference proves. Failing that, it is the one that the model declares, which is then
checked when the graph runs. Failing that too, it is known only when the graph runs. Both inference and
declarations are checked against a second inference, with numbers in place of the named sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...graph import sizes
from ...graph.node import ArrayType, Node
from ...graph.sizes import Size, Symbol
from ...locks import cached_property
from ...lowering.fragments import Fragment
from ...reading.protos import SMALLEST_WEIGHT_BYTES
from ...reading.value_types import dtype_in, sizes_in
from .inference import Inferred, Question

_SELECTING = frozenset(["Compress", "NonMaxSuppression", "NonZero", "Unique"])
_STEP = 8  # between the sizes of a sample, which networks can then halve a few times


def result_types(
    fragment: Fragment, operands: Mapping[str, Node], libraries: Sequence[str], strict: bool
) -> list[tuple[Inferred, Inferred]]:
    """Return, for each result, what is proved, and that together with what is only claimed."""
    constants = {
        k: x for k, x in operands.items() if x.value is not None and x.value.nbytes < SMALLEST_WEIGHT_BYTES
    }
    types = {name: node.type for name, node in operands.items() if name not in constants}
    question = Question(fragment, types, constants, libraries)
    answers, evidence = question.answer(strict), _Evidence(question, operands)
    proved = [evidence.upheld(index, answer) for index, answer in enumerate(answers)]
    return [(x, x if x.is_complete else evidence.completed(index, x)) for index, x in enumerate(proved)]


class _Sample:
    """The question, with a number for each named size."""

    def __init__(self, question: Question, numbers: Mapping[Symbol, int]) -> None:
        self._numbers = numbers
        types = {k: ArrayType(t.dtype, tuple(map(self._value, t.shape))) for k, t in question.types.items()}
        self._question = question._replace(types=types)
        self.answers = self._question.answer()

    def _value(self, size: Size) -> int:
        return max(0, sizes.estimate(sizes.substitute(size, self._numbers)))

    def confirms(self, index: int, shape: Sequence[Size | None]) -> list[bool | None]:
        """Tell for each size of a result whether the sample agrees; None where it does not say."""
        found = _of_rank(len(shape), self.answers[index].shape)
        return [None if a is None or b is None else self._value(a) == b for a, b in zip(shape, found)]

    @cached_property
    def trial(self) -> list[Any] | None:
        return self._question.trial()


class _Evidence:
    def __init__(self, question: Question, operands: Mapping[str, Node]) -> None:
        self._question, self._fragment = question, question.fragment
        self._named: dict[Any, Size] = {}
        for name, operand in reversed(list(operands.items())):
            labels = zip(sizes_in(self._fragment.declared(name)) or (), operand.shape)
            self._named |= {label: size for label, size in labels if isinstance(label, str)}
        given = [size for operand in operands.values() for size in operand.shape]
        self._has_empty_operand = 0 in given
        self._symbols = sizes.in_order(sizes.symbols_of(given))
        self._likely = _Sample(
            question, self._numbers(lambda s, at: _STEP * at if s.hint is None else s.hint)
        )

    def _numbers(self, choose: Callable[[Symbol, int], int]) -> dict[Symbol, int]:
        chosen = ((symbol, choose(symbol, at)) for at, symbol in enumerate(self._symbols, 1))
        return {
            symbol: int(min(max(number, symbol.bounds[0]), symbol.bounds[1])) for symbol, number in chosen
        }

    @cached_property
    def _odd(self) -> _Sample:
        """A declaration often holds only for the even sizes that its author tried."""
        return _Sample(self._question, self._numbers(lambda _, at: _STEP * at + 3))

    def upheld(self, index: int, answer: Inferred) -> Inferred:
        """Some of onnx's rules, such as Attention's, read a size that is not a number as 0."""
        if answer.shape is None:
            return answer
        shape = [None if size == 0 and not self._has_empty_operand else size for size in answer.shape]
        kept = (
            None if agrees is False else size
            for size, agrees in zip(shape, self._likely.confirms(index, shape))
        )
        return Inferred(answer.dtype, tuple(kept))

    def completed(self, index: int, proved: Inferred) -> Inferred:
        declared = self._fragment.declared(self._fragment.scope.outputs[index][0])
        if declared.WhichOneof("value") not in (None, "tensor_type"):
            return Inferred(None, None)
        sampled, labels = self._likely.answers[index], sizes_in(declared)
        dtype = next((d for d in (proved.dtype, sampled.dtype, dtype_in(declared)) if d is not None), None)
        witness = next((s for s in (proved.shape, sampled.shape, labels) if s is not None), None)
        if witness is None or dtype is None:
            tried: Any = self._likely.trial and self._likely.trial[index]
            is_array = isinstance(tried, np.ndarray)
            return Inferred(tried.dtype, (None,) * tried.ndim) if is_array else Inferred(dtype, None)

        labels = _of_rank(len(witness), labels)
        shape = [label if isinstance(label, int) else self._named.get(label) for label in labels]
        # Exporters write down the sizes of their example, also those that depend on its values.
        may_select = not self._fragment.operators.isdisjoint(_SELECTING)
        is_example = all(isinstance(label, int) for label in labels)
        verdicts = zip(self._likely.confirms(index, shape), self._odd.confirms(index, shape))
        for axis, (agrees, agrees_when_odd) in enumerate(verdicts):
            is_suspect = may_select and (is_example or isinstance(labels[axis], str))
            if False in (agrees, agrees_when_odd) or (agrees is None and is_suspect):
                shape[axis] = None
        return proved.completed_by(Inferred(dtype, tuple(shape)))


def _of_rank(rank: int, shape: tuple[Any, ...] | None) -> tuple[Any, ...]:
    return shape if shape is not None and len(shape) == rank else (None,) * rank
