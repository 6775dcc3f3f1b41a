"""Turning the nodes of a graph into statements, those of its loops and branches included."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import BOOL, ArrayType, Node, TupleNode
from ...graph.sizes import Symbol
from ...loops.ir import Buffer, Check, Define, For, If, View, While, is_tiny
from ..stage import Stage
from .array_steps import add_call, add_resize, add_scatter, add_stage
from .arrays import Arrays, Constants, Step, without
from .growth import resized
from .memory import Memory, Move
from .normal_form import keeping, live_results, normal_form, with_counter
from .ordering import reads_first, reused_operand
from .stages import BodyPartition


class Result(NamedTuple):
    buffer: Buffer
    type: ArrayType


def buffered(
    graph: Graph,
    arguments: Mapping[Node, Buffer],
    memory: Memory,
    constants: Constants,
    wanted: Mapping[int, Buffer] | None = None,
) -> list[Result]:
    """Add the statements of `graph` to `memory`, and return where its outputs are then."""
    graph = normal_form(graph)
    steps = _steps(graph)
    arrays = Arrays(graph, steps, memory, constants, wanted or {})
    arrays.buffers.update(arguments)
    symbols = _Symbols(graph, arrays)
    for step in steps:
        symbols.define()
        with arrays.during(step):
            if isinstance(step, Stage):
                add_stage(arrays, step)
            else:
                _RULES.get(step.op, add_call)(arrays, step)
    symbols.define()
    return [Result(arrays.buffer(y), y.type) for y in graph.outputs]


def _steps(graph: Graph) -> list[Step]:
    order = reads_first(graph)
    stages = {stage.position: stage for stage in BodyPartition(graph, order).stages}
    return [
        stages.get(position, node)
        for position, node in enumerate(order)
        if position in stages or isinstance(node, TupleNode) or node.op in _RULES
    ]


class _Symbols:
    """The sizes that a graph computes, and what it assumes of them."""

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        self._arrays, live = arrays, set(graph.nodes)
        self._undefined = {symbol: node for symbol, node in graph.definitions.items() if node in live}
        self._unchecked = {
            condition: failure for condition, failure in graph.assumptions if not condition.verdict()
        }

    def define(self) -> None:
        """Define each symbol whose value is there by now, and check each assumption as soon as it can be."""
        block = self._arrays.block
        while True:
            for condition in [x for x in self._unchecked if self._knows(sizes.symbols_of([x.size]))]:
                block.add(Check(condition, self._unchecked.pop(condition)))
            ready = [symbol for symbol, node in self._undefined.items() if self._is_there(node)]
            if not ready:
                return
            for symbol in ready:
                block.add(Define(symbol, block.load(self._arrays.scalar(self._undefined.pop(symbol)))))

    def _knows(self, symbols: Iterable[Symbol]) -> bool:
        return self._undefined.keys().isdisjoint(symbols)

    def _is_there(self, node: Node) -> bool:
        node = self._arrays.storage(node)
        return node in self._arrays.buffers or (not node.inputs and self._knows(node.symbols))


def _branch(arrays: Arrays, node: Node) -> None:
    (predicate, *captured), live = node.inputs, sorted(arrays.picks[node])
    condition, given = arrays.block.load(arrays.scalar(predicate)), list(map(arrays.buffer, captured))
    results: dict[int, Buffer] = {}
    fresh: dict[int, Buffer] = {}
    for position, index in enumerate(live):
        x, type_ = reused_operand(node, index), node.types[index]
        picked = arrays.picks[node][index]
        if x is not None and arrays.can_take(x, without(node.inputs, x)) and not is_tiny(x.size):
            results[index] = arrays.writable(x)
        elif p.VARIES in type_.shape:
            results[index] = arrays.memory.declare(picked.type)
        else:
            results[index] = fresh[position] = arrays.new(picked)
        results[index].moves |= p.VARIES in type_.shape
    arms = []
    for graph in (node.params["body"], node.params["otherwise"]):
        memory = Memory(results.values())
        arm = buffered(
            keeping(graph, live), dict(zip(graph.parameters, given)), memory, arrays.constants, fresh
        )
        memory.move(Move(target, *y) for target, y in zip(results.values(), arm))
        arms.append(memory.block)
    arrays.block.add(If(condition, *arms))
    arrays.give(node, results)


def _state(arrays: Arrays, node: Node, operands: Sequence[Node], live: Iterable[int]) -> dict[int, Buffer]:
    """Return the buffers in which a loop keeps the state that is `live`."""
    state = {}
    for index in (index for index in live if index < node.params["carried"]):
        state[index] = arrays.writable(operands[index], without(node.inputs, operands[index]))
        state[index].moves |= p.VARIES in node.types[index].shape
    return state


def _step(
    arrays: Arrays,
    graph: Graph,
    operands: Sequence[Node],
    carried: int,
    state: dict[int, Buffer],
    live: Sequence[int],
) -> tuple[Memory, dict[int, Move]]:
    """Return the statements of a loop's body, and the move of each output into the state."""
    arguments = {graph.parameters[index]: buffer for index, buffer in state.items()}
    arguments |= dict(zip(graph.parameters[carried:], map(arrays.buffer, operands[carried:])))
    memory = Memory(state.values())
    body = buffered(keeping(graph, live), arguments, memory, arrays.constants)
    return memory, {index: Move(state.get(index, y.buffer), *y) for index, y in zip(live, body)}


def _scan(arrays: Arrays, node: Node) -> None:
    (graph, counter), carried = with_counter(node), node.params["carried"]
    live = live_results(graph, carried, arrays.picks[node])
    state = _state(arrays, node, node.inputs, live)
    stacks = {index: arrays.new(arrays.picks[node][index]) for index in live if index >= carried}
    memory, outputs = _step(arrays, graph, node.inputs, carried, state, live)
    for index, stack in stacks.items():
        _, row, type_ = outputs.pop(index)
        memory.copy(stack, row, sizes.product(type_.shape), counter.expr)
    memory.move(outputs.values())
    arrays.block.add(For(counter, node.params["length"], memory.block, node.source))
    arrays.give(node, state | stacks)


def _loop(arrays: Arrays, node: Node) -> None:
    (first, *operands), graph, carried = node.inputs, node.params["body"], node.params["carried"]
    live = live_results(graph, carried, [*arrays.picks[node], carried])
    flag = arrays.memory.copy_of(arrays.buffer(first), ArrayType(BOOL, ()))
    state = _state(arrays, node, operands, live)
    memory, outputs = _step(arrays, graph, operands, carried, state, live)
    memory.move((outputs | {carried: outputs[carried]._replace(target=flag)}).values())
    arrays.block.add(While(View.flat(flag, 0), memory.block, node.source))
    arrays.give(node, state)


_RULES = {p.scatter: add_scatter, resized: add_resize, p.branch: _branch, p.scan: _scan, p.loop: _loop}
