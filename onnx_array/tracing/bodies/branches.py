"""Recording a branch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...graph import primitives as p
from ...graph.bodies import Draft, close
from ...tensors.body_scope import BodyScope
from .values import Kind, Values, is_same_length, merged, predicate_of


class _Arm:
    def __init__(self, function: Callable[[], Any], draft: Draft) -> None:
        self.draft, self.scope = draft, BodyScope(repeats=False)
        with draft.recording(), self.scope:
            self.values = Values(function())


def record_branch(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Return `if_true()` if the scalar `condition` holds when the graph runs, and else `if_false()`."""
    predicate = predicate_of(condition)
    first = _Arm(if_true, Draft())
    second = _Arm(if_false, Draft(first.draft.start))
    first.values.require_structure_of(second.values, p.BRANCHES)
    kinds = list(map(Kind.joined, first.values.kinds, second.values.kinds))
    written = first.scope.written() | second.scope.written()
    varying = _varying_axes(first, second)
    for arm in (first, second):
        with arm.draft.recording():
            results = arm.values.nodes(kinds)
            if arm is second:
                results = [
                    merged(y, model.type, [axis for at, axis in varying if at == index], p.BRANCHES)
                    for index, (y, model) in enumerate(zip(results, first.draft.outputs))
                ]
        arm.draft.outputs = [
            *results,
            *(
                arm.scope.loans[buffer].final if buffer in arm.scope.loans else buffer.node
                for buffer in written
            ),
            *(p.size(results[index].shape[axis]) for index, axis in varying),
        ]
    (body, otherwise), captured = close(first.draft, second.draft)
    lengths = tuple(p.Varying(*axis, at) for at, axis in enumerate(varying, len(kinds) + len(written)))
    results = p.picks(p.branch(predicate, *captured, body=body, otherwise=otherwise, varying=lengths))
    for buffer, node in zip(written, results[len(kinds) :]):
        buffer.node = p.relabelled(node, buffer.node.shape)
    return first.values.holding(results, kinds)


def _varying_axes(first: _Arm, second: _Arm) -> list[tuple[int, int]]:
    return [
        (index, axis)
        for index, shapes in enumerate(zip(first.values.shapes, second.values.shapes))
        for axis, pair in enumerate(zip(*shapes))
        if first.draft.decides(pair) or not is_same_length(*pair)
    ]
