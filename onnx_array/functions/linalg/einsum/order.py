"""Choosing the order in which an `einsum` contracts its operands.

A path is NumPy's: each step removes the operands at some positions from the list, and appends their product.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .subscripts import Equation

Path = list[tuple[int, ...]]
Group = frozenset[int]

_MOST_FOR_EXHAUSTIVE_SEARCH = 8  # it takes 3**operands steps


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
        is_exhaustive = optimize == "optimal" or len(self._all) <= _MOST_FOR_EXHAUSTIVE_SEARCH
        pending, path = self.singles(), []
        for pair in self._best_pairs() if is_exhaustive else self._greedy_pairs():
            path.append(tuple(sorted(map(pending.index, pair))))
            pending.append(frozenset().union(*taken(pending, path[-1])))
        return path or [(0,)]

    def _best_pairs(self) -> list[tuple[Group, Group]]:
        @functools.cache
        def best(group: Group) -> tuple[int, list[tuple[Group, Group]]]:
            first, *others = sorted(group)
            plans = []
            for count in range(len(others)):
                for companions in itertools.combinations(others, count):
                    pair = (left := frozenset([first, *companions])), group - left
                    (left_work, left_pairs), (right_work, right_pairs) = map(best, pair)
                    plans.append(
                        (left_work + right_work + self.work(pair), [*left_pairs, *right_pairs, pair])
                    )
            return min(plans, key=lambda plan: plan[0], default=(0, []))

        return best(self._all)[1]

    def _greedy_pairs(self) -> list[tuple[Group, Group]]:
        def growth(pair: tuple[Group, Group]) -> tuple[bool, int, int]:
            left, right = map(self.labels, pair)
            added = self.volume(self.labels(pair[0] | pair[1])) - self.volume(left) - self.volume(right)
            return left.isdisjoint(right), added, self.work(pair)  # outer products come last

        pending, pairs = self.singles(), []
        while len(pending) > 1:
            pairs.append(pair := min(itertools.combinations(pending, 2), key=growth))
            pending = [*(group for group in pending if group not in pair), pair[0] | pair[1]]
        return pairs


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
