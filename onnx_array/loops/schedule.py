"""Lay out a nest: where each value is computed, which loops merge, which get vector lanes and threads."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL
from ..graph.sizes import Size
from . import costs, target
from .nest import (
    ALWAYS,
    Loop,
    LoopNest,
    Op,
    Store,
    Value,
    all_values,
    innermost,
    loops_in,
    must_stay_in_order,
)
from .tiling import tile_transposes

LONGEST_SHUFFLED_STRIDE = 4
_LONGEST_KEPT_ROW_OF_VECTORS = 256
_ENOUGH_TASKS = 16
_LOOP_OVERHEAD = 1
_CYCLES_PER_BYTE = 0.25  # of memory traffic


@dataclasses.dataclass
class Schedule:
    root: Loop
    shared: Loop | None
    """The loop whose range threads share out."""
    work: Size
    """Roughly the cycles that the whole nest takes."""


def schedule(nest: LoopNest) -> Schedule:
    tile_transposes(nest)
    _place_values(nest)
    for loop in list(nest.root.subtree())[1:]:
        _merge_into_child(loop)
    for child in nest.root.children:
        for loop in _best_lanes(child)[1]:
            loop.lanes = _lanes_for(loop)
    return Schedule(nest.root, _shared_loop(nest), _work(nest.root) // 64)


def _through_views(value: Value) -> Value:
    while value.op is Op.SAME and value.kept_along is None:
        value = value.operands[0]
    return value


def _place_values(nest: LoopNest) -> None:
    for store in nest.body.stores:
        store.value = _through_views(store.value)
    roots = [store.value for store in nest.body.stores]
    for value in all_values(roots):
        value.operands = list(map(_through_views, value.operands))
    scopes: dict[Value, Loop] = {}
    for value in all_values(roots):
        if value.op not in (Op.LOAD, Op.GATHER, Op.INSIDE, p.check):
            value.predicate = ALWAYS
        if value.op is Op.REDUCE:
            scope = value.params["loops"][0].parent
        elif value.op is Op.RECALL:
            scope = value.params["loop"]
        else:
            loops = [*loops_in(value.expressions()), *(scopes[operand] for operand in value.operands)]
            scope = value.kept_along or innermost(loops, nest.root)
            value.level = max((operand.level for operand in value.operands), default=0)
        scopes[value] = scope
        scope.values.append(value)


def _accesses(loop: Loop) -> Iterator[Value | Store]:
    for inner in loop.subtree():
        yield from inner.values
        yield from inner.stores


def _merge_into_child(outer: Loop) -> None:
    """Run two perfectly nested loops as one, if every access goes straight on from one row to the next."""
    if outer.values or outer.stores or len(outer.children) != 1 or outer.children[0].is_sequential:
        return
    (inner,), parent = outer.children, outer.parent
    if inner.reductions != outer.reductions or inner.level != outer.level or parent is None:
        return
    accesses = list(_accesses(inner))
    if any(value.kept_along or value.op is Op.RECALL for value in inner.values):
        return
    if not loops_in(loop.extent for loop in inner.subtree()).isdisjoint((outer, inner)):
        return
    for expression in {
        e for a in accesses for e in (a.expressions() if isinstance(a, Value) else [a.address])
    }:
        outer_step, inner_step = (sizes.linear_factor(expression, loop.counter) for loop in (outer, inner))
        if inner_step is None or outer_step != inner_step * inner.extent:
            return
    for access in accesses:
        access.address = sizes.substitute(access.address, {outer.counter: 0})
        if isinstance(access, Value):
            access.predicate = frozenset(
                sizes.substitute(margin, {outer.counter: 0}) for margin in access.predicate
            )
    inner.extent, inner.parent = outer.extent * inner.extent, parent
    parent.children[parent.children.index(outer)] = inner
    for reduction in outer.reductions:
        reduction.params["loops"].remove(outer)


def _trips(loop: Loop) -> int:
    if loops_in([loop.extent]):
        return int(min(sizes.bounds(loop.extent)[1], 1 << 14))
    return max(sizes.estimate(loop.extent), 1)


def _access_cost(address: Size, along: Loop | None, lanes: int) -> float:
    stride = sizes.linear_factor(address, along.counter) if along else 1
    if isinstance(stride, int) and -1 <= stride <= LONGEST_SHUFFLED_STRIDE:
        return 1 if stride in (0, 1) else 2 * abs(stride)
    return 2 * lanes if stride is not None else 4 * lanes


def _operation_cost(value: Value) -> int:
    if value.node is not None and value.node.op is value.op:
        return costs.of_node(value.node)
    return 0 if value.op is Op.CONSTANT else 1


def body_cost(loop: Loop, along: Loop | None = None, lanes: int = 1) -> float:
    """The cost of one iteration of `loop`, without its inner loops, when `along` has the lanes."""
    total: float = _LOOP_OVERHEAD + sum(
        2 * _access_cost(store.address, along, lanes) for store in loop.stores
    )
    for value in loop.values:
        if value.op is Op.GATHER and along is not None and _varies(value.operands[0], along):
            total += 1.5 * lanes
        elif value.op in (Op.LOAD, Op.GATHER):
            total += _access_cost(value.address, along, lanes)
        else:
            total += _operation_cost(value)
    return total + sum(reduction.params["loops"][-1] is loop for reduction in loop.reductions)


def _varies(value: Value, along: Loop) -> bool:
    return any(along in loops_in(needed.expressions()) for needed in all_values([value]))


def _iteration_cost(loop: Loop, along: Loop, lanes: int) -> float:
    inner = sum(_trips(child) * _iteration_cost(child, along, lanes) for child in loop.children)
    return body_cost(loop, along, lanes) + inner


def _can_have_lanes(loop: Loop) -> bool:
    inner = list(loop.subtree())[1:]
    rows = [
        v.kept_along or v.params["loop"] for x in inner for v in x.values if v.kept_along or v.op is Op.RECALL
    ]
    return (
        not loop.is_sequential
        and loop not in loops_in(x.extent for x in inner)
        and all(_trips(row) <= _LONGEST_KEPT_ROW_OF_VECTORS for row in rows)
        and not any(must_stay_in_order(r.params["combine"], r.dtype) for r in loop.reductions)
    )


def _register_lanes(loop: Loop) -> int:
    widths = {value.dtype.itemsize for x in loop.subtree() for value in x.values if value.dtype != BOOL}
    widths |= {store.value.dtype.itemsize for store in loop.stores}
    return target.vector_bytes() // max(min(widths, default=1), min(max(widths, default=1), 4))


def _best_lanes(loop: Loop) -> tuple[float, list[Loop]]:
    """Return the least cost of `loop`, and the loops, none inside another, to vectorise for it."""
    inner = [_best_lanes(child) for child in loop.children]
    scalar = _trips(loop) * (body_cost(loop) + sum(cost for cost, _ in inner))
    if _can_have_lanes(loop):
        lanes = _register_lanes(loop)
        across = 3 * math.log2(lanes) * len(loop.reductions)
        vector = math.ceil(_trips(loop) / lanes) * _iteration_cost(loop, loop, lanes) + across
        # A symbolic loop that is short in this call may be long in the next, and a mask costs little.
        if vector < scalar or not (loop.children or isinstance(loop.extent, int)):
            return vector, [loop]
    return scalar, [chosen for _, loops in inner for chosen in loops]


def _lanes_for(loop: Loop) -> int:
    """Use several registers at once where each step would otherwise wait for the one before."""
    lanes = _register_lanes(loop)
    inside = list(loop.subtree())
    cost = sum(body_cost(x, loop, lanes) for x in inside)
    is_regular = all(_access_cost(a.address, loop, lanes) == 1 for a in _accesses(loop))
    longest = sizes.bounds(loop.extent)[1]
    registers = 1
    if is_regular and any(x.reductions or x.is_sequential for x in inside):
        registers = 4 if cost <= 12 else 2
    elif is_regular and cost >= 16:
        registers = 2
    while registers > 1 and (_trips(loop) < 2 * registers * lanes or registers * lanes > 64):
        registers //= 2
    return min(lanes * registers, 1 << math.ceil(math.log2(max(min(longest, 1024), 2))))


def _shared_loop(nest: LoopNest) -> Loop | None:
    """Return the outermost output loop that is long enough, without making tasks repeat a reduction."""
    candidates: list[Loop] = []
    for loop in reversed(list(nest.body.path())):
        if loop.is_sequential or loops_in([loop.extent]):
            break
        candidates.append(loop)
        # A symbolic outer size is likely a batch, and may grow.
        if _trips(loop) >= _ENOUGH_TASKS * loop.lanes or not isinstance(loop.extent, int):
            return loop
        if any(child.reductions for child in loop.children):
            break
    return max(candidates, key=lambda loop: _trips(loop) / loop.lanes, default=None)


def _work(loop: Loop, lanes: int = 1) -> Size:
    """Return the loop's cost in 64ths of a cycle."""
    lanes = _register_lanes(loop) if loop.lanes > 1 else lanes
    moved = sum(v.dtype.itemsize for v in loop.values if v.op in (Op.LOAD, Op.GATHER))
    moved += sum(store.value.dtype.itemsize for store in loop.stores)
    own = math.ceil(64 * max(body_cost(loop) / lanes, _CYCLES_PER_BYTE * moved))
    extent = sizes.substitute(loop.extent, {outer.counter: 0 for outer in loops_in([loop.extent])})
    return extent * sum((_work(child, lanes) for child in loop.children), own)
