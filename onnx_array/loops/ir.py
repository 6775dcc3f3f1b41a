"""The buffer level: statements that read and write buffers in place, in the order in which they stand."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Failure, Location
from ..graph import primitives as p
from ..graph.node import Node, Primitive
from ..graph.shape_env import Condition
from ..graph.sizes import Shape, Size, Symbol
from .nest import address_of
from .schedule import Schedule

MOST_TINY_ELEMENTS = 16
"""An array of at most so many elements is moved element by element, and so can stay in registers."""


def is_tiny(size: Size) -> bool:
    return isinstance(size, int) and size <= MOST_TINY_ELEMENTS


@dataclasses.dataclass(eq=False)
class Buffer:
    """Elements in C order. `size` is their number when it is first allocated."""

    dtype: np.dtype
    size: Size
    argument: int | None = None
    """Its position among the kernel's inputs and outputs, if it is one."""
    constant: np.ndarray | None = None
    moves: bool = False
    """Whether it is ever resized or swapped, so that its address changes."""


@dataclasses.dataclass(eq=False)
class Scalar:
    """A number that one statement computes, for later ones in its block."""

    dtype: np.dtype


@dataclasses.dataclass(frozen=True)
class View:
    """The part of `buffer`, seen as an array of `shape`, whose first axes `index` fixes."""

    buffer: Buffer
    shape: Shape = ()
    index: tuple[Size, ...] = ()

    @classmethod
    def flat(cls, buffer: Buffer, position: Size) -> View:
        return cls(buffer, (buffer.size,), (position,))

    @property
    def address(self) -> Size:
        """The position of its first element."""
        return address_of((*self.index, *[0] * (len(self.shape) - len(self.index))), self.shape)


class Statement:
    def reads(self) -> Sequence[View]:
        return ()

    def writes(self) -> Sequence[View]:
        return ()

    def blocks(self) -> Sequence[Block]:
        return ()


@dataclasses.dataclass(eq=False)
class Block:
    statements: list[Statement] = dataclasses.field(default_factory=list)
    buffers: list[Buffer] = dataclasses.field(default_factory=list)
    """The buffers that are local to it."""

    def add(self, *statements: Statement) -> None:
        self.statements += statements

    def let(self, op: Primitive, dtype: np.dtype, /, *operands: Scalar, **params: Any) -> Scalar:
        self.add(Let(result := Scalar(dtype), op, operands, params))
        return result

    def constant(self, value: Any, dtype: np.dtype) -> Scalar:
        return self.let(p.constant, dtype, value=value)

    def load(self, element: View) -> Scalar:
        buffer, address = element.buffer, element.address
        if buffer.constant is not None and isinstance(address, int) and 0 <= address < buffer.constant.size:
            return self.constant(buffer.constant.flat[address], buffer.dtype)
        self.add(Load(result := Scalar(buffer.dtype), element))
        return result


def statements_in(*blocks: Block) -> Iterator[Statement]:
    """Yield every statement, each before those inside it."""
    for block in blocks:
        for statement in block.statements:
            yield statement
            yield from statements_in(*statement.blocks())


def buffers_in(*blocks: Block) -> list[Buffer]:
    """Return the buffers that belong to these blocks, or to blocks inside them."""
    inner = (block for statement in statements_in(*blocks) for block in statement.blocks())
    return [buffer for block in (*blocks, *inner) for buffer in block.buffers]


# Scalars


@dataclasses.dataclass(eq=False)
class Let(Statement):
    """`op` is element-wise, `constant` or `size`."""

    result: Scalar
    op: Primitive
    operands: tuple[Scalar, ...]
    params: Mapping[str, Any]


@dataclasses.dataclass(eq=False)
class Load(Statement):
    result: Scalar
    element: View

    def reads(self) -> Sequence[View]:
        return [self.element]


@dataclasses.dataclass(eq=False)
class Store(Statement):
    element: View
    value: Scalar

    def writes(self) -> Sequence[View]:
        return [self.element]


@dataclasses.dataclass(eq=False)
class Define(Statement):
    """Give a symbol its value, so that sizes and indices can use it."""

    symbol: Symbol
    value: Scalar


@dataclasses.dataclass(eq=False)
class Check(Statement):
    """Fail the run unless a bool, or a condition on sizes, holds."""

    holds: Scalar | Condition
    failure: Failure


# Arrays


@dataclasses.dataclass(eq=False)
class Alloc(Statement):
    """Make room for an array of `shape`. The buffer's elements are lost, unless it `keeps` them."""

    buffer: Buffer
    shape: Shape
    source: Location | None
    keeps: bool = False

    def writes(self) -> Sequence[View]:
        return [View(self.buffer)]


@dataclasses.dataclass(eq=False)
class Swap(Statement):
    """Let two buffers trade their memory."""

    first: Buffer
    second: Buffer

    def writes(self) -> Sequence[View]:
        return [View(self.first), View(self.second)]


@dataclasses.dataclass(eq=False)
class Copy(Statement):
    target: View
    source: Buffer
    count: Size

    def reads(self) -> Sequence[View]:
        return [View(self.source)]

    def writes(self) -> Sequence[View]:
        return [self.target]


@dataclasses.dataclass(eq=False)
class Nest(Statement):
    """A fused stage, which is skipped if it has no `elements` to write."""

    schedule: Schedule
    elements: Size
    sources: Mapping[Node, Buffer]
    targets: Mapping[Node, Buffer]
    read: Sequence[View]
    written: Sequence[View]
    counters: Sequence[Symbol]
    """The symbols over which the indices of those views range."""

    def reads(self) -> Sequence[View]:
        return self.read

    def writes(self) -> Sequence[View]:
        return self.written


@dataclasses.dataclass(eq=False)
class Call(Statement):
    """Run a node that has code of its own, such as a library's routine."""

    node: Node
    operands: Sequence[Buffer]
    results: Sequence[Buffer]

    def reads(self) -> Sequence[View]:
        return list(map(View, self.operands))

    def writes(self) -> Sequence[View]:
        return list(map(View, self.results))


# Control


@dataclasses.dataclass(eq=False)
class If(Statement):
    condition: Scalar
    body: Block
    otherwise: Block

    def blocks(self) -> Sequence[Block]:
        return self.body, self.otherwise


@dataclasses.dataclass(eq=False)
class While(Statement):
    """Run `body` for as long as the bool at `flag` is true."""

    flag: View
    body: Block
    source: Location | None

    def reads(self) -> Sequence[View]:
        return [self.flag]

    def blocks(self) -> Sequence[Block]:
        return [self.body]


@dataclasses.dataclass(eq=False)
class For(Statement):
    """Run `body` for each `counter` from 0 to `count - 1`, and first `prologue`, if there is any step."""

    counter: Symbol
    count: Size
    body: Block
    source: Location | None
    is_written_by_user: bool = True
    prologue: Block = dataclasses.field(default_factory=Block)
    lanes: int = 1
    is_threaded: bool = False
    why_no_lanes: str = ""
    why_no_threads: str = ""

    def blocks(self) -> Sequence[Block]:
        return self.prologue, self.body


def symbols_in(*blocks: Block) -> list[Symbol]:
    """Return the symbols that get their values inside these blocks, each after those that limit it."""
    found: list[Symbol] = []
    for statement in statements_in(*blocks):
        match statement:
            case Define(symbol=symbol) | For(counter=symbol):
                found.append(symbol)
            case Nest(counters=counters):
                found += counters
    return found


def register_buffers(block: Block) -> set[Buffer]:
    """Return the buffers that need no memory, as each access names an element that is known in advance."""
    found = {buffer for buffer in buffers_in(block) if is_tiny(buffer.size) and not buffer.moves}
    for statement in statements_in(block):
        for view in () if isinstance(statement, Alloc) else (*statement.reads(), *statement.writes()):
            is_element = isinstance(statement, Load | Store | While) and view.buffer in found
            if not (is_element and view.address in range(view.buffer.size)):  # type: ignore[arg-type]
                found.discard(view.buffer)
    return {buffer for buffer in found if buffer.argument is None}
