"""How each primitive runs on a batch. The element-wise ones need no rule."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import Node
from ..graph.primitives.derivatives import custom_derivative, differentiated_as, variable
from ..graph.sizes import Size
from .batching import BATCHING, SHARED_RESULTS, Value, aligned, batched, batched_outputs
from .bodies import Loop, Step, arms_of, record_branch
from .rewriting import inline

_ON_STACKS = frozenset(["cholesky", "det", "eig", "eigh", "qr", "slogdet", "solve", "svd"])


def _all_stacked(count: Size, operands: Sequence[Value]) -> list[Node]:
    return [x.stacked(count) for x in operands]


@BATCHING.register(variable, differentiated_as)
def _marker(node: Node, count: Size, *operands: Value) -> Node:
    return node.op(*_all_stacked(count, operands))


@BATCHING.register(p.check)
def _check(node: Node, count: Size, x: Value, ok: Value) -> Node:
    return node.rebuild([x.stacked(count), aligned(ok, node.ndim)])


@BATCHING.register(p.reshape, p.broadcast)
def _to_shape(node: Node, count: Size, x: Value) -> Node:
    return node.op(x.node if node.op is p.reshape else aligned(x, node.ndim), (count, *node.shape))


@BATCHING.register(p.transpose)
def _transpose(node: Node, count: Size, x: Value) -> Node:
    return p.transpose(x.node, (0, *(axis + 1 for axis in node.params["axes"])))


@BATCHING.register(p.slice_, p.update)
def _by_starts(node: Node, count: Size, *operands: Value) -> Node:
    ahead = {"starts": 0, "steps": 1, "shape": count}
    return node.op(*_all_stacked(count, operands), **{k: (ahead[k], *v) for k, v in node.params.items()})


@BATCHING.register(p.concat, p.take_along, p.scatter, p.arg_reduce, p.cumulative, p.argsort, p.top)
def _along_an_axis(node: Node, count: Size, *operands: Value) -> Node:
    return node.rebuild(_all_stacked(count, operands), axis=node.params["axis"] + 1)


@BATCHING.register(p.reduce)
def _reduce(node: Node, count: Size, x: Value) -> Node:
    return node.rebuild([x.node], axes=tuple(axis + 1 for axis in node.params["axes"]))


@BATCHING.register(p.take)
def _take(node: Node, count: Size, x: Value, indices: Value) -> Node:
    axis = node.params["axis"]
    if not indices.is_batched:
        return p.take(x.node, indices.node, axis + 1)
    if not x.is_batched:
        return p.move_axis(p.take(x.node, indices.node, axis), axis, 0)
    each = node.inputs[1].size
    places = p.reshape(indices.node, (count, *p.replaced([1] * node.inputs[0].ndim, axis, each)))
    chosen = p.take_along(x.node, p.broadcast(places, p.replaced(x.node.shape, axis + 1, each)), axis + 1)
    return p.reshape(chosen, (count, *node.shape))


@BATCHING.register(p.matmul)
def _matmul(node: Node, count: Size, a: Value, b: Value) -> Node:
    """Where the examples share a matrix, one large product is much faster than many small ones."""
    left, right = node.inputs
    if not b.is_batched and right.ndim == 2:
        rows = p.reshape(a.node, (count * sizes.product(left.shape[:-1]), left.shape[-1]))
        return p.reshape(p.matmul(rows, b.node), (count, *node.shape))
    if not a.is_batched and left.ndim == right.ndim == 2 and right.shape[1] == 1:
        product = p.matmul(p.reshape(b.node, (count, right.shape[0])), p.transpose(a.node, (1, 0)))
        return p.reshape(product, (count, *node.shape))
    return p.matmul(aligned(a, node.ndim), aligned(b, node.ndim))


def _merged(x: Node) -> Node:
    return p.reshape(x, (x.shape[0] * x.shape[1], *x.shape[2:]))


@BATCHING.register(p.dft)
def _dft(node: Node, count: Size, x: Value) -> Node:
    return p.reshape(p.dft(_merged(x.node)), x.node.shape)


@BATCHING.register(p.routine)
def _routine(node: Node, count: Size, *operands: Value) -> Any:
    algorithm, options = node.params["algorithm"], dict(node.params["options"])
    if algorithm.is_optional and "axis" in options:
        along = tuple((options | {"axis": options["axis"] + 1}).items())
        types = [(dtype, (count, *shape)) for dtype, shape in node.types]
        return [
            Value(y, True)
            for y in p.picks(node.rebuild(_all_stacked(count, operands), types=types, options=along))
        ]
    if algorithm.name not in _ON_STACKS:
        return NotImplemented
    types = [(dtype, (count * shape[0], *shape[1:])) for dtype, shape in node.types]
    results = p.picks(node.rebuild(map(_merged, _all_stacked(count, operands)), types=types))
    return [Value(p.reshape(y, (count, *shape)), True) for y, (_, shape) in zip(results, node.types)]


@BATCHING.register(custom_derivative)
def _custom_derivative(node: Node, count: Size, *operands: Value) -> list[Value]:
    def pull_back(arguments: Sequence[Node], cotangents: Sequence[Node]) -> list[Node]:
        def of_one(*nodes: Node) -> Sequence[Node]:
            return node.params["pull_back"](nodes[: len(arguments)], nodes[len(arguments) :])

        present = cotangents[0].shape[0]
        return _all_stacked(
            present, batched(of_one, present, [Value(x, True) for x in (*arguments, *cotangents)])
        )

    return [Value(y, True) for y in p.picks(node.rebuild(_all_stacked(count, operands), pull_back=pull_back))]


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
        return batched(lambda *xs: inline(arms_of(node)[side], xs), count, captured)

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
