"""Recording a Python loop, with the variables and attributes that it changes as its state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...graph import primitives as p
from ...graph.node import Node, walk
from ...graph.sizes import Size
from ...tensors import JitTensor
from ...tensors.numbers import number_from, to_dim
from ...tensors.promotion import to_node
from ...tensors.scope import Buffer, current_scope
from ..bodies import record_range, record_while
from ..bodies.rehearsal import limit_reached
from ..state.bodies import Snapshot
from ..state.spaces import CELL, MISSING
from ..syntax.sites import Site
from ..tracer import Tracer
from . import aliases
from .branches import widened
from .decisions import CannotRecord, Unmergeable
from .jumps import Jump, Maybe
from .layouts import Data, Fixed, Group, Layout, is_data, open_layout
from .merges import OF_TWO_TYPES
from .places import Place, Surroundings


class _Widened(CannotRecord):
    """The state has turned out to need another layout."""


class Roll:
    """`step(counter)` returns whether another step is to follow, and how it has left the loop.

    `is_entered` says that there is at least one step. `origin` has the objects from before the loop, if its
    first steps have already run.
    """

    def __init__(
        self,
        tracer: Tracer,
        site: Site,
        step: Callable[[Any], Any],
        roots: Iterable[Any],
        is_entered: bool,
        origin: Snapshot | None,
    ) -> None:
        self._tracer, self._site, self._step, self._is_entered = tracer, site, step, is_entered
        self._around = around = Surroundings(tracer, site, [step, *roots])
        self._objection = aliases.objection(tracer.decisions, site)
        self._initial: dict[Place | None, Any] = {}
        self._layouts: dict[Place | None, Layout] = {}
        self._sources: list[list[Any]] = []
        self._overwritten: set[int] = set()
        self._always_assigned: set[Place | None] = set()
        self._first: list[Any] = []
        self._following: list[Any] = []
        self._may_peel = False
        self._cycles: list[list[int]] = []
        """The parts of the state that pass arrays round, which are written. Each takes the next one's."""
        self._turns_at = 0
        """Where the state then counts the steps."""
        for name, cell in around.variables.items():
            place = around.place(cell, CELL, None, name)
            if is_entered and name in site.overwritten:
                self._initial[place] = MISSING  # what it holds now is never read
            value = self._initial.setdefault(place, around.get(place))
            is_in_place = name in site.updated and aliases.buffer_of(value) is not None
            self._layouts[place] = (
                Fixed(value) if is_in_place or not is_data(value) else open_layout(value, around.region)
            )
        if origin is not None:
            around.take_over(origin)
        self.snapshot = around.snapshot

    def record(self, count: Size | None, going: Any, left: Jump, may_peel: bool) -> Jump:
        """`going` says whether there is a first step, and `left` how the loop was left if there is none.

        With `may_peel`, that step can run apart, which is best for a variable that is None only until then.
        """
        self._may_peel = may_peel
        self._initial[None], self._layouts[None] = (going, left), Fixed((going, left))
        if self._site.may_leave or count is None:
            self._layouts[None] = Group(tuple, {0: Data.of(going), 1: Fixed(left)})
        with self._around as around:
            while True:  # each attempt makes a layout more general
                try:
                    final, initial = self._record(count)
                    break
                except _Widened:
                    around.restore()
        rotating = self._write_back_rotating(final, initial)
        for at in self._overwritten - rotating:  # its first step wrote into the array that the variable held
            if (buffer := aliases.buffer_of(initial[at])) is not None:
                for spoiled in (buffer, *buffer.twins):
                    spoiled.spoiled = self._objection
        if self._is_entered:
            final = list(map(_as_a_step_left_it, final, self._following))
        else:
            self._sources = [[*sources, first] for sources, first in zip(self._sources, initial)]
        aliases.entangle_results(final, self._sources, self._objection)
        self._note_merged(final, self._following, *([] if self._is_entered else [initial]))
        values = self._built(final)
        around.forget_dead_variables()
        for place, value in values.items():
            if place is not None:
                is_sure = self._is_entered and type(value) is Maybe and place in self._always_assigned
                around.put(place, value.value if is_sure else value)
        return values[None][1]

    def _write_back_rotating(self, final: list[Any], initial: list[Any]) -> set[int]:
        """Arrays that only change places, as in `a, b = b, a`, end where the count of steps says."""
        for cycle in self._cycles:
            turns = to_node(final[self._turns_at] % len(cycle))
            for start, at in enumerate(cycle):
                ends = [final[cycle[(start - turn) % len(cycle)]].node for turn in range(len(cycle))]
                node = ends[0]
                for turn, end in enumerate(ends[1:], 1):
                    node = p.where(p.equal(turns, turn), end, node)
                initial[at]._write(JitTensor(node))
        return {at for cycle in self._cycles for at in cycle}

    def _built(self, leaves: Iterable[Any]) -> dict[Place | None, Any]:
        remaining = iter(leaves)
        return {place: layout.build(remaining) for place, layout in self._layouts.items()}

    def _leaves(self, values: dict[Place | None, Any], turns: Any) -> list[Any]:
        region = self._around.region
        leaves = [x for place, layout in self._layouts.items() for x in layout.leaves(values[place], region)]
        self._turns_at = len(leaves)
        return self._tracer.merges.with_tags([*leaves, turns] if self._cycles else leaves)

    def _note_merged(self, results: list[Any], *sources: list[Any]) -> None:
        objection = aliases.objection(self._tracer.decisions, self._site, OF_TWO_TYPES)
        self._tracer.merges.note(results, list(zip(*sources)), objection)

    def _record(self, count: Size | None) -> tuple[list[Any], list[Any]]:
        self._first = initial = self._leaves(self._initial, 0)

        def proceed(state: list[Any]) -> Any:
            going = self._built(state)[None][0]
            is_first = current_scope() is scope  # a check that fails may be all that keeps a loop finite
            return number_from(to_node(going) & self._tracer.decisions.passed) if is_first else going

        scope = current_scope()
        if count is None:
            return record_while(
                proceed, lambda state: self._traced_step(None, state), initial, self._vet
            ), initial
        bounds = 0, to_dim(count), 1
        stops = None if _is_fixed_true(self._layouts[None]) else proceed
        final, _ = record_range(
            bounds, lambda k, x: (self._traced_step(k, x), None), initial, stops, self._vet
        )
        return final, initial

    def _vet(self, loop: Node) -> None:
        if (failure := limit_reached(loop)) is not None:
            raise CannotRecord(failure.message.partition(";")[0])
        if self._may_peel and _fails_at_once(loop):
            raise Unmergeable("its first step has other sizes than the rest")

    def _traced_step(self, counter: Any, state: list[Any]) -> list[Any]:
        around = self._around
        self._tracer.decisions.bodies_traced += 1
        around.restore()
        around.forget_dead_variables()
        self._note_merged(state, self._first)
        given = self._built(state)
        for place, value in given.items():
            if place is not None:
                around.put(place, value)
        going, left = self._step(counter)
        values: dict[Place | None, Any] = {None: (going, left)}
        values.update({place: around.get(place) for place in self._layouts if place is not None})
        values.update(around.changes().items())
        around.restore()
        self._always_assigned = {
            place for place, x in values.items() if x is not MISSING and type(x) is not Maybe
        }
        before = dict(self._layouts)
        for place, value in values.items():
            if place is not None and place not in self._layouts:
                self._layouts[place] = Fixed(self._initial.setdefault(place, around.get(place)))
            self._layouts[place] = widened(
                self._layouts[place], value, around, place, value is None or not self._may_peel
            )
        if any(before.get(place) is not layout for place, layout in self._layouts.items()):
            raise _Widened("")
        around.require_unshared(self._layouts, values)
        self._following = following = self._leaves(values, self._cycles and state[self._turns_at] + 1)
        self._follow_aliases(state, following, self._places_of_the_jump(values))
        cycles = [x for x in _cycles(state, following) if not self._overwritten.isdisjoint(x)]
        has_turns, self._cycles = bool(self._cycles), cycles
        if has_turns != bool(cycles):
            raise _Widened("")
        return following

    def _places_of_the_jump(self, values: dict[Place | None, Any]) -> set[int]:
        region = self._around.region
        owners = [
            place for place, layout in self._layouts.items() for _ in layout.leaves(values[place], region)
        ]
        return {at for at, place in enumerate(owners) if place is None}

    def _follow_aliases(self, state: list[Any], following: list[Any], returned: set[int]) -> None:
        """The state goes from step to step by value, which must not differ from going by reference.

        What is `returned` may share memory, as no step follows the one that returns it.
        """
        scope: Any = current_scope()
        given = {buffer: at for at, x in enumerate(state) if (buffer := aliases.buffer_of(x)) is not None}
        finals, firsts = (list(map(aliases.buffer_of, leaves)) for leaves in (following, self._first))
        memories = [{final, *final.twins} if final else set() for final in finals]
        written = {buffer for buffer, loan in scope.loans.items() if buffer.node is not loan.given}
        if any(buffer.version or buffer.spoiled for buffer in given):
            self._overwritten = self._ancestors(
                {at for x, at in given.items() if x.version or x.spoiled}, given, memories
            )
        for at, (memory, first) in enumerate(zip(memories, firsts)):
            is_shared = any(
                x.scope is None or (x.scope is not scope and aliases.is_open(x)) for x in memory
            ) or any(memory & other for index, other in enumerate(memories) if index not in (at, *returned))
            has_other_name = first is not None and (first in scope.loans or firsts.count(first) > 1)
            is_written = at not in returned and (memory | {first}) & written
            if is_written or (at in self._overwritten and (is_shared or has_other_name)):
                raise CannotRecord(aliases.SHARED)
        for buffer in scope.loans:
            if buffer.spoiled is not None:
                buffer.spoiled()
        self._sources = [
            [
                x,
                *(
                    self._first[index]
                    for index in self._ancestors({given[b] for b in memory if b in given}, given, memories)
                ),
            ]
            for x, memory in zip(following, memories)
        ]

    @staticmethod
    def _ancestors(found: set[int], given: dict[Buffer, int], memories: list[set[Buffer]]) -> set[int]:
        """Return the parts of the state from which these may have had their arrays, some steps before."""
        return set(walk(found, lambda at: (given[buffer] for buffer in memories[at] if buffer in given)))


def _as_a_step_left_it(result: Any, following: Any) -> Any:
    """State that began as an array without axes ends as a scalar, if that is what every step gives."""
    is_scalar = type(following) is JitTensor and following._is_scalar
    return result[()] if is_scalar and not result._is_scalar else result


def _cycles(state: list[Any], following: list[Any]) -> list[list[int]]:
    places = {id(x): at for at, x in enumerate(state) if aliases.buffer_of(x) is not None}
    sources = {at: places[id(x)] for at, x in enumerate(following) if id(x) in places}
    cycles = []
    for first in sources:
        cycle = [first]
        while (at := sources.get(cycle[-1])) is not None and at not in cycle:
            cycle.append(at)
        if at == first == min(cycle) and len(cycle) > 1 and len({state[x].node.type for x in cycle}) == 1:
            cycles.append(cycle)
    return cycles


def _fails_at_once(loop: Node) -> bool:
    """Whether the first step breaks what the body assumes of sizes, as when a length of 1 broadcasts."""
    body = loop.params["body"]
    given = dict(zip(body.parameters[::-1], loop.inputs[::-1]))
    firsts = {symbol: given[x].scalar for symbol, x in body.definitions.items() if x in given}
    values = {symbol: int(value) for symbol, value in firsts.items() if value is not None}
    return any(condition.substitute(values).verdict() is False for condition, _ in body.assumptions)


def _is_fixed_true(layout: Layout) -> bool:
    """Whether every step says to go on, by the layout of that answer and the jump."""
    going = layout.children[0] if isinstance(layout, Group) else Fixed(layout.value[0])  # type: ignore[attr-defined]
    return isinstance(going, Fixed) and going.value is True
