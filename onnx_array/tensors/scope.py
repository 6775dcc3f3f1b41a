"""The function, branch or loop body that is being recorded."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np

from .. import settings
from ..errors import TracingError, located
from ..graph.node import Node

_current: ContextVar[Scope | None] = ContextVar("onnx_array.scope", default=None)
current_scope = _current.get

MOST_NESTED = 24  # protobuf reads about 32 graphs within each other, and lowering may add a few


class Scope:
    """While one is entered, array functions record instead of running.

    Tensors made in it may be written only in it, and read only until it ends.
    """

    def __init__(self, *, nested: bool = False) -> None:
        parent = current_scope() if nested else None
        self.root: Scope = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.is_open = False
        self.operations = 0
        self.is_too_deep = False
        self.is_exporting = False
        """Whether the graph will only be a portable model, so that no fused loop will run it."""
        self.specialise: Callable[[Node], np.ndarray | None] = lambda node: None
        """Gives the value of a node that only captured arrays decide, on which the trace then relies."""
        self.relies_on_c_order = False
        """Whether a write through a reshaped view is right only for C-contiguous arguments."""

    def __enter__(self) -> Scope:
        # A body may be traced again after an error, at every level. So a limit once passed stops them all.
        self.root.is_too_deep |= self.depth > MOST_NESTED
        if self.root.is_too_deep:
            raise located(TraceTooLong(f"branches and loops are nested more than {MOST_NESTED} deep"))
        if self.depth:
            self.count_operation()
        self.is_open, self._token = True, _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.is_open = False
        _current.reset(self._token)

    def count_operation(self) -> None:
        self.root.operations += 1
        if self.root.operations > (limit := settings.current().max_nodes):
            raise located(
                TraceTooLong(
                    f"tracing recorded more than {limit} operations. A Python loop is unrolled: write it "
                    "with ox.fori_loop, ox.scan or ox.while_loop, or raise ox.config.max_nodes"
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
