"""One fused loop nest, grown from its outputs towards its inputs."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import Failure
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, Node
from ..graph.sizes import Shape, Size
from ..loops import costs
from ..loops.nest import (
    ALWAYS,
    Guard,
    Loop,
    LoopNest,
    Store,
    Value,
    address_of,
    all_values,
    innermost,
    loops_in,
)

Index = tuple[Size, ...]

# These keep the time to compile a loop, and the pressure on registers, in bounds.
_MOST_VALUES, _MOST_COST, _MOST_OUTPUTS = 240, 1200, 8
_MOST_KEPT_BYTES = 1 << 18  # a thread's stack is only 512 KB on macOS


def extents_of(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def moved_last(shape: Shape, axis: int) -> Shape:
    return (*p.replaced(shape, axis), shape[axis])


class Stage(LoopNest):
    """`position` is the place in the graph's order at which the stage runs.

    A value is first only requested, through `on_request`. The partitioner later has it computed here, by
    `expand`, or read from memory, by `load`.
    """

    def __init__(
        self, extents: Shape, position: int, on_request: Callable[[Stage, Node, Value], None]
    ) -> None:
        super().__init__(extents)
        self.position, self._on_request = position, on_request
        self._counters = [loop.counter.expr for loop in self.body.path()][::-1]
        self._requested: dict[tuple[Node, Index, Guard], Value] = {}
        self.inputs: dict[Node, None] = {}
        self.computed: dict[Node, None] = {}
        self.outputs: list[Node] = []
        self._cost = self._kept_bytes = 0

    @property
    def is_full(self) -> bool:
        return len(self._requested) >= _MOST_VALUES or self._cost >= _MOST_COST

    @property
    def has_room_for_output(self) -> bool:
        return not self.is_full and len(self.outputs) < _MOST_OUTPUTS

    @property
    def has_room_for_row(self) -> bool:
        return self._kept_bytes < _MOST_KEPT_BYTES

    def keep(self, value: Value, row: Loop) -> None:
        """Have `value` kept on the stack for each turn of `row`."""
        value.kept_along = row
        self._kept_bytes += sizes.estimate(row.extent) * value.dtype.itemsize

    def own_index(self, shape: Shape) -> Index:
        """Return the index at which the output loops visit an array of `shape`."""
        counters = iter(self._counters)
        return tuple(0 if size == 1 else next(counters) for size in shape)

    def store(self, node: Node, source: Node) -> Value:
        """Make `node` an output. It has the elements of `source`, whose shape is that of the loops."""
        index = self.own_index(source.shape)
        value = self.request(source, index, ALWAYS)
        self.outputs.append(node)
        self.body.stores.append(Store(node, value, address_of(index, source.shape)))
        return value

    def store_running(self, node: Node) -> Value:
        """Make a cumulative node the only output. The innermost loop runs along its axis."""
        axis = node.params["axis"]
        *others, last = self.own_index(moved_last(node.shape, axis))
        index = (*others[:axis], last, *others[axis:])
        value = Value(
            "running", node.dtype, node, index, params={"combine": node.params["combine"]}, address=last
        )
        value.operands = [self.request(node.inputs[0], index, ALWAYS)]
        self.computed[node] = None
        self.outputs.append(node)
        self.body.stores.append(Store(node, value, address_of(index, node.shape)))
        self.body.is_sequential = True
        return value

    def request(self, node: Node, index: Index, guard: Guard) -> Value:
        """Return the element of `node` at `index`, which may have more axes, as in broadcasting."""
        index = tuple(0 if size == 1 else at for size, at in zip(node.shape, index[len(index) - node.ndim :]))
        key = node, index, guard if node.size != 1 else ALWAYS
        if key not in self._requested:
            self._requested[key] = Value("requested", node.dtype, *key)
            self._on_request(self, node, self._requested[key])
        return self._requested[key]

    def scope_of(self, value: Value) -> Loop:
        return innermost(loops_in([*value.index, *value.guard]), self.root)

    def pairs_in_place(self) -> frozenset[tuple[int, int]]:
        """Pair each input with the outputs that it is read only at. A turn stores after it has loaded."""
        read_at: dict[Node | None, set[Size | None]] = {}
        for value in all_values(store.value for store in self.body.stores):
            if value.op == "load":
                read_at.setdefault(value.node, set()).add(value.address)
            elif value.op == "gather":
                read_at.setdefault(value.params["source"], set()).add(None)
        return frozenset(
            (position, self.outputs.index(store.node))
            for position, node in enumerate(self.inputs)
            for store in self.body.stores
            if read_at.get(node) == {store.address}
        )

    def load(self, node: Node, value: Value) -> None:
        self.inputs[node] = None
        value.op, value.address = "load", address_of(value.index, node.shape)

    def expand(self, node: Node, value: Value, level: int) -> None:
        self.computed[node] = None
        self._cost += costs.of_node(node)
        if node.op in _EXPANSIONS:
            _EXPANSIONS[node.op](self, node, value, level)
        else:
            value.op, value.params = node.op, dict(node.params)
            value.operands = [self.request(operand, value.index, value.guard) for operand in node.inputs]


def _view(locate: Callable[[Node, Index], Index]) -> Callable[[Stage, Node, Value, int], None]:
    def expand(stage: Stage, node: Node, value: Value, level: int) -> None:
        value.op, value.operands = (
            "same",
            [stage.request(node.inputs[0], locate(node, value.index), value.guard)],
        )

    return expand


def _in_slice(node: Node, index: Index) -> Index:
    return tuple(
        start + step * at for start, step, at in zip(node.params["starts"], node.params["steps"], index)
    )


def _in_transposed(node: Node, index: Index) -> Index:
    return tuple(index[axis] for axis in p.inverse_permutation(node.params["axes"]))


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Pair the runs of old and new axes that hold the same elements. Axes of size 1 are in none."""
    olds, news = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    for total in range(2, len(olds) + len(news)):
        for a in range(max(1, total - len(news) + 1), min(total, len(olds))):
            b = total - a
            if sizes.product(old[i] for i in olds[:a]) == sizes.product(new[i] for i in news[:b]):
                old_rest = tuple(1 if axis in olds[:a] else size for axis, size in enumerate(old))
                new_rest = tuple(1 if axis in news[:b] else size for axis, size in enumerate(new))
                return [(olds[:a], news[:b]), *reshape_groups(old_rest, new_rest)]
    return [(olds, news)] if olds else []


def _in_reshaped(node: Node, index: Index) -> Index:
    old = node.inputs[0].shape
    located: list[Size] = [0] * len(old)
    for olds, news in reshape_groups(old, node.shape):
        rest = address_of((index[axis] for axis in news), tuple(node.shape[axis] for axis in news))
        for axis in reversed(olds[1:]):
            rest, located[axis] = rest // old[axis], rest % old[axis]
        located[olds[0]] = rest
    return tuple(located)


def _constant(stage: Stage, node: Node, value: Value, level: int) -> None:
    value.op, value.params, value.guard = "constant", {"value": node.scalar}, ALWAYS


def _index(stage: Stage, node: Node, value: Value, level: int) -> None:
    value.op, value.guard = "index", ALWAYS
    value.address = node.params["value"] if node.op == "size" else value.index[0]


def _within(position: Size, length: Size) -> Guard:
    return frozenset(margin for margin in (position, length - 1 - position) if sizes.bounds(margin)[0] < 0)


def _part(stage: Stage, part: Node, index: Index, outer: Guard, axes: list[int]) -> tuple[Value, Value]:
    """Return whether `index` lies in `part` along `axes`, and the element if it does."""
    inside = ALWAYS.union(*(_within(index[axis], part.shape[axis]) for axis in axes))
    # An axis of size 1 is read at 0 whatever the index, so the read needs no guard, and can be shared.
    needed = ALWAYS.union(*(_within(index[axis], part.shape[axis]) for axis in axes if part.shape[axis] != 1))
    return Value("inside", BOOL, guard=inside), stage.request(part, index, outer | needed)


def _concat(stage: Stage, node: Node, value: Value, level: int) -> None:
    axis, choices = node.params["axis"], []
    position = value.index[axis]
    for part in node.inputs:
        choices.append(_part(stage, part, p.replaced(value.index, axis, position), value.guard, [axis]))
        position = position - part.shape[axis]
    chosen = choices.pop()[1]
    for inside, element in reversed(choices):
        chosen = Value("where", node.dtype, operands=[inside, element, chosen])
    value.op, value.operands = "same", [chosen]


def _update(stage: Stage, node: Node, value: Value, level: int) -> None:
    base, part = node.inputs
    index = tuple(at - start for at, start in zip(value.index, node.params["starts"]))
    axes = [
        axis
        for axis in range(node.ndim)
        if part.shape[axis] != node.shape[axis] or index[axis] != value.index[axis]
    ]
    value.op = "where"
    value.operands = [
        *_part(stage, part, index, value.guard, axes),
        stage.request(base, value.index, value.guard),
    ]


def _gather(stage: Stage, node: Node, value: Value, level: int) -> None:
    (source, positions), axis, index = node.inputs, node.params["axis"], value.index
    if node.op == "take":
        own, others = index[axis : axis + positions.ndim], (*index[:axis], 0, *index[axis + positions.ndim :])
    else:
        own, others = index, p.replaced(index, axis, 0)
    stage.inputs[source] = None
    value.op, value.operands = "gather", [stage.request(positions, own, value.guard)]
    value.address = address_of(others, source.shape)
    value.params = {
        "source": source,
        "length": source.shape[axis],
        "stride": p.strides_of(source.shape)[axis],
        "failure": Failure(IndexError, f"index out of bounds for axis {axis}", node.source),
    }


def _reduce(stage: Stage, node: Node, value: Value, level: int) -> None:
    (x,), axes = node.inputs, node.params["axes"]
    index, loops, loop = list(value.index), [], stage.scope_of(value)
    for axis in axes:
        start, extent = 0, x.shape[axis]
        if node.op == "reduce_blocks" and axis == axes[0]:
            start = index[axis] * node.params["block"]
            extent = sizes.minimum(node.params["block"], extent - start)
        loop = loop.child(extent, level)
        loop.reductions.append(value)
        loops.append(loop)
        index[axis] = start + loop.counter.expr
    value.op, value.level = "reduce", level
    value.params = {"combine": node.params["combine"], "loops": loops, "of_partials": x.op == "reduce_blocks"}
    value.operands = [stage.request(x, tuple(index), ALWAYS)]


VIEWS = {
    "slice": _view(_in_slice),
    "transpose": _view(_in_transposed),
    "reshape": _view(_in_reshaped),
    "broadcast": _view(lambda node, index: index),
}
_EXPANSIONS = VIEWS | {
    "constant": _constant,
    "size": _index,
    "iota": _index,
    "concat": _concat,
    "update": _update,
    "take": _gather,
    "take_along": _gather,
    "reduce": _reduce,
    "reduce_blocks": _reduce,
}
