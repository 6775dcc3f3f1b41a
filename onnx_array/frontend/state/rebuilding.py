"""Making, after each run, the Python values that a function returned or stored."""

from __future__ import annotations

import argparse
import copy
import dataclasses
import enum
import gc
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...errors import Location, TracingError, located
from ...functions.host.classes import is_python_class, slots_of
from ...graph.node import Node
from ...runtime.devices import on_host
from ...tensors import JitTensor
from ...tensors.numbers import TracedNumber
from ...tensors.promotion import to_node
from ...tensors.views import Part, Pick, Reshape, Slice, Transpose
from .. import packages
from . import spaces
from .guards import Source, is_atom
from .outside import Outside
from .spaces import CONTAINERS, MISSING, SLOTS

_PLAIN_STEPS = (Part, Reshape, Slice, Transpose)
_SHARED = (type, ModuleType, enum.Enum)
_BUILTIN_BASES = (object, SimpleNamespace, list, dict, set, OrderedDict, defaultdict, deque)


@dataclasses.dataclass(slots=True)
class Run:
    """What one call has to build values from."""

    outputs: Sequence[Any]
    objects: Sequence[Any]
    given: Sequence[Any]
    """The caller's arrays, and then the containers around them."""
    made: dict[int, Any] = dataclasses.field(default_factory=dict)


Builder = Callable[[Run], Any]


def traced_within(root: Any, outside: Outside) -> Iterator[Any]:
    """Yield the tensors and traced numbers that an object holds, at any depth."""
    pending, seen = [root], set()
    while pending:
        value = pending.pop()
        kind = type(value)
        if id(value) in seen or issubclass(kind, _SHARED) or (outside.watched(value) and value is not root):
            continue
        seen.add(id(value))
        if kind is JitTensor or issubclass(kind, TracedNumber):
            yield value
        elif kind is FunctionType:
            pending += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        elif issubclass(kind, np.ndarray):
            pending += list(value.flat) if value.dtype == object else []
        elif kind is not dict or "__builtins__" not in value:
            pending += gc.get_referents(value)


def is_plain_class(kind: type) -> bool:
    """Whether an instance is no more than its items and attributes."""
    own = [base for base in kind.__mro__ if base not in _BUILTIN_BASES]
    if own and packages.origin_of(kind) is packages.Origin.NATIVE:
        return kind is argparse.Namespace
    return kind is not object and all(is_python_class(base) for base in own)


class Rebuilder:
    """Turns a value that holds traced ones into a function that builds its like from a run's outputs."""

    def __init__(
        self, outside: Outside, given: Sequence[Any], outputs: list[Node], observe: Callable[[Any], Any]
    ) -> None:
        self._outside, self.outputs, self._observe = outside, outputs, observe
        self._given = {id(value): index for index, value in enumerate(given)}
        self._given_buffers = {id(x._buffer): index for index, x in enumerate(given) if type(x) is JitTensor}
        self._builders: dict[int, tuple[Any, Builder]] = {}
        self.objects: dict[str, int] = {}
        """The outside values that the builders need, by their names in the guards' program."""
        self.uses_given = False
        self.special: Callable[[Any, Rebuilder], Builder | None] = lambda value, rebuilder: None
        """Gives the builder of an object whose state the trace keeps elsewhere."""
        self._place, self._location = "", None

    def builder(self, value: Any, place: str, location: Location | None = None) -> Builder:
        """`place` says what the function does with the value, as in "returns"."""
        self._place, self._location = place, location  # type: ignore[assignment]
        return self.inner(value)

    def outside_object(self, source: Source) -> Builder:
        index = self.objects.setdefault(source.name, len(self.objects))
        return lambda run: run.objects[index]

    def given_object(self, index: int) -> Builder:
        self.uses_given = True
        return lambda run: run.given[index]

    def output(self, node: Node) -> Builder:
        index = len(self.outputs)
        self.outputs.append(node)
        return lambda run: on_host(run.outputs[index])

    def inner(self, value: Any) -> Builder:
        """`builder`, for a part of the value that was last given to that."""
        value = self._observe(value)
        if is_atom(value):
            return lambda run: value
        if id(value) in self._given:
            return self.given_object(self._given[id(value)])
        if (watched := self._outside.watched(value)) is not None:
            return self.outside_object(watched.source)
        if (captured := self._outside.inputs.of_array(value)) is not None:
            value = captured.tensor
        return self._once(value, self._new)

    def _once(self, value: Any, make: Callable[[Any, int], Builder]) -> Builder:
        """What is one object in the trace is one in each call, even if it holds itself."""
        if id(value) not in self._builders:
            number, inner = len(self._builders), []  # type: ignore[var-annotated]

            def build(run: Run) -> Any:
                if number not in run.made:
                    run.made[number] = inner[0](run)
                return run.made[number]

            self._builders[id(value)] = value, build
            inner.append(make(value, number))
        return self._builders[id(value)][1]

    def _new(self, value: Any, number: int) -> Builder:
        kind = type(value)
        if kind is JitTensor:
            return self.special(value, self) or self.array(value)
        if issubclass(kind, TracedNumber):
            output = self.output(to_node(value))
            return lambda run: output(run).item()
        if issubclass(kind, tuple | frozenset):
            items, new = list(map(self.inner, spaces.contents(value))), spaces.base_of(value).__new__
            if kind in (tuple, frozenset) or hasattr(kind, "_fields"):
                return lambda run: new(kind, [item(run) for item in items])
        elif is_plain_class(kind) and not issubclass(kind, _SHARED):
            return self._object(value, number)
        elif kind is MethodType:
            function, owner = value.__func__, self.inner(value.__self__)
            return lambda run: MethodType(function, owner(run))
        return self.special(value, self) or self._opaque(value)

    def array(self, tensor: JitTensor) -> Builder:
        captured = self._outside.inputs.of_tensor(tensor)
        if captured is not None and captured.source is not None:
            return self.outside_object(self._outside.eager_sources.get(id(tensor), captured.source))
        node, buffer, steps = tensor.node, tensor._buffer, tensor._steps
        if tensor._is_scalar:
            output = self.output(node)
            return lambda run: output(run)[()]
        if steps and not _is_static_view(tensor):
            return self.output(node)
        whole = self._once(buffer, self._buffer)
        return lambda run: _viewed(whole(run), steps)

    def _buffer(self, buffer: Any, number: int) -> Builder:
        if id(buffer) in self._given_buffers:
            return self.given_object(self._given_buffers[id(buffer)])
        whole = next((x for x in self._outside.inputs if x.tensor._buffer is buffer and x.source), None)
        if whole is None or whole.source is None:
            return self.output(buffer.node)
        array = self.outside_object(whole.source)
        return (lambda run: array(run).T) if whole.array.flags.fnc else array

    def _object(self, value: Any, number: int) -> Builder:
        kind, items = type(value), None
        base: Any = next(x for x in kind.__mro__ if x in _BUILTIN_BASES)
        settings = (
            (value.default_factory,) if base is defaultdict else ((), value.maxlen) if base is deque else ()
        )
        if isinstance(value, CONTAINERS):
            items = self.inner(tuple(spaces.contents(value)))
        attributes = [(name, self.inner(x)) for name, x in (self._outside.attributes(value) or {}).items()]
        slots = [
            (x, self.inner(SLOTS.get(value, x))) for x in slots_of(kind) if SLOTS.get(value, x) is not MISSING
        ]

        def build(run: Run) -> Any:
            run.made[number] = new = base.__new__(kind)
            if settings:
                base.__init__(new, *settings)
            if items:
                spaces.fill(new, items(run))
            if attributes:
                vars(new).update({name: item(run) for name, item in attributes})
            for slot, item in slots:
                slot.__set__(new, item(run))
            return new

        return build

    def _opaque(self, value: Any) -> Builder:
        is_iterator = isinstance(value, Iterator)
        if is_iterator or next(traced_within(value, self._outside), None) is not None:
            what = f"a {type(value).__name__}" + ("" if is_iterator else " that holds a traced value")
            advice = "Make a list of it" if is_iterator else "Use tuples, lists, dicts or a class of your own"
            message = f"the function {self._place} {what}, which a later call could not make again. {advice}"
            raise located(TracingError(message), self._location)
        if callable(value) or issubclass(type(value), _SHARED):
            return lambda run: value
        try:
            original = copy.deepcopy(value)
        except (TypeError, copy.Error):  # such as a lock
            return lambda run: value
        return lambda run: copy.deepcopy(original)


def _is_static_view(tensor: JitTensor) -> bool:
    """Whether NumPy can take a view's steps without the values of sizes or of positions."""
    node = tensor._buffer.node
    for step in tensor._steps:
        is_known = step.index.value is not None if type(step) is Pick else type(step) in _PLAIN_STEPS
        if node.symbols or not is_known:
            return False
        node = step.on_node(node)
    return not node.symbols


def _viewed(array: Any, steps: Sequence[Any]) -> Any:
    for step in steps:
        array = step.on_array(array)
    return array
