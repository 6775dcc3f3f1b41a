"""What the values of a variable on several paths have in common, and the data in which they differ."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...functions.host.classes import slots_of
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import DTYPES
from ...tensors import JitTensor
from ...tensors.promotion import WEAK_TYPES
from ...tensors.scope import Scope, current_scope
from ...tensors.traced import OpenShape
from ..bodies.values import Kind
from ..state.bodies import Snapshot
from ..state.guards import same
from ..state.rebuilding import is_plain_class
from ..state.spaces import CONTAINERS, MISSING
from .decisions import Unmergeable
from .jumps import Jump, Maybe, OrNone


@dataclasses.dataclass(frozen=True)
class Region:
    """A branch or a loop that is being recorded."""

    snapshot: Snapshot | None
    start: int = dataclasses.field(default_factory=sizes.next_serial)
    owned: set[int] = dataclasses.field(default_factory=set)
    """The containers that a loop's first steps made before it was rolled, and that nothing else has."""
    scope: Scope | None = dataclasses.field(default_factory=current_scope)

    def had_before(self, value: Any) -> bool:
        """Whether `value` is the whole of an array that is older than the site."""
        if type(value) is not JitTensor or value._is_scalar or value._steps or self.scope is None:
            return False
        owner = value._buffer.scope
        return owner is not None and owner.is_open and owner.depth <= self.scope.depth

    def has_made(self, value: Any) -> bool:
        """Whether the site made a container. A list that a loop has grown no longer holds its own items."""
        if self.snapshot is None or self.snapshot.is_traced_list(value):
            return False
        return id(value) in self.owned or not self.snapshot.is_older(value)


def is_data(value: Any) -> bool:
    kind = type(value)
    if kind is int:
        return -(2**63) <= value < 2**63
    return kind in WEAK_TYPES or kind is JitTensor or (issubclass(kind, np.generic) and value.dtype in DTYPES)


def kind_of(value: Any) -> Kind:
    """Unlike `Kind.of`, it does not read a tensor, which may belong to a body that has ended."""
    return Kind(value.dtype, False, not value._is_scalar) if type(value) is JitTensor else Kind.of(value)


def shape_of(value: Any) -> sizes.Shape:
    return value._node.shape if type(value) is JitTensor else ()


def is_record(value: Any) -> bool:
    """Whether an object is no more than its `__dict__`."""
    kind = type(value)
    is_plain = is_plain_class(kind) and not issubclass(kind, (*CONTAINERS, enum.Enum)) and not slots_of(kind)
    return is_plain and kind.__dictoffset__ != 0 and not hasattr(kind, "__del__")


def _parts(value: Any, region: Region) -> dict[Any, Any] | None:
    """Return the items of a container that may be taken apart, as nothing else can have it."""
    kind = type(value)
    if kind in (list, dict) and region.has_made(value):
        return dict(enumerate(value)) if kind is list else dict(value)
    if is_record(value) and region.has_made(value):
        return dict(vars(value))
    if kind in (tuple, OpenShape) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return dict(enumerate(region.snapshot.contents(value) if region.snapshot else value))
    return None


def _described(value: Any) -> str:
    return (
        "None" if value is None else "an array or a number" if is_data(value) else f"a {type(value).__name__}"
    )


class Layout:
    def widened(self, value: Any, region: Region) -> Layout:
        """Return a layout that `value` has too: this very one if it has."""
        if value is MISSING or type(value) is Maybe:
            return Optional(self).widened(value, region)
        if type(value) is OrNone and type(self) is not Nullable:
            return nullable(self, value, region)
        return self._widened(value, region)

    def _widened(self, value: Any, region: Region) -> Layout:
        raise NotImplementedError

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        """Yield the data of `value`. For MISSING, yield some of the right types, which nothing will read."""
        raise NotImplementedError

    def build(self, leaves: Iterator[Any]) -> Any:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class Fixed(Layout):
    """The same on every path."""

    value: Any

    def widened(self, value: Any, region: Region) -> Layout:
        if same(value, self.value):
            return self
        if self.value is MISSING:
            return Optional(
                open_layout(value.value if type(value) is Maybe else value, region, by_reference=True)
            )
        if type(self.value) is Maybe:
            return Optional(Fixed(self.value.value)).widened(value, region)
        if value is MISSING:
            return Optional(open_layout(self.value, region, by_reference=True))
        if type(self.value) is OrNone:
            return open_layout(self.value, region).widened(value, region)
        return super().widened(value, region)

    def _widened(self, value: Any, region: Region) -> Layout:
        if is_data(self.value):
            return Data.of(self.value).widened(value, region)
        if (parts := _parts(self.value, region)) is not None:
            return Group.of(self.value, {key: Fixed(x) for key, x in parts.items()}).widened(value, region)
        other = "another" if type(value) is type(self.value) else _described(value)
        raise Unmergeable(f"is {_described(self.value)} on one path and {other} on the other")

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        return iter(())

    def build(self, leaves: Iterator[Any]) -> Any:
        return self.value


@dataclasses.dataclass(frozen=True, eq=False)
class Data(Layout):
    kind: Kind
    shape: sizes.Shape

    @classmethod
    def of(cls, value: Any) -> Data:
        return cls(kind_of(value), shape_of(value))

    def _widened(self, value: Any, region: Region) -> Layout:
        if not is_data(value):
            raise Unmergeable(f"is an array or a number on one path and {_described(value)} on the other")
        return self

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        if value is not MISSING:
            yield value
        elif self.kind.is_weak:
            yield self.kind.dtype.type().item()
        else:
            is_outer = [all(s.serial < region.start for s in sizes.symbols_of([size])) for size in self.shape]
            shape = tuple(size if known else 0 for size, known in zip(self.shape, is_outer))
            yield self.kind.holding(p.full(shape, 0, self.kind.dtype))

    def build(self, leaves: Iterator[Any]) -> Any:
        return next(leaves)


@dataclasses.dataclass(frozen=True, eq=False)
class Group(Layout):
    kind: type
    children: dict[Any, Layout]

    @classmethod
    def of(cls, value: Any, children: dict[Any, Layout]) -> Group:
        return cls(tuple if type(value) is OpenShape else type(value), children)

    def _widened(self, value: Any, region: Region) -> Layout:
        parts = _parts(value, region)
        if parts is None or Group.of(value, {}).kind is not self.kind or list(parts) != list(self.children):
            raise Unmergeable(f"is a {self.kind.__name__} on one path, and of another form on the other")
        children = {key: child.widened(parts[key], region) for key, child in self.children.items()}
        if self.kind is Jump and type(returned := children[3]) is Optional and returned.has_flag:
            children[3] = Optional(returned.child, has_flag=False)  # the jump's own flag tells
        return (
            self
            if all(children[key] is x for key, x in self.children.items())
            else Group(self.kind, children)
        )

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        parts = {} if value is MISSING else _parts(value, region) or {}
        for key, child in self.children.items():
            yield from child.leaves(parts.get(key, MISSING), region)

    def build(self, leaves: Iterator[Any]) -> Any:
        items = [child.build(leaves) for child in self.children.values()]
        if self.kind is dict:
            return dict(zip(self.children, items))
        if self.kind is list:
            return items
        if issubclass(self.kind, tuple):
            return tuple.__new__(self.kind, items)
        base: Any = SimpleNamespace if issubclass(self.kind, SimpleNamespace) else object
        vars(record := base.__new__(self.kind)).update(zip(self.children, items))
        return record


@dataclasses.dataclass(frozen=True, eq=False)
class Optional(Layout):
    """Assigned on some paths only."""

    child: Layout
    has_flag: bool = True

    def widened(self, value: Any, region: Region) -> Layout:
        value = value.value if type(value) is Maybe else value
        child = self.child if value is MISSING else self.child.widened(value, region)
        return self if child is self.child else Optional(child, self.has_flag)

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        if self.has_flag:
            yield value.is_assigned if type(value) is Maybe else value is not MISSING
        yield from self.child.leaves(value.value if type(value) is Maybe else value, region)

    def build(self, leaves: Iterator[Any]) -> Any:
        return Maybe(next(leaves), self.child.build(leaves)) if self.has_flag else self.child.build(leaves)


@dataclasses.dataclass(frozen=True, eq=False)
class Nullable(Layout):
    """Numbers and arrays on some paths, and None on the others."""

    child: Layout

    def _widened(self, value: Any, region: Region) -> Layout:
        value = value.value if type(value) is OrNone else value
        child = self.child if value is None else self.child.widened(value, region)
        return self if child is self.child else Nullable(child)

    def leaves(self, value: Any, region: Region) -> Iterator[Any]:
        is_absent = value is None or value is MISSING
        yield value.has_value if type(value) is OrNone else not is_absent
        yield from self.child.leaves(
            MISSING if is_absent else value.value if type(value) is OrNone else value, region
        )

    def build(self, leaves: Iterator[Any]) -> Any:
        return OrNone(next(leaves), self.child.build(leaves))


def nullable(layout: Layout, value: Any, region: Region) -> Layout:
    """Return the layout that `layout` and `value` share, where one of the two is None."""
    if type(layout) is Fixed:
        layout = open_layout(value if layout.value is None else layout.value, region)
    child = layout.child if type(layout) is Nullable else layout
    if not is_all_data(child):
        raise Unmergeable("is None on one path, and neither a number nor an array on the other")
    return Nullable(child).widened(value, region)


def is_all_data(layout: Layout) -> bool:
    """Whether it is that of a number, an array or a tuple of those."""
    if isinstance(layout, Group):
        return (
            issubclass(layout.kind, tuple)
            and bool(layout.children)
            and all(map(is_all_data, layout.children.values()))
        )
    return isinstance(layout, Data)


def rebuilt(layout: Layout, value: Any, region: Region) -> list[Any]:
    """Return the mutable containers of `value` that the layout takes apart, and the tuples around them."""
    if type(layout) is Optional:
        return rebuilt(layout.child, value.value if type(value) is Maybe else value, region)
    if type(layout) is not Group or (parts := _parts(value, region)) is None:
        return []
    inner = [x for key, child in layout.children.items() for x in rebuilt(child, parts[key], region)]
    return [value, *inner] if inner or not issubclass(layout.kind, tuple) else []


def open_layout(value: Any, region: Region, by_reference: bool = False) -> Layout:
    """Return the layout in which every number and array of `value` may differ.

    With `by_reference`, an array from before the site stays itself, so that the site may write into it.
    """
    if by_reference and region.had_before(value):
        return Fixed(value)
    if is_data(value):
        return Data.of(value)
    if type(value) is Maybe:
        return Optional(open_layout(value.value, region, by_reference))
    if type(value) is OrNone:
        return Nullable(open_layout(value.value, region))
    parts = _parts(value, region)
    if parts is None:
        return Fixed(value)
    return Group.of(value, {key: open_layout(part, region, by_reference) for key, part in parts.items()})
