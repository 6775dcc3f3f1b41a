"""Recording a branch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...graph import primitives as p
from ...graph.bodies import Draft, close
from ...graph.node import walk
from ...tensors.body_scope import BodyScope
from .values import Kind, Values, is_same_length, merged, predicate_of

_FEW_NODES = 24


class _Arm:
    values: Values

    def __init__(self, function: Callable[[], Any], draft: Draft) -> None:
        self.draft, self.scope = draft, BodyScope(repeats=False)
        with draft.recording(), self.scope:
            self.result = function()


def record_branch(
    condition: Any,
    if_true: Callable[[], Any],
    if_false: Callable[[], Any],
    paired: Callable[[Any, Any], tuple[Any, Any]] | None = None,
) -> Any:
    """Return `if_true()` if the scalar `condition` holds when the graph runs, and else `if_false()`.

    `paired` is given both results once both arms have ended, and returns the values to choose between.
    """
    predicate = predicate_of(condition)
    wrap = (lambda arm: arm) if paired else (lambda arm: lambda: Values(arm()))
    first = _Arm(wrap(if_true), Draft())
    second = _Arm(wrap(if_false), Draft(first.draft.start))
    returned = first.result, second.result
    first.values, second.values = map(Values, paired(*returned)) if paired else returned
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
    if not (written or varying) and _is_trivial(first.draft) and _is_trivial(second.draft):
        chosen = (p.where(predicate, *pair) for pair in zip(first.draft.outputs, second.draft.outputs))
        return first.values.holding(list(chosen), kinds)
    (body, otherwise), captured = close(first.draft, second.draft)
    lengths = tuple(p.Varying(*axis, at) for at, axis in enumerate(varying, len(kinds) + len(written)))
    results = p.picks(p.branch(predicate, *captured, body=body, otherwise=otherwise, varying=lengths))
    for buffer, node in zip(written, results[len(kinds) :]):
        buffer.node = p.relabelled(node, buffer.node.shape)
    return first.values.holding(results, kinds)


def _is_trivial(arm: Draft) -> bool:
    """Whether an arm only tests and passes on scalars, so that it may as well run always.

    It may compute no float that it gives, as the derivative of one that is not taken could be NaN.
    """
    own = [
        x
        for x in walk(arm.outputs, lambda x: x.inputs if x.serial > arm.start else ())
        if x.serial > arm.start
    ]
    if arm.assumptions or len(own) > _FEW_NODES or any(y.ndim for y in arm.outputs):
        return False
    if any(y.dtype.kind in "fc" and y in own and y.op is not p.constant for y in arm.outputs):
        return False
    return all(
        not x.op.can_fail and (x.op.is_elementwise or not x.inputs) and not x.ndim and not arm.own(x.symbols)
        for x in own
    )


def _varying_axes(first: _Arm, second: _Arm) -> list[tuple[int, int]]:
    return [
        (index, axis)
        for index, shapes in enumerate(zip(first.values.shapes, second.values.shapes))
        for axis, pair in enumerate(zip(*shapes))
        if first.draft.decides(pair) or not is_same_length(*pair)
    ]
