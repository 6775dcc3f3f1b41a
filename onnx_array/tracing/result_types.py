"""Settling the types of a fragment's results.

A size is the one that inference proves. Failing that, it is the one that the model declares, which is then
checked when the graph runs. Failing that too, it is known only when the graph runs. Both inference and
declarations are held against a second inference, with numbers in place of the named sizes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..graph import sizes
from ..graph.node import ArrayType, Node
from ..graph.sizes import Size
from ..locks import cached_property
from ..lowering.fragments import Fragment
from ..lowering.protos import SMALLEST_WEIGHT_BYTES, dtype_in, sizes_in
from .inference import Inferred, Question

_SELECTING = frozenset(["Compress", "NonMaxSuppression", "NonZero", "Unique"])
_SAMPLE_STEP = 8  # sizes that networks can halve a few times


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


class _Evidence:
    def __init__(self, question: Question, operands: Mapping[str, Node]) -> None:
        self._fragment = question.fragment
        self._named: dict[Any, Size] = {}
        for name, operand in reversed(list(operands.items())):
            labels = zip(sizes_in(self._fragment.declared(name)) or (), operand.shape)
            self._named |= {label: size for label, size in labels if isinstance(label, str)}
        given = [size for operand in operands.values() for size in operand.shape]
        self._has_empty_operand = 0 in given
        self._sample = {
            s: _sample_of(s, at) for at, s in enumerate(sizes.in_order(sizes.symbols_of(given)), 1)
        }
        types = {
            name: ArrayType(dtype, tuple(map(self._in_sample, shape)))
            for name, (dtype, shape) in question.types.items()
        }
        self._with_numbers = question._replace(types=types)
        self._sampled = self._with_numbers.answer()

    def _in_sample(self, size: Size) -> int:
        return max(0, sizes.estimate(sizes.substitute(size, self._sample)))

    def _confirmed(self, index: int, shape: Sequence[Size | None]) -> list[bool | None]:
        """Tell for each size whether the sample agrees; None where it does not say."""
        found = _of_rank(len(shape), self._sampled[index].shape)
        return [None if a is None or b is None else self._in_sample(a) == b for a, b in zip(shape, found)]

    def upheld(self, index: int, answer: Inferred) -> Inferred:
        """Some of onnx's rules, such as Attention's, read a size that is not a number as 0."""
        if answer.shape is None:
            return answer
        shape = [None if size == 0 and not self._has_empty_operand else size for size in answer.shape]
        kept = (
            None if agrees is False else size for size, agrees in zip(shape, self._confirmed(index, shape))
        )
        return Inferred(answer.dtype, tuple(kept))

    def completed(self, index: int, proved: Inferred) -> Inferred:
        declared = self._fragment.declared(self._fragment.scope.outputs[index][0])
        if declared.WhichOneof("value") not in (None, "tensor_type"):
            return Inferred(None, None)
        sampled, labels = self._sampled[index], sizes_in(declared)
        dtype = next((d for d in (proved.dtype, sampled.dtype, dtype_in(declared)) if d is not None), None)
        witness = next((s for s in (proved.shape, sampled.shape, labels) if s is not None), None)
        if witness is None or dtype is None:
            tried: Any = self._trial and self._trial[index]
            is_array = isinstance(tried, np.ndarray)
            return Inferred(tried.dtype, (None,) * tried.ndim) if is_array else Inferred(dtype, None)

        labels = _of_rank(len(witness), labels)
        shape = [label if isinstance(label, int) else self._named.get(label) for label in labels]
        # Exporters write down the sizes of their example, also those that depend on its values.
        may_select = not self._fragment.operators.isdisjoint(_SELECTING)
        is_example = all(isinstance(label, int) for label in labels)
        for axis, agrees in enumerate(self._confirmed(index, shape)):
            is_suspect = may_select and (is_example or isinstance(labels[axis], str))
            if agrees is False or (agrees is None and is_suspect):
                shape[axis] = None
        return proved.completed_by(Inferred(dtype, tuple(shape)))

    @cached_property
    def _trial(self) -> list[Any] | None:
        return self._with_numbers.trial()


def _of_rank(rank: int, shape: tuple[Any, ...] | None) -> tuple[Any, ...]:
    return shape if shape is not None and len(shape) == rank else (None,) * rank


def _sample_of(symbol: sizes.Symbol, position: int) -> int:
    low, high = symbol.bounds
    return int(min(max(_SAMPLE_STEP * position, low), high)) if symbol.hint is None else symbol.hint
