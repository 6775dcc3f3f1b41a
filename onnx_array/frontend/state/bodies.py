"""The Python objects around a loop's body or a branch, which is traced once however often it runs."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ...errors import TracingError, located
from ...functions.host.classes import slots_of
from ...graph.node import Node
from ...graph.sizes import Expr
from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from . import spaces
from .guards import all_same, is_atom, same
from .outside import Outside
from .spaces import CELL, CONTAINERS, ITEMS, MISSING, POSITIONS, SLOTS, Space

_HOLD_NOTHING = (Tensor, TracedNumber, Node, Expr, type, ModuleType)


class Held(NamedTuple):
    """What an object can be changed to hold. Its `__dict__` counts as an object of its own."""

    items: list[Any]
    slots: list[Any]

    @classmethod
    def by(cls, value: Any) -> Held:
        if type(value) is CellType:
            return cls([CELL.get(value, None)], [])
        items = spaces.contents(value) if issubclass(type(value), CONTAINERS) else []
        return cls(items, [SLOTS.get(value, slot) for slot in slots_of(type(value))])

    def is_held_by(self, value: Any) -> bool:
        now = Held.by(value)
        return all_same(now.items, self.items) and all_same(now.slots, self.slots)

    def differences(self, value: Any, name: str) -> Iterator[tuple[Space, Any]]:
        """Yield the places in which `value` now holds something else."""
        now = Held.by(value)
        yield from (
            (SLOTS, x) for x, a, b in zip(slots_of(type(value)), now.slots, self.slots) if not same(a, b)
        )
        if isinstance(value, dict):
            new, old = dict(now.items), dict(self.items)
            keys = (key for key in old | new if not same(new.get(key, MISSING), old.get(key, MISSING)))
            yield from ((ITEMS, key) for key in keys)
        elif type(value) is CellType:
            yield CELL, None
        elif isinstance(value, spaces.SEQUENCES) and len(now.items) == len(self.items):
            yield from (
                (POSITIONS, at) for at, pair in enumerate(zip(now.items, self.items)) if not same(*pair)
            )
        elif not all_same(now.items, self.items):
            raise frozen_by_a_body(f"changes the length of {name}")

    def restore(self, value: Any) -> None:
        if type(value) is CellType:
            CELL.put(value, None, self.items[0])
        elif isinstance(value, CONTAINERS):
            spaces.fill(value, self.items)
        for slot, item in zip(slots_of(type(value)), self.slots):
            SLOTS.put(value, slot, item)


class Snapshot:
    """The objects that a body can reach and that the trace made before it, with what each holds."""

    def __init__(self, outside: Outside, roots: Any, skipped: tuple[type, ...] = ()) -> None:
        self._outside = outside
        self._reached: dict[int, Any] = {}
        self._held: list[tuple[Any, str, Held]] = []
        self.references = collections.Counter[int]()
        """How many of the objects refer to each, by its identity."""
        self.numbers: list[TracedNumber] = []
        pending: list[tuple[Any, str]] = [(roots, "")]
        while pending:
            value, name = pending.pop()
            kind = type(value)
            self.references[id(value)] += 1
            if issubclass(kind, TracedNumber):
                self.numbers.append(value)
            if id(value) in self._reached or is_atom(value) or issubclass(kind, (*_HOLD_NOTHING, *skipped)):
                continue
            if not outside.watched(value):
                self._reached[id(value)] = value
                pending += self._parts(value, name or f"a {kind.__name__}")

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._reached

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reached.values())

    def is_older(self, value: Any) -> bool:
        return value in self or self._outside.watched(value) is not None

    def is_traced_list(self, value: Any) -> bool:
        return id(value) in self._outside.stand_ins

    def contents(self, container: Any) -> list[Any]:
        return self._outside.contents(container)

    def _parts(self, value: Any, name: str) -> list[tuple[Any, str]]:
        kind = type(value)
        if kind is FunctionType:
            defaults = [(default, name) for default in value.__defaults__ or ()]
            return [*zip(value.__closure__ or (), value.__code__.co_freevars), *defaults]
        if kind is MethodType:
            parts = [value.__func__, value.__self__]
        elif kind is functools.partial:
            parts = [value.func, *value.args, *value.keywords.values()]
        else:
            held = Held.by(value)
            if not issubclass(kind, tuple | frozenset) and (
                kind is CellType or held.slots or isinstance(value, CONTAINERS)
            ):
                self._held.append((value, name, held))
            parts = [
                *held.items,
                *held.slots,
                self._outside.attributes(value),
                self._outside.stand_ins.get(id(value)),
            ]
        return [(part, name) for part in parts]

    def changed(self) -> Iterator[tuple[Any, str, Held]]:
        """Yield each object that holds something else now, with its name and what it held."""
        return (entry for entry in self._held if not entry[2].is_held_by(entry[0]))


def frozen_by_a_body(what: str) -> TracingError:
    return located(
        TracingError(
            f"a loop's body or a branch {what}. It is traced once, so that would happen once, however often "
            "it runs. Carry the value in the state, or compute it beforehand"
        )
    )
