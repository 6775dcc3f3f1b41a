"""Run-time checks, in a format that has no assertion.

A check gathers from a table of one element, at index 0 if all is well and at index 1 if not. That node is
named after the failure, as runtimes quote the name. Its result is where a slice of the whole checked value
starts, so no optimiser can drop the check; onnxruntime would merge a Reshape into the next one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import Failure
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import ArrayType, Node, TupleNode
from ..graph.shape_env import Assumption
from .builder import Builder
from .operations import needed_names

END_OF_AXIS = 2**63 - 1
_NAME_OF_CHECK = re.compile(r"(?:(\w+): )?(.*) \[check (\d{1,6})\]", re.DOTALL)


class Check(NamedTuple):
    holds: str
    """A bool tensor with one element and at most one axis."""
    failure: Failure


def failure_named(name: str) -> Failure | None:
    """Return the failure that a node stands for, if it is a check in a model that we exported."""
    if (match := _NAME_OF_CHECK.fullmatch(name)) is None:
        return None
    if match[1] is None:  # a node that reads or writes at indices, and is named after its result
        return Failure(IndexError, f"index out of bounds ({match[2]})", None)
    known = (IndexError, OverflowError, TypeError, np.linalg.LinAlgError)
    return Failure(next((kind for kind in known if kind.__name__ == match[1]), ValueError), match[2], None)


def message_in(name: str) -> str:
    """Return the error and its message, if a node with this name does nothing but check."""
    match = _NAME_OF_CHECK.fullmatch(name)
    return f"{match[1]}: {match[2]}" if match and match[1] else ""


def without_number(name: str) -> str:
    match = _NAME_OF_CHECK.fullmatch(name)
    return match[2] if match and not match[1] else name


def failures_in(names: Sequence[str]) -> list[tuple[Failure, ...]]:
    """Return the failures of an exported model with these node names, by the numbers of its checks."""
    matches = filter(None, map(_NAME_OF_CHECK.fullmatch, names))
    numbered = {int(match[3]): failure_named(match[0]) for match in matches}
    unknown = Failure(ValueError, "a check in the model failed", None)
    return [(numbered.get(number) or unknown,) for number in range(max(numbered, default=-1) + 1)]


def checked(b: Builder, name: str, type_: ArrayType, checks: Sequence[Check]) -> str:
    """Return the value `name`, by way of nodes that fail unless all `checks` hold."""
    if not checks or not b.model.style.checks:
        return name
    zero = start = b.constant([0])
    for holds, failure in checks:
        start = b.op("Gather", start, b.op("Where", holds, zero, b.constant([1])), name=b.failing(failure))
    listed = name if type_.shape else b.op("Unsqueeze", name, zero)
    whole = b.op("Slice", listed, start, b.constant([END_OF_AXIS]), zero)
    b.typed(whole, ArrayType(type_.dtype, type_.shape or (1,)))
    return whole if type_.shape else b.op("Squeeze", whole, zero)


def _not_implied(assumptions: Iterable[Assumption]) -> Iterator[Assumption]:
    """Leave out a lower bound that follows from an earlier one, as `n >= 399` does from `n >= 400`."""
    offsets: dict[sizes.Size, int] = {}
    for condition, failure in assumptions:
        if condition.relation == ">=":
            offset = sizes.terms_of(condition.size).get((), 0)
            if offsets.get(rest := condition.size - offset, math.inf) <= offset:
                continue
            offsets[rest] = offset
        yield condition, failure


class Assumptions:
    """Checks each of a graph's assumptions early, on the first value whose sizes it is about."""

    def __init__(self, b: Builder, graph: Graph) -> None:
        self._b, self._graph = b, graph
        self._input_names = {node: b.names[node] for node in graph.parameters}
        self._pending = list(_not_implied(graph.assumptions)) if b.model.style.checks else []
        self._placed: list[tuple[str, Sequence[Check]]] = []

    def check_inputs(self, *, and_their_names: bool) -> None:
        """`and_their_names` also checks that axes with one name agree, which runtimes do not."""
        used = set(self._graph.nodes)
        for node in self._graph.parameters:
            agreements = self._agreements(node) if and_their_names else []
            if node not in used:
                self._placed.append(("", agreements))
                continue
            if len(agreements) == 1 and (twin := self._twin(node)) is not None:
                self._reshape_like(node, twin, agreements[0])
                agreements = []
            self._place(node, [*agreements, *self._due(node)])

    def check_result(self, node: Node) -> None:
        if self._pending and not isinstance(node, TupleNode):
            self._place(node, self._due(node))

    def check_the_rest(self, outputs: list[str]) -> None:
        """Attach to the first output the checks that are on no value, or on one that no output needs."""
        checks = [self._check(assumption) for assumption in self._pending]
        if self._placed:
            needed = needed_names(self._b.operations, outputs)
            checks[:0] = [check for name, group in self._placed if name not in needed for check in group]
        if outputs:
            outputs[0] = checked(self._b, outputs[0], self._graph.outputs[0].type, checks)

    def _place(self, node: Node, checks: Sequence[Check]) -> None:
        if checks:
            self._b.replace(node, checked(self._b, self._b.names[node], node.type, checks))
            self._placed.append((self._b.names[node], checks))

    def _due(self, node: Node) -> list[Check]:
        own, due, later = sizes.symbols_of(node.shape), [], []
        for assumption in self._pending:
            about = sizes.symbols_of([assumption[0].size])
            is_due = not about.isdisjoint(own) and all(map(self._b.knows, about))
            due.append(self._check(assumption)) if is_due else later.append(assumption)
        self._pending = later
        return due

    def _check(self, assumption: Assumption) -> Check:
        b, (condition, failure) = self._b, assumption
        left, right = (b.shape((side,)) for side in condition.sides())
        holds = b.op("GreaterOrEqual" if condition.relation == ">=" else "Equal", left, right)
        return Check(b.op("Not", holds) if condition.relation == "!=" else holds, failure)

    def _agreements(self, node: Node) -> list[Check]:
        b, name, checks = self._b, self._input_names[node], []
        for axis, size in enumerate(node.shape):
            if not isinstance(size, int) and (first := self._first_axis(size)) != (node, axis):
                message = (
                    f"axis {axis} of {name} must have the size {size}, "
                    f"as axis {first[1]} of {self._input_names[first[0]]} has"
                )
                holds = b.op("Equal", b.op("Shape", name, start=axis, end=axis + 1), b.shape((size,)))
                checks.append(Check(holds, Failure(ValueError, message, None)))
        return checks

    def _first_axis(self, size: sizes.Size) -> tuple[Node, int]:
        return next((node, node.shape.index(size)) for node in self._graph.parameters if size in node.shape)

    def _twin(self, node: Node) -> Node | None:
        """Return an earlier input that has as many elements as `node` only if the two agree."""
        named = [size for size in node.shape if not isinstance(size, int)]
        first, _ = self._first_axis(named[0])
        return first if len(named) == 1 and 0 not in node.shape and first.shape == node.shape else None

    def _reshape_like(self, node: Node, twin: Node, check: Check) -> None:
        """Check an agreement in two nodes instead of six."""
        b = self._b
        shape, name = b.op("Shape", b.names[twin]), b.failing(check.failure)
        b.replace(node, b.typed(b.op("Reshape", b.names[node], shape, name=name, allowzero=1), node.type))
        self._placed.append((b.names[node], [check]))
