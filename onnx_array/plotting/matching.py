"""Which node of one graph is which of another, although an optimiser renames and reorders them.

Pairs spread along the edges from the inputs and outputs. Where that stops, at a rewritten stretch, other
evidence starts it again, the surest first. Names come after structure, as numbered ones shift with each edit.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from . import fingerprints
from .scopes import Outline, Scope, Step, Value

T = TypeVar("T")

_MOST_OPERANDS_COMPARED = 64  # they are compared once for each, which is not linear


def paired(
    old: Iterable[T], new: Iterable[T], key: Callable[[T], Hashable], only_unique: bool = False
) -> list[tuple[T, T]]:
    """Pair the items that have the same key, in order. A key of None matches nothing."""
    buckets: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for item in items:
            buckets[key(item)][side].append(item)
    buckets.pop(None, None)
    return [
        pair for a, b in buckets.values() if not only_unique or len(a) == len(b) == 1 for pair in zip(a, b)
    ]


def paired_ends(old: Sequence[Value], new: Sequence[Value], by_name: bool) -> list[tuple[int, int]]:
    """Pair the positions of inputs or outputs. A model's are known by name, and a body's by position."""
    same = paired(enumerate(old), enumerate(new), lambda entry: entry[1].name if by_name else None)
    pairs = {a: b for (a, _), (b, _) in same}
    rest = sorted(set(range(len(new))).difference(pairs.values()))
    return sorted([*pairs.items(), *zip((a for a in range(len(old)) if a not in pairs), rest)])


class Matching:
    """`steps` and `values` lead from either graph to the other."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.steps: dict[Step, Step] = {}
        self.values: dict[Value, Value] = {}
        self.attributes = {
            step: fingerprints.of_attributes(step, side.opsets)
            for side in (old, new)
            for step in side.steps()
        }
        scopes = [*old.scopes(), *new.scopes()]
        self.data = fingerprints.of_initializers(value for scope in scopes for value in scope.initializers)
        self.data |= {
            y: found["value"] for s, found in self.attributes.items() for y in s.results if y.tensor
        }
        self._actions = {
            step: hash((step.operator, *sorted(found.items()))) for step, found in self.attributes.items()
        }
        self._old = {value for scope in old.scopes() for value in _values_of(scope)}
        self._match(old.graph, new.graph, by_name=True)
        for key in old.functions.keys() & new.functions.keys():
            self._match(old.functions[key], new.functions[key], by_name=False)

    def _match(self, old: Scope, new: Scope, by_name: bool) -> None:
        for a, b in paired_ends(old.inputs, new.inputs, by_name):
            self.pair_values(old.inputs[a], new.inputs[b])
        ends = [(old.outputs[a], new.outputs[b]) for a, b in paired_ends(old.outputs, new.outputs, by_name)]
        _Search(self, old, new, ends).run()
        for step in old.steps:
            partner = self.steps.get(step)
            for name, body in step.bodies.items():
                if partner and name in partner.bodies:
                    self._match(body, partner.bodies[name], by_name=False)
        self._pair_initializers(old, new)

    def _pair_initializers(self, old: Scope, new: Scope) -> None:
        def pair_by(key: Callable[[Value], Hashable]) -> None:
            free = ([x for x in scope.initializers if x not in self.values] for scope in (old, new))
            for a, b in paired(next(free), next(free), key):
                self.pair_values(a, b)

        pair_by(lambda value: (value.name, self.data[value]))
        pair_by(self.data.get)
        own = {*old.initializers, *new.initializers}
        for step in old.nested():
            for a, b in zip(step.inputs, self.steps[step].inputs if step in self.steps else ()):
                if a and b and a in own and b in own:
                    self.pair_values(a, b)
        pair_by(lambda value: value.name)

    def pair_values(self, old: Value, new: Value) -> None:
        if old not in self.values and new not in self.values:
            self.values[old], self.values[new] = new, old

    def action(self, step: Step) -> int:
        """Return a number for the step's operator and attributes."""
        return self._actions[step]

    def identity(self, value: Value | None) -> Hashable:
        """Return something that is equal for two values that are known to be the same."""
        if value is None or value in self.data:
            return value and self.data[value]
        if value.role == "undefined":
            return value.name
        return value if value in self._old else self.values.get(value, value)


def _values_of(scope: Scope) -> Iterator[Value]:
    yield from scope.inputs
    yield from (value for step in scope.steps for value in step.results)


class _Search:
    """The matching of the steps of two scopes."""

    def __init__(self, matching: Matching, old: Scope, new: Scope, ends: list[tuple[Value, Value]]) -> None:
        self._matching, self._sides, self._ends = matching, (old, new), ends
        self._free = {*old.steps, *new.steps}
        self._readers: dict[Value, list[Step]] = defaultdict(list)
        for step in (*old.steps, *new.steps):
            for value in dict.fromkeys(step.operands):
                self._readers[value].append(step)
        self._fresh: deque[tuple[Step, Step]] = deque()

    def _pasts(self) -> dict[Step, int]:
        """Number each step by all that leads to it."""
        pasts: dict[Step, int] = {}
        for step in (step for scope in self._sides for step in scope.steps):
            operands = [
                (pasts[x.maker], x.maker.outputs.index(x))
                if x and x.maker in pasts and x.maker and not x.is_constant
                else self._matching.identity(x)
                for x in step.inputs
            ]
            pasts[step] = hash((self._matching.action(step), *operands))
        return pasts

    def _futures(self, label: Callable[[Step], int]) -> dict[Step, int]:
        """Number each step by its label and those of all that follows from it."""
        uses: dict[Value | None, int] = defaultdict(int)
        for position, values in enumerate(self._ends):
            for value in values:
                uses[value] += hash(("output", position))
        futures = {}
        for step in (step for scope in self._sides for step in reversed(scope.steps)):
            futures[step] = hash((label(step), *(y and uses[y] for y in step.outputs)))
            for position, operand in enumerate(step.inputs):
                uses[operand] += hash((futures[step], position))
        return futures

    def run(self) -> None:
        action, pasts = self._matching.action, self._pasts()
        futures, surroundings = self._futures(action), self._futures(pasts.__getitem__)
        self._pair_by(lambda step: (surroundings[step], _names(step)))
        self._pair_by(surroundings.get)
        self._pair_by(lambda step: (pasts[step], futures[step]))
        self._pair_by(lambda step: (pasts[step], _names(step)))
        self._pair_by(lambda step: pasts[step] if step.inputs else None, only_unique=True)
        self._pair_by(futures.get, only_unique=True)
        self._pair_by(
            lambda step: (action(step), weights) if (weights := self._weights(step)) else None, True
        )
        self._spread()
        for a, b in self._ends:
            self._pair_makers(a, b)
        for value in self._sides[0].inputs:
            self._pair_readers(value, self._matching.values.get(value))
        self._spread()
        for key, only_unique in (
            (lambda step: (step.operator, _names(step)), True),
            (lambda step: (step.operator, step.name) if step.name else None, True),
            (lambda step: (action(step), step.source) if step.source else None, True),
            (lambda step: pasts[step] if step.inputs else None, False),
            (self._looks, True),
            (self._looks, False),
        ):
            self._pair_by(key, only_unique)
            self._spread()

    def _weights(self, step: Step) -> tuple[Hashable, ...]:
        return tuple(self._matching.data[x] for x in step.operands if x.is_constant and not x.contents)

    def _looks(self, step: Step) -> Hashable:
        """Return what the step does, to which constants."""
        return self._matching.action(step), *(x and self._matching.data.get(x) for x in step.inputs)

    def _pair_by(
        self,
        key: Callable[[Step], Hashable],
        only_unique: bool = False,
        among: Iterable[Iterable[Step]] | None = None,
    ) -> None:
        sides = among or (scope.steps for scope in self._sides)
        old, new = ([step for step in steps if step in self._free] for steps in sides)
        for a, b in paired(old, new, key, only_unique) if old and new else ():
            self._pair(a, b)

    def _pair(self, a: Step, b: Step) -> None:
        self._free -= {a, b}
        self._matching.steps[a], self._matching.steps[b] = b, a
        for x, y in zip(a.outputs, b.outputs):
            if x and y:
                self._matching.pair_values(x, y)
        self._fresh.append((a, b))

    def _spread(self) -> None:
        while self._fresh:
            a, b = self._fresh.popleft()
            for x, y in zip(a.inputs, b.inputs):
                self._pair_makers(x, y)
            for x, y in zip(a.outputs, b.outputs):
                self._pair_readers(x, y)

    def _pair_makers(self, x: Value | None, y: Value | None) -> None:
        a, b = x and x.maker, y and y.maker
        if a and b and a in self._free and b in self._free and a.operator == b.operator:
            self._pair(a, b)

    def _pair_readers(self, x: Value | None, y: Value | None) -> None:
        if not x or not y or x.is_constant:
            return
        readers = self._readers[x], self._readers[y]
        identity, action = self._matching.identity, self._matching.action
        if all(len(step.inputs) <= _MOST_OPERANDS_COMPARED for steps in readers for step in steps):
            self._pair_by(lambda step: (action(step), *map(identity, step.inputs)), True, readers)
        self._pair_by(lambda step: (step.operator, _names(step)), True, readers)
        self._pair_by(lambda step: step.operator, True, readers)


def _names(step: Step) -> tuple[str, ...]:
    return tuple(value.name for value in step.results)
