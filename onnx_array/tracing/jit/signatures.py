"""Which of a call's sizes and numbers are symbolic, and which later calls a trace then serves."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...frontend.entry import Following
from ...frontend.state.guards import Reading
from ...frontend.state.inputs import Capture, Changes
from ...graph.node import FLOAT64, INT64, Node, parameter
from ...graph.sizes import Symbol
from ...tables.native import TableKind
from ...tensors.aliasing import layout_of
from ...tensors.numbers import Dim, TracedFloat
from ..arguments import ArrayKind, Call
from ..tables import TableInput, Tables
from ..trace import Input, Trace, trace

Number = int | float


def _exact(number: Number) -> Hashable:
    return number.hex() if isinstance(number, float) else number


class History:
    """The numbers of the calls that were compiled for one structure and set of dtypes."""

    def __init__(self, numbers: Sequence[Number]) -> None:
        self._first = list(map(_exact, numbers))
        self.has_changed = [False] * len(numbers)
        self.group = [0] * len(numbers)
        """Numbers in one group have always been equal."""
        self.must_be_exact = False
        self.outside = Changes()
        self.capture = Capture.ALL

    def copy(self) -> History:
        twin = copy.copy(self)
        twin.outside = Changes(*map(copy.copy, vars(self.outside).values()))
        return twin

    def add(self, numbers: Sequence[Number]) -> None:
        exact, groups = list(map(_exact, numbers)), {}  # type: ignore[var-annotated]
        self.has_changed = [
            was or now != first for was, now, first in zip(self.has_changed, exact, self._first)
        ]
        self.group = [groups.setdefault(pair, len(groups)) for pair in zip(self.group, exact)]


@dataclasses.dataclass
class Signature:
    trace: Trace
    slots: list[Any]
    """For each of a call's numbers: the Symbol or float input that takes it, or else its exact value."""
    scalars: list[tuple[int, Any]]
    """The position and dtype of each number that is an input of the graph."""
    history: History
    dynamic: bool | None
    tables: Tables | None = None

    def bind(self, numbers: Sequence[Number]) -> dict[Any, Number] | None:
        """Return the values of the symbols, or None if a number that the trace took as it was differs."""
        values: dict[Any, Number] = {}
        for slot, number in zip(self.slots, numbers):
            if isinstance(slot, Node):
                values[slot] = number
            elif isinstance(slot, Symbol):
                if values.setdefault(slot, number) != number:
                    return None
            elif slot != _exact(number):
                return None
        return values

    def holds(self, values: dict[Any, Number], reading: Reading) -> bool:
        """Whether the trace's questions about sizes and numbers have the same answers for these."""
        known = self.trace.shape_env
        values.update(zip(self.trace.state.numbers, reading.numbers))
        try:
            holds = all(c.substitute(values).verdict() for c in known.guards)  # type: ignore[arg-type]
            return holds and all(guard(values) for guard in known.float_guards)
        except (ArithmeticError, ValueError, TypeError):  # as Python's own arithmetic would have
            return False


def trace_call(
    function: Callable[..., Any],
    call: Call,
    names: Sequence[str],
    history: History,
    dynamic: bool | None,
    following: Following | None = None,
) -> Signature:
    """Trace with a symbol for each number that has changed; with `dynamic`, for none or for every size."""
    positions: Iterator[int] = iter(range(len(call.numbers)))
    slots: list[Any] = list(map(_exact, call.numbers))
    shared: dict[int, Symbol] = {}
    scalars: dict[int, Node] = {}

    def is_symbolic(position: int) -> bool:
        return dynamic is not False and history.has_changed[position]

    def size(name: str) -> Any:
        position = next(positions)
        if not dynamic and not is_symbolic(position):
            return call.numbers[position]
        symbol = Symbol(name, hint=int(call.numbers[position]))
        slots[position] = symbol if dynamic else shared.setdefault(history.group[position], symbol)
        return slots[position].expr

    def number(name: str) -> Any:
        position = next(positions)
        value = call.numbers[position]
        if not is_symbolic(position):
            return value
        scalars[position] = node = parameter(FLOAT64 if isinstance(value, float) else INT64, ())
        if isinstance(value, float):
            slots[position] = node
            return TracedFloat("argument", (node,), value)
        slots[position] = Symbol(name, -math.inf, hint=int(value), origin=node)
        return Dim(slots[position].expr)

    leaves: list[Any] = []
    layouts = map(layout_of, call.arrays)  # a call that is traced again for a model has no arrays
    for name, leaf, kind in zip(names, call.leaves, call.kinds):
        if isinstance(kind, ArrayKind):
            shape = tuple(size(f"{name}_{axis}") for axis in range(kind.ndim))
            node = parameter(kind.dtype, shape, name)
            leaves.append(Input(node, kind.is_scalar, kind.subclass, next(layouts, "C")))
        elif isinstance(kind, TableKind):
            leaves.append(TableInput(kind, size(f"{name}_rows"), name))
        else:
            leaves.append(number(name) if kind in (int, float) else leaf)
    if following is not None:
        following.examples.update(zip((x.node for x in leaves if isinstance(x, Input)), call.arrays))
        following.examples.update((x, np.array(call.numbers[at], x.dtype)) for at, x in scalars.items())
    tables = Tables(leaves) if any(isinstance(kind, TableKind) for kind in call.kinds) else None
    traced = (tables.trace if tables else trace)(
        function, call.structure, leaves, list(scalars.values()), following=following
    )
    return Signature(
        traced,
        slots,
        [(position, node.dtype) for position, node in scalars.items()],
        history,
        dynamic,
        tables,
    )
