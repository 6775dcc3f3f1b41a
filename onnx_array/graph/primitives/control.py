"""Branches, loops and routines: the primitives with several results, each read by `pick`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...errors import Failure, located
from .. import shape_env, sizes
from ..graph import Graph
from ..node import (
    INT64,
    ArrayType,
    Node,
    Primitive,
    TupleNode,
    make,
    make_tuple,
    parameter,
    primitive,
    standing_for,
    walk,
)
from ..shape_env import Assumption
from ..sizes import Symbol, next_serial, to_size
from .elementwise import add, check, minimum
from .indexing import take
from .layout import full, move_axis, reshape
from .reductions import identity, reduce_all

Body = Callable[..., Sequence[Node]]


@dataclasses.dataclass(frozen=True)
class Routine:
    """An algorithm that has both a portable form and a faster one for this process."""

    name: str
    portable: Callable[..., Sequence[Node]]
    """Builds the results from primitives, as `portable(*inputs, **options)`."""
    native: Callable[..., None]
    """Fills NumPy arrays, as `native(inputs, results, **options)`. It raises to fail the run."""


@primitive(kinds="", can_fail=False)
def pick(results: Node, index: int) -> Node:
    return make(pick, (results,), *results.types[index], index=index)


def picks(results: Node) -> list[Node]:
    return [pick(results, index) for index in range(len(results.types))]


@primitive(kinds="", can_fail=True)
def branch(predicate: Node, *captured: Node, body: Graph, otherwise: Graph) -> Node:
    """The outputs of `body` or of `otherwise`, which both take `captured`."""
    return make_tuple(
        branch, (predicate, *captured), (y.type for y in body.outputs), body=body, otherwise=otherwise
    )


@primitive(kinds="", can_fail=True, is_loop=True)
def loop(first: Node, *operands: Node, body: Graph, carried: int) -> Node:
    """Run `body` on the first `carried` operands and the captured rest, for as long as it says to go on.

    The body returns the next state and then that answer; `first` is the answer for the initial state.
    """
    types = (y.type for y in body.outputs[:carried])
    return make_tuple(loop, (first, *operands), types, body=body, carried=carried)


@primitive(kinds="", can_fail=True, is_loop=True)
def scan(*operands: Node, body: Graph, carried: int, length: Any) -> Node:
    """Run `body(step, *state, *captured)` `length` times; its outputs after the state are stacked."""
    length = to_size(length)
    state = (y.type for y in body.outputs[:carried])
    stacked = (ArrayType(y.dtype, (length, *y.shape)) for y in body.outputs[carried:])
    return make_tuple(scan, operands, (*state, *stacked), body=body, carried=carried, length=length)


@primitive(kinds="", can_fail=True)
def routine(
    *operands: Node, algorithm: Routine, types: Iterable[ArrayType], options: tuple[tuple[str, Any], ...] = ()
) -> Node:
    types = tuple(ArrayType(dtype, tuple(map(to_size, shape))) for dtype, shape in types)
    return make_tuple(routine, operands, types, algorithm=algorithm, types=types, options=options)


@dataclasses.dataclass
class _Traced:
    parameters: list[Node]
    outputs: list[Node]
    assumptions: list[Assumption]


def _trace(body: Body, types: Iterable[ArrayType]) -> _Traced:
    """Record `body`, keeping what it assumes apart: that need not hold unless the body runs."""
    parameters = [parameter(*type_) for type_ in types]
    known = shape_env.current() or shape_env.ShapeEnv()
    before, sizes_before = dict(known.assumptions), dict(known.data_sizes)
    try:
        outputs = list(body(*parameters))
        return _Traced(
            parameters, outputs, [item for item in known.assumptions.items() if item[0] not in before]
        )
    finally:
        known.assumptions = before
        known.data_sizes = {
            count: symbol for count, symbol in known.data_sizes.items() if count in sizes_before
        }


def _close(bodies: Sequence[_Traced], start: int) -> tuple[list[Graph], list[Node]]:
    """Turn the nodes that the bodies read from before `start` into parameters, and return those nodes too."""

    def own(symbols: Iterable[Symbol]) -> list[Symbol]:
        return [s for s in sizes.in_order(symbols) if s.origin is not None and s.serial > start]

    def is_earlier(node: Node) -> bool:
        # A tuple is no parameter, so a body that is the first to read one of its results computes it again.
        return node.serial < start and not isinstance(node, TupleNode)

    def needs(node: Node) -> list[Node]:
        return [] if is_earlier(node) else [*node.inputs, *(s.origin for s in own(node.symbols))]

    def is_outer(node: Node) -> bool:
        return is_earlier(node) and bool(node.inputs or node.op is parameter)

    orders = []
    for body in bodies:
        if own(sizes.symbols_of(size for output in body.outputs for size in output.shape)):
            raise located(
                TypeError("a size that depends on values cannot leave a branch or a loop; pad the result")
            )
        assumed = own(sizes.symbols_of(condition.size for condition, _ in body.assumptions))
        orders.append((walk([*(s.origin for s in assumed), *body.outputs], needs), assumed))
    captured = list(dict.fromkeys(node for order, _ in orders for node in order if is_outer(node)))
    graphs = []
    for body, (order, assumed) in zip(bodies, orders):
        new = {node: parameter(*node.type) for node in captured}
        parameters = (*body.parameters, *new.values())
        for node in order:
            if node not in new:
                with standing_for(node), shape_env.recording(None):  # or the caller would assume it all too
                    new[node] = node.rebuild(new[operand] for operand in node.inputs)
        defined = [*assumed, *(s for node in order if node.serial >= start for s in own(node.symbols))]
        definitions = {symbol: new[symbol.origin] for symbol in defined}
        graphs.append(
            Graph(parameters, tuple(new[y] for y in body.outputs), definitions, tuple(body.assumptions))
        )
    return graphs, captured


def _conform(values: Sequence[Node], models: Sequence[Node], what: str) -> list[Node]:
    """Require `values` to have the dtypes and shapes of `models`."""
    if len(values) != len(models):
        raise located(TypeError(f"{what} differ in number: {len(models)} and {len(values)}"))
    for value, model in zip(values, models):
        message = f"{what} differ: " + " and ".join(
            f"{x.dtype}{shape_env.describe(x.shape)}" for x in (model, value)
        )
        if value.dtype != model.dtype or value.ndim != model.ndim:
            raise located(TypeError(message))
        for a, b in zip(value.shape, model.shape):
            shape_env.assume(shape_env.Condition(a - b, "=="), TypeError, message)
    return [reshape(value, model.shape) for value, model in zip(values, models)]


def cond(predicate: Node, if_true: Body, if_false: Body) -> list[Node]:
    """Return `if_true()` or `if_false()`, running only the one that the scalar `predicate` selects."""
    start = next_serial()
    first = _trace(if_true, ())
    second = _trace(lambda: _conform(if_false(), first.outputs, "the results of the branches"), ())
    (body, otherwise), captured = _close([first, second], start)
    return picks(branch(predicate, *captured, body=body, otherwise=otherwise))


def while_loop(proceed: Callable[..., Node], step: Body, state: Sequence[Node]) -> list[Node]:
    """Replace `state` by `step(*state)` for as long as `proceed(*state)`."""

    def body(*current: Node) -> list[Node]:
        following = _conform(step(*current), current, "the loop's states before and after a step")
        return [*following, proceed(*following)]

    first = proceed(*state)
    start = next_serial()
    (graph,), captured = _close([_trace(body, [x.type for x in state])], start)
    return picks(loop(first, *state, *captured, body=graph, carried=len(state)))


def for_loop(length: Any, step: Body, state: Sequence[Node]) -> list[Node]:
    """Run `step(i, *state)` for each `i` below `length`, a size.

    `step` returns the next state, then any further values. The result is the last state, then those stacked.
    """

    def body(index: Node, *current: Node) -> list[Node]:
        results = list(step(index, *current))
        what = "the loop's states before and after a step"
        return [*_conform(results[: len(state)], current, what), *results[len(state) :]]

    start = next_serial()
    (graph,), captured = _close([_trace(body, [ArrayType(INT64, ()), *(x.type for x in state)])], start)
    return picks(scan(*state, *captured, body=graph, carried=len(state), length=length))


def require(x: Node, ok: Node, kind: type[Exception], message: str) -> Node:
    """Return `x`, failing the run with `kind(message)` unless all of `ok`, of any shape, is true."""
    return check(x, ok if ok.shape == x.shape else reduce_all(ok, minimum), Failure(kind, message))


def sequential_cumulative(x: Node, combine: Primitive, axis: int) -> Node:
    """`cumulative` as a loop, which rounds as NumPy does."""
    rows = move_axis(x, axis, 0)

    def step(index: Node, total: Node) -> list[Node]:
        total = combine(total, take(rows, index, 0))
        return [total, total]

    start = -0.0 if combine is add and x.dtype.kind == "f" else identity(combine, x.dtype)
    return move_axis(for_loop(rows.shape[0], step, [full(rows.shape[1:], start, x.dtype)])[1], 0, axis)
