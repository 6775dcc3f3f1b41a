"""Writes a scheduled loop nest as explicit vector code."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Mapping

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, Node, Primitive
from ..graph.sizes import Atom, Quotient, Size
from ..loops import target
from ..loops.nest import Loop, Op, Predicate, Value, innermost, loops_in
from ..loops.schedule import LONGEST_SHUFFLED_STRIDE, Schedule, body_cost
from . import memory
from .accumulators import Accumulator, RunningTotal, accumulator
from .frame import BEGIN, END, Frame
from .instructions import apply
from .ir_builder import Register, element_type, literal, sequence
from .memory import Place

_COSTLY_BODY = 40  # for such a body, masking every iteration costs little and halves the code
_CACHE_BYTES = 1 << 20
_NEAR, _FAR = 256, 4096  # bytes by which to prefetch
_INT32 = np.dtype(np.int32)


def _divisions_by_scope(root: Loop) -> dict[Loop, list[Atom]]:
    """Find the outermost place for each division in an address, as LLVM would leave it in the inner loop."""
    pending = [size for loop in root.subtree() for value in loop.values for size in value.expressions()]
    found: set[Atom] = set()
    while pending:
        atoms = {atom for monomial in sizes.terms_of(pending.pop()) for atom in monomial} - found
        found |= atoms
        pending += (operand for atom in atoms for operand in atom.operands)
    by_scope: dict[Loop, list[Atom]] = {}
    for atom in sorted((atom for atom in found if isinstance(atom, Quotient)), key=lambda atom: atom.serial):
        by_scope.setdefault(innermost(loops_in([atom.expr]), root), []).append(atom)
    return by_scope


class LoopWriter:
    def __init__(
        self, frame: Frame, schedule: Schedule, sources: Mapping[Node, str], targets: Mapping[Node, str]
    ) -> None:
        self._frame, self._f, self._schedule = frame, frame.f, schedule
        self._sources, self._targets = sources, targets
        self._registers: dict[Value, Register] = {}
        self._accumulators: dict[Value, Accumulator] = {}
        self._rows: dict[Value, str] = {}
        self._tiles: dict[Value, Place] = {}
        self._divisions = _divisions_by_scope(schedule.root)
        self._along: Loop | None = None
        """The loop around the present position that has lanes."""
        self._mask: Register | None = None
        """The lanes of that loop that are within its extent, or None if all are."""

    def write(self) -> None:
        self._body(self._schedule.root)

    def _body(self, loop: Loop) -> None:
        self._compute(loop)
        for store in loop.stores:
            place = self._place(self._targets[store.node], store.address)
            self._prefetch(store.node, place, for_writing=True)
            memory.store(self._f, place, self._registers[store.value], self._mask)

    def _compute(self, loop: Loop) -> None:
        self._frame.hoist(self._divisions.get(loop, ()))
        steps: list[Loop | Value] = [*loop.children, *loop.values]
        for step in sorted(steps, key=lambda step: step.level):  # of one level, the loops come first
            if isinstance(step, Loop):
                self._loop(step)
                continue
            self._registers[step] = self._value(step)
            if step.kept_along is not None:
                memory.store(self._f, self._row_place(step, step.kept_along), self._registers[step], None)
        for reduction in loop.reductions:
            if reduction.params["loops"][-1] is loop:
                mask = self._mask if self._along in reduction.params["loops"] else None
                self._accumulators[reduction].add(self._registers[reduction.operands[0]], mask)

    def _fills_short_rows(self, loop: Loop) -> bool:
        """Whether each lane writes a row of a few elements in `loop`, and the rows adjoin."""
        along = self._along
        is_short = isinstance(loop.extent, int) and 1 < loop.extent <= LONGEST_SHUFFLED_STRIDE
        if along is None or self._mask is not None or not is_short or loop is self._schedule.shared:
            return False
        steps = {tuple(sizes.linear_factor(s.address, x.counter) for x in (loop, along)) for s in loop.stores}
        return steps == {(1, loop.extent)} and not (loop.children or loop.is_sequential or loop.is_tile)

    def _interleave(self, loop: Loop) -> None:
        """Unroll such a loop, so that whole vectors are stored in place of masked ones."""
        columns = []
        for counter in reversed(range(sizes.estimate(loop.extent))):
            self._frame.symbols[loop.counter] = literal(counter)
            self._compute(loop)
            columns.append([self._registers[store.value] for store in loop.stores])
        for store, parts in zip(loop.stores, zip(*reversed(columns))):
            place = self._place(self._targets[store.node], store.address)
            self._prefetch(store.node, place, for_writing=True)
            memory.store_interleaved(self._f, place, parts)

    def _loop(self, loop: Loop) -> None:
        f = self._f
        if self._fills_short_rows(loop):
            self._interleave(loop)
            return
        for reduction in loop.reductions:
            if (loops := reduction.params["loops"])[0] is loop:
                lanes = max(x.lanes for x in [*loops, *loop.path()])
                terms = math.prod(max(sizes.bounds(x.extent)[1] / x.lanes, 1) for x in loops)
                self._accumulators[reduction] = accumulator(
                    f,
                    reduction.params["combine"],
                    reduction.dtype,
                    lanes,
                    terms,
                    reduction.params["of_partials"],
                )
        for value in loop.values:
            if value.op is Op.RUNNING:
                lanes = self._along.lanes if self._along else 1
                self._accumulators[value] = RunningTotal(f, value.params["combine"], value.dtype, lanes)
        if loop.is_tile:
            self._tiles = {
                value: tile for value in loop.values if (tile := self._transposed_tile(loop, value))
            }
        if loop is self._schedule.shared:
            begin, end = BEGIN, END
        else:
            begin, end = literal(0), self._frame.evaluate(loop.extent)
        if loop.lanes == 1:
            with f.counting(begin, end, 1) as counter:
                self._iteration(loop, counter)
        else:
            self._along = loop
            self._vector_loop(loop, begin, end)
            self._along = self._mask = None

    def _transposed_tile(self, rows: Loop, value: Value) -> Place | None:
        """Transpose onto the stack the block that `rows` would gather from, column by column."""
        band = int(min(sizes.bounds(rows.extent)[1], target.LINE_BYTES))
        is_plain = value.op is Op.LOAD and not value.predicate and self._mask is None
        if not is_plain or value.node is None or sizes.linear_factor(value.address, rows.counter) != 1:
            return None
        self._frame.symbols[rows.counter] = literal(0)
        first = self._place(self._sources[value.node], value.address)
        if not memory.can_transpose(first, value.dtype, band):
            return None
        return memory.transposed(self._f, first, value.dtype, band, self._frame.evaluate(rows.extent))

    def _vector_loop(self, loop: Loop, begin: Register, end: Register) -> None:
        f, lanes = self._f, loop.lanes
        is_whole = isinstance(loop.extent, int) and loop.extent % lanes == 0
        is_short = sizes.bounds(loop.extent)[1] < lanes
        if not is_whole and (is_short or self._masks_every_iteration(loop)):
            with f.counting(begin, end, lanes) as counter:
                self._masked_iteration(
                    loop, counter, loop.extent if is_short and isinstance(loop.extent, int) else end
                )
            return
        whole_end = end if is_whole else f.binary("and", end, -lanes)  # `begin` is a multiple of `lanes`
        with f.counting(begin, whole_end, lanes) as counter:
            self._iteration(loop, counter)
        if not is_whole:
            with f.when(f.binary("icmp slt", whole_end, end)):
                self._masked_iteration(
                    loop, whole_end, loop.extent % lanes if isinstance(loop.extent, int) else end
                )

    def _masks_every_iteration(self, loop: Loop) -> bool:
        cost = sum(body_cost(inner) for inner in loop.subtree())
        is_contiguous = cost == sum(body_cost(inner, loop, loop.lanes) for inner in loop.subtree())
        return target.has_cheap_masks() and is_contiguous and cost >= _COSTLY_BODY

    def _masked_iteration(self, loop: Loop, counter: Register, end_or_count: Register | int) -> None:
        f = self._f
        if isinstance(end_or_count, int):
            self._mask = sequence([lane < end_or_count for lane in range(loop.lanes)], BOOL)
        else:
            self._mask = f.first_lanes(f.min(f.sub(end_or_count, counter), loop.lanes), loop.lanes)
        self._iteration(loop, counter)

    def _iteration(self, loop: Loop, counter: Register) -> None:
        self._frame.symbols[loop.counter] = counter
        self._body(loop)

    def _per_lane(self, size: Size) -> Register:
        if self._along is None or self._along.counter not in sizes.symbols_of([size]):
            return self._frame.evaluate(size)
        counter, lanes = self._along.counter, sequence(range(self._along.lanes))
        if (step := sizes.linear_factor(size, counter)) is not None:
            return self._f.add(self._f.mul(lanes, self._frame.evaluate(step)), self._frame.evaluate(size))
        return self._frame.evaluate(size, {counter: self._f.add(lanes, self._frame.symbols[counter])})

    def _place(self, base: str, address: Size) -> Place:
        stride = 0 if self._along is None else sizes.linear_factor(address, self._along.counter)
        if self._along is None or stride == 0:
            return Place(base, self._frame.evaluate(address))
        if stride is None:
            return Place(base, self._per_lane(address), self._along.lanes)
        return Place(base, self._frame.evaluate(address), self._along.lanes, self._frame.evaluate(stride))

    def _prefetch(self, buffer: Node, place: Place, for_writing: bool) -> None:
        if sizes.bounds(buffer.size)[1] * buffer.dtype.itemsize >= _CACHE_BYTES:
            walks_many_rows = self._along is not None and any(row.is_tile for row in self._along.children)
            memory.prefetch(self._f, place, buffer.dtype, _NEAR if walks_many_rows else _FAR, for_writing)

    def _prefetch_tile(self, value: Value, place: Place) -> None:
        """Each row of a tile asks for one of the lines that the next tile's transposed read needs."""
        rows = innermost(loops_in([value.address]), self._schedule.root)
        is_transposed = place.stride is not None and place.known_stride() not in (1, -1)
        if rows.is_tile and rows is not self._along and place.stride is not None and is_transposed:
            line = self._f.add(self._frame.symbols[rows.counter], place.lanes)
            position = self._f.add(place.position, self._f.mul(line, place.stride))
            memory.prefetch_line(
                self._f, self._f.offset(place.base, value.dtype, position), for_writing=False
            )

    def _row_place(self, kept: Value, loop: Loop) -> Place:
        """Where a value is kept: side by side along `loop`, or as vectors if an outer loop has the lanes."""
        assert isinstance(loop.extent, int)
        width = 1 if self._along in (None, loop) else self._along.lanes
        if kept not in self._rows:
            element = "i8" if kept.dtype == BOOL else element_type(kept.dtype)
            self._rows[kept] = self._f.slot(f"[{loop.extent * width + 64} x {element}]")
        position = self._f.mul(self._frame.symbols[loop.counter], width)
        return Place(self._rows[kept], position, self._along.lanes if self._along else 1, literal(1))

    def _holds(self, predicate: Predicate, *others: Register | None) -> Register | None:
        tests = [self._at_least_zero(margin) for margin in sorted(predicate, key=repr)]
        # Without mask registers, LLVM 22 may load the lanes that are off if only those are constant.
        hides = predicate and not target.has_cheap_masks()
        tests += [self._f.hidden(other) if hides else other for other in others if other is not None]
        return functools.reduce(functools.partial(self._f.binary, "and"), tests) if tests else None

    def _at_least_zero(self, margin: Size) -> Register:
        f, along = self._f, self._along
        step = sizes.linear_factor(margin, along.counter) if along else 0
        if along is None or step not in (1, -1):
            return f.binary("icmp sge", self._per_lane(margin), 0)
        # Clamped, the first lane's margin fits narrow lanes, and one comparison does.
        first = f.max(f.min(self._frame.evaluate(margin), 256), literal(-256))
        needed = sequence([-step * lane for lane in range(along.lanes)], _INT32)
        return f.binary("icmp sle", needed, f.convert("trunc", first, _INT32))

    def _value(self, value: Value) -> Register:
        f, operands = self._f, [self._registers.get(operand) for operand in value.operands]
        match value.op:
            case Op.CONSTANT:
                return literal(value.params["value"], value.dtype)
            case Op.SAME:
                return self._registers[value.operands[0]]
            case Op.INDEX:
                return self._per_lane(value.address)
            case Op.INSIDE:
                return self._holds(value.predicate) or literal(True, BOOL)
            case Op.LOAD:
                assert value.node is not None
                place = self._place(self._sources[value.node], value.address)
                if not value.predicate or self._along in loops_in(
                    value.predicate
                ):  # else whole rows lie outside
                    self._prefetch(value.node, place, for_writing=False)
                self._prefetch_tile(value, place)
                if (tile := self._tiles.get(value)) is not None:
                    row = self._frame.symbols[
                        innermost(loops_in([value.address]), self._schedule.root).counter
                    ]
                    place = dataclasses.replace(tile, position=f.mul(row, tile.lanes))
                mask = self._holds(
                    value.predicate, self._mask if place.lanes > 1 or value.predicate else None
                )
                return memory.load(f, place, value.dtype, mask)
            case Op.GATHER:
                return self._gather(value, self._registers[value.operands[0]])
            case Op.RECALL:
                return memory.load(
                    f, self._row_place(value.params["source"], value.params["loop"]), value.dtype, None
                )
            case Op.REDUCE:
                total = self._accumulators[value]
                return (
                    total.across_lanes()
                    if any(x.lanes > 1 for x in value.params["loops"])
                    else total.per_lane()
                )
            case Op.RUNNING:
                self._accumulators[value].add(self._registers[value.operands[0]], None)
                return self._accumulators[value].per_lane()
            case p.check:
                x, ok = (self._registers[operand] for operand in value.operands)
                self._fail_unless(ok, value)
                return x
        assert isinstance(value.op, Primitive)
        return apply(f, value.op, [x for x in operands if x is not None], **value.params)

    def _fail_unless(self, ok: Register, value: Value) -> None:
        failed = self._holds(value.predicate, self._mask, self._f.binary("xor", ok, True))
        assert failed is not None
        self._frame.fail_if(failed, value.params["failure"])

    def _gather(self, value: Value, index: Register) -> Register:
        f, length = self._f, self._frame.evaluate(value.params["length"])
        index = self._frame.from_front(index, length)
        self._fail_unless(f.binary("icmp ult", index, length), value)
        shift = f.mul(index, self._frame.evaluate(value.params["stride"]))
        base = self._sources[value.params["source"]]
        if shift.lanes > 1:
            place = Place(base, f.add(shift, self._per_lane(value.address)), shift.lanes)
        else:
            place = self._place(base, value.address)
            place.position = f.add(place.position, shift)
        return memory.load(f, place, value.dtype, self._holds(value.predicate, self._mask))
