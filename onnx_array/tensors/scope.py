"""The function, branch or loop body that is being recorded."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Literal, NoReturn

import numpy as np

from .. import settings
from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph.node import Node
from ..runtime.release import onnxruntime_release

_current: ContextVar[Scope | None] = ContextVar("onnx_array.scope", default=None)
current_scope = _current.get

_MOST_NESTED = 24  # protobuf reads about 32 graphs within each other, and lowering may add a few
_MOST_NESTED_BEFORE_1_29 = 12  # each level doubles the time that such an onnxruntime takes to load a model

MemoryLayout = Literal["C", "F"] | tuple[tuple[int, ...], tuple[int, ...]]
"""How an array lies in memory: its order if it is contiguous, and else its shape and strides."""


def most_nested() -> int:
    return _MOST_NESTED if onnxruntime_release() >= (1, 29) else _MOST_NESTED_BEFORE_1_29


@dataclasses.dataclass(eq=False, slots=True)
class Buffer:
    """The memory that a traced tensor and its views share."""

    node: Node
    scope: Scope | None
    first: Node | None
    """The node that decides the memory order NumPy would have chosen; None if that is C order."""
    version: int = 0
    """It grows with each write."""
    twins: dict[Buffer, Callable[[], NoReturn]] = dataclasses.field(default_factory=dict)
    """The buffers that may be the same memory in the plain function, each with what to call if it shows."""
    spoiled: Callable[[], NoReturn] | None = None
    """Set once a twin has been written, after which this one must not be read."""

    @property
    def is_input(self) -> bool:
        """Whether it began as an input of the graph, and so may be the caller's own memory."""
        return self.first is not None and self.first.op is p.parameter


class Scope:
    """While one is entered, array functions record instead of running.

    Tensors made in it may be used only until it ends. Only a `BodyScope` may write those from around it.
    """

    def __init__(self, *, nested: bool = False) -> None:
        parent = self.parent = current_scope() if nested else None
        self.root: Scope = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.is_open = False
        self.operations = 0
        self.is_too_deep = False
        self.is_exporting = False
        """Whether the graph will only be a portable model, so that no fused loop will run it."""
        self.specialise: Callable[[Node], np.ndarray | None] = lambda node: None
        """Gives the value of a node that only captured arrays decide, on which the trace then relies."""
        self.flag_of: Callable[[Buffer, str], bool] = lambda buffer, flag: True
        """Gives a flag of the caller's array, on which the trace then relies. A model's inputs have all."""
        self.argument_layouts: dict[Buffer, MemoryLayout] = {}
        self.layouts_relied_on: set[Buffer] = set()
        """The arguments that must have the same layout in every call that the trace serves."""
        self.relies_on_c_order = False
        """Whether the matrices that the function captures must be in C order too."""
        self.placeholders: dict[Node, Buffer] = parent.placeholders if parent else {}
        """The parameters that stand for outer buffers in loops."""
        self.first_values: dict[Node, Node] = parent.first_values if parent else {}
        """What each parameter of a loop's body holds in the first step."""

    def __enter__(self) -> Scope:
        # A body may be traced again after an error, at every level. So a limit once passed stops them all.
        self.root.is_too_deep |= self.depth > _MOST_NESTED_BEFORE_1_29 and self.depth > most_nested()
        if self.root.is_too_deep:
            raise located(TraceTooLong(f"branches and loops are nested more than {most_nested()} deep"))
        if self.depth:
            self.count_operation()
        self.is_open, self._token = True, _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.is_open = False
        _current.reset(self._token)

    def borrow(self, buffer: Buffer) -> None:
        """Prepare for a use of `buffer`, which was made in this scope or in one around it."""
        if buffer.scope is not self and self.parent is not None:
            self.parent.borrow(buffer)

    def pin(self, buffer: Buffer) -> None:
        """Note that the trace relies on what `buffer` held when the loops around this scope began."""
        if buffer.scope is not self and self.parent is not None:
            self.parent.pin(buffer)

    def may_write(self, buffer: Buffer) -> bool:
        return buffer.scope is self

    def count_operation(self) -> None:
        self.root.operations += 1
        if self.root.operations > (limit := settings.current().max_nodes):
            raise located(
                TraceTooLong(
                    f"tracing recorded more than {limit} operations. Most likely a Python loop could not "
                    "stay rolled: explain() says why, after a call with fewer steps. Otherwise, raise "
                    "ox.config.max_nodes"
                )
            )


@contextlib.contextmanager
def recording_in(scope: Scope | None) -> Iterator[None]:
    """Go on in an open scope, as another thread may. With None, array functions run."""
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


class TraceTooLong(TracingError):
    pass
