"""One fused loop nest, grown from its outputs towards its inputs."""

from __future__ import annotations

from collections.abc import Callable

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node
from ..graph.rules import RuleTable
from ..graph.sizes import Shape, Size
from ..loops import costs
from ..loops.nest import (
    ALWAYS,
    Loop,
    LoopNest,
    Op,
    Predicate,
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

Expansion = Callable[["Stage", Node, Value, int], None]
EXPANSIONS: RuleTable[Expansion] = RuleTable(
    "fusion", lambda op, _: op.is_view or (op.only == "loops" and bool(op.kinds) and not op.is_elementwise)
)
"""How a loop computes an element of a primitive that is not element-wise. One without a rule is not fused."""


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
        self._requested: dict[tuple[Node, Index, Predicate], Value] = {}
        self.inputs: dict[Node, None] = {}
        self.computed: dict[Node, None] = {}
        self.outputs: list[Node] = []
        self.overwritten: Index | None = None
        """For an `update` that is done in place, the index at which the stage writes."""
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
        """Have `value` kept on the stack for each iteration of `row`."""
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

    def overwrite(self, update: Node) -> None:
        """Make an `update` the only output. The loops have the shape of its part, and write nothing else."""
        part, starts, steps = update.inputs[1], update.params["starts"], update.params["steps"]
        index = self.own_index(part.shape)
        self.overwritten = tuple(start + step * at for start, step, at in zip(starts, steps, index))
        self.outputs.append(update)
        value = self.request(part, index, ALWAYS)
        self.body.stores.append(Store(update, value, address_of(self.overwritten, update.shape)))

    def store_running(self, node: Node) -> Value:
        """Make a cumulative node the only output. The innermost loop runs along its axis."""
        axis = node.params["axis"]
        *others, last = self.own_index(moved_last(node.shape, axis))
        index = (*others[:axis], last, *others[axis:])
        value = Value(
            Op.RUNNING, node.dtype, node, index, params={"combine": node.params["combine"]}, address=last
        )
        value.operands = [self.request(node.inputs[0], index, ALWAYS)]
        self.computed[node] = None
        self.outputs.append(node)
        self.body.stores.append(Store(node, value, address_of(index, node.shape)))
        self.body.is_sequential = True
        return value

    def request(self, node: Node, index: Index, predicate: Predicate) -> Value:
        """Return the element of `node` at `index`, which may have more axes, as in broadcasting."""
        index = tuple(0 if size == 1 else at for size, at in zip(node.shape, index[len(index) - node.ndim :]))
        key = node, index, predicate if node.size != 1 else ALWAYS
        if key not in self._requested:
            self._requested[key] = Value(Op.REQUESTED, node.dtype, *key)
            self._on_request(self, node, self._requested[key])
        return self._requested[key]

    def scope_of(self, value: Value) -> Loop:
        return innermost(loops_in([*value.index, *value.predicate]), self.root)

    def pairs_in_place(self) -> frozenset[tuple[int, int]]:
        """Pair each input with the outputs that it is read only at. The body stores after it has loaded."""
        read_at: dict[Node | None, set[Size | None]] = {}
        for value in all_values(store.value for store in self.body.stores):
            if value.op is Op.LOAD:
                read_at.setdefault(value.node, set()).add(value.address)
            elif value.op is Op.GATHER:
                read_at.setdefault(value.params["source"], set()).add(None)
        return frozenset(
            (position, self.outputs.index(store.node))
            for position, node in enumerate(self.inputs)
            for store in self.body.stores
            if read_at.get(node) == {store.address}
        )

    def load(self, node: Node, value: Value) -> None:
        self.inputs[node] = None
        value.op, value.address = Op.LOAD, address_of(value.index, node.shape)

    def expand(self, node: Node, value: Value, level: int) -> None:
        self.computed[node] = None
        self._cost += costs.of_node(node)
        if expansion := EXPANSIONS.find(node.op):
            expansion(self, node, value, level)
        else:
            value.op, value.params = node.op, dict(node.params)
            value.operands = [self.request(operand, value.index, value.predicate) for operand in node.inputs]
