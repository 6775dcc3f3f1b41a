"""Inside an arm of `if x is None`, the variable is None or its value, and no longer either."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import CellType

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors.promotion import to_node
from ..state.spaces import CELL
from .jumps import OrNone
from .places import Surroundings


@contextlib.contextmanager
def narrowed(around: Surroundings, predicate: Node, is_true: bool) -> Iterator[None]:
    """A variable that the site assigns stays narrowed, so that `if x is None: x = 0` leaves a number."""
    cells = [x for x in around.snapshot if type(x) is CellType and type(CELL.get(x, None)) is OrNone]
    answers, passing = dict(_implied(predicate, is_true)) if cells else {}, []
    for cell in cells:
        either = cell.cell_contents
        if (has_value := answers.get(to_node(either.has_value))) is not None:
            cell.cell_contents = one = either.value if has_value else None
            passing += [] if any(cell is x for x in around.variables.values()) else [(cell, one, either)]
    yield
    for cell, one, either in passing:
        if CELL.get(cell, None) is one:
            cell.cell_contents = either


def _implied(test: Node, answer: bool) -> Iterator[tuple[Node, bool]]:
    """Yield the answers that follow from this one. `and` and `or` are branches with one constant arm."""
    yield test, answer
    if test.op is p.invert:
        yield from _implied(test.inputs[0], not answer)
        return
    if test.op is p.where:
        condition, *arms = test.inputs
    elif test.op is p.pick and (branch := test.inputs[0]).op is p.branch:
        condition = branch.inputs[0]
        arms = [branch.params[name].outputs[test.params["index"]] for name in ("body", "otherwise")]
    else:
        return
    for is_taken, arm, other in zip((True, False), arms, arms[::-1]):
        if other.scalar is not None and bool(other.scalar) != answer:
            yield from _implied(condition, is_taken)
            yield from _implied(arm, answer)
