"""Turning reads and writes at one computed position into slices, which cost only what they touch."""

from __future__ import annotations

import dataclasses

import numpy as np

from ...errors import Failure
from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import INT64, Node
from ..shape_env import Assumption, Condition
from ..sizes import Size, Symbol

_LARGEST_CONSTANT = 2**31


def from_the_front(index: Node, length: Size, failure: Failure) -> Node:
    """Return `index` counted from the front, failing the run if it is out of range."""
    index = p.where(index < 0, index + p.size(length), index)
    return p.check(index, p.cast(index, np.uint64) < p.cast(p.size(length), np.uint64), failure)


def with_sliced_positions(graph: Graph) -> Graph:
    rewriter = _Rewriter()
    sliced = graph.rewritten(rewriter.replace)
    return dataclasses.replace(
        sliced,
        definitions={**sliced.definitions, **{symbol: symbol.origin for symbol in rewriter.symbols.values()}},
        assumptions=(*sliced.assumptions, *rewriter.assumptions),
    )


def _only_index(indices: Node) -> Node | None:
    """Return the scalar that every element of `indices` is, if there is one."""
    if indices.value is not None and indices.value.size and (indices.value == indices.value.flat[0]).all():
        return p.constant(indices.value.flat[0])
    indices = p.before_broadcast(indices)
    return p.reshape(indices, ()) if indices.size == 1 else None


def _as_size(index: Node, depth: int = 4) -> Size | None:
    """Return a size that equals the scalar `index`, if that is a short sum of sizes."""
    if index.op is p.size:
        return index.params["value"]
    if index.scalar is not None:
        return int(index.scalar) if abs(int(index.scalar)) < _LARGEST_CONSTANT else None
    if index.op not in (p.add, p.subtract) or not depth:
        return None
    a, b = (_as_size(operand, depth - 1) for operand in index.inputs)
    return None if a is None or b is None else a + b if index.op is p.add else a - b


def _is_from_values(size: Size) -> bool:
    """Arithmetic on such a size may wrap, so its bounds prove nothing."""
    return any(symbol.limit is None and symbol.origin is not None for symbol in sizes.symbols_of([size]))


class _Rewriter:
    def __init__(self) -> None:
        self.symbols: dict[tuple[Node, Size], Symbol] = {}
        self.assumptions: list[Assumption] = []

    def replace(self, node: Node, inputs: list[Node]) -> Node:
        if node.op in (p.take, p.take_along, p.scatter) and 0 not in node.shape:
            (x, indices, *updates), axis = inputs, node.params["axis"]
            is_one_row = indices.size == 1 if node.op is p.take else indices.shape[axis] == 1
            if is_one_row and (index := _only_index(indices)) is not None:
                position = self._position(index, x.shape[axis], p.out_of_bounds(node))
                row = p.slice_axis(x, axis, position, 1)
                if node.op is not p.scatter:
                    return p.reshape(row, node.shape)
                combine = node.params["combine"]
                part = p.combiner_for(combine, x.dtype)(row, *updates) if combine else updates[0]
                return p.update(x, part, p.replaced([0] * x.ndim, axis, position), [1] * x.ndim)
        return node.rebuild(inputs)

    def _position(self, index: Node, length: Size, failure: Failure) -> Size:
        assert index.dtype == INT64
        size = _as_size(index)
        if size is not None and not _is_from_values(size) and sizes.bounds(size)[0] >= 0:
            if not (fits := Condition(length - 1 - size, ">=")).verdict():
                self.assumptions.append((fits, failure))
            return size
        if (index, length) not in self.symbols:
            position = from_the_front(index, length, failure)
            self.symbols[index, length] = Symbol(f"at{len(self.symbols)}", origin=position, limit=length)
        symbol = self.symbols[index, length]
        # This keeps the check alive even if no node comes to mention the symbol.
        self.assumptions.append((Condition(symbol.expr, ">="), failure))
        return symbol.expr
