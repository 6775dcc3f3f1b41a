"""Which eager calls can share one program whatever their shapes, so that a new shape compiles nothing.

The program is traced for typical sizes of a class of shapes, and not for those of its first call. So a result
does not depend on the calls before it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...graph import primitives as p
from ...graph.graph import Graph
from ...graph.shape_env import Condition, ShapeEnv
from ...graph.sizes import Shape, Size, Symbol

_LONGEST_FIXED = 8  # in a large array; such an axis is too short for vector lanes
_USUAL_SMALL, _USUAL_LARGE = 64, 1024
_REDUCTIONS = (p.reduce, p.arg_reduce)
_SOURCES = (p.parameter, p.constant, p.size, p.iota)


class Free(NamedTuple):
    """An axis of any length but 0. Those with one number are equal."""

    number: int


Pattern = tuple[tuple[int | Free, ...], ...]


def pattern_of(shapes: Sequence[tuple[int, ...]], is_large: bool) -> tuple[Pattern, list[int]]:
    """Return the class of these shapes, and the length of each free axis."""
    is_alone = sum(map(bool, shapes)) == 1  # so there is nothing to broadcast against or to match
    longest_fixed = _LONGEST_FIXED if is_large else 0 if is_alone else 1
    lengths: list[int] = []

    def classify(length: int) -> int | Free:
        if length <= longest_fixed:
            return length
        if is_alone or length not in lengths:
            lengths.append(length)
        return Free(len(lengths) - 1 if is_alone else lengths.index(length))

    return tuple(tuple(map(classify, shape)) for shape in shapes), lengths


def symbolic_shapes(pattern: Pattern, count: int, is_large: bool) -> tuple[list[Shape], list[Symbol]]:
    usual = _USUAL_LARGE if is_large else _USUAL_SMALL
    symbols = [Symbol(f"n{number}", 1, math.inf, hint=usual + number) for number in range(count)]
    return [
        tuple(symbols[x.number].expr if isinstance(x, Free) else x for x in shape) for shape in pattern
    ], symbols


def is_reduction(graph: Graph) -> bool:
    ops = {node.op for node in graph.nodes}
    is_loops = all(op.is_elementwise or op.is_view or op in _REDUCTIONS or op in _SOURCES for op in ops)
    return is_loops and not ops.isdisjoint(_REDUCTIONS)


@dataclasses.dataclass(frozen=True)
class Guards:
    """All that a trace took for granted about the lengths of the free axes."""

    symbols: Sequence[Symbol]
    known: ShapeEnv

    def hold_for(self, lengths: Sequence[int]) -> bool:
        values: dict[Symbol, Size] = dict(zip(self.symbols, lengths))
        conditions: list[Condition] = [*self.known.guards, *self.known.assumptions]
        try:
            return all(condition.substitute(values).verdict() for condition in conditions) and all(
                guard(values) for guard in self.known.float_guards
            )
        except ArithmeticError:
            return False
