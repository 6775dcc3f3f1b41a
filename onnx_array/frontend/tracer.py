"""What the front end knows during one trace."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from ..errors import Location, TracingError, located, user_location
from ..functions.host.calls import HostCalls, Policy
from ..functions.host.examples import evaluated
from ..functions.host.journal import current_journal, next_token
from ..functions.random.portable import state_from
from ..functions.random.states import words_of
from ..functions.random.streams import Stream
from ..graph import shape_env
from ..graph.node import INT64, Node, constant, node_observer
from ..runtime.devices import on_host
from ..tensors import JitTensor
from ..tensors.promotion import to_node
from ..tensors.scope import Buffer, Scope, current_scope, recording_in
from . import packages
from .control.decisions import CannotRecord, Decisions
from .control.merges import Merges
from .control.ranges import TracedRange
from .handlers import Handlers
from .state.bodies import Snapshot, frozen_by_a_body
from .state.generators import Generators
from .state.guards import ATOMS
from .state.inputs import Capture, Changes, is_capturable
from .state.outside import Outside
from .state.spaces import Space
from .taints import Taints

_TOKEN = "host_calls"
_current: ContextVar[Tracer | None] = ContextVar("onnx_array.tracer", default=None)


def active() -> Tracer | None:
    """Return the tracer of this thread. Rewritten code that outlives its trace finds none."""
    tracer = _current.get()
    return tracer if tracer is not None and tracer.is_open else None


class Disguise:
    """The base of what code without source gets in place of an object."""

    __slots__ = ("_target",)


def undisguised(value: Any) -> Any:
    return object.__getattribute__(value, "_target") if issubclass(type(value), Disguise) else value


class Tracer:
    def __init__(
        self,
        hooks: ModuleType,
        changes: Changes,
        capture: Capture,
        is_symbolic: bool,
        is_for_a_model: bool,
        host: Policy,
        decisions: Decisions,
    ) -> None:
        self.hooks, self.is_for_a_model = hooks, is_for_a_model
        self.outside = Outside(changes, capture, is_symbolic)
        self.handlers = Handlers(is_for_a_model, self._error_modes)
        self.taints, self.decisions = Taints(), decisions
        self.merges = Merges(decisions, self._is_from_outside)
        self.generated: dict[int, tuple[Any, Any]] = {}
        """Each generator expression, with its clauses."""
        self.unshared: dict[int, Any] = {}
        """The lists that were written where they are appended, so that nothing else can change them."""
        self.generators = Generators(self.outside, is_for_a_model)
        self.host_calls = HostCalls(self, None if is_for_a_model else host)
        self.examples: Mapping[Node, Any] = {}
        """The arguments of the call being traced. They leave their device only if a value is needed."""
        self.may_go_to_the_host = True
        """It may not inside a call that would then go there as a whole."""
        self.is_open = True
        self.outer: Tracer | None = None
        """The tracer around that of a custom operator's body."""
        self.on_close: list[Callable[[], None]] = []
        self.callees: dict[int, tuple[Any, Any]] = {}
        """What to call in place of each function that has been met."""
        self.lent: dict[int, tuple[JitTensor, np.ndarray, np.ndarray]] | None = None
        """While a library computes on constants with NumPy: the tensors that it has as real arrays."""
        self.without_source: list[Any] = []
        """The surroundings of each function without source that is running."""
        self.proxies: dict[int, Disguise] = {}
        self.bodies: list[Snapshot] = []
        self.seeded: dict[int, tuple[Any, Scope | None]] = {}
        """The random generators that the function made from a fixed seed, and where."""
        self.given: list[Any] = []
        """The tensors for the caller's arrays, and then the copies of the containers around them."""
        self.originals: list[Any] = []
        """What the caller passed for each of those, where there was a call."""
        self.identities: dict[tuple[Any, Any], bool] = {}
        """Answers to `a is b`, where `a` is the index of a given object, and `b` one too or a Source."""
        self.compares_unseen = False
        """Whether code without source may have asked `a is b` of any two objects."""
        self.flags: dict[tuple[int, str], bool] = {}
        """The flags that were asked of given arrays."""
        self.subclasses: set[type] = set()
        """The subclasses of ndarray that arguments have."""
        self.volatile: tuple[str, Location | None] | None = None
        """What the result depends on that no guard can follow, such as a clock."""
        self.has_consumed = False
        """Whether it has done something that cannot be undone, so that it must not be tried again."""
        self._error_modes_read: dict[str, str] | None = None

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        tokens = _current.set(self), node_observer.set(self.handlers.on_node)
        try:
            yield
        finally:
            _current.reset(tokens[0])
            node_observer.reset(tokens[1])

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Run code as it would run with no trace."""
        tokens = _current.set(None), node_observer.set(None)
        try:
            with recording_in(None), shape_env.recording(None):
                yield
        finally:
            _current.reset(tokens[0])
            node_observer.reset(tokens[1])

    def close(self) -> None:
        """Undo what the function wrote outside itself, and let go of all that it read."""
        self.is_open = False
        self.outside.undo()
        for action in self.on_close:
            action()
        for part in (self.outside.inputs, self.outside.guards, self.outside):
            vars(part).clear()  # now, as cycles would keep large arrays until the next collection
        for held in (
            self.originals,
            self.callees,
            self.proxies,
            self.generated,
            self.unshared,
            self.on_close,
        ):
            held.clear()
        self.examples = {}

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.hooks.callee(function)(*args, **kwargs)

    def _is_from_outside(self, tensor: JitTensor) -> bool:
        captured = self.outside.inputs.of_tensor(tensor)
        return any(tensor is x for x in self.given) or (captured is not None and captured.source is not None)

    def first_token(self) -> JitTensor:
        inputs, feed = self.outside.inputs, f"{self.outside.guards.constant(next_token)}()"
        return inputs.in_root(JitTensor(inputs.computed(INT64, (1,), _TOKEN, feed)))

    def stream_of(self, generator: Any) -> Stream | None:
        """Return the stream of a NumPy generator. One with a fixed seed gives no constants from then on."""
        if id(generator) in self.seeded:
            words = constant(words_of(generator))
            state = state_from([words]) if self.is_for_a_model else words
            self.generators.add(generator, state, self.seeded.pop(id(generator))[1])
        return self.generators.find(generator)

    def flag_of(self, buffer: Buffer, flag: str) -> bool:
        for index, (tensor, original) in enumerate(zip(self.given, self.originals)):
            if type(tensor) is JitTensor and tensor._buffer is buffer:
                return self.flags.setdefault((index, flag), getattr(original.flags, flag))
        for captured in self.outside.inputs:
            if captured.tensor._buffer is buffer and captured.source is not None:
                answer = getattr(captured.array.flags, flag)
                self.outside.guards.require(captured.source, f"{{0}}.flags.{flag} is {answer}")
                return answer
        return True

    def value_of(self, parameter: Node) -> np.ndarray | None:
        known = self.examples.get(parameter)
        return self.outside.inputs.value_of(parameter) if known is None else on_host(known)

    def watch(self, value: Any, label: str | None = None) -> None:
        """Follow a function, class or module, which are taken to be older than the trace."""
        if self.outside.watched(value) is None:
            is_trusted = packages.origin_of(value) in (packages.Origin.TRUSTED, packages.Origin.NATIVE)
            self.outside.root(value, label or packages.name_of(value), is_trusted)

    def get(self, owner: Any, space: Space, key: Any) -> Any:
        return self.adopted(self.outside.get(owner, space, key))

    def adopted(self, value: Any, is_fresh: bool = False) -> Any:
        """Return an array as the running code needs it: as a tensor, or while lending as a real one."""
        kind = type(value)
        if kind in ATOMS:
            return value
        if issubclass(kind, Disguise):
            return self.adopted(undisguised(value))
        if kind is list or kind is deque:
            return self.outside.stand_ins.get(id(value), value)
        if kind is TracedRange:
            return value.resolved()
        if self.lent is None:
            return (
                self.outside.inputs.local(value, is_fresh)
                if kind is np.ndarray and is_capturable(value)
                else value
            )
        if kind is np.ndarray and (captured := self.outside.inputs.of_array(value)) is not None:
            return self.lend(captured.tensor)
        return self.lend(value) if kind is JitTensor else value

    def lend(self, tensor: JitTensor) -> Any:
        """Return a real array with the tensor's values, if they are known. Writes into it are taken back."""
        assert self.lent is not None
        if id(tensor) not in self.lent:
            if (value := tensor.specialised_value()) is None:
                return tensor
            if tensor._is_scalar:
                return value[()]
            self.lent[id(tensor)] = tensor, value.copy(), value
        return self.lent[id(tensor)][1]

    @contextlib.contextmanager
    def lending(self) -> Iterator[None]:
        """Have code compute with real arrays, as NumPy does, and not with tensors."""
        if self.lent is not None:
            yield
            return
        self.lent = {}
        lent = self.lent
        try:
            yield
        finally:
            self.lent = None
        for tensor, real, before in lent.values():
            self.outside.inputs.alias(real, tensor)
            if real.shape == before.shape and real.tobytes() != before.tobytes():
                tensor._write(JitTensor(to_node(real)))

    def is_constant(self, tensor: JitTensor) -> bool:
        scope = current_scope()
        if self.lent is not None:
            return tensor.specialised_value() is not None
        if scope is not None and scope.placeholders:
            return tensor.known_value() is not None
        return self.outside.inputs.is_constant(tensor.node)

    def present_value(self, node: Node) -> np.ndarray:
        """Return the value that a node outside all bodies has in the call being traced."""
        assumed, token = tuple(shape_env.active().assumptions.items()), current_journal().token()

        def value_of(parameter: Node) -> np.ndarray | None:
            return (
                token
                if parameter.params["name"] == _TOKEN and parameter.serial < 0
                else self.value_of(parameter)
            )

        with self.suspended():
            return evaluated([node], {}, value_of, assumed)[0]

    def require_certain(self, what: str) -> None:
        """Stop recording a branch or a loop, as this effect would happen although the code may never run."""
        if self.decisions.speculation:
            raise CannotRecord(f"it {what}")

    def require_reached(self, what: str) -> None:
        """`require_certain`, for an effect that is allowed in a loop, which is costly to unroll."""
        if self.decisions.is_in_an_optional_branch:
            self.require_certain(what)

    def after_checks(self, node: Node) -> Node:
        return self.decisions.after_checks(node)

    def require_made_in_this_body(self, value: Any, what: str) -> None:
        if self.bodies and value in self.bodies[-1]:
            raise frozen_by_a_body(what)

    def depends_on(self, what: str) -> Callable[[], None]:
        """Return the debt of a value that will differ at the next call, in a way that no guard can see."""
        location = user_location()

        def pay() -> None:
            scope = current_scope()
            if self.is_for_a_model:
                message = f"the result depends on {what}, which a model would keep as it is now; pass it in"
                self.handlers.caught(located(TracingError(message), location))
            if scope is not None and scope.depth:
                self.handlers.caught(frozen_by_a_body(f"depends on {what}"))
            self.volatile = self.volatile or (what, location)

        return pay

    def _error_modes(self) -> dict[str, str]:
        if self._error_modes_read is None:
            self._error_modes_read = {name: str(mode) for name, mode in np.geterr().items()}
            source = self.outside.guards.fixed(np.geterr, "np.geterr()")
            self.outside.guards.require(source, "{0}() == {1}", self._error_modes_read)
        return self._error_modes_read
