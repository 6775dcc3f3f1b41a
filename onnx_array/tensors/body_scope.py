"""How the body of a branch or a loop uses the buffers around it.

When a loop first touches such a buffer, a new parameter takes the place of its node. If the body then writes
the buffer, that parameter is part of the loop's state; if not, it is captured. So one trace is enough.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ..graph.node import BOOL, Node, parameter
from .scope import Buffer, Scope


@dataclasses.dataclass
class Loan:
    outer: Node
    """What the buffer holds before the branch or the loop."""
    given: Node
    """What the body finds in it."""
    final: Node
    """What the body leaves in it."""
    is_pinned: bool
    """Whether the trace used the value of `outer`, which is wrong in later steps if the body writes it."""

    @property
    def is_written(self) -> bool:
        return self.final is not self.given


class BodyScope(Scope):
    """A body that `repeats` is a loop's. `carried` are buffers that an earlier trace found written."""

    def __init__(self, *, repeats: bool, carried: Collection[Buffer] = ()) -> None:
        super().__init__(nested=True)
        self._repeats, self._carried = repeats, carried
        self.loans: dict[Buffer, Loan] = {}

    def __exit__(self, *exception: object) -> None:
        for buffer, loan in self.loans.items():
            loan.final, buffer.node = buffer.node, loan.outer
        super().__exit__(*exception)

    def borrow(self, buffer: Buffer) -> None:
        if buffer.scope is self or buffer in self.loans:
            return
        super().borrow(buffer)
        outer = buffer.node
        if buffer in self._carried:
            buffer.node = parameter(*outer.type)
            buffer.version += 1
        elif self._repeats and not _is_better_seen(outer):
            buffer.node = parameter(*outer.type)
            self.placeholders[buffer.node] = buffer
        if buffer.node is not outer:
            self.first_values[buffer.node] = outer
        self.loans[buffer] = Loan(outer, buffer.node, buffer.node, self._repeats and buffer.node is outer)

    def pin(self, buffer: Buffer) -> None:
        if buffer in self.loans and self._repeats and buffer not in self._carried:
            self.loans[buffer].is_pinned = True
        super().pin(buffer)

    def may_write(self, buffer: Buffer) -> bool:
        return buffer.scope is self or (self.parent is not None and self.parent.may_write(buffer))

    def written(self) -> dict[Buffer, Loan]:
        return {buffer: loan for buffer, loan in self.loans.items() if loan.is_written}


def _is_better_seen(node: Node) -> bool:
    """Whether a body should see the node itself, so that a table folds or a mask's uses share a size."""
    is_table = node.value is not None and node.value.size and (node.value != node.value.flat[0]).any()
    return bool(is_table) or node.dtype == BOOL or not node.ndim
