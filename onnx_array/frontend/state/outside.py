"""The objects that were there before a trace, and what it has read from and written into each.

A write goes into the real object, so that all code sees it, and is undone when the trace ends.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import Location, user_location
from ...functions.random.states import is_generator
from ...graph.node import DTYPES
from ...tensors import EagerTensor, JitTensor
from ...tensors.numbers import TracedNumber
from .. import packages
from . import spaces
from .guards import GuardWriter, Source, is_atom
from .inputs import Capture, Changes, HiddenInputs, is_capturable
from .spaces import CONTAINERS, ITEMS, MISSING, POSITIONS, Space

_FEW = 16
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "re", "uuid")
_GENERIC_LOOKUPS: tuple[Any, ...] = (object.__getattribute__, SimpleNamespace.__getattribute__)


@dataclasses.dataclass(slots=True)
class Write:
    space: Space
    before: Any
    location: Location | None
    was_deleted: bool = False


@dataclasses.dataclass(eq=False, slots=True)
class Watched:
    owner: Any
    source: Source
    reads: dict[Any, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    """For each key that was read before any write: what it held, and what the function saw."""
    derived: dict[Any, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    """The same for what is no place in it, such as a property of a builtin class."""
    writes: dict[Any, Write] = dataclasses.field(default_factory=dict)
    appended: list[Any] = dataclasses.field(default_factory=list)
    length: int | None = None
    seen: list[Any] | None = None
    """A container's items as the function saw them, once it has read them all."""
    original: list[Any] | None = None
    """Its items before the trace, once the trace has taken it over and changes it freely."""
    order: list[Any] | None = None
    """A dict's keys before the first was deleted."""
    location: Location | None = None

    @property
    def is_changed(self) -> bool:
        return bool(self.writes or self.appended) or self.original is not None

    def undo(self) -> None:
        if self.original is not None:
            spaces.fill(self.owner, self.original)
        for item in reversed(self.appended):
            spaces.remove_last(self.owner, item)
        for key, write in self.writes.items():
            write.space.put(self.owner, key, write.before)
        if self.order is not None:
            items = dict(spaces.contents(self.owner))
            spaces.fill(
                self.owner, [(key, items.pop(key)) for key in self.order if key in items] + [*items.items()]
            )
        self.writes, self.appended, self.original, self.order = {}, [], None, None


class Outside:
    def __init__(self, changes: Changes, capture: Capture, is_symbolic: bool) -> None:
        self.guards, self._changes = GuardWriter(), changes
        self.inputs = HiddenInputs(self.guards, changes, capture, is_symbolic)
        self._watched: dict[int, Watched] = {}
        self.stand_ins: dict[int, Any] = {}
        """The traced list for each list of the function's own whose length only a run can tell."""
        self.journals: list[Callable[[Any, Space | None, Any, str], None]] = []
        """Each is told before a place is written; with no space, before a whole container is."""
        self.eager_sources: dict[int, Source] = {}
        """Where each captured eager tensor is, by the identity of what stands for it."""

    def __iter__(self) -> Iterator[Watched]:
        return iter(list(self._watched.values()))

    def watched(self, value: Any) -> Watched | None:
        return self._watched.get(id(value))

    def root(self, value: Any, label: str, is_trusted: bool = False) -> Any:
        """Return what the function sees for an object that every call of it reaches."""
        if (known := self.watched(value)) is not None:
            self.guards.pin(known.source, value)
            return value
        return self.seen(value, self.guards.fixed(value, label, is_trusted))

    def seen(self, value: Any, source: Source, is_fresh: bool = False) -> Any:
        """Guard a value that was read, and return what the function sees. Each read makes a fresh one."""
        kind, guards = type(value), self.guards
        if kind in (int, float) or (issubclass(kind, np.number) and value.dtype in DTYPES):
            return self.inputs.number(value, source)
        if is_atom(value) and (kind is not tuple or not self.inputs.is_symbolic(source, value)):
            guards.require_equal(source, value)
            return value
        if is_capturable(value):
            return self.inputs.array(value, source)
        if kind is EagerTensor:
            return self._eager(value, source)
        if (known := self.watched(value)) is not None:
            if not (source.is_fixed and known.source.is_fixed):
                guards.require(source, "{0} is {1}", known.source)
            return value
        if kind is JitTensor or issubclass(kind, TracedNumber):
            guards.pin(source, value)  # left by another trace; using it raises
            return value
        if _is_value(kind):
            if not source.is_fixed:
                guards.require(
                    source, "{0} is {1} or (type({0}) is {2} and repr({0}) == {3})", value, kind, repr(value)
                )
            return value
        if not source.is_fixed and (is_fresh or self._is_interchangeable(value, source)):
            guards.require(source, "type({0}) is {1}", kind)
        else:
            guards.pin(source, value)
        if issubclass(kind, np.ndarray):  # of strings, of objects or of a subclass: only NumPy will read it
            guards.require(source, "({0}.dtype, {0}.shape) == {1}", (value.dtype, value.shape))
            guards.require(source, "{1}({0}) == {2}", _bytes_of, _bytes_of(value))
        self._watched[id(value)] = Watched(value, source)
        return value

    def _is_interchangeable(self, value: Any, source: Source) -> bool:
        """Whether another object with the same contents would do as well, since all its reads are guarded."""
        if isinstance(value, CONTAINERS) or is_generator(value):
            return True
        kind = type(value)
        is_plain = kind is SimpleNamespace or (
            all(packages.origin_of(base) is not packages.Origin.NATIVE for base in kind.__mro__[:-1])
            and kind is not object
            and not issubclass(kind, type)
        )
        is_table = packages.package_of(kind) in packages.TABLE_LIBRARIES
        return is_table or (is_plain and self._changes.has_changed((source.path, "object"), id(value)))

    def _eager(self, tensor: EagerTensor, source: Source) -> JitTensor:
        self.guards.require(
            source, "type({0}) is {1} and {0}._is_scalar is {2}", EagerTensor, tensor._is_scalar
        )
        array = tensor._array
        seen = self.inputs.array(array, self.guards.step(source, array, "data", source.label, "{0}._array"))
        seen._is_scalar, self.eager_sources[id(seen)] = tensor._is_scalar, source
        return seen

    def derived(
        self,
        watched: Watched,
        value: Any,
        key: Hashable,
        label: str,
        code: str,
        *args: Any,
        is_fresh: bool = False,
    ) -> Any:
        """Return what the function sees for `value`, which `code` gets from the watched object."""
        if key not in watched.derived or watched.derived[key][0] is not value:
            source = self.guards.step(watched.source, value, ("derived", key), label, code, *args)
            watched.derived[key] = value, self.seen(value, source, is_fresh)
        return watched.derived[key][1]

    def get(self, owner: Any, space: Space, key: Any) -> Any:
        """Read a place, and guard it unless the trace put the value there. Return MISSING if it is empty."""
        value, watched = space.get(owner, key), self.watched(owner)
        if watched is None or watched.original is not None:
            return value
        if space is POSITIONS and (watched.appended or (key < 0 and watched.is_changed)):
            self._take_over(owner)
            return space.get(owner, key)
        if key in watched.writes:
            return value
        if (earlier := watched.reads.get(key)) is not None and (
            earlier[0] is value or space is spaces.MAPPING
        ):
            return earlier[1]
        label = space.label(watched.source.label, key)
        if earlier is not None or (watched.source.is_fixed and isinstance(owner, tuple)):
            source = self.guards.fixed(value, label, watched.source.is_trusted)
        else:
            code = space.expression(owner, value) or f"{self.guards.constant(space.get)}({{0}}, {{1}})"
            source = self.guards.step(watched.source, value, key, label, code, key)
        watched.reads[key] = value, self.seen(value, source)
        return watched.reads[key][1]

    def put(self, owner: Any, space: Space, key: Any, value: Any) -> None:
        watched = self.watched(owner)
        if watched is not None and space is POSITIONS and watched.appended:
            self._take_over(owner)
        if watched is not None and watched.original is None:
            if space is POSITIONS:
                length = self.length(owner)
                key = key + length if -length <= key < 0 else key
            self._announce(watched, space, key)
            before = space.get(owner, key)
            write = watched.writes.get(key) or Write(space, before, user_location())
            if space is ITEMS and value is MISSING and watched.order is None:
                watched.order = list(dict.keys(owner))
            space.put(owner, key, value)
            if before is MISSING and key in watched.writes:  # a new key goes last
                del watched.writes[key]
                write.was_deleted = space is ITEMS and write.before is not MISSING
            watched.writes[key] = write
            return None
        if watched is not None:
            is_from_the_end = space is POSITIONS and -len(owner) <= key < 0
            self._announce(watched, space, key + len(owner) if is_from_the_end else key)
        return space.put(owner, key, value)

    def _announce(self, watched: Watched, space: Space | None = None, key: Any = None) -> None:
        label = watched.source.label
        for journal in self.journals if not watched.source.is_trusted else ():
            journal(watched.owner, space, key, space.label(label, key) if space else label)

    def append(self, owner: list[Any], value: Any) -> None:
        if (watched := self.watched(owner)) is not None:
            self._announce(watched)
        if watched is not None and watched.original is None:
            watched.appended.append(value)
            watched.location = user_location()
        spaces.base_of(owner).append(owner, value)

    def length(self, container: Any) -> int:
        watched, base = self.watched(container), spaces.base_of(container)
        if watched is not None and watched.original is None:
            if watched.writes and isinstance(container, dict):
                self._take_over(container)
            elif watched.length is None:
                watched.length = base.__len__(container) - len(watched.appended)
                if not (watched.source.is_fixed and base in (tuple, frozenset)):
                    size = len if type(container) is base else base.__len__
                    self.guards.require(watched.source, "{1}({0}) == {2}", size, watched.length)
        return base.__len__(container)

    def contains(self, container: set[Any] | frozenset[Any], key: Any) -> bool:
        answer, watched = key in container, self.watched(container)
        if watched is not None and watched.original is None:
            self.guards.require(watched.source, "({1} in {0}) is {2}", key, answer)
        return answer

    def contents(self, container: Any) -> list[Any]:
        """Read all of a container, and return its items as the function sees them; for a dict, its pairs."""
        watched = self.watched(container)
        if watched is not None and watched.original is None and watched.is_changed:
            self._take_over(container)
        if watched is None or watched.original is not None:
            return spaces.contents(container)
        if watched.seen is None:
            watched.seen = self._read_all(watched)
        return list(watched.seen)

    def _read_all(self, watched: Watched) -> list[Any]:
        owner, source = watched.owner, watched.source
        items, is_dict = spaces.contents(owner), isinstance(owner, dict)
        values = [value for _, value in items] if is_dict else items
        if (
            len(values) > _FEW
            and all(map(is_atom, values))
            and not self.inputs.is_symbolic(source, tuple(values))
        ):
            self.guards.require(source, "all_same({1}({0}), {2})", spaces.contents, items)
            return items
        if isinstance(owner, spaces.SEQUENCES):
            return [self.get(owner, POSITIONS, index) for index in range(self.length(owner))]
        keys = [key for key, _ in items] if is_dict else items
        self.guards.require(source, "all_same([*{1}({0})], {2})", spaces.base_of(owner).__iter__, keys)
        for key in keys:
            if not is_atom(key):
                self.root(key, f"a key of {source.label}")
        return [(key, self.get(owner, ITEMS, key)) for key in keys] if is_dict else items

    def take_over(self, container: Any) -> None:
        """Prepare a container for any code to change it."""
        if (watched := self.watched(container)) is not None:
            self._announce(watched)
            self._take_over(container)

    def _take_over(self, container: Any) -> None:
        """Read all of a container, and put what the function sees into it."""
        watched = self.watched(container)
        if watched is None or watched.original is not None:
            return
        writes = [
            (write.space, key, write.space.get(container, key)) for key, write in watched.writes.items()
        ]
        appended = watched.appended
        watched.undo()
        items = self.contents(container)
        watched.original, watched.location = spaces.contents(container), user_location()
        spaces.fill(container, items + appended)
        for space, key, value in writes:
            space.put(container, key, value)

    def attributes(self, instance: Any) -> dict[str, Any] | None:
        """Return an object's `__dict__`, which is from outside if the object is."""
        try:
            space = _attributes_of(instance)
        except AttributeError:
            return None
        if (watched := self.watched(instance)) is None:
            return space
        is_ordinary = type(instance).__getattribute__ in _GENERIC_LOOKUPS
        code = "{0}.__dict__" if is_ordinary else "{1}({0})"
        return self.derived(watched, space, "__dict__", f"{watched.source.label}.", code, _attributes_of)

    def origin_of(self, seen: Any) -> tuple[Any, Source] | None:
        """Return the real value that the function sees as `seen`, and its source, if it is from outside."""
        watched = self.watched(seen)
        return (seen, watched.source) if watched else self.inputs.origin_of(seen)

    def evaluated(self, function: Callable[..., Any], args: list[Any], result: Any, label: str) -> Any:
        """Have every call evaluate `function(*args)` again, and return what the function sees for `result`.

        Each argument is a Source or a constant.
        """
        path = tuple(x.path if type(x) is Source else repr(x) if is_atom(x) else None for x in args)
        code = f"{{0}}({', '.join(f'{{{at + 1}}}' for at in range(len(args)))})"
        start = dataclasses.replace(self.guards.fixed(function, label), path=label)
        return self.seen(result, self.guards.step(start, result, path, label, code, *args), is_fresh=True)

    def undo(self) -> None:
        for watched in self:
            watched.undo()


def _is_value(kind: Any) -> bool:
    """Whether instances are immutable, and all that they hold shows in their text."""
    return kind.__module__.partition(".")[0] in _VALUE_MODULES and kind.__hash__ not in (
        None,
        object.__hash__,
    )


def _attributes_of(instance: Any) -> dict[str, Any]:
    base = threading.local if issubclass(type(instance), threading.local) else object
    return base.__getattribute__(instance, "__dict__")


def _bytes_of(array: np.ndarray) -> Any:
    plain = np.asarray(array)
    if plain.dtype.kind in "OT":
        return list(map(repr, plain.flat))
    return plain.tobytes(), np.ma.getmaskarray(array).tobytes() if hasattr(array, "_mask") else None
