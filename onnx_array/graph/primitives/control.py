"""Branches, loops and routines: the primitives with several results, each read by `pick`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ...errors import Failure, located
from .. import shape_env
from ..bodies import Draft, close
from ..graph import Graph
from ..node import (
    INT64,
    ArrayType,
    Node,
    Primitive,
    make,
    make_tuple,
    parameter,
    primitive,
)
from ..sizes import Size, to_size
from .elementwise import add, check, minimum
from .indexing import take
from .layout import full, move_axis, replaced, reshape, size_from
from .reductions import identity, reduce_all

Body = Callable[..., Sequence[Node]]
BRANCHES, STATES = "the results of the branches", "the loop's states before and after a step"


@dataclasses.dataclass(frozen=True)
class Routine:
    """An algorithm that has both a portable form and a faster one for this process."""

    name: str
    portable: Callable[..., Sequence[Node]]
    """Builds the results from primitives, as `portable(*inputs, **options)`."""
    native: Callable[..., None] | None
    """Fills NumPy arrays, as `native(inputs, results, **options)`. It raises to fail the run."""
    kernel: str = ""
    """The name of its form in `compiler/forms/`, which needs no Python."""
    is_optional: bool = False
    """Whether the portable form is good enough to run here too, so that `native` is only for large arrays.

    With a `kernel` too, it needs no `native`.
    """


class Mismatch(TypeError):
    """The two paths that meet after a branch, or at the start of a step, cannot be merged."""


class Varying(NamedTuple):
    """An axis of a result whose length is known only at run time, from the int64 result at `length`.

    In the body of a loop, the parameter of that state defines the symbol for the axis.
    """

    result: int
    axis: int
    length: int


VARIES = -1
"""Stands for such a length in a node's `types`."""


@primitive(kinds="", can_fail=False)
def pick(results: Node, index: int, lengths: tuple[tuple[int, Size], ...] = ()) -> Node:
    """One of several results. `lengths` has the size of each axis that varies."""
    dtype, shape = results.types[index]
    if not lengths:
        return make(pick, (results,), dtype, shape, index=index)
    for axis, length in lengths:
        shape = replaced(shape, axis, length)
    return make(pick, (results,), dtype, shape, index=index, lengths=lengths)


def picks(results: Node) -> list[Node]:
    """Return every result. Each length that varies becomes a size of the present trace."""
    lengths: dict[int, tuple[tuple[int, Size], ...]] = {}
    for index, axis, length in results.params.get("varying", ()):
        lengths[index] = (*lengths.get(index, ()), (axis, size_from(pick(results, length))))
    return [pick(results, index, lengths.get(index, ())) for index in range(len(results.types))]


def _result_types(models: Iterable[Node], varying: Iterable[Varying]) -> list[ArrayType]:
    types = [model.type for model in models]
    for index, axis, _ in varying:
        types[index] = ArrayType(types[index].dtype, replaced(types[index].shape, axis, VARIES))
    return types


@primitive(kinds="", can_fail=True)
def branch(
    predicate: Node, *captured: Node, body: Graph, otherwise: Graph, varying: tuple[Varying, ...] = ()
) -> Node:
    """The outputs of `body` or of `otherwise`, which both take `captured`."""
    types = _result_types(body.outputs, varying)
    return make_tuple(branch, (predicate, *captured), types, body=body, otherwise=otherwise, varying=varying)


@primitive(kinds="", can_fail=True, is_loop=True)
def loop(first: Node, *operands: Node, body: Graph, carried: int, varying: tuple[Varying, ...] = ()) -> Node:
    """Run `body` on the first `carried` operands and the captured rest, for as long as it says to go on.

    The body returns the next state and then that answer; `first` is the answer for the initial state.
    """
    types = _result_types(body.outputs[:carried], varying)
    return make_tuple(loop, (first, *operands), types, body=body, carried=carried, varying=varying)


@primitive(kinds="", can_fail=True, is_loop=True)
def scan(*operands: Node, body: Graph, carried: int, length: Any, varying: tuple[Varying, ...] = ()) -> Node:
    """Run `body(step, *state, *captured)` `length` times; its outputs after the state are stacked."""
    length = to_size(length)
    stacked = (ArrayType(y.dtype, (length, *y.shape)) for y in body.outputs[carried:])
    types = (*_result_types(body.outputs[:carried], varying), *stacked)
    return make_tuple(scan, operands, types, body=body, carried=carried, length=length, varying=varying)


CONTROL = (branch, loop, scan)


@primitive(kinds="", can_fail=True)
def routine(
    *operands: Node, algorithm: Routine, types: Iterable[ArrayType], options: tuple[tuple[str, Any], ...] = ()
) -> Node:
    types = tuple(ArrayType(dtype, tuple(map(to_size, shape))) for dtype, shape in types)
    return make_tuple(routine, operands, types, algorithm=algorithm, types=types, options=options)


def _recorded(body: Body, types: Iterable[ArrayType], draft: Draft) -> Draft:
    draft.parameters = [parameter(*type_) for type_ in types]
    with draft.recording():
        draft.outputs = list(body(*draft.parameters))
    require_outer_sizes(draft, draft.outputs)
    return draft


def require_outer_sizes(draft: Draft, results: Iterable[Node]) -> None:
    if any(draft.decides(y.shape) for y in results):
        raise located(Mismatch("the steps' results cannot be stacked, as their size varies; pad them"))


def conformed(value: Node, model: ArrayType, what: str) -> Node:
    """Require `value` to be of the type `model`."""
    message = f"{what} differ: " + " and ".join(
        f"{dtype}{shape_env.describe(shape)}" for dtype, shape in (model, value.type)
    )
    if value.dtype != model.dtype or value.ndim != len(model.shape):
        raise located(Mismatch(message))
    for a, b in zip(value.shape, model.shape):
        shape_env.assume(shape_env.Condition(a - b, "=="), TypeError, message)
    return reshape(value, model.shape)


def _conform(values: Sequence[Node], models: Sequence[Node], what: str) -> list[Node]:
    return [conformed(value, model.type, what) for value, model in zip(values, models, strict=True)]


def cond(predicate: Node, if_true: Body, if_false: Body) -> list[Node]:
    """Return `if_true()` or `if_false()`, running only the one that the scalar `predicate` selects."""
    first = _recorded(if_true, (), Draft())
    second = _recorded(lambda: _conform(if_false(), first.outputs, BRANCHES), (), Draft(first.start))
    (body, otherwise), captured = close(first, second)
    return picks(branch(predicate, *captured, body=body, otherwise=otherwise))


def while_loop(proceed: Callable[..., Node], step: Body, state: Sequence[Node]) -> list[Node]:
    """Replace `state` by `step(*state)` for as long as `proceed(*state)`."""

    def body(*current: Node) -> list[Node]:
        following = _conform(step(*current), current, STATES)
        return [*following, proceed(*following)]

    first = proceed(*state)
    (graph,), captured = close(_recorded(body, [x.type for x in state], Draft()))
    return picks(loop(first, *state, *captured, body=graph, carried=len(state)))


def for_loop(length: Any, step: Body, state: Sequence[Node]) -> list[Node]:
    """Run `step(i, *state)` for each `i` below `length`, a size.

    `step` returns the next state, then any further values. The result is the last state, then those stacked.
    """

    def body(index: Node, *current: Node) -> list[Node]:
        results = list(step(index, *current))
        return [*_conform(results[: len(state)], current, STATES), *results[len(state) :]]

    (graph,), captured = close(_recorded(body, [ArrayType(INT64, ()), *(x.type for x in state)], Draft()))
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
