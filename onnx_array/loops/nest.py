"""A loop nest: scalar values, each computed in the outermost loop in which all that it needs is known."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node, Primitive, walk
from ..graph.sizes import Size, Symbol

Predicate = frozenset[Size]
"""Expressions that are all at least 0 wherever an access is real. Elsewhere it must not touch memory."""

ALWAYS: Predicate = frozenset()
OUTPUT_LEVEL = math.inf


class Counter(Symbol):
    """The variable of a loop."""

    def __init__(self, loop: Loop) -> None:
        super().__init__(f"i{loop.depth}", 0, max(sizes.bounds(loop.extent)[1] - 1, 1))
        self.loop = loop


class Loop:
    """Sibling loops run in the order of their levels; one of a lower level never needs one of a higher."""

    def __init__(self, parent: Loop | None, extent: Size, level: float) -> None:
        self.parent, self.extent, self.level = parent, extent, level
        self.depth: int = parent.depth + 1 if parent else 0
        self.counter = Counter(self)
        self.children: list[Loop] = []
        self.values: list[Value] = []
        self.reductions: list[Value] = []
        """The reductions that run over this loop, and perhaps over others."""
        self.stores: list[Store] = []
        self.lanes = 1
        self.is_tile = False
        self.is_sequential = False
        """Whether each iteration needs the one before, so that it can have neither lanes nor threads."""

    def child(self, extent: Size, level: float) -> Loop:
        """Return the inner loop of this extent and level, which independent reductions share."""
        for loop in self.children:
            if (loop.extent, loop.level) == (extent, level):
                return loop
        self.children.append(Loop(self, extent, level))
        return self.children[-1]

    def path(self) -> Iterator[Loop]:
        """Yield this loop and those around it, but for the root, which runs once."""
        loop: Loop = self
        while loop.parent is not None:
            yield loop
            loop = loop.parent

    def subtree(self) -> Iterator[Loop]:
        yield self
        for child in self.children:
            yield from child.subtree()


class Op(enum.Enum):
    """How a value comes about, if not by an element-wise primitive."""

    REQUESTED = enum.auto()
    """That is not decided yet."""
    SAME = enum.auto()
    """It is its operand."""
    CONSTANT = enum.auto()
    """It is `params["value"]`."""
    INDEX = enum.auto()
    """It is the int64 `address`."""
    INSIDE = enum.auto()
    """It tells whether `predicate` holds."""
    LOAD = enum.auto()
    """It is the element of `node` at `address`."""
    GATHER = enum.auto()
    """It is the element of `params["source"]` at `address` plus its operand times `params["stride"]`."""
    REDUCE = enum.auto()
    """It is its operand, combined over `params["loops"]`."""
    RUNNING = enum.auto()
    """It is its operand, combined with those of the earlier iterations of the innermost loop."""
    RECALL = enum.auto()
    """It is `params["source"]`, which an earlier loop kept, at the counter of `params["loop"]`."""


@dataclasses.dataclass(eq=False, slots=True)
class Value:
    """One element of a node."""

    op: Op | Primitive
    dtype: np.dtype
    node: Node | None = None
    index: tuple[Size, ...] = ()
    predicate: Predicate = ALWAYS
    operands: list[Value] = dataclasses.field(default_factory=list)
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    address: Size = 0
    level: float = 0
    """The level of the last reduction that it needs."""
    kept_along: Loop | None = None
    """The loop over which a later `recall` wants this value kept."""

    def expressions(self) -> list[Size]:
        return [self.address, *self.predicate]


@dataclasses.dataclass(eq=False)
class Store:
    node: Node
    value: Value
    address: Size


class LoopNest:
    """Loops over the elements of its outputs, the innermost of which is `body`, with reductions inside."""

    def __init__(self, extents: Iterable[Size]) -> None:
        self.root = self.body = Loop(None, 1, 0)
        for extent in extents:
            self.body = self.body.child(extent, OUTPUT_LEVEL)


def must_stay_in_order(combine: Primitive, dtype: np.dtype) -> bool:
    """A float product overflows or not according to its order, and NumPy's is sequential."""
    return combine is p.multiply and dtype.kind == "f"


def all_values(roots: Iterable[Value]) -> list[Value]:
    """Return the roots and all that they need, each value after its needs."""
    return walk(roots, lambda value: [value.params["source"]] if value.op is Op.RECALL else value.operands)


def loops_in(expressions: Iterable[Size]) -> set[Loop]:
    return {symbol.loop for symbol in sizes.symbols_of(expressions) if isinstance(symbol, Counter)}


def innermost(loops: Iterable[Loop], root: Loop) -> Loop:
    return max(loops, key=lambda loop: loop.depth, default=root)


def address_of(index: Iterable[Size], shape: sizes.Shape) -> Size:
    address: Size = 0
    for position, length in zip(index, shape):
        address = address * length + position
    return address
