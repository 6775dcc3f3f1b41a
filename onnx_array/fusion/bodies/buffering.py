"""Giving each array of a graph a buffer, and so turning its nodes into statements.

An array is overwritten in place by the last node that needs it. Any other writer first makes a copy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import BOOL, INT64, ArrayType, Node, TupleNode
from ...graph.passes.positions import out_of_bounds
from ...graph.sizes import Symbol
from ...loops.ir import Block, Buffer, Call, Check, Define, For, If, Store, View, While, is_tiny
from ...loops.nest import address_of
from ..stage import Stage
from .growth import resized
from .memory import Memory, Move
from .normal_form import keeping, live_results, normal_form, with_counter
from .ordering import lineage, reads_first, reused_operand
from .stages import Accesses, BodyPartition, copying, leaves_only_margins, margins_of
from .unrolling import position_in, unrolled

Constants = dict[Node, Buffer]


class Body:
    """Adds the statements of `graph` to `memory`. `outputs` then has the buffer of each of its outputs.

    `constants` gains the buffer of each constant. `wanted` has buffers in which to make some of the outputs.
    """

    def __init__(
        self,
        graph: Graph,
        arguments: Mapping[Node, Buffer],
        memory: Memory,
        constants: Constants,
        wanted: Mapping[int, Buffer] | None = None,
    ) -> None:
        self.graph = graph = normal_form(graph)
        self._memory, self._block, self._constants = memory, memory.block, constants
        self._buffers = dict(arguments)
        self._unchecked = list(dict(graph.assumptions).items())
        live = set(graph.nodes)
        self._undefined = {symbol: node for symbol, node in graph.definitions.items() if node in live}
        self._picks: defaultdict[Node, dict[int, list[Node]]] = defaultdict(dict)
        for node in (node for node in graph.nodes if node.op is p.pick):
            self._picks[node.inputs[0]].setdefault(node.params["index"], []).append(node)
        self._wanted = {
            x: buffer for at, buffer in (wanted or {}).items() for x in lineage(graph.outputs[at])
        }

        steps = self._steps()
        self._last_read = {self._storage(x): at for at, step in enumerate(steps) for x in _operands(step)}
        self._last_read |= dict.fromkeys(map(self._storage, graph.outputs), len(steps))
        self._define_symbols()
        for self._now, step in enumerate(steps):
            self._run(step)
            self._define_symbols()
        self.outputs = list(map(self._buffer, graph.outputs))

    def _steps(self) -> list[Stage | Node]:
        order = reads_first(self.graph)
        stages = {stage.position: stage for stage in BodyPartition(self.graph, order).stages}
        self._staged = {node for stage in stages.values() for node in stage.outputs}
        steps: list[Stage | Node] = []
        for position, node in enumerate(order):
            if position in stages:
                steps.append(stages[position])
            elif isinstance(node, TupleNode) or node.op in (p.scatter, resized):
                steps.append(node)
        return steps

    def _run(self, step: Stage | Node) -> None:
        self._memory.source = (step.outputs[0] if isinstance(step, Stage) else step).source
        operands = {x: self._buffer(x) for x in map(self._storage, _operands(step))}
        self._taken: set[Buffer] = set()
        if isinstance(step, Stage):
            self._stage(step)
        else:
            rules = {
                p.scatter: self._scatter,
                resized: self._resize,
                p.branch: self._branch,
                p.scan: self._scan,
                p.loop: self._loop,
            }
            rules.get(step.op, self._call)(step)
        for node, buffer in operands.items():
            if self._last_read[node] == self._now and buffer not in self._taken:
                self._memory.release(buffer)

    # Buffers

    def _storage(self, node: Node) -> Node:
        """Return the node whose buffer `node` shares."""
        if node.op is p.pick:  # one result may be picked under several names for its sizes
            return self._picks[node.inputs[0]][node.params["index"]][0]
        is_alias = node.op is p.reshape and node not in self._staged
        return self._storage(node.inputs[0]) if is_alias else node

    def _buffer(self, node: Node) -> Buffer:
        node = self._storage(node)
        if node.op is p.constant:
            return self._constants.setdefault(node, Buffer(node.dtype, node.size, constant=node.value))
        if node not in self._buffers:
            assert node.op is p.size or 0 in node.shape, f"{node} has no native form"
            self._buffers[node] = self._memory.allocate(node.type)
            if node.op is p.size:
                value = self._block.let(p.size, INT64, **node.params)
                self._block.add(Store(View.flat(self._buffers[node], 0), value))
        return self._buffers[node]

    def _new(self, node: Node) -> Buffer:
        """Return memory for an array that is about to be made."""
        buffer = self._wanted.get(node)
        if buffer is None or buffer.size != node.size:
            return self._memory.allocate(node.type)
        self._wanted = {x: other for x, other in self._wanted.items() if other is not buffer}
        return buffer

    def _can_take(self, node: Node, others: Iterable[Node]) -> bool:
        """Whether this step may overwrite `node`, given its `others` operands."""
        storage, buffer = self._storage(node), self._buffer(node)
        is_last = self._last_read[storage] == self._now and buffer not in self._taken
        return is_last and self._memory.owns(buffer) and storage not in map(self._storage, others)

    def _writable(self, node: Node, others: Iterable[Node] = ()) -> Buffer:
        """Return a buffer that holds `node`, and that this step may overwrite."""
        if self._can_take(node, others):
            self._taken.add(buffer := self._buffer(node))
        else:
            self._memory.copy(buffer := self._new(node), self._buffer(node), node.size)
        return buffer

    def _apart(self, node: Node) -> Buffer:
        """Return a buffer for code that needs an address. A scalar is copied, to stay in its register."""
        buffer = self._buffer(node)
        return (
            self._memory.copy_of(buffer, node.type)
            if buffer.size == 1 and buffer.constant is None
            else buffer
        )

    def _scalar(self, node: Node) -> View:
        return View.flat(self._buffer(node), 0)

    def _define_symbols(self) -> None:
        """Define each symbol whose value is there by now, and check what is assumed of it."""
        while True:
            for item in list(self._unchecked):
                if self._undefined.keys().isdisjoint(sizes.symbols_of([item[0].size])):
                    self._unchecked.remove(item)
                    self._block.add(*([] if item[0].verdict() else [Check(*item)]))
            ready = [symbol for symbol, node in self._undefined.items() if self._is_there(node)]
            if not ready:
                return
            for symbol in ready:
                self._block.add(Define(symbol, self._block.load(self._scalar(self._undefined.pop(symbol)))))

    def _is_there(self, node: Node) -> bool:
        node = self._storage(node)
        return node in self._buffers or (not node.inputs and self._undefined.keys().isdisjoint(node.symbols))

    # Steps

    def _stage(self, stage: Stage) -> None:
        sources = {node: self._buffer(node) for node in stage.inputs}
        if stage.overwritten is None:
            targets = {node: self._over_an_input(stage, node) or self._new(node) for node in stage.outputs}
        elif self._is_better_made_anew(stage, sources):
            targets = {stage.outputs[0]: self._new(stage.outputs[0])}
            for margin in margins_of(stage.outputs[0]):
                self._copy_into(margin, targets[stage.outputs[0]], self._buffer(stage.outputs[0].inputs[0]))
        else:
            targets = {stage.outputs[0]: self._writable(stage.outputs[0].inputs[0])}
        self._buffers |= targets
        if (block := unrolled(stage, sources, targets)) is not None:
            self._block.add(*block.statements)
        elif stage.overwritten is not None and Accesses(stage, sources, targets).reads_what_it_overwrites():
            self._by_way_of_a_temporary(stage, targets)
        else:
            self._nest(stage, targets)

    def _over_an_input(self, stage: Stage, node: Node) -> Buffer | None:
        """Return the buffer of an input that nothing needs once the element of `node` at its place is made."""
        if is_tiny(node.size) or node in self._wanted:
            return None
        inputs, output = list(stage.inputs), stage.outputs.index(node)
        for x in (inputs[at] for at, written in sorted(stage.pairs_in_place()) if written == output):
            if (x.dtype, x.size) == (node.dtype, node.size) and self._can_take(x, _without(inputs, x)):
                return self._writable(x)
        return None

    def _is_better_made_anew(self, stage: Stage, sources: dict[Node, Buffer]) -> bool:
        """Whether a write that cannot be done in place leaves only margins to copy, as a stencil's does."""
        (update,), x = stage.outputs, stage.outputs[0].inputs[0]
        return leaves_only_margins(update) and (
            not self._can_take(x, ())
            or Accesses(stage, sources, {update: self._buffer(x)}).reads_what_it_overwrites()
        )

    def _copy_into(self, update: Node, target: Buffer, source: Buffer) -> None:
        """Do an `update` whose part is the array in `source`, or a slice of it."""
        stage = copying(update)
        sources = dict.fromkeys(stage.inputs, source)
        block = unrolled(stage, sources, {update: target})
        self._block.add(*(block.statements if block else [Accesses(stage, sources, {update: target}).nest()]))

    def _nest(self, stage: Stage, targets: dict[Node, Buffer]) -> None:
        sources = {node: self._apart(node) for node in stage.inputs}
        scalars = {node: self._memory.allocate(node.type) for node in targets if node.size == 1}
        self._block.add(Accesses(stage, sources, targets | scalars).nest())
        for node, buffer in scalars.items():
            self._memory.copy(targets[node], buffer, 1)

    def _by_way_of_a_temporary(self, stage: Stage, targets: dict[Node, Buffer]) -> None:
        (update,), (store,) = stage.outputs, stage.body.stores
        part = update.inputs[1]
        temporary = self._memory.allocate(part.type)
        stage.overwritten, store.address = None, address_of(stage.own_index(part.shape), part.shape)
        self._nest(stage, {update: temporary})
        self._copy_into(
            update.rebuild([update.inputs[0], p.parameter(*part.type)]), targets[update], temporary
        )
        self._memory.release(temporary)

    def _resize(self, node: Node) -> None:
        (x,) = node.inputs
        if self._can_take(x, ()):
            self._memory.resize(buffer := self._writable(x), node.type, keeps=True)
        else:
            self._memory.copy(buffer := self._new(node), self._buffer(x), sizes.minimum(x.size, node.size))
        self._buffers[node] = buffer

    def _scatter(self, node: Node) -> None:
        (x, indices, values), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
        sources = [self._buffer(indices), self._buffer(values)]
        target = self._buffers[node] = self._writable(x, [indices, values])
        block, index = self._block, []
        for count in indices.shape:
            counter = Symbol("k", limit=count)
            block.add(For(counter, count, block := Block(), node.source, is_written_by_user=False))
            index.append(counter.expr)
        at, value = (block.load(View(source, indices.shape, tuple(index))) for source in sources)
        position = position_in(block, at, x.shape[axis], out_of_bounds(node))
        element = View(target, x.shape, p.replaced(index, axis, position))
        if combine:
            value = block.let(p.combiner_for(combine, x.dtype), x.dtype, block.load(element), value)
        block.add(Store(element, value))

    def _call(self, node: Node) -> None:
        results = list(map(self._memory.allocate, node.types))
        self._block.add(Call(node, list(map(self._apart, node.inputs)), results))
        for index, (picked, *_) in self._picks[node].items():
            is_scalar = picked.size == 1
            self._buffers[picked] = (
                self._memory.copy_of(results[index], picked.type) if is_scalar else results[index]
            )

    def _give(self, node: Node, results: Mapping[int, Buffer]) -> None:
        self._buffers |= {picked: results[index] for index, (picked, *_) in self._picks[node].items()}

    def _branch(self, node: Node) -> None:
        (predicate, *captured), live = node.inputs, sorted(self._picks[node])
        condition, given = self._block.load(self._scalar(predicate)), list(map(self._buffer, captured))
        results: dict[int, Buffer] = {}
        fresh: dict[int, Buffer] = {}
        for position, index in enumerate(live):
            x, type_ = reused_operand(node, index), node.types[index]
            picked = self._picks[node][index][0]
            if x is not None and self._can_take(x, _without(node.inputs, x)) and not is_tiny(x.size):
                results[index] = self._writable(x)
            elif p.VARIES in type_.shape:
                results[index] = self._memory.declare(picked.type)
            else:
                results[index] = fresh[position] = self._new(picked)
            results[index].moves |= p.VARIES in type_.shape
        arms = []
        for graph in (node.params["body"], node.params["otherwise"]):
            memory = Memory(results.values())
            arm = Body(
                keeping(graph, live), dict(zip(graph.parameters, given)), memory, self._constants, fresh
            )
            memory.move(map(Move, results.values(), arm.outputs, (y.type for y in arm.graph.outputs)))
            arms.append(memory.block)
        self._block.add(If(condition, *arms))
        self._give(node, results)

    def _state(self, node: Node, operands: Sequence[Node], live: Iterable[int]) -> dict[int, Buffer]:
        """Return the buffers in which a loop keeps the state that is `live`."""
        state = {}
        for index in (index for index in live if index < node.params["carried"]):
            state[index] = self._writable(operands[index], _without(node.inputs, operands[index]))
            state[index].moves |= p.VARIES in node.types[index].shape
        return state

    def _step(
        self,
        graph: Graph,
        operands: Sequence[Node],
        carried: int,
        state: dict[int, Buffer],
        live: Sequence[int],
    ) -> tuple[Memory, dict[int, Move]]:
        """Return the statements of a loop's body, and the move of each output into the state."""
        arguments = {graph.parameters[index]: buffer for index, buffer in state.items()}
        arguments |= dict(zip(graph.parameters[carried:], map(self._buffer, operands[carried:])))
        memory = Memory(state.values())
        body = Body(keeping(graph, live), arguments, memory, self._constants)
        outputs = zip(live, body.outputs, body.graph.outputs)
        return memory, {index: Move(state.get(index, y), y, node.type) for index, y, node in outputs}

    def _scan(self, node: Node) -> None:
        (graph, counter), carried = with_counter(node), node.params["carried"]
        live = live_results(graph, carried, self._picks[node])
        state = self._state(node, node.inputs, live)
        stacks = {index: self._new(self._picks[node][index][0]) for index in live if index >= carried}
        memory, outputs = self._step(graph, node.inputs, carried, state, live)
        for index, stack in stacks.items():
            _, row, type_ = outputs.pop(index)
            memory.copy(stack, row, sizes.product(type_.shape), counter.expr)
        memory.move(outputs.values())
        self._block.add(For(counter, node.params["length"], memory.block, node.source))
        self._give(node, state | stacks)

    def _loop(self, node: Node) -> None:
        (first, *operands), graph, carried = node.inputs, node.params["body"], node.params["carried"]
        live = live_results(graph, carried, [*self._picks[node], carried])
        flag = self._memory.copy_of(self._buffer(first), ArrayType(BOOL, ()))
        state = self._state(node, operands, live)
        memory, outputs = self._step(graph, operands, carried, state, live)
        memory.move((outputs | {carried: outputs[carried]._replace(target=flag)}).values())
        self._block.add(While(View.flat(flag, 0), memory.block, node.source))
        self._give(node, state)


def _operands(step: Stage | Node) -> list[Node]:
    if not isinstance(step, Stage):
        return list(step.inputs)
    return [*step.inputs, *([] if step.overwritten is None else step.outputs[0].inputs[:1])]


def _without(nodes: Sequence[Node], one: Node) -> list[Node]:
    at = nodes.index(one)
    return [*nodes[:at], *nodes[at + 1 :]]
