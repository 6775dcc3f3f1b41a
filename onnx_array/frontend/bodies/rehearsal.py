"""Running a recorded loop's first steps on the Python numbers in it that no array decides.

In a graph such a number has 64 bits and one type. A factorial or `10**-i` soon has not, and a loop that would
fail on that can still be unrolled, with its numbers as constants.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ...errors import Failure
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.graph import Graph
from ...graph.node import Node, apply_with_numpy
from ...graph.shape_env import Condition
from ...tensors.numbers.python_arithmetic import LIMITS

_STEPS_OF_A_LOOP, _STEPS_IN_ALL = 128, 1024  # growth by half passes 64 bits in 108 steps
_IDLE_STEPS = 4  # without a check that could be made

Values = dict[Any, Any]
"""The value of each node and symbol that has been asked for, or None if arrays decide it."""


class _Reached(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure, self.step = failure, 0


def limit_reached(loop: Node) -> Failure | None:
    """Return the failure of a check at which Python would go on, if the loop is bound to come to one."""
    if not _has_limits(loop):
        return None
    length: Any = loop.params.get("length")
    is_symbolic = isinstance(length, sizes.Expr) and sizes.hint(length) is not None
    try:
        _Rehearsal().loop(loop, [x.scalar for x in loop.inputs], {}, ignores_length=is_symbolic)
    except _Reached as reached:
        if not is_symbolic or shape_env.decide(Condition(length - reached.step - 1, ">=")):
            return reached.failure
    return None


def _has_limits(loop: Node) -> bool:
    return any(
        x.op is p.check and x.params["failure"].message in LIMITS for x in loop.params["body"].nested_nodes()
    )


class _Rehearsal:
    def __init__(self) -> None:
        self._steps_left = _STEPS_IN_ALL
        self._checks_made = 0
        self._scalars: dict[Graph, list[Node]] = {}

    def loop(self, node: Node, inputs: list[Any], outer: Values, ignores_length: bool = False) -> list[Any]:
        """Return the last state, as far as it is known."""
        body, carried, is_counted = node.params["body"], node.params["carried"], node.op is p.scan
        length = _size(node.params["length"], outer) if is_counted else None
        goes_on, operands = (True, inputs) if is_counted else (inputs[0], inputs[1:])
        state, captured = operands[:carried], operands[carried:]
        if is_counted and length is None:
            return [None] * carried

        def run(step: int, state: list[Any]) -> list[Any]:
            try:
                return self._run(body, [*[np.int64(step)] * is_counted, *state, *captured], outer)
            except _Reached as reached:
                reached.step = step
                raise

        last_useful, checks_made = 0, self._checks_made
        for step in itertools.count():
            if (step == length and not ignores_length) or (goes_on is not None and not goes_on):
                return state
            self._steps_left -= 1
            results = run(step, state)
            state, goes_on = results[:carried], True if is_counted else results[carried]
            last_useful, checks_made = (
                last_useful if checks_made == self._checks_made else step,
                self._checks_made,
            )
            if (
                goes_on is None
                or step > min(last_useful + _IDLE_STEPS, _STEPS_OF_A_LOOP)
                or self._steps_left <= 0
            ):
                break
        if length is not None and length > step + 1:
            run(length - 1, [None] * carried)
        return [None] * carried

    def _run(self, body: Graph, arguments: list[Any], outer: Values) -> list[Any]:
        values: Values = {key: value for key, value in outer.items() if type(key) is sizes.Symbol}
        values.update(zip(body.parameters, arguments))
        if body not in self._scalars:
            self._scalars[body] = [x for x in body.nodes if x.op in p.CONTROL or _is_scalar(x)]
        for node in self._scalars[body]:
            for symbol in node.symbols & body.definitions.keys():
                values[symbol] = values.get(body.definitions[symbol])
            if node not in values:
                values[node] = self._value(node, [values.get(x) for x in node.inputs], values)
        return [values.get(y) for y in body.outputs]

    def _value(self, node: Node, inputs: list[Any], values: Values) -> Any:
        if node.op is p.branch:
            if inputs[0] is None:
                return None
            return self._run(node.params["body" if inputs[0] else "otherwise"], inputs[1:], values)
        if node.op.is_loop:
            return self.loop(node, inputs, values) if _has_limits(node) else None
        if node.op is p.size:
            return None if (size := _size(node.params["value"], values)) is None else np.int64(size)
        if node.op is p.constant:
            return node.scalar
        if any(x is None for x in inputs):
            return None
        if node.op is p.pick:
            return dict(enumerate(inputs[0])).get(node.params["index"])
        if node.op is not p.check:
            return apply_with_numpy(node, inputs) if node.op.evaluate else None
        if node.params["failure"].message in LIMITS:
            self._checks_made += 1
            if not inputs[1]:
                raise _Reached(node.params["failure"])
        return inputs[0] if inputs[1] else None


def _is_scalar(node: Node) -> bool:
    return bool(node.op.is_elementwise or node.op in (p.size, p.constant, p.pick)) and not node.ndim


def _size(size: sizes.Size, values: Values) -> int | None:
    known: Values = {symbol: values.get(symbol, symbol.hint) for symbol in sizes.symbols_of([size])}
    if any(value is None for value in known.values()):
        return None
    found = sizes.substitute(size, {symbol: int(value) for symbol, value in known.items()})
    return found if isinstance(found, int) and abs(found) < 2**63 else None
