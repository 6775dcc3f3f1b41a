"""One place that calls the host, as the running graph sees it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ...errors import Location, TracingError, located
from ...graph.node import DTYPES
from ...runtime.side_thread import on_calling_thread
from .journal import Outcome, TypesChanged, journal_of
from .nesting import Leaf, leaves_of, mapped, outline_of

_NUMBERS = (bool, int, float, complex)
_CONSTANTS = (type(None), str, bytes, int, slice, range, np.dtype, type, ModuleType)
_FUNCTIONS = (FunctionType, BuiltinFunctionType, np.ufunc)


@dataclasses.dataclass(frozen=True, slots=True)
class Slot(Leaf):
    """Stands for a traced operand among a call's arguments."""

    position: int
    kind: type
    """ndarray or generic; any other is that of a Python number."""
    is_fortran: bool = False


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Live(Leaf):
    """An object from outside the traced function, which the call gets as it is then, and may change."""

    value: Any


@dataclasses.dataclass
class Observations:
    """What the runs of a function's earlier traces have shown, by site."""

    open_axes: set[tuple[Hashable, int, int]] = dataclasses.field(default_factory=set)
    """The result and axis of each length that depends on values."""
    written: set[tuple[Hashable, int]] = dataclasses.field(default_factory=set)
    unstable: set[Hashable] = dataclasses.field(default_factory=set)
    """The sites where one result's types do not tell the next one's."""
    reported: set[Hashable] = dataclasses.field(default_factory=set)


def is_data(leaf: Any) -> bool:
    if type(leaf) is np.ndarray or isinstance(leaf, np.generic):
        return leaf.dtype.newbyteorder("=") in DTYPES
    return type(leaf) in _NUMBERS and (type(leaf) is not int or -(2**63) <= leaf < 2**63)


def is_constant(leaf: Any) -> bool:
    return isinstance(leaf, (*_CONSTANTS, *_FUNCTIONS))


def changes_an_object(name: str) -> TracingError:
    return located(
        TracingError(
            f"{name} runs on the host, and may change an object that the traced function made. "
            "Move all that uses that object into one function, and call that with ox.callback"
        )
    )


def _same_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    word = f"u{min(a.itemsize, 8)}"
    return a.shape == b.shape and np.array_equal(a.ravel().view(word), b.ravel().view(word))


@dataclasses.dataclass(eq=False)
class Site:
    name: str
    location: Location | None
    arguments: tuple[Any, Sequence[Any], dict[str, Any]]
    """The function and what it is given, with a Slot for each operand."""
    observed: Observations
    result_types: Any = None
    """What `types_of` gave in the trace."""
    written: tuple[int, ...] = ()
    is_open: bool = False
    """Whether the graph learns some lengths of the results first, and then fetches them."""
    is_stale: bool = False
    """Whether a run has given other types, so that the function must be traced again."""

    @property
    def key(self) -> Hashable:
        return self.name, self.location

    def __str__(self) -> str:
        return f"{self.name} ({self.location.brief()})" if self.location else self.name

    def outcome(self, token: np.ndarray, operands: Sequence[np.ndarray]) -> Outcome:
        call = functools.partial(self._call, operands)
        return journal_of(token).once(self.key, operands, lambda: on_calling_thread(call))

    def _call(self, operands: Sequence[np.ndarray]) -> Outcome:
        given: dict[int, Any] = {}

        def filled(leaf: Any) -> Any:
            if type(leaf) is not Slot:
                return leaf.value if type(leaf) is Live else leaf
            if leaf.position not in given:  # a copy, which the function may keep or write into
                x = operands[leaf.position]
                if leaf.kind is np.ndarray:
                    given[leaf.position] = x.copy("F" if leaf.is_fortran else "C")
                else:
                    given[leaf.position] = x[()] if leaf.kind is np.generic else x.item()
            return given[leaf.position]

        function, args, kwargs = arguments = mapped(filled, self.arguments)
        live = {id(leaf.value) for leaf in leaves_of(self.arguments) if type(leaf) is Live}
        before = leaves_of(arguments, lambda x: id(x) in live)
        result = function(*args, **kwargs)
        if list(map(id, leaves_of(arguments, lambda x: id(x) in live))) != list(map(id, before)):
            raise changes_an_object(self.name)
        values = [given[position] for position in range(len(operands))]
        arrays = {i: x for i, x in enumerate(values) if type(x) is np.ndarray}
        written = {i: x.copy() for i, x in arrays.items() if not _same_bytes(x, operands[i])}

        def kept(leaf: Any) -> Any:
            """The function may reuse a result's memory at its next call."""
            if not hasattr(type(leaf), "__array_namespace__") or isinstance(leaf, np.generic):
                return leaf
            return leaf if any(leaf is x for x in values) else np.array(leaf, subok=True)

        result = mapped(kept, result)
        nbytes = sum(getattr(x, "nbytes", 0) for x in (*leaves_of(result), *values, *written.values()))
        return Outcome(result, written, values, nbytes)

    def types_of(self, outcome: Outcome) -> Any:
        """Return all that the trace relies on but for lengths."""

        def described(leaf: Any) -> Any:
            for position, operand in enumerate(outcome.operands):
                if leaf is operand and type(leaf) is np.ndarray:
                    return position
            if is_data(leaf):
                return type(leaf), np.asarray(leaf).dtype, np.ndim(leaf)
            return [leaf] if is_constant(leaf) else type(leaf).__name__

        return outline_of(outcome.result), list(map(described, leaves_of(outcome.result)))

    def arrays_of(self, outcome: Outcome) -> list[np.ndarray]:
        """Return the new data among the results, and then the operands that the site may write."""
        pairs = zip(leaves_of(outcome.result), self.result_types[1])
        new = [np.asarray(leaf) for leaf, described in pairs if isinstance(described, tuple)]
        return [*new, *(outcome.written.get(i, outcome.operands[i]) for i in self.written)]

    def run(self, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> None:
        token, *operands = inputs
        outcome = self.outcome(token, operands)
        results[0][...] = token
        if not outcome.written.keys() <= set(self.written) or self.types_of(outcome) != self.result_types:
            self.observed.written.update((self.key, position) for position in outcome.written)
            raise self._changed()
        arrays = self.arrays_of(outcome)
        if self.is_open:
            journal_of(token).pending = arrays
            results[1][...] = [length for array in arrays for length in array.shape]
        else:
            self._fill(results[1:], arrays)

    def fetch(self, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> None:
        results[0][...] = inputs[0]
        self._fill(results[1:], journal_of(inputs[0]).pending)

    def _fill(self, results: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> None:
        unforeseen = {
            (self.key, index, axis)
            for index, (result, array) in enumerate(zip(results, arrays))
            for axis in range(array.ndim)
            if result.shape[axis] != array.shape[axis]
        }
        if unforeseen:
            self.observed.open_axes |= unforeseen
            raise self._changed()
        for result, array in zip(results, arrays):
            result[...] = array

    def _changed(self) -> TypesChanged:
        self.is_stale = True
        self.observed.unstable.add(self.key)
        return TypesChanged(f"the types of what {self.name} returns keep changing within one call")
