"""Choosing the loops whose steps run side by side, in vector lanes or on threads."""

from __future__ import annotations

from ..graph import primitives as p
from ..graph import sizes
from ..graph.sizes import Size, Symbol
from . import target
from .dependence import carried_buffer
from .ir import (
    Block,
    Buffer,
    Call,
    Copy,
    Define,
    For,
    If,
    Let,
    Load,
    Nest,
    Statement,
    Store,
    Swap,
    While,
    buffers_in,
    is_tiny,
    register_buffers,
    statements_in,
)
from .schedule import LONGEST_SHUFFLED_STRIDE
from .work import USUAL_STEPS, WORTH_THREADS, scalar_cost, work_of

_FEWEST_STEPS_FOR_LANES, _FEWEST_STEPS_FOR_THREADS = 4, 8
_COSTLY_STEP = 16
_LEAST_GAIN = 1.25
_ONE_LANE_AT_A_TIME = (p.floor_divide, p.remainder, p.fmod)


def parallelise(block: Block) -> None:
    """Give lanes to the innermost loops that gain from them, and threads to the outermost."""
    loops = [statement for statement in statements_in(block) if isinstance(statement, For)]
    registers = register_buffers(block)
    for loop in loops:
        if (buffer := carried_buffer(loop)) is not None:
            what = (
                "the state that the step before leaves" if is_tiny(buffer.size) else "what another one writes"
            )
            loop.why_no_lanes = loop.why_no_threads = f"a step may use {what}"
    for loop in reversed(loops):
        loop.why_no_lanes = loop.why_no_lanes or _give_lanes(loop, registers)
    for loop in loops:
        loop.why_no_threads = loop.why_no_threads or _give_threads(loop)


def _inner_loops(loop: For) -> list[For]:
    return [statement for statement in statements_in(loop.body) if isinstance(statement, For)]


def _give_threads(loop: For) -> str:
    """Make the loop threaded and return "", or else return the reason against that."""
    if any(isinstance(x, Call) and x.node.op is p.routine for x in statements_in(loop.body)):
        return "its body calls Python"
    if (
        sizes.bounds(loop.count)[1] < _FEWEST_STEPS_FOR_THREADS
        or sizes.bounds(work_of(loop))[1] < WORTH_THREADS
    ):
        return "it has too little work"
    loop.is_threaded = True
    for inner in _inner_loops(loop):
        inner.why_no_threads = inner.why_no_threads or "a loop around it has the threads"
    return ""


def _give_lanes(loop: For, registers: set[Buffer]) -> str:
    """Vectorise the loop and return "", or else return the reason against that."""
    statements = list(statements_in(loop.body))
    if any(inner.lanes > 1 for inner in _inner_loops(loop)):
        return "a loop inside it has the lanes"
    if not registers.issuperset(buffers_in(loop.body)) or any(_is_on_arrays(x) for x in statements):
        return "its body works on arrays"
    if (most := sizes.bounds(loop.count)[1]) < _FEWEST_STEPS_FOR_LANES:
        return "it has too few steps"
    values = [x.result.dtype for x in statements if isinstance(x, Let | Load)]
    stored = [x.value.dtype for x in statements if isinstance(x, Store) and x.element.buffer not in registers]
    widths = [dtype.itemsize for dtype in values if dtype.kind == "f"] + [dtype.itemsize for dtype in stored]
    lanes = target.vector_bytes() // max([4, *widths])
    # Each step of a `while` waits for the last, so a second register of two lanes is nearly free.
    at_once = max(lanes, 4) if any(isinstance(x, While) for x in statements) else lanes
    scalar, vector = (_Cost(loop.counter, count, registers).of(loop.body) for count in (1, at_once))
    if scalar * at_once < _LEAST_GAIN * vector:
        return "its accesses are too scattered for lanes to gain"
    lanes *= 2 if scalar >= _COSTLY_STEP else 1  # one register's work then hides the other's latency
    while lanes > most:
        lanes //= 2
    loop.lanes = lanes
    for inner in _inner_loops(loop):
        inner.why_no_lanes = "a loop around it has the lanes"
        inner.why_no_threads = inner.why_no_threads or "a loop around it has the lanes"
    return ""


def _is_on_arrays(statement: Statement) -> bool:
    return isinstance(statement, Nest | Copy | Call | Swap)


class _Cost:
    """Counts the instructions of one step, when `counter` has `lanes`."""

    def __init__(self, counter: Symbol, lanes: int, registers: set[Buffer]) -> None:
        self._counter, self._lanes, self._registers = counter, lanes, registers
        self._from_values: set[Symbol] = set()

    def of(self, block: Block) -> float:
        return sum(map(self._of_statement, block.statements))

    def _of_statement(self, statement: Statement) -> float:
        match statement:
            case Load(element=element) | Store(element=element):
                return 0 if element.buffer in self._registers else self._of_access(element.address)
            case Define():
                self._from_values.add(statement.symbol)
            case Let(op=op) if op in _ONE_LANE_AT_A_TIME:
                return scalar_cost(statement) * self._lanes
            case If():
                return (self.of(statement.body) + self.of(statement.otherwise)) / (
                    1 if self._lanes > 1 else 2
                ) + 2
            case While():
                return USUAL_STEPS * (self.of(statement.body) + 1) * self._waiting()
            case For(count=count):
                is_ragged = not sizes.symbols_of([count]).isdisjoint({self._counter, *self._from_values})
                steps = min(sizes.bounds(count)[1], USUAL_STEPS)
                return steps * (self.of(statement.body) + 1) * (self._waiting() if is_ragged else 1)
            case Let():
                return scalar_cost(statement)
        return 0

    def _waiting(self) -> float:
        """Lanes that have finished a loop wait for the others."""
        return 1.5 if self._lanes > 1 else 1

    def _of_access(self, address: Size) -> float:
        stride = sizes.linear_factor(address, self._counter)
        if self._lanes > 1 and not self._from_values.isdisjoint(sizes.symbols_of([address])):
            return 3 * self._lanes
        if self._lanes == 1 or stride in (0, 1):
            return 1
        if isinstance(stride, int) and -1 <= stride <= LONGEST_SHUFFLED_STRIDE:
            return 1 + abs(stride)
        return 2 * self._lanes
