"""Decide which nodes are written to memory, and so group the rest into stages.

Nodes are visited from the outputs backwards, so at each one we know every place where an element of it is
wanted. It is computed in those places unless that would repeat real work.
"""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import FLOAT16, Node
from ..graph.sizes import Shape
from ..loops import costs, target
from ..loops.nest import Loop, Op, Value, loops_in
from .expansions import reshape_groups
from .stage import EXPANSIONS, Stage, extents_of, moved_last

MOST_AXES = 8
_REDUCTIONS = (p.reduce, p.reduce_blocks)
_MOST_PARTS, _MOST_TINY_PARTS, _TINY = 4, 32, 256  # each element of a fused concat tests every part
_CHEAP, _CHEAP_TO_REPEAT, _HEAVY = 8, 2, 1000
_MOST_COPIES = 8
_LONGEST_KEPT_ROW, _LONGEST_GATHERED_ROW = 8192, 24
_LONGEST_REPEATED_REDUCTION = 512
_SMALLEST_FUSED_UPDATE = 0.25  # of the array; a smaller one is scattered in place


def has_expansion(node: Node) -> bool:
    return node.op.is_elementwise or node.op is p.cumulative or EXPANSIONS.find(node.op) is not None


def fuses_parts(concat: Node) -> bool:
    return len(concat.inputs) <= (_MOST_PARTS if sizes.bounds(concat.size)[1] > _TINY else _MOST_TINY_PARTS)


def is_fusible(node: Node) -> bool:
    if not has_expansion(node):
        return False
    involved = (node, *node.inputs)
    if any(
        x.ndim > MOST_AXES or 0 in x.shape or (x.dtype == FLOAT16 and not target.has_half()) for x in involved
    ):
        return False
    if node.op is p.constant:
        return node.scalar is not None
    if node.op is p.concat:
        return fuses_parts(node)
    if node.op is p.update:
        is_large = sizes.estimate(node.inputs[1].size) >= _SMALLEST_FUSED_UPDATE * sizes.estimate(node.size)
        return is_large and set(node.params["steps"]) == {1}
    return True


@dataclasses.dataclass(frozen=True)
class _Upstream:
    """What computing one element of a node on the spot would involve."""

    weight: int = 1
    level: int = 0
    """The length of the longest chain of reductions."""
    is_flat: bool = True
    """Whether it reads memory only at that element's own position."""
    pattern: Any = None
    """How the nearest reduction walks its operand."""


def _upstream(node: Node, known: dict[Node, _Upstream], can_fuse: bool) -> _Upstream:
    level = max((known[x].level for x in node.inputs), default=0)
    if not can_fuse or node.op is p.cumulative:
        return _Upstream(level=level)
    if node.op in _REDUCTIONS:
        return _Upstream(_HEAVY, level + 1, False, (node.inputs[0].shape, node.params["axes"]))
    # A smaller operand is broadcast: its work is hoisted or stored, and not repeated for each element.
    broadcasts = node.op.is_elementwise or node.op is p.broadcast
    sources = [known[x] for x in dict.fromkeys(node.inputs) if not broadcasts or x.size == node.size]
    if node.op in (p.take, p.take_along):
        sources = sources[-1:]
    in_place = node.op.is_elementwise or node.op is p.reshape
    return _Upstream(
        min(costs.of_node(node) + sum(source.weight for source in sources), _HEAVY),
        level,
        in_place and all(x.size == 1 or (x.size == node.size and known[x].is_flat) for x in node.inputs),
        next((source.pattern for source in sources if source.pattern), None),
    )


def _merges_axes(node: Node) -> bool:
    return any(len(olds) > 1 for olds, _ in reshape_groups(node.inputs[0].shape, node.shape))


class Partition:
    """`order` has the nodes of `graph`, each after those that it needs."""

    def __init__(self, graph: Graph, order: Sequence[Node]) -> None:
        self.stages: list[Stage] = []
        self._upstream: dict[Node, _Upstream] = {}
        for node in order:
            self._upstream[node] = _upstream(node, self._upstream, self.is_fusible(node))
        self._uses: defaultdict[Node, list[tuple[Stage, Value]]] = defaultdict(list)
        self._needed_at: dict[Node, float] = dict.fromkeys(graph.roots, math.inf)
        """For nodes that must be in memory, the position of the first reader that needs them there."""
        self._only_multiplied: dict[Node, bool] = dict.fromkeys(graph.roots, False)
        self._latest: dict[Shape, Stage] = {}
        for position, node in reversed(list(enumerate(order))):
            is_ordinary = not self._place(node, position)
            for operand in graph.needs(node)[0 if is_ordinary else len(node.inputs) :]:
                self._need(operand, position, by_matmul=node.op is p.matmul and node.ndim == 2)
            if node.op in (p.take, p.take_along):
                self._need(node.inputs[0], position)

    def is_fusible(self, node: Node) -> bool:
        return is_fusible(node)

    def _need(self, node: Node, position: int, by_matmul: bool = False) -> None:
        self._needed_at[node] = min(self._needed_at.get(node, math.inf), position)
        self._only_multiplied[node] = by_matmul and self._only_multiplied.get(node, True)

    def _on_request(self, stage: Stage, node: Node, value: Value) -> None:
        self._uses[node].append((stage, value))

    def _place(self, node: Node, position: int) -> bool:
        """Settle every use of `node`; return False if onnxruntime's own kernel is to make it."""
        uses = list(self._uses[node])
        if not self.is_fusible(node):
            self._load(node, uses)
            return False
        if node.op is p.cumulative:
            self._load(node, uses)
            self.stages.append(
                Stage(extents_of(moved_last(node.shape, node.params["axis"])), position, self._on_request)
            )
            self.stages[-1].store_running(node)
            return True
        is_free = node.op.is_view or not node.inputs
        if is_free and self._can_look_through(node):
            self._expand(node, uses)
            return node not in self._needed_at or self._store_view(node, position)
        if is_free:
            self._load(node, uses)
            return self._store_view(node, position)
        if node in self._needed_at or not self._compute_in_place(node, uses):
            stage = self._stage_for(node, node, position)
            own = stage.store(node, node)
            self._expand(node, [(stage, own)])
            self._load(node, [use for use in uses if use[1] is not own])
        return True

    def _load(self, node: Node, uses: list[tuple[Stage, Value]]) -> None:
        # Short rows are vectorised across rows, so each pass over one would gather its elements again.
        rows = _row_loops(uses) if len(uses) > 1 else None
        if rows is not None and _is_at_most(next(iter(rows.values())).extent, _LONGEST_GATHERED_ROW):
            uses = [_keep_first(uses, rows)]
        for stage, value in uses:
            stage.load(node, value)

    def _expand(self, node: Node, uses: list[tuple[Stage, Value]]) -> None:
        for stage, value in uses:
            stage.expand(node, value, self._upstream[node].level)

    def _can_look_through(self, node: Node) -> bool:
        """Behind a reshape that merges axes, any but a flat read would take a division for each element."""
        return node.op is not p.reshape or self._upstream[node.inputs[0]].is_flat or not _merges_axes(node)

    def _store_view(self, node: Node, position: int) -> bool:
        is_gemm_flag = node.op is p.transpose and node.dtype.kind == "f" and self._only_multiplied.get(node)
        if not node.inputs or is_gemm_flag or (node.op is p.reshape and not self.is_fusible(node.inputs[0])):
            return False
        source = p.before_reshape(node)
        stage = self._stage_for(node, source, position)
        own = stage.store(node, source)
        if source is node and own.op is Op.REQUESTED:
            self._expand(node, [(stage, own)])
        return True

    def _stage_for(self, node: Node, source: Node, position: int) -> Stage:
        extents = extents_of(source.shape)
        stage = self._latest.get(extents)
        if stage is None or not self._can_join(stage, node, source):
            stage = self._latest[extents] = Stage(extents, position, self._on_request)
            self.stages.append(stage)
        return stage

    def _can_join(self, stage: Stage, node: Node, source: Node) -> bool:
        """Whether `stage` can make `node` as one more output, before anything else needs it."""
        own = [value for user, value in self._uses[node] if user is stage]
        others = [user.position for user, _ in self._uses[node] if user is not stage]
        if (
            not stage.has_room_for_output
            or min([*others, self._needed_at.get(node, math.inf)]) <= stage.position
        ):
            return False
        if own:
            is_identity = (
                source is node and own[0].index == stage.own_index(node.shape) and not own[0].predicate
            )
            return len(own) == 1 and is_identity and own[0].op is not Op.LOAD
        is_plain = not source.op.is_view and stage.outputs[0].op not in (p.transpose, p.slice_)
        return is_plain and self._upstream[source].pattern == self._upstream[stage.outputs[0]].pattern

    def _compute_in_place(self, node: Node, uses: list[tuple[Stage, Value]]) -> bool:
        weight = self._upstream[node].weight
        if node.op is p.reduce_blocks or len(uses) > _MOST_COPIES or any(stage.is_full for stage, _ in uses):
            return False
        if weight > _CHEAP_TO_REPEAT and any(_is_repeated(*use) for use in uses):
            return False
        if weight > _CHEAP and any(stage.body.is_sequential for stage, _ in uses):
            return False  # in a stage of its own it can be vectorised
        if node.op is p.reduce and not all(_suits_reduction(node, *use) for use in uses):
            return False
        if len(uses) == 1 or weight <= _CHEAP:
            self._expand(node, uses)
            return True
        rows = _row_loops(uses)
        if rows is None:
            return False
        if _is_at_most(next(iter(rows.values())).extent, _LONGEST_KEPT_ROW) and uses[0][0].has_room_for_row:
            uses = [_keep_first(uses, rows)]
        elif weight >= _HEAVY:
            return False
        self._expand(node, uses)
        return True


def _is_at_most(extent: sizes.Size, limit: int) -> bool:
    return isinstance(extent, int) and extent <= limit


def _keep_first(uses: list[tuple[Stage, Value]], rows: dict[Value, Loop]) -> tuple[Stage, Value]:
    """Return the use in the first pass over a row, and have the other passes recall it."""
    stage, first = min(uses, key=lambda use: rows[use[1]].level)
    stage.keep(first, rows[first])
    for _, value in uses:
        if value is not first:
            value.op, value.params = Op.RECALL, {"source": first, "loop": rows[value]}
    return stage, first


def _is_repeated(stage: Stage, value: Value) -> bool:
    """Whether a loop that the value does not depend on surrounds the place where it would be computed."""
    return not loops_in(value.index).issuperset(stage.scope_of(value).path())


def _suits_reduction(node: Node, stage: Stage, value: Value) -> bool:
    if value.predicate:
        return False
    if stage.scope_of(value) is not stage.root or stage.body is stage.root:
        return True
    return sizes.bounds(node.inputs[0].size)[1] <= _LONGEST_REPEATED_REDUCTION  # every task would repeat it


def _row_loops(uses: list[tuple[Stage, Value]]) -> dict[Value, Loop] | None:
    """If the uses are successive passes over one row, as in softmax, return the loop of each."""
    rows = {value: stage.scope_of(value) for stage, value in uses}
    model, along = next(iter(rows.items()))
    for value, loop in rows.items():
        if (
            value.predicate
            or loop.parent is None
            or (loop.parent, loop.extent) != (along.parent, along.extent)
        ):
            return None
        if (
            tuple(sizes.substitute(at, {loop.counter: along.counter.expr}) for at in value.index)
            != model.index
        ):
            return None
    return rows


def partition(graph: Graph) -> list[Stage]:
    """Return the stages of `graph`, not counting its bodies, in the order in which they run."""
    return Partition(graph, graph.nodes).stages[::-1]
