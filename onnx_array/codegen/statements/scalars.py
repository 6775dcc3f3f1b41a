"""Statements on scalars, and the control flow around them.

In a loop with lanes each scalar is a vector, with a lane for each step. A branch or inner loop on which the
lanes disagree then runs for all of them, under a mask.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterator, MutableMapping

import numpy as np

from ...errors import Failure
from ...graph import primitives as p
from ...graph import sizes
from ...graph.sizes import Size, Symbol
from ...loops import ir, target
from ...loops.ir import Block, Buffer, Scalar, Statement, View
from ...loops.work import scalar_cost
from .. import memory
from ..frame import Frame
from ..instructions import apply
from ..ir_builder import BYTE, Register, Variable, literal, sequence
from ..memory import Place
from .storage import Storage

Cell = tuple[Buffer, Size]
"""An element of a buffer that is kept in registers."""

_STOPPED = Failure(RuntimeError, "the loop was interrupted", None)
_MOST_STEPS_WITHOUT_POLLING = 1 << 12
_CHEAP_ARMS = 8


class ScalarWriter:
    """`registers` are the buffers that have no memory, and `stop` points to the flag that Ctrl-C sets."""

    def __init__(
        self,
        frame: Frame,
        storage: Storage,
        registers: Collection[Buffer],
        cells: MutableMapping[Cell, Register],
        stop: str,
    ) -> None:
        self.frame, self.f, self.storage = frame, frame.f, storage
        self.registers, self.cells, self.stop = registers, cells, stop
        self._scalars: dict[Scalar, Register] = {}
        self._lanes = 1
        self._along: dict[Symbol, Register] = {}
        """The counter that has the lanes, and its value in the first."""
        self._mask: Register | None = None
        """The lanes that are running, or None if all are. At least one is."""

    def block(self, block: Block) -> None:
        with self.storage.within_a_block():
            for statement in block.statements:
                if statement.blocks():
                    self.storage.before(statement)
                self.statement(statement)
        own = set(block.buffers)
        for cell in [cell for cell in self.cells if cell[0] in own]:
            del self.cells[cell]

    def statement(self, statement: Statement) -> None:
        match statement:
            case ir.Let():
                self._scalars[statement.result] = self._let(statement)
            case ir.Load(result=result, element=element):
                self._scalars[result] = self._load(element)
            case ir.Store(element=element, value=value):
                self._store(element, self._scalars[value])
            case ir.Define(symbol=symbol, value=value):
                self.frame.symbols[symbol] = self._scalars[value]
            case ir.Check(holds=Scalar() as holds):
                self._fail_if(self._not(self._scalars[holds]), statement.failure)
            case ir.Check(holds=condition):
                self._fail_if(self.frame.violates(condition), statement.failure)  # type: ignore[arg-type]
            case ir.Alloc(buffer=buffer):
                if buffer not in self.registers:
                    self.storage.allocate(statement)
            case ir.If():
                self._branch(statement)
            case ir.While():
                self._while(statement)
            case ir.For():
                self._for(statement)
            case _:
                raise NotImplementedError(statement)

    def _let(self, let: ir.Let) -> Register:
        if let.op is p.constant:
            return literal(let.params["value"], let.result.dtype)
        if let.op is p.size:
            return self.frame.evaluate(let.params["value"])
        return apply(self.f, let.op, [self._scalars[x] for x in let.operands], **let.params)

    def _not(self, flag: Register) -> Register:
        return self.f.binary("xor", flag, True)

    def _running(self, flags: Register) -> Register:
        return flags if self._mask is None else self.f.binary("and", self._mask, flags)

    def _fail_if(self, is_bad: Register, failure: Failure) -> None:
        self.frame.fail_if(self._running(is_bad) if is_bad.lanes > 1 else is_bad, failure)

    # Memory

    def _place(self, element: View) -> Place:
        base, address, frame = self.storage.address(element.buffer), element.address, self.frame
        symbols = sizes.in_order(sizes.symbols_of([address]))  # a task captures them in this order
        varying = [symbol for symbol in symbols if frame.symbols[symbol].lanes > 1]
        if not varying:
            return Place(base, frame.evaluate(address))
        if varying != list(self._along) or (stride := sizes.linear_factor(address, varying[0])) is None:
            return Place(base, frame.evaluate(address), self._lanes)
        return Place(base, frame.evaluate(address, self._along), self._lanes, frame.evaluate(stride))

    def _load(self, element: View) -> Register:
        if element.buffer in self.registers:
            return self.cells[element.buffer, element.address]
        place = self._place(element)
        return memory.load(self.f, place, element.buffer.dtype, self._mask if place.lanes > 1 else None)

    def _store(self, element: View, value: Register) -> None:
        if element.buffer in self.registers:
            self.cells[element.buffer, element.address] = value
            return
        place = self._place(element)
        if place.lanes < self._lanes:  # the steps are independent, so at most one of them gets here
            place = Place(place.base, place.position, self._lanes, literal(0))
        memory.store(self.f, place, value, self._mask)

    # Control

    def _changed_by(self, statement: Statement) -> list[Cell]:
        """Return the cells from around a loop or a branch that it writes."""
        own = set(ir.buffers_in(*statement.blocks()))
        stores = (x.element for x in ir.statements_in(*statement.blocks()) if isinstance(x, ir.Store))
        outer = (x for x in stores if x.buffer in self.registers and x.buffer not in own)
        return list(dict.fromkeys((x.buffer, x.address) for x in outer))

    @contextlib.contextmanager
    def _carrying(self, statement: Statement) -> Iterator[dict[Cell, Variable]]:
        f = self.f
        carried = {
            cell: Variable(f, f.splat(self.cells[cell], self._lanes)) for cell in self._changed_by(statement)
        }
        yield carried
        for cell, variable in carried.items():
            self.cells[cell] = variable.get()
            variable.end()

    def _run(self, block: Block, carried: dict[Cell, Variable], mask: Register | None = None) -> None:
        """Write a block that updates the `carried` cells, in the lanes of `mask` if there is one."""
        outer, self._mask = self._mask, mask or self._mask
        self.cells.update({cell: variable.get() for cell, variable in carried.items()})
        self.block(block)
        for cell, variable in carried.items():
            new, old = self.cells[cell], variable.get()
            variable.set(new if mask is None or new == old else self.f.select(mask, new, old))
        self._mask = outer

    def _branch(self, branch: ir.If) -> None:
        f, holds = self.f, self._scalars[branch.condition]
        is_cheap = self._can_run_anyway(branch)
        with self._carrying(branch) as carried:
            if holds.lanes == 1:
                f.either(holds, *(functools.partial(self._run, arm, carried) for arm in branch.blocks()))
                return
            for arm, is_taken in zip(branch.blocks(), (holds, self._not(holds))):
                mask = self._running(is_taken)
                with contextlib.nullcontext() if is_cheap else f.when(f.any(mask)):
                    self._run(arm, carried, mask)

    def _can_run_anyway(self, branch: ir.If) -> bool:
        """Whether both arms are so short and harmless that they can run even if no lane takes them."""
        cost = 0
        for statement in ir.statements_in(*branch.blocks()):
            if isinstance(statement, ir.Let):
                cost += scalar_cost(statement)
            elif not isinstance(statement, ir.Load | ir.Store | ir.Alloc) or any(
                view.buffer not in self.registers for view in (*statement.reads(), *statement.writes())
            ):
                return False
        return cost <= _CHEAP_ARMS

    def _poll_stop_flag(self) -> None:
        flag = Register(self.f.name(f"load volatile i8, ptr {self.stop}"), BYTE)
        self.frame.fail_if(self.f.binary("icmp ne", flag, 0), _STOPPED)

    def _while(self, loop: ir.While) -> None:
        f = self.f
        # Between blocks LLVM would pack the flags of a vector, and unpack them for each use.
        wide = np.dtype(f"i{min(max(2 * target.vector_bytes() // self._lanes, 4), 8)}")
        is_packed = self._lanes == 1 or target.has_cheap_masks()

        def kept(flags: Register) -> Register:
            return flags if is_packed else f.convert("sext", flags, wide)

        def running() -> Register:
            return active.get() if is_packed else f.binary("icmp slt", active.get(), 0)

        active = Variable(f, kept(f.splat(self._running(self._load(loop.flag)), self._lanes)))
        with self._carrying(loop) as carried, f.repeating(lambda: f.any(running())):
            self._poll_stop_flag()
            self._run(loop.body, carried, running() if self._lanes > 1 else None)
            goes_on = kept(self._load(loop.flag))
            active.set(goes_on if self._lanes == 1 else f.binary("and", active.get(), goes_on))
        active.end()

    def _for(self, loop: ir.For) -> None:
        f, count = self.f, self.frame.evaluate(loop.count)
        if count.lanes == 1:
            self.steps(loop, literal(0), count)
            return
        counter = Variable(f, literal(0))

        def active() -> Register:
            return self._running(f.binary("icmp slt", counter.get(), count))

        with self._carrying(loop) as carried:
            with f.when(f.any(mask := active())):
                self._run(loop.prologue, carried, mask)
            with f.repeating(lambda: f.any(active())):
                self._begin_step(loop, counter.get())
                self._run(loop.body, carried, active())
                counter.set(f.add(counter.get(), 1))
        counter.end()

    def steps(self, loop: ir.For, begin: Register, end: Register) -> None:
        """Write the steps from `begin` up to `end`."""
        f = self.f
        with self._carrying(loop) as carried:
            if loop.prologue.statements:
                with f.when(f.binary("icmp slt", begin, end)):
                    self._run(loop.prologue, carried)
            if loop.lanes > 1 and _masks_its_last_steps(loop):
                self._vector_steps(loop, begin, end, is_masked=True)
                return
            if loop.lanes > 1:
                whole = f.add(begin, f.binary("and", f.sub(end, begin), -loop.lanes))
                self._vector_steps(loop, begin, whole, is_masked=False)
                if isinstance(loop.count, int) and loop.count % loop.lanes == 0:
                    return
                begin = whole
            with f.counting(begin, end, 1) as counter:
                self._begin_step(loop, counter)
                self._run(loop.body, carried)

    def _vector_steps(self, loop: ir.For, begin: Register, end: Register, *, is_masked: bool) -> None:
        f = self.f
        with f.counting(begin, end, loop.lanes) as first:
            counter = f.add(sequence(range(loop.lanes)), first)
            self._lanes, self._along = loop.lanes, {loop.counter: first}
            self._mask = f.binary("icmp slt", counter, end) if is_masked else None
            self._begin_step(loop, counter)
            self.block(loop.body)
            self._lanes, self._along, self._mask = 1, {}, None

    def _begin_step(self, loop: ir.For, counter: Register) -> None:
        self.frame.symbols[loop.counter] = counter
        if not self._ends_soon(loop):
            self._poll_stop_flag()

    def _ends_soon(self, loop: ir.For) -> bool:
        """Whether the loop has short steps, and either few of them or one for each element of an array."""
        statements = loop.body.statements
        if any(isinstance(x, ir.For | ir.Nest | ir.Call | ir.Copy) for x in ir.statements_in(loop.body)):
            return False
        walks = (
            isinstance(stride := sizes.linear_factor(view.address, loop.counter), int) and stride != 0
            for x in statements
            for view in (*x.reads(), *x.writes())
        )
        return sizes.bounds(loop.count)[1] <= _MOST_STEPS_WITHOUT_POLLING or any(walks)


def _masks_its_last_steps(loop: ir.For) -> bool:
    """If steps are long, a masked vector for the last few is much cheaper than doing them one by one."""
    is_whole = isinstance(loop.count, int) and loop.count % loop.lanes == 0
    return not is_whole and any(isinstance(x, ir.While) for x in ir.statements_in(loop.body))
