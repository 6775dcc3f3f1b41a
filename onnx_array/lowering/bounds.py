"""The least and the greatest value of each named size, as text in the inputs of a model."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

import onnx

from ..graph import sizes
from ..graph.graph import Graph
from ..graph.shape_env import Condition
from ..graph.sizes import Symbol

_MOST_TRIED = 1024  # values, for conditions such as that a size is a multiple of another
_BOUND = re.compile(r"^(.+) is at (least|most) (\d{1,18})(?:, or 0)?$", re.MULTILINE)


def state_bounds(inputs: Sequence[onnx.ValueInfoProto], graph: Graph) -> None:
    """Write into each input's `doc_string` what the graph's assumptions ask of its sizes, one by one."""
    for value, parameter in zip(inputs, graph.parameters, strict=True):
        symbols = dict.fromkeys(filter(None, map(sizes.as_symbol, parameter.shape)))
        if lines := [line for symbol in symbols for line in _bounds(symbol, graph)]:
            value.doc_string = "\n".join(lines)


def _bounds(symbol: Symbol, graph: Graph) -> Iterator[str]:
    conditions = [c for c, _ in graph.assumptions if sizes.symbols_of([c.size]) == {symbol}]
    low, high = int(symbol.bounds[0]), symbol.bounds[1]
    for condition in conditions:
        factor = sizes.linear_factor(condition.size, symbol)
        offset = sizes.terms_of(condition.size).get((), 0)
        if (
            isinstance(factor, int)
            and factor
            and condition.relation != "!="
            and not condition.is_about_overflow
        ):
            if factor > 0 or condition.relation == "==":
                low = max(low, -(offset // factor))
            if factor < 0 or condition.relation == "==":
                high = min(high, offset // -factor)

    def fits(length: int) -> bool:
        return all(_holds(condition, symbol, length) for condition in conditions)

    if low or not fits(1):
        least = next(filter(fits, range(max(low, 1), low + _MOST_TRIED)), low)
        yield f"{symbol} is at least {least}" + ("" if low or not fits(0) else ", or 0")
    if high < math.inf:
        yield f"{symbol} is at most {int(high)}"


def _holds(condition: Condition, symbol: Symbol, length: int) -> bool:
    try:
        return bool(condition.substitute({symbol: length}).verdict())
    except ZeroDivisionError:
        return False


def stated_bounds(model: onnx.ModelProto) -> dict[str, tuple[int, float]]:
    """Return the least value above 0, and the greatest, of each size for which the model gives one."""
    bounds: dict[str, tuple[int, float]] = {}
    for name, side, number in _BOUND.findall("\n".join(value.doc_string for value in model.graph.input)):
        low, high = bounds.get(name, (0, math.inf))
        bounds[name] = (int(number), high) if side == "least" else (low, int(number))
    return bounds
