"""The Python state around a branch or a loop: what a block has changed in it, and how to undo that."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from types import CellType, FunctionType
from typing import Any, NamedTuple

from ..state import spaces
from ..state.bodies import Snapshot, frozen_by_a_body
from ..state.guards import same
from ..state.rebuilding import traced_within
from ..state.spaces import CELL, ITEMS, MISSING, Space
from ..syntax.sites import Site
from ..tracer import Tracer
from .decisions import CannotRecord, Grown
from .layouts import Layout, Region, is_record, rebuilt
from .list_items import ListForm, as_item

_MACHINERY = (Tracer, Site, ListForm, Region)


class Place(NamedTuple):
    address: int
    space: Space
    key: Any


def cells_of(blocks: Iterable[Any], names: Iterable[str]) -> dict[str, CellType]:
    """Return the cells of those variables that the blocks share with the function around them."""
    functions = [block for block in blocks if type(block) is FunctionType]
    cells = {name: cell for f in functions for name, cell in zip(f.__code__.co_freevars, f.__closure__ or ())}
    return {name: cells[name] for name in names if name in cells}


class Surroundings:
    """Enter it for as long as a site is being recorded. Nothing that happens in it is kept."""

    def __init__(self, tracer: Tracer, site: Site, blocks: list[Any], roots: Iterable[Any] = ()) -> None:
        self._tracer = tracer
        self.snapshot = Snapshot(tracer.outside, (*blocks, *roots), skipped=_MACHINERY)
        self._dead = list(cells_of(blocks, site.dead).values())
        self.variables = cells_of(blocks, site.live)
        self._owners: dict[int, tuple[Any, str]] = {}
        self.region = Region(self.snapshot)
        self._written: dict[Place, Any] = {}
        """What each place outside the function held before a block wrote it."""

    def __enter__(self) -> Surroundings:
        self._tracer.bodies.append(self.snapshot)
        self._tracer.outside.journals.append(self._note_write)
        self._tracer.decisions.speculation += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()
        self._tracer.decisions.speculation -= 1
        self._tracer.outside.journals.pop()
        self._tracer.bodies.pop()

    def _note_write(self, owner: Any, space: Space | None, key: Any, label: str) -> None:
        if space is None:
            raise CannotRecord(f"it changes {label}, a container from outside the function")
        if (place := self.place(owner, space, key, label)) not in self._written:
            self._written[place] = self._tracer.outside.get(owner, space, key)

    def place(self, owner: Any, space: Space, key: Any, label: str) -> Place:
        self._owners.setdefault(id(owner), (owner, label))
        return Place(id(owner), space, key)

    def label(self, place: Place) -> str:
        owner, label = self._owners[place.address]
        is_whole = place.space is CELL or self._tracer.outside.watched(owner)
        return label if is_whole else f"{place.key if place.space is ITEMS else 'an item'} of {label}"

    def is_variable(self, place: Place | None) -> bool:
        """Whether it is a local variable that the site assigns. A hook sees each read of those."""
        return place is not None and any(id(cell) == place.address for cell in self.variables.values())

    def get(self, place: Place) -> Any:
        return self._tracer.get(self._owners[place.address][0], place.space, place.key)

    def put(self, place: Place, value: Any) -> None:
        owner = self._owners[place.address][0]
        if value is not MISSING or place.space.get(owner, place.key) is not MISSING:
            self._tracer.outside.put(owner, place.space, place.key, value)

    def forget_dead_variables(self) -> None:
        for cell in self._dead:
            if CELL.get(cell, None) is not MISSING:
                CELL.put(cell, None, MISSING)

    def changes(self) -> dict[Place, Any]:
        """Return what each place that a block has changed now holds, but for the variables that are dead."""
        places = [place for place, before in self._written.items() if not same(self.get(place), before)]
        dead, grown = set(map(id, self._dead)), []
        for owner, name, before in self.snapshot.changed():
            if type(owner) in (list, deque) and len(owner) != len(before.items):
                grown.append((owner, list(map(as_item, owner))))
            elif id(owner) not in dead:
                places += [
                    self.place(owner, space, key, name) for space, key in before.differences(owner, name)
                ]
        if grown:
            raise Grown(grown)
        return {place: self.get(place) for place in places}

    def require_unshared(self, layouts: dict[Place | None, Layout], values: dict[Place | None, Any]) -> None:
        """A container that is taken apart is built again for each name, so it may have only one."""
        variables = {place for place in values if place is not None and place.space is CELL}
        for ignored in (variables, {None}):  # the variables are dead on a path that returns a value
            kept = {place: value for place, value in values.items() if place not in ignored}
            containers = [x for place in kept for x in rebuilt(layouts[place], kept[place], self.region)]
            references = self._references([*kept.values()]) if containers else Counter()
            if any(references[id(x)] > 1 for x in containers):
                raise CannotRecord("it gives a list, a dict or an object a second name")

    def take_over(self, earlier: Snapshot) -> None:
        """Count as the site's own each container that was made since `earlier`, and has only one name."""
        outside = self._tracer.outside
        stored = [write.space.get(x.owner, key) for x in outside for key, write in x.writes.items()]
        stored += [spaces.contents(x.owner) for x in outside if x.appended or x.original is not None]
        self.forget_dead_variables()
        references = self._references([*earlier, *stored])
        self.restore()
        pending = [CELL.get(cell, None) for cell in self.variables.values()]
        while pending:
            value = pending.pop()
            is_own = references[id(value)] == 1 and not earlier.is_older(value)
            if is_own and (isinstance(value, list | dict | tuple) or is_record(value)):
                self.region.owned.add(id(value))
                items = vars(value) if is_record(value) else value
                pending += items.values() if isinstance(items, dict) else items

    def _references(self, roots: list[Any]) -> Counter[int]:
        return Snapshot(self._tracer.outside, roots, skipped=_MACHINERY).references

    def restore(self) -> None:
        for place, before in self._written.items():
            if not same(self.get(place), before):
                self.put(place, before)
        for owner, _, before in list(self.snapshot.changed()):
            before.restore(owner)


class Untouched:
    """Stands around a body of `ox.cond` or its kin, whose state is all in its arguments and its result."""

    def __init__(self, tracer: Tracer, roots: Any) -> None:
        self._tracer, self._snapshot = tracer, Snapshot(tracer.outside, roots, skipped=_MACHINERY)
        self._written: dict[Place, tuple[Any, str, Any]] = {}
        self._containers: dict[int, tuple[Any, str, int]] = {}

    def _note_write(self, owner: Any, space: Space | None, key: Any, label: str) -> None:
        if space is None:
            self._containers.setdefault(id(owner), (owner, label, len(owner)))
        elif (place := Place(id(owner), space, key)) not in self._written:
            self._written[place] = owner, label, self._tracer.outside.get(owner, space, key)

    def __enter__(self) -> None:
        self._tracer.bodies.append(self._snapshot)
        self._tracer.outside.journals.append(self._note_write)

    def __exit__(self, kind: type | None, *rest: object) -> None:
        self._tracer.outside.journals.pop()
        self._tracer.bodies.pop()
        if kind is None and (name := next(self._changes(), None)) is not None:
            raise frozen_by_a_body(f"changes {name}")

    def _changes(self) -> Iterator[str]:
        outside = self._tracer.outside
        yield from (name for _, name, _ in self._snapshot.changed())
        for place, (owner, label, before) in self._written.items():
            if not same(outside.get(owner, place.space, place.key), before):
                yield label
        for owner, label, length in self._containers.values():
            watched, appended = outside.watched(owner), spaces.contents(owner)[length:]
            if (watched and watched.original is not None) or next(
                traced_within(appended, outside), None
            ) is not None:
                yield label  # else it is a log, which gets an entry while tracing
