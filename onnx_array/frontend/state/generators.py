"""The random generators that a trace draws from.

The function sees real ones, and each draw goes to a traced stream in its place. The state of a generator
from outside is a hidden input, which each run gives back. In a model all such streams start from one seed.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...functions.random.portable import PortableStream, state_from
from ...functions.random.states import WORD, Kind, bit_generator_of, restore, words_of
from ...functions.random.streams import NumpyStream, Stream
from ...graph import primitives as p
from ...graph.node import INT64, Node
from ...locks import cached_property
from ...tensors import JitTensor
from ...tensors.scope import Scope, current_scope
from .guards import Source
from .outside import Outside
from .rebuilding import Builder, Rebuilder, Run

arguments: ContextVar[Sequence[Any]] = ContextVar("onnx_array.generators", default=())
"""Those among the arguments of the call whose guards are being checked."""


@dataclasses.dataclass
class _Followed:
    generator: Any
    stream: Stream
    words: np.ndarray
    """The real generator's state, which the trace leaves alone."""
    source: Source | None = None
    first: Node | None = None


@dataclasses.dataclass(frozen=True)
class Use:
    """How a run draws from a generator that was there before it."""

    position: int | None
    """That of its state among the hidden inputs. It has none if the function seeds it first."""
    generator: Builder
    state: Builder


class Generators:
    def __init__(self, outside: Outside, is_for_a_model: bool) -> None:
        self._outside, self._is_for_a_model, self._root = outside, is_for_a_model, current_scope()
        self._followed: dict[int, _Followed] = {}
        self._argument_count = 0
        self._entropy: Stream | None = None
        self.recipes: dict[int, tuple[Any, Any]] = {}
        """For each object that was made from a traced seed, how a run can make it."""
        self.opened: dict[int, Any] = {}
        """Those whose bit generator the function has asked for."""
        self.has_drawn = False

    def restart(self) -> None:
        """Prepare for a call of the function."""
        self._followed, self._argument_count, self._entropy = {}, 0, None

    def argument(self, generator: Any, label: str) -> Any:
        """Follow the next generator among the arguments, in place of which a later call may pass another."""
        guards, index = self._outside.guards, self._argument_count
        self._argument_count += 1
        source = guards.step(guards.fixed(arguments, label), generator, index, label, "{0}.get()[{1}]", index)
        return self._outside.seen(generator, source)

    def find(self, generator: Any) -> Stream | None:
        """Return the stream of a generator that has one, or that is from outside."""
        if id(generator) not in self._followed and (watched := self._outside.watched(generator)) is not None:
            self._follow_outside(generator, watched.source)
        followed = self._followed.get(id(generator))
        return None if followed is None else followed.stream

    def _follow_outside(self, generator: Any, source: Source) -> None:
        guards, words, kind = self._outside.guards, words_of(generator), Kind.of(generator)
        if self._is_for_a_model:
            state = state_from([self._seed, p.constant(len(self._followed))])
        else:
            guards.require(source, "{1}({0}) == {2}", Kind.of, kind)
            for other in (x for x in self._followed.values() if x.source is not None):
                if bit_generator_of(other.generator) is bit_generator_of(generator):
                    raise located(
                        TracingError("the function draws from two generators with one bit generator")
                    )
                guards.require(source, "{1}({0}) is not {1}({2})", bit_generator_of, other.source)
            feed = f"{guards.constant(words_of)}({source.name})"
            state = self._outside.inputs.computed(WORD, words.shape, "random_state", feed)
        self._followed[id(generator)] = _Followed(
            generator, self._stream(kind, state, self._root), words, source, state
        )

    @cached_property
    def _seed(self) -> Node:
        return self._outside.inputs.computed(INT64, (), "seed", "None")

    def _stream(self, kind: Kind, state: Node, scope: Scope | None) -> Stream:
        tensor = JitTensor(state)
        tensor._buffer.scope = scope
        return (PortableStream if self._is_for_a_model else NumpyStream)(kind, tensor)

    def add(self, generator: Any, state: Node, scope: Scope | None) -> Stream:
        """Give a stream to a generator that the function made in `scope`."""
        stream = self._stream(Kind.of(generator), state, scope)
        self._followed[id(generator)] = _Followed(generator, stream, words_of(generator))
        return stream

    def entropy(self) -> Stream:
        """Return the stream that seeds the generators that the function makes without a seed."""
        if self._entropy is None:
            example, guards = np.random.default_rng(0), self._outside.guards
            if self._is_for_a_model:
                state = state_from([self._seed, p.constant(-1)])
            else:
                feed = f"{guards.constant(words_of)}({guards.constant(np.random.default_rng)}())"
                state = self._outside.inputs.computed(WORD, words_of(example).shape, "entropy", feed)
            self._entropy = self._stream(Kind.of(example), state, self._root)
        return self._entropy

    def require_untouched(self, calls_the_host: bool) -> None:
        """Raise if the function has used a real generator, whose state is not that of its stream."""
        for followed in self._followed.values():
            if id(followed.generator) in self.opened:
                raise located(
                    TracingError("the function reads the bit generator of a generator that it draws from")
                )
            is_ours_alone = followed.source is None or calls_the_host  # else another thread may have drawn
            if is_ours_alone and not np.array_equal(words_of(followed.generator), followed.words):
                raise _clash()

    def builder(self, generator: Any, rebuilder: Rebuilder) -> Builder | None:
        """Return what makes again a generator that the function made, and then returned or stored."""
        if (followed := self._followed.get(id(generator))) is None:
            return None
        kind, state = followed.stream.kind, rebuilder.output(followed.stream.state.node)
        return lambda run: kind.made(state(run))

    def outputs(self, rebuilder: Rebuilder) -> list[tuple[Node, Builder, Builder]]:
        """Have a run give the last state of each generator from outside. Return the first states too."""
        return [
            (x.first, rebuilder.outside_object(x.source), rebuilder.output(x.stream.state.node))
            for x in self._followed.values()
            if x.source is not None and x.first is not None
        ]


def _clash() -> TracingError:
    message = "code that is not traced, or another thread, drew from a generator that the function draws from"
    return located(TracingError(f"{message}. Pass the generator to that code as an argument, or use two"))


@contextlib.contextmanager
def drawing(uses: Sequence[Use], run: Run, inputs: list[np.ndarray], calls_the_host: bool) -> Iterator[None]:
    """Give a run the generators' states, and keep other threads from them until it has moved them on.

    A host call may need a generator's lock on another thread, so with one a clash is only detected.
    """
    generators = [use.generator(run) for use in uses]
    with contextlib.ExitStack() as locks:
        for bits in () if calls_the_host else sorted(map(bit_generator_of, generators), key=id):
            locks.enter_context(bits.lock)
        before = list(map(words_of, generators))
        for use, words in zip(uses, before):
            if use.position is not None:
                inputs[use.position] = words
        yield
        for use, generator, words in zip(uses, generators, before):
            if calls_the_host and not np.array_equal(words_of(generator), words):
                raise _clash()
            restore(generator, use.state(run))
