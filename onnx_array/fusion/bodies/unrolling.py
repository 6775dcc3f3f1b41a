"""A stage on scalars or tiny arrays as statements on scalars, which stay in registers."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ...errors import Failure
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, INT64, Node, Primitive
from ...graph.sizes import Size, Symbol
from ...loops.ir import Block, Buffer, Check, Define, Scalar, Store, View, is_tiny
from ...loops.nest import Loop, Op, Value, all_values
from ...loops.work import scalar_cost
from ..stage import Stage

Point = Mapping[Symbol, Size]
"""A value for the counter of each loop around."""

_MOST_POINTS, _MOST_COST = 128, 320
_UINT64 = np.dtype(np.uint64)


def unrolled(stage: Stage, sources: Mapping[Node, Buffer], targets: Mapping[Node, Buffer]) -> Block | None:
    """Return the statements, with every load before the first store; or None if loops are better."""
    loops = list(stage.root.subtree())
    values = all_values(store.value for store in stage.body.stores)
    counters = {loop.counter for loop in loops}
    if (
        not all(is_tiny(loop.extent) for loop in loops)
        or not is_tiny(sizes.product(loop.extent for loop in stage.body.path()))
        or any(math.prod(sizes.estimate(x.extent) for x in loop.path()) > _MOST_POINTS for loop in loops)
        or not all(sizes.symbols_of(value.predicate) <= counters for value in values)
    ):
        return None
    unroller, stores = _Unroller(sources), []
    for point in _points(reversed(list(stage.body.path())), {}):
        for store in stage.body.stores:
            buffer = targets[store.node]
            element = View.flat(buffer, sizes.substitute(store.address, point))
            if stage.overwritten:
                element = View(buffer, store.node.shape, _at(stage.overwritten, point))
            stores.append(Store(element, unroller.scalar(store.value, point)))
    block = unroller.block
    block.add(*stores)
    return block if len(loops) == 1 or sum(map(scalar_cost, block.statements)) <= _MOST_COST else None


def position_in(block: Block, index: Scalar, length: Size, failure: Failure) -> Size:
    """Return `index` as a size that counts from the front, failing the run if it is out of range."""
    end = block.let(p.size, INT64, value=length)
    is_negative = block.let(p.less, BOOL, index, block.constant(0, INT64))
    index = block.let(p.where, INT64, is_negative, block.let(p.add, INT64, index, end), index)
    unsigned = (block.let(p.cast, _UINT64, x, dtype=_UINT64) for x in (index, end))
    symbol = Symbol("at", limit=length)
    block.add(Check(block.let(p.less, BOOL, *unsigned), failure), Define(symbol, index))
    return symbol.expr


def _points(loops: Iterable[Loop], around: Point) -> Iterator[Point]:
    loops = list(loops)
    for values in itertools.product(*(range(sizes.estimate(loop.extent)) for loop in loops)):
        yield {**around, **{loop.counter: value for loop, value in zip(loops, values)}}


def _at(index: Iterable[Size], point: Point) -> tuple[Size, ...]:
    return tuple(sizes.substitute(size, point) for size in index)


class _Unroller:
    def __init__(self, sources: Mapping[Node, Buffer]) -> None:
        self.block, self._sources = Block(), sources
        self._known: dict[Any, Scalar] = {}

    def scalar(self, value: Value, point: Point) -> Scalar:
        is_real = all(sizes.estimate(margin) >= 0 for margin in _at(value.predicate, point))
        # An element of a node is the same at whichever point it is wanted.
        key = (
            (value, *point.items()) if value.node is None else (value.node, _at(value.index, point), is_real)
        )
        if key not in self._known:
            self._known[key] = self._compute(value, point, is_real)
        return self._known[key]

    def _compute(self, value: Value, point: Point, is_real: bool) -> Scalar:
        block, params, dtype = self.block, value.params, value.dtype
        if value.op is Op.INSIDE or not is_real:
            return block.constant(is_real, dtype)
        match value.op:
            case Op.CONSTANT:
                return block.constant(params["value"], dtype)
            case Op.INDEX:
                return block.let(p.size, dtype, value=sizes.substitute(value.address, point))
            case Op.LOAD:
                assert value.node is not None
                return block.load(View(self._sources[value.node], value.node.shape, _at(value.index, point)))
            case Op.RECALL:
                kept = params["source"]
                return self.scalar(kept, {**point, kept.kept_along.counter: point[params["loop"].counter]})
            case Op.REDUCE:
                terms = [self.scalar(value.operands[0], inner) for inner in _points(params["loops"], point)]
                start = block.constant(p.identity(params["combine"], dtype), dtype)
                return functools.reduce(functools.partial(block.let, params["combine"], dtype), terms, start)
            case p.where if value.operands[0].op is Op.INSIDE:
                margins = _at(value.operands[0].predicate, point)
                return self.scalar(
                    value.operands[1 if all(sizes.estimate(x) >= 0 for x in margins) else 2], point
                )
        first, *rest = (self.scalar(operand, point) for operand in value.operands)
        match value.op:
            case Op.SAME:
                return first
            case Op.RUNNING:
                (counter,) = sizes.symbols_of([value.address]) or [None]
                if counter is None or not point[counter]:
                    return first
                before = self.scalar(value, {**point, counter: point[counter] - 1})
                return block.let(params["combine"], dtype, before, first)
            case Op.GATHER:
                position = position_in(block, first, params["length"], params["failure"])
                address = sizes.substitute(value.address, point) + position * params["stride"]
                return block.load(View.flat(self._sources[params["source"]], address))
            case p.check:
                block.add(Check(rest[0], params["failure"]))
                return first
        assert isinstance(value.op, Primitive)
        return block.let(value.op, dtype, first, *rest, **params)
