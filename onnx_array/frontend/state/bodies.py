"""A loop's body or a branch is traced once, so it may not change the Python objects around it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from ...errors import TracingError, located
from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from . import spaces
from .effects import appended_to
from .guards import all_same, is_atom
from .outside import Outside
from .rebuilding import slots_of, traced_within
from .spaces import CELL, CONTAINERS, SLOTS


class Snapshot:
    """The objects that a body can reach and that the trace made before it, with what each holds."""

    def __init__(self, outside: Outside, roots: Any) -> None:
        self._outside = outside
        self._held: dict[int, tuple[Any, str, list[Any]]] = {}
        self._written = self._outside_writes()
        pending: list[tuple[Any, str]] = [(roots, "")]
        while pending:
            value, name = pending.pop()
            if id(value) in self._held or is_atom(value) or outside.watched(value):
                continue
            if not issubclass(type(value), Tensor | TracedNumber | type | ModuleType):
                self._held[id(value)] = value, name, self._parts(value)
                names = value.__code__.co_freevars if type(value) is FunctionType else ()
                pending += [
                    (x, names[at] if at < len(names) else name) for at, x in enumerate(self._parts(value))
                ]

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._held

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind is FunctionType:
            return [*(value.__closure__ or ()), *(value.__defaults__ or ())]
        if kind is CellType:
            return [CELL.get(value, None)]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if kind is functools.partial:
            return [value.func, *value.args, *value.keywords.values()]
        items = spaces.contents(value) if isinstance(value, CONTAINERS) else []
        items = [part for pair in items for part in pair] if isinstance(value, dict) else items
        attributes = self._outside.attributes(value)
        return [
            *items,
            *([attributes] if attributes is not None else []),
            *(SLOTS.get(value, x) for x in slots_of(kind)),
        ]

    def _outside_writes(self) -> dict[tuple[int, Any], tuple[str, Any]]:
        found: dict[tuple[int, Any], tuple[str, Any]] = {}
        for watched in (x for x in self._outside if x.is_changed and not x.source.is_trusted):
            owner, label = watched.owner, watched.source.label
            for key, write in watched.writes.items():
                value = write.space.get(owner, key)
                if not all_same([value], [watched.reads.get(key, (0, write.before))[1]]):
                    found[id(owner), key] = write.space.label(label, key), value
            if watched.original is not None and not all_same(spaces.contents(owner), watched.seen or []):
                found[id(owner), self] = label, tuple(spaces.contents(owner))
            if (
                watched.appended
                and next(traced_within(appended_to(watched), self._outside), None) is not None
            ):
                found[id(owner), Snapshot] = label, watched.appended
        return found

    def _changes(self) -> Iterator[str]:
        for value, name, parts in self._held.values():
            if not all_same(self._parts(value), parts):
                yield name or f"a {type(value).__name__}"
        now = self._outside_writes()
        for key in now.keys() | self._written.keys():
            if key not in now or key not in self._written or not all_same(now[key], self._written[key]):
                yield (now.get(key) or self._written[key])[0]

    def change(self) -> str | None:
        """Name something that the body has changed."""
        return next(self._changes(), None)


def frozen_by_a_body(what: str) -> TracingError:
    return located(
        TracingError(
            f"a loop's body or a branch {what}. It is traced once, so that would happen once, however often "
            "it runs. Carry the value in the state, or compute it beforehand"
        )
    )
