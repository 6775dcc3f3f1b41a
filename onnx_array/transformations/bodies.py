"""Reading loops and branches, and recording new ones, on nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..graph import primitives as p
from ..graph import sizes
from ..graph.bodies import Draft, close
from ..graph.graph import Graph
from ..graph.node import INT64, ArrayType, Node
from ..graph.primitives.derivatives import variable
from ..graph.sizes import Size, Symbol
from .rewriting import inline


class Step(NamedTuple):
    """What one step of a loop gives."""

    state: Sequence[Node]
    rows: Sequence[Node] = ()
    """To be stacked."""
    goes_on: Node | None = None


class Loop:
    """The parts of a `scan`, which has a `count`, or of a `loop`, which has the `first` answer."""

    def __init__(self, node: Node) -> None:
        self.body: Graph = node.params["body"]
        self.carried: int = node.params["carried"]
        self.varying: tuple[p.Varying, ...] = node.params["varying"]
        self.count: Size | None = node.params.get("length")
        self.first = node.inputs[0] if self.count is None else None
        self.operands = node.inputs[self.count is None :]
        self.initial, self.captured = self.operands[: self.carried], self.operands[self.carried :]

    def run(self, index: Node, operands: Sequence[Node]) -> list[Node]:
        """Record the body on the state and the captured values."""
        operands = [*operands[: self.carried], *brought_inside(operands[self.carried :])]
        return inline(self.body, operands if self.count is None else [index, *operands])

    def step_from(self, outputs: Sequence[Node]) -> Step:
        state, rest = outputs[: self.carried], outputs[self.carried :]
        return Step(state, goes_on=rest[0]) if self.count is None else Step(state, rest)

    def repeat(
        self,
        step: Callable[[Node, Sequence[Node]], Step],
        state: Sequence[Node],
        varying: Iterable[p.Varying],
    ) -> list[Node]:
        """Record another loop that takes as many steps."""
        if self.count is None:
            assert self.first is not None
            return record_while(self.first, step, state, varying)
        return record_scan(self.count, step, state, varying)


def brought_inside(captured: Iterable[Node]) -> list[Node]:
    """Return new nodes for outer values, so that all which a body computes from them is its own.

    Otherwise it could share a node with an earlier copy of the body, which would then run outside it, and
    could fail although the body is never entered.
    """
    return list(map(variable, captured))


def placeholders(types: Sequence[ArrayType], varying: Iterable[p.Varying]) -> list[Node]:
    """Return parameters for a loop's state. A length that varies is the value of another of them."""
    shapes = [shape for _, shape in types]
    lengths = {length: p.parameter(INT64, ()) for _, _, length in varying}
    for index, axis, length in varying:
        shapes[index] = p.replaced(shapes[index], axis, p.size_from(lengths[length]))
    return [lengths[at] if at in lengths else p.parameter(t.dtype, shapes[at]) for at, t in enumerate(types)]


def _fitted(value: Node, model: Node, free_axes: Iterable[int]) -> Node:
    shape = list(model.shape)
    for axis in free_axes:
        shape[axis] = value.shape[axis]
    return p.relabelled(value, tuple(shape))


def _drafted(
    step: Callable[[Node, Sequence[Node]], Step],
    index: Callable[[], Node],
    state: Sequence[Node],
    varying: Sequence[p.Varying],
) -> tuple[Draft, Step]:
    draft = Draft()
    with draft.recording():
        counter = index()
        draft.parameters = placeholders([x.type for x in state], varying)
        taken = step(counter, draft.parameters)
        draft.outputs = [
            _fitted(y, x, (axis for result, axis, _ in varying if result == at))
            for at, (y, x) in enumerate(zip(taken.state, draft.parameters, strict=True))
        ]
    return draft, taken


def record_scan(
    count: Size,
    step: Callable[[Node, Sequence[Node]], Step],
    state: Sequence[Node],
    varying: Iterable[p.Varying] = (),
) -> list[Node]:
    """Record `count` steps, and return the last state and then the stacked rows."""
    index, varying = p.parameter(INT64, ()), tuple(varying)
    atom = sizes.as_atom(count)
    limit = atom.operands[0] if isinstance(atom, sizes.Ramp) else count  # as there is a step, it is positive
    draft, taken = _drafted(step, lambda: p.size(Symbol("i", origin=index, limit=limit).expr), state, varying)
    p.require_outer_sizes(draft, taken.rows)
    draft.parameters, draft.outputs = [index, *draft.parameters], [*draft.outputs, *taken.rows]
    (body,), captured = close(draft)
    return p.picks(p.scan(*state, *captured, body=body, carried=len(state), length=count, varying=varying))


def record_while(
    first: Node,
    step: Callable[[Node, Sequence[Node]], Step],
    state: Sequence[Node],
    varying: Iterable[p.Varying],
) -> list[Node]:
    """Record steps for as long as they say to go on, and return the last state. They get no counter."""
    varying = tuple(varying)
    draft, taken = _drafted(step, lambda: p.size(0), state, varying)
    assert taken.goes_on is not None and not taken.rows
    draft.outputs.append(taken.goes_on)
    (body,), captured = close(draft)
    return p.picks(p.loop(first, *state, *captured, body=body, carried=len(state), varying=varying))


def arms_of(branch: Node) -> tuple[Graph, Graph]:
    return branch.params["body"], branch.params["otherwise"]


def record_branch(
    predicate: Node, arm: Callable[[int], Sequence[Node]], varying: Iterable[p.Varying] = ()
) -> list[Node]:
    """Record `arm(0)` for where `predicate` holds, and `arm(1)` for where it does not."""
    first = Draft()
    drafts, varying = (first, Draft(first.start)), tuple(varying)
    for side, draft in enumerate(drafts):
        with draft.recording():
            draft.outputs = list(arm(side))
    drafts[1].outputs = [
        _fitted(y, model, (axis for result, axis, _ in varying if result == at))
        for at, (y, model) in enumerate(zip(drafts[1].outputs, first.outputs, strict=True))
    ]
    (body, otherwise), captured = close(*drafts)
    return p.picks(p.branch(predicate, *captured, body=body, otherwise=otherwise, varying=varying))


def varying_like(varying: Iterable[p.Varying], twins: dict[int, int]) -> list[p.Varying]:
    """Return `varying` for further results. `twins` leads from a result to a further one of its shape."""
    return [p.Varying(twins[index], axis, length) for index, axis, length in varying if index in twins]


def row_of(stack: Node, index: Node) -> Node:
    """`stack[index]`, for an index that is known to be in range."""
    return p.reshape(p.slice_axis(stack, 0, p.size_from(index), 1), stack.shape[1:])
