"""What the searches need of a computation, be it a traced function or an ONNX model."""

from __future__ import annotations

import abc
import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .runtimes import Runtime

Key = Hashable
"""Stands for one value of a program."""
Values = dict[Key, Any]
Runner = Callable[[Mapping[Key, Any]], Values]


class Dependence(enum.Enum):
    """Which elements of its operands an element of an instruction's result depends on."""

    ELEMENTWISE = enum.auto()
    MOVING = enum.auto()
    """It is a copy of one element of the `moved` operands."""
    MIXING = enum.auto()
    """Many, as in a sum, and it is NaN if one of them is."""
    NONE = enum.auto()
    """None: the instruction reads only shapes, or is there to ask whether something is NaN."""
    CONTROL = enum.auto()
    ANY = enum.auto()


@dataclasses.dataclass(eq=False)
class Instruction:
    node: Any
    name: str
    op_type: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    dependence: Dependence
    moved: Sequence[int] = ()
    """The positions of the operands whose elements a moving instruction copies."""
    source: str = ""
    code: str = ""


class Entry(NamedTuple):
    """A value that the user is shown."""

    key: Key
    made_by: str
    """An expression of the user's, an operator, or "input"."""
    source: str = ""


class ScannedValue(NamedTuple):
    """A value of a body that is one slice, at each iteration, of a value outside it."""

    inner: Key
    outer: Key
    axis: int = 0
    reverse: bool = False

    def slice_of(self, array: np.ndarray, iteration: int) -> np.ndarray:
        return np.moveaxis(array, self.axis, 0)[-1 - iteration if self.reverse else iteration, ...]


@dataclasses.dataclass
class Body:
    """A loop's body, or the branch that was taken, and how it is tied to the program around it."""

    program: Program
    max_iterations: int | None
    initial: Mapping[Key, Key]
    """For the body's inputs, the outer value that each has at the first iteration."""
    results: Sequence[tuple[Key, Key]]
    """Pairs of an output of the last iteration and the outer value that it becomes."""
    label: str = ""
    """As in "the true branch". Empty for a loop."""
    carried: Mapping[Key, Key] = dataclasses.field(default_factory=dict)
    """For the body's inputs, the output of the iteration before that each then has."""
    rows: Sequence[ScannedValue] = ()
    stacks: Sequence[ScannedValue] = ()
    counter: Key = None
    condition: Key = None
    """The output that says whether to go on."""
    given: Mapping[Key, Any] = dataclasses.field(default_factory=dict)

    def replay(
        self, outer: Values, runtime: Runtime, in_full: bool = False
    ) -> Iterator[tuple[Values, Values]]:
        """Yield the inputs of each iteration, and its outputs or else all its values."""
        run = (
            functools.partial(self.program.all_values, runtime=runtime)
            if in_full
            else self.program.runner((), runtime)
        )
        feed = {**self.given, **{inner: outer[key] for inner, key in self.initial.items()}}
        for iteration in itertools.islice(itertools.count(), self.max_iterations):
            feed |= {row.inner: row.slice_of(outer[row.outer], iteration) for row in self.rows}
            if self.counter is not None:
                feed[self.counter] = np.full_like(self.given.get(self.counter, 0), iteration, np.int64)
            outputs = run(feed)
            yield feed, outputs
            if self.condition is not None and not outputs[self.condition]:
                return
            feed = feed | {inner: outputs[key] for inner, key in self.carried.items()}

    def location(self, instruction: Instruction, number: int) -> str:
        return f"{self.label or f'step {number}'} of {instruction.name}"


class Program(abc.ABC):
    inputs: Sequence[Key]
    outputs: Sequence[Key]
    instructions: Sequence[Instruction]
    """Each after those that make its operands."""
    entries: Mapping[str, Entry]

    def __init__(self, is_body: bool) -> None:
        self.is_body = is_body
        self._kept: dict[Hashable, Runner] = {}

    def runner(self, wanted: Sequence[Key], runtime: Runtime) -> Runner:
        """Return a function from the inputs to the `wanted` values and the outputs."""
        keys = tuple(dict.fromkeys([*self.outputs, *wanted]))
        if not self.is_body:  # its sessions may be large, and it does not run over and over
            return self._compile(keys, runtime)
        if (keys, runtime) not in self._kept:
            self._kept[keys, runtime] = self._compile(keys, runtime)
        return self._kept[keys, runtime]

    def all_values(self, feed: Values, runtime: Runtime) -> Values:
        made = self.runner(
            [key for instruction in self.instructions for key in instruction.outputs], runtime
        )(feed)
        return _WithConstants({**feed, **made}, self.constant)

    def blamed(self, instruction: Instruction, is_bad: Callable[[Key], bool]) -> Instruction:
        """Return `instruction` as of the line whose value goes bad, if it serves several lines."""
        return instruction

    @abc.abstractmethod
    def _compile(self, wanted: Sequence[Key], runtime: Runtime) -> Runner: ...

    @abc.abstractmethod
    def constant(self, key: Key) -> Any:
        """Return a value that is no input, and that no instruction makes."""

    @abc.abstractmethod
    def move(self, instruction: Instruction, operands: Sequence[Any]) -> Sequence[np.ndarray] | None:
        """Return what a moving instruction makes of other operands, or None if that cannot be told."""

    @abc.abstractmethod
    def body(self, instruction: Instruction, values: Values) -> Body | None:
        """Return what a control instruction ran, or None if it cannot be replayed."""

    @abc.abstractmethod
    def visible(self) -> frozenset[Key]:
        """Return the values that the user would know of, unlike those inside an array function."""

    def __getstate__(self) -> None:
        raise TypeError("intermediates cannot be pickled; pickle dict(intermediates), which has the values")


class _WithConstants(dict[Key, Any]):
    """Reads a constant when it is asked for, as most are weights that nobody will look at."""

    def __init__(self, values: Values, constant: Callable[[Key], Any]) -> None:
        super().__init__(values)
        self._constant = constant

    def __missing__(self, key: Key) -> Any:
        return self._constant(key)
