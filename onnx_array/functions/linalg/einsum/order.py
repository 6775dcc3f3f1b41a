"""Choosing the order in which an `einsum` contracts its operands.

A path is NumPy's: each step removes the operands at some positions from the list, and appends their product.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .subscripts import Equation

Path = list[tuple[int, ...]]
Group = frozenset[int]

_MOST_FOR_EXHAUSTIVE_SEARCH = 8  # it takes 3**operands steps
_MOST_FOR_CONNECTED_SEARCH = 12  # which leaves outer products to the end


class Planner:
    def __init__(self, equation: Equation, lengths: Mapping[str, int]) -> None:
        self._equation, self._lengths = equation, lengths
        self._all = frozenset(range(len(equation.inputs)))
        self.labels = functools.cache(self._labels)

    def _labels(self, group: Group) -> frozenset[str]:
        """The labels of a group's product: those of its own that something else still needs."""
        inside, outside = (
            {label for index in part for label in self._equation.inputs[index]}
            for part in (group, self._all - group)
        )
        return frozenset(inside & (outside | set(self._equation.output)))

    def volume(self, labels: Iterable[str]) -> int:
        return math.prod(self._lengths[label] for label in labels)

    def work(self, groups: Iterable[Group]) -> int:
        return self.volume(frozenset().union(*map(self.labels, groups)))

    def singles(self) -> list[Group]:
        return [frozenset([index]) for index in sorted(self._all)]

    def path(self, optimize: Any) -> Path:
        """Return the path that NumPy's `optimize` argument gives, or else the best that can be afforded."""
        if isinstance(optimize, list | tuple) and len(optimize) and optimize[0] == "einsum_path":
            return _validated([tuple(step) for step in optimize[1:]], len(self._all))
        if isinstance(optimize, list | tuple) and len(optimize) == 2 and isinstance(optimize[0], str):
            raise NotImplementedError("a memory limit in `optimize` is not supported")
        if optimize not in (None, False, True, "greedy", "optimal"):
            raise TypeError(f"Did not understand the path: {optimize!r}")
        count = len(self._all)
        return [tuple(range(count))] if count <= 2 else self._search(is_exhaustive=optimize == "optimal")

    def _search(self, is_exhaustive: bool) -> Path:
        """Not `np.einsum_path`, whose greedy search misses by far and whose optimal one takes n! steps."""
        from opt_einsum import paths  # slow to import, and two operands need no order

        search: Any = paths.greedy
        if is_exhaustive or len(self._all) <= _MOST_FOR_EXHAUSTIVE_SEARCH:
            search = paths.DynamicProgramming(search_outer=True)
        elif len(self._all) <= _MOST_FOR_CONNECTED_SEARCH:
            search = paths.DynamicProgramming()
        # Sets of strings would break ties differently in each process.
        numbers = {label: number for number, label in enumerate(self._lengths)}
        inputs = [frozenset(map(numbers.get, self.labels(single))) for single in self.singles()]
        lengths = {numbers[label]: max(length, 1) for label, length in self._lengths.items()}
        path = search(inputs, frozenset(map(numbers.get, self._equation.output)), lengths)
        return [tuple(sorted(step)) for step in path]


def taken(items: list[Any], positions: Sequence[int]) -> list[Any]:
    """Remove the items at `positions`, and return them in their order."""
    return [items.pop(position) for position in sorted(positions, reverse=True)][::-1]


def _validated(path: Path, count: int) -> Path:
    for step in path:
        if not step or len(set(step) & set(range(count))) != len(step):
            raise ValueError(f"invalid einsum_path: no operands at {step}")
        count -= len(step) - 1
    if count != 1:
        raise RuntimeError(
            f"Invalid einsum_path is specified: {count - 1} more operands has to be contracted."
        )
    return path
