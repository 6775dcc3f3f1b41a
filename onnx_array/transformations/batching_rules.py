"""How loops, branches, routines and marks run on a batch. `graph/batching.py` has the other primitives."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..graph import primitives as p
from ..graph.batching import BATCHING, Value, aligned, all_stacked, merged
from ..graph.graph import Graph
from ..graph.node import Node
from ..graph.primitives.derivatives import custom_derivative, differentiated_as, variable
from ..graph.sizes import Size
from .batching import SHARED_RESULTS, batched, batched_outputs
from .bodies import Loop, Step, arms_of, brought_inside, record_branch
from .rewriting import inline

_ON_STACKS = frozenset(["cholesky", "det", "eig", "eigh", "qr", "slogdet", "solve", "svd"])


@BATCHING.register(variable, differentiated_as)
def _marker(node: Node, count: Size, *operands: Value) -> Node:
    return node.op(*all_stacked(count, operands))


@BATCHING.register(p.routine)
def _routine(node: Node, count: Size, *operands: Value) -> Any:
    algorithm, options = node.params["algorithm"], dict(node.params["options"])
    if algorithm.is_optional and "axis" in options:
        along = tuple((options | {"axis": options["axis"] + 1}).items())
        types = [(dtype, (count, *shape)) for dtype, shape in node.types]
        return [
            Value(y, True)
            for y in p.picks(node.rebuild(all_stacked(count, operands), types=types, options=along))
        ]
    if algorithm.name not in _ON_STACKS:
        return NotImplemented
    types = [(dtype, (count * shape[0], *shape[1:])) for dtype, shape in node.types]
    results = p.picks(node.rebuild(map(merged, all_stacked(count, operands)), types=types))
    return [Value(p.reshape(y, (count, *shape)), True) for y, (_, shape) in zip(results, node.types)]


@BATCHING.register(custom_derivative)
def _custom_derivative(node: Node, count: Size, *operands: Value) -> list[Value]:
    def pull_back(arguments: Sequence[Node], cotangents: Sequence[Node]) -> list[Node]:
        def of_one(*nodes: Node) -> Sequence[Node]:
            return node.params["pull_back"](nodes[: len(arguments)], nodes[len(arguments) :])

        present = cotangents[0].shape[0]
        return all_stacked(
            present, batched(of_one, present, [Value(x, True) for x in (*arguments, *cotangents)])
        )

    return [Value(y, True) for y in p.picks(node.rebuild(all_stacked(count, operands), pull_back=pull_back))]


def _flags_in_loop(node: Node, are_batched: Sequence[bool]) -> list[bool] | None:
    """Tell which results of a loop are batched. None means that the examples cannot keep in step."""
    loop = Loop(node)
    is_counted = loop.count is not None
    flags = list(are_batched[not is_counted :])
    while (outputs := batched_outputs(loop.body, [False] * is_counted + flags)) is not None:
        state = [before or after for before, after in zip(flags[: loop.carried], outputs)]
        if state == flags[: loop.carried]:
            if is_counted:
                return state + outputs[loop.carried :]
            return None if are_batched[0] or outputs[-1] else state
        flags[: loop.carried] = state
    return None


def _flags_in_branch(node: Node, are_batched: Sequence[bool]) -> list[bool] | None:
    first, second = (batched_outputs(arm, are_batched[1:]) for arm in arms_of(node))
    return (
        None if are_batched[0] or first is None or second is None else [a or b for a, b in zip(first, second)]
    )


def _flags(node: Node, are_batched: Sequence[bool]) -> list[bool] | None:
    flags = (_flags_in_branch if node.op is p.branch else _flags_in_loop)(node, are_batched)
    return None if flags is None or any(flags[length] for *_, length in node.params["varying"]) else flags


@SHARED_RESULTS.register(p.scan, p.loop, p.branch)
def _shared(node: Node, are_batched: Sequence[bool]) -> Collection[int]:
    return {at for at, flag in enumerate(_flags(node, are_batched) or ()) if not flag}


def _as_flagged(values: Sequence[Value], flags: Sequence[bool], count: Size) -> list[Node]:
    return [x.stacked(count) if flag else x.node for x, flag in zip(values, flags)]


def _shifted(node: Node, flags: Sequence[bool]) -> list[p.Varying]:
    return [p.Varying(at, axis + flags[at], length) for at, axis, length in node.params["varying"]]


@BATCHING.register(p.scan, p.loop)
def _loop(node: Node, count: Size, *operands: Value) -> Any:
    if (flags := _flags(node, [x.is_batched for x in operands])) is None:
        return NotImplemented
    loop = Loop(node)
    if loop.count is None:
        loop.first, operands = operands[0].node, operands[1:]

    def step(index: Node, state: Sequence[Node]) -> Step:
        given = [*map(Value, state, flags), *operands[loop.carried :]]
        outputs = batched(lambda *xs: loop.run(index, xs), count, given)
        return loop.step_from(_as_flagged(outputs, [*flags, False], count))

    results = loop.repeat(step, _as_flagged(operands[: loop.carried], flags, count), _shifted(node, flags))
    return [
        Value(p.move_axis(y, 1, 0) if flag and at >= loop.carried else y, flag)
        for at, (y, flag) in enumerate(zip(results, flags))
    ]


@BATCHING.register(p.branch)
def _branch(node: Node, count: Size, predicate: Value, *captured: Value) -> Any:
    def arm(side: int) -> list[Value]:
        return batched(lambda *xs: inline(arms_of(node)[side], brought_inside(xs)), count, captured)

    if (flags := _flags(node, [x.is_batched for x in (predicate, *captured)])) is not None:
        results = record_branch(
            predicate.node, lambda side: _as_flagged(arm(side), flags, count), _shifted(node, flags)
        )
        return list(map(Value, results, flags))
    if node.params["varying"] or not all(map(_is_harmless, arms_of(node))):
        return NotImplemented
    return [
        Value(p.where(aligned(predicate, len(shape)), a.stacked(count), b.stacked(count)), True)
        for a, b, (_, shape) in zip(arm(0), arm(1), node.types)
    ]


def _is_harmless(arm: Graph) -> bool:
    """Whether an arm may run for the examples that do not take it."""
    return not arm.assumptions and not arm.definitions and not any(node.op.can_fail for node in arm.nodes)
