"""What a trace leaves for each run to do, so that the function means what it does in Python."""

from __future__ import annotations

import dataclasses
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, TracingError, located
from ..functions.host.sites import Site
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import Node
from ..runtime.devices import overlap
from ..tensors import JitTensor
from ..tensors.promotion import to_node
from ..tensors.traced import OpenShape
from .control.decisions import Choice
from .control.lists import TracedList
from .control.ranges import TracedRange
from .handlers import Catch
from .semantics import types
from .semantics.callbacks import Callback
from .state import effects, spaces
from .state.carried import require_stateless
from .state.effects import Effect
from .state.generators import Use
from .state.guards import Guards, Reading, Source, identifier, is_atom
from .state.outside import Watched
from .state.rebuilding import Builder, Rebuilder, Run, traced_within
from .tracer import Tracer, undisguised


@dataclasses.dataclass(frozen=True)
class Rebuilt:
    """An object among a function's results, which each call makes anew or finds again."""

    build: Callable[[Any], Any]


@dataclasses.dataclass
class State:
    """What a trace read and wrote outside its function."""

    guards: Guards
    inputs: list[Node]
    """The graph's parameters for captured arrays and numbers."""
    numbers: list[Any]
    """The symbol or float input for each of a reading's numbers."""
    effects: list[Effect]
    checks: list[Callable[[Run], None]]
    """They raise if a call's arguments share memory with what the function captured."""
    identities: list[Callable[[Run], bool]]
    """The answers to `is` about arguments, and their flags, on which the trace relied."""
    catches: list[Catch]
    volatile: tuple[str, Location | None] | None
    arrays: Mapping[str, np.ndarray]
    """The captured arrays that are constants, by the names that the function has for them."""
    frozen_bytes: int
    uses_given: bool
    written: list[str]
    """The places that each call writes."""
    host_calls: list[Site]
    generators: list[Use]
    is_random: bool
    passed: int | None
    """The output that comes after the function's own checks, if it has any."""
    choices: Sequence[Choice]
    """The ways that its specialised branches went."""
    notes: Sequence[str]
    """What was specialised or unrolled, and why."""
    cautions: Sequence[tuple[str, Location | None]]


class Conclusion:
    """Gathers what each run must give, and what is then done with it."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._outside = tracer, tracer.outside
        self.outputs: list[Node] = []
        self.rebuilder = Rebuilder(tracer.outside, tracer.given, self.outputs, self._observed)
        self.rebuilder.special = self._special
        self._generators: list[tuple[Node, Builder, Builder]] = []
        self._effects: list[Effect] = []
        self._passed: int | None = None
        self._checks: list[Callable[[Run], None]] = []
        self._written: list[str] = []
        self._once: list[Callable[[], None]] = []

    def _observed(self, value: Any) -> Any:
        value = undisguised(value)
        value = self._tracer.taints.observed(
            self._tracer.adopted(value) if type(value) in (list, deque, TracedRange) else value
        )
        value = value.__wrapped__ if type(value) is Callback else value
        if type(value) is str and self._tracer.proxies and "JitTensor(shape=" in value:
            raise located(
                TracingError("the result depends on the text of a traced value, which has none yet")
            )
        return value

    def _special(self, value: Any, rebuilder: Rebuilder) -> Builder | None:
        if type(value) is JitTensor:
            return self._merged_array(value, rebuilder)
        if type(value) is not TracedList:
            return self._tracer.generators.builder(value, rebuilder)
        rebuild, columns = value.rebuilding(), [rebuilder.output(x.node) for x in value.columns]
        return lambda run: rebuild([column(run) for column in columns])

    def _merged_array(self, tensor: JitTensor, rebuilder: Rebuilder) -> Builder | None:
        """Where a path stores an argument or a captured array, it must be that very array and not a copy."""
        merges = self._tracer.merges
        outside = [*self._tracer.given, *(x.tensor for x in self._outside.inputs if x.source is not None)]
        buffers = {x._buffer for x in outside if type(x) is JitTensor}
        if tensor._is_scalar or tensor._buffer in buffers or buffers.isdisjoint(tensor._buffer.twins):
            return None
        tag = rebuilder.output(to_node(merges.tag_of(tensor)))
        arrays = [rebuilder.array(tensor), *map(rebuilder.inner, merges.arrays)]
        return lambda run: arrays[max(tag(run), 0)](run)

    def make_checks(self) -> None:
        """Have each run make the checks, and then give the warnings that it has reached."""
        decisions = self._tracer.decisions
        for is_reached, arguments in decisions.warnings.values():
            if is_reached.node.scalar is not np.False_:
                self._effects.append(_warning(self.rebuilder.output(is_reached.node), arguments))
        if decisions.passed.value is None:
            self._passed = len(self.outputs)
            self.outputs.append(decisions.passed)

    def returned(self, value: Any) -> Any:
        """Return what stands for a leaf of the result that is no array or number."""
        value = self._observed(value)
        if is_atom(value) or self._tracer.is_for_a_model:
            return value
        return Rebuilt(self.rebuilder.builder(value, "returns"))

    def _add(self, effect: Effect, label: str) -> None:
        self._effects.append(effect)
        self._written.append(label)

    def refill_argument(self, index: int, items: list[Any], refill: Callable[[Any, Any], None]) -> None:
        """Have each run put these items into the caller's container."""
        container = self.rebuilder.given_object(index)
        values = self.rebuilder.builder(tuple(items), "stores in an argument")
        self._add(lambda run: refill(container(run), values(run)), "an argument")
        kind = type(self._tracer.given[index])
        twins = [at for at, x in enumerate(self._tracer.given) if type(x) is kind and at != index]

        def check(run: Run) -> None:
            if any(run.given[at] is run.given[index] for at in twins):
                message = (
                    f"the function changes a {kind.__name__} that is in its arguments twice; pass a copy"
                )
                raise located(TracingError(message))

        self._checks.append(check)

    def require_stateless(self, result: Hashable, call_again: Callable[[], Hashable]) -> None:
        """For a model, which replays nothing. What the function assumes in further calls is dropped."""
        for watched in self._outside:
            if watched.appended and not watched.source.is_trusted and self._is_log(watched):
                self._log_once(watched)
        self._outside.inputs.written()
        known = shape_env.active()
        assumptions = dict(known.assumptions)
        require_stateless(self._outside, result, call_again)
        known.assumptions = assumptions

    def replay_writes(self, written_arguments: Sequence[int]) -> None:
        """Have each run make the trace's writes again. A list that only gets known values is a mere log."""
        arrays = self._outside.inputs.written()
        changed = [watched for watched in self._outside if watched.is_changed]
        trusted = [watched for watched in changed if watched.source.is_trusted]
        logs = [watched for watched in changed if not watched.source.is_trusted and self._is_log(watched)]
        for watched in (x for x in changed if x not in trusted and x not in logs):
            self._add_all(watched)
        for captured in arrays:
            if captured.source and not captured.source.is_trusted:
                self._add(
                    effects.write_into_array(captured, self.rebuilder, self._outside), captured.source.label
                )
        for watched in logs:
            self._add_all(watched) if self._effects else self._log_once(watched)
        self._generators = self._tracer.generators.outputs(self.rebuilder)
        for site in self._tracer.host_calls.sites:
            self._outside.guards.require(
                self._outside.guards.fixed(site, f"what {site} returns"), "not {0}.is_stale"
            )
        self.outputs += [self._tracer.host_calls.token.node] if self._tracer.host_calls.sites else []
        effects.require_apart(self._outside, arrays)
        if self._tracer.compares_unseen:
            effects.require_distinct(self._outside, [*self._outside, *self._outside.inputs])
        self._require_apart_from_arguments(arrays, written_arguments, changed)

    def _add_all(self, watched: Watched) -> None:
        self._effects += effects.writes_into(watched, self.rebuilder)
        label = watched.source.label
        self._written += [watched.writes[k].space.label(label, k) for k in effects.changed_keys(watched)]
        self._written += [] if watched.writes else [label]

    def _is_log(self, watched: Watched) -> bool:
        is_read = watched.reads or watched.length is not None or watched.original is not None
        traced_values = traced_within(watched.appended, self._outside)
        return not (is_read or watched.writes) and all(self._present(x) is not None for x in traced_values)

    def _present(self, value: Any) -> Any:
        if type(value) is not JitTensor:
            return value.evaluate()
        known = value.known_value()
        return None if known is None else known[()] if value._is_scalar else known.copy()

    def _log_once(self, watched: Watched) -> None:
        def present(value: Any) -> Any:
            if type(value) in (tuple, list, OpenShape):
                return (list if type(value) is list else tuple)(map(present, value))
            if type(value) is dict:
                return {key: present(item) for key, item in value.items()}
            return (
                self._present(value)
                if types.is_traced(value)
                else self._tracer.taints.forgiven(undisguised(value))
            )

        items, owner = list(map(present, watched.appended)), watched.owner
        self._once.append(lambda: spaces.base_of(owner).extend(owner, items))

    def _require_apart_from_arguments(
        self, arrays: Sequence[Any], written_arguments: Sequence[int], changed: Sequence[Watched]
    ) -> None:
        given = self._tracer.given
        tensors = [at for at, x in enumerate(given) if type(x) is JitTensor and not x._is_scalar]
        for captured in self._outside.inputs:
            source = captured.source
            if (
                source
                and not source.is_trusted
                and (at_risk := tensors if captured in arrays else written_arguments)
            ):
                self._checks.append(self._apart(source, at_risk, _shares_memory))
        for watched in self._outside:
            like = [
                at
                for at, x in enumerate(given)
                if type(x) is type(watched.owner) and not isinstance(x, tuple)
            ]
            if like and (changed or self._effects):
                self._checks.append(self._apart(watched.source, like, lambda a, b: a is b))

    def _apart(
        self, source: Source, indices: Sequence[int], clash: Callable[[Any, Any], bool]
    ) -> Callable[[Run], None]:
        captured, label = self.rebuilder.outside_object(source), source.label
        self.rebuilder.uses_given = True

        def check(run: Run) -> None:
            if any(clash(captured(run), run.given[at]) for at in indices):
                raise located(
                    TracingError(
                        f"an argument shares memory with {label}, and one of them is written; pass a copy"
                    )
                )

        return check

    def keep_checks_alive(self, parameters: Sequence[Node]) -> None:
        every = {*parameters, *self._outside.inputs.parameters}
        self.rebuilder.outputs += self._tracer.handlers.kept_alive(every)

    def state(self, graph: Graph) -> tuple[State, Reading]:
        """`graph` has every output. Return the state, and its reading for the call that was traced."""
        tracer, inputs = self._tracer, self._outside.inputs
        identities = [self._identity(*pair, answer) for pair, answer in tracer.identities.items()]
        identities += [self._flag(*question, answer) for question, answer in tracer.flags.items()]
        used = inputs.used_by(graph)
        if tracer.volatile is not None:
            self._outside.guards.require(Source("", None, tracer.volatile[0]), "False")
        guards, first = self._outside.guards.finished(
            list(used.values()), list(inputs.numbers.values()), list(self.rebuilder.objects)
        )
        tracer.on_close += self._once
        if tracer.outer is not None:
            source = tracer.outer.outside.guards.fixed(guards.check, "what an operator's body reads")
            tracer.outer.outside.guards.require(source, "type({0}()) is not int")
        named = {identifier(label): node.value for node, label in inputs.names.items()}
        arrays = {name: array for name, array in named.items() if array is not None}
        positions = {node: position for position, node in enumerate(used)}
        state = State(
            guards,
            list(used),
            list(inputs.numbers),
            self._effects,
            self._checks,
            identities,
            tracer.handlers.catches,
            tracer.volatile,
            inputs.fitted | arrays,
            sum(array.nbytes for array in arrays.values()),
            self.rebuilder.uses_given,
            list(dict.fromkeys(self._written)),
            tracer.host_calls.sites,
            [Use(positions.get(state), *builders) for state, *builders in self._generators],
            tracer.generators.has_drawn,
            self._passed,
            tracer.decisions.choices,
            list(tracer.decisions.notes),
            list(tracer.decisions.cautions),
        )
        return state, first

    def _flag(self, index: int, flag: str, answer: bool) -> Callable[[Run], bool]:
        array = self.rebuilder.given_object(index)
        return lambda run: getattr(array(run).flags, flag) == answer

    def _identity(self, index: int, other: int | Source, answer: bool) -> Callable[[Run], bool]:
        first = self.rebuilder.given_object(index)
        second: Builder = (
            self.rebuilder.given_object(other)
            if isinstance(other, int)
            else self.rebuilder.outside_object(other)
        )
        return lambda run: (first(run) is second(run)) == answer


def _shares_memory(a: Any, b: Any) -> bool:
    return getattr(b, "device", "cpu") == "cpu" and overlap(np.asarray(a), np.asarray(b))


def _warning(is_reached: Builder, arguments: tuple[Any, ...]) -> Effect:
    return lambda run: warnings.warn_explicit(*arguments) if is_reached(run) else None
