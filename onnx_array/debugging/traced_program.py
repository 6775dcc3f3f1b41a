"""A traced function as a program, whose instructions are primitives and whose values are the user's."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from .. import settings
from ..compiler.pipeline import portable_model
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import ALL_OPERANDS, Node
from ..graph.passes.sizes import substitute_sizes
from ..lowering import Style
from ..runtime import files
from ..runtime.devices import as_pairs, from_pairs
from ..runtime.executable import build_executable
from ..tracing.jit.function import JitFunction
from .programs import Body, Dependence, Entry, Instruction, Key, Program, Runner, ScannedValue, Values
from .recording import Expression, Recording
from .runtimes import LIVE, UNOPTIMISED, Environment, Runtime

_REDUCTIONS = {p.add: "sum", p.multiply: "prod", p.maximum: "max", p.minimum: "min"}
_PICKS = (p.pick, p.result_of, p.size_of)
_BODIES = {p.branch: "cond", p.loop: "while_loop", p.scan: "scan"}


class TracedProgram(Program):
    def __init__(
        self,
        graph: Graph,
        function: JitFunction,
        recording: Recording,
        input_names: Sequence[str],
        outputs: Sequence[tuple[str, Node]],
        values: Sequence[tuple[Expression, Node]],
        is_body: bool = False,
    ) -> None:
        super().__init__(is_body)
        self._graph, self._function, self._recording = graph, function, recording
        self._settings = settings.current()
        self._bodies: dict[tuple[Any, ...], TracedProgram] = {}
        self.inputs, self.outputs = graph.parameters, [node for _, node in outputs]
        self.entries = _entries(zip(input_names, graph.parameters), values, outputs)
        self._expressions = {node: expression for expression, node in reversed(values)}
        self._nodes: dict[Any, Node] = dict(values)
        self._visible = frozenset(node for _, node in values).union([] if is_body else self.inputs)
        self.instructions = self._instructions()

    def _instructions(self) -> list[Instruction]:
        nodes = sorted(self._graph.nodes, key=attrgetter("serial"))
        picks: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in (node for node in nodes if node.op in _PICKS):
            picks[node.inputs[0]].append(node)
        instructions = []
        for node in nodes:
            # A constant that an expression gave may be a folded mistake, and so is an instruction.
            if node.op not in (p.parameter, p.constant, *_PICKS) or (
                node.op is p.constant and node in self._expressions
            ):
                outer_sizes = _outer_sizes(node).values()
                instructions += [self._instruction(size, [], [size]) for size in outer_sizes]
                instructions.append(
                    self._instruction(node, [*node.inputs, *outer_sizes], picks.get(node) or [node])
                )
        return instructions

    def _instruction(self, node: Node, inputs: list[Node], outputs: list[Node]) -> Instruction:
        expression = self._expressions.get(node) if node.op is p.constant else self._recording.making(node)
        location = expression.location if expression else node.source
        op_type = (
            _REDUCTIONS[node.params["combine"]] if node.op is p.reduce else _BODIES.get(node.op, node.op.name)
        )
        op_type = getattr(node.params.get("algorithm"), "name", str(node.params.get("operator", op_type)))
        source, code = location.brief() if location else "", expression.text if expression else ""
        name = (
            f"the {'cond' if node.op is p.branch else 'loop'} at {source}" if node.op in _BODIES else op_type
        )
        moved = range(len(node.inputs))[node.op.copies or ALL_OPERANDS]
        return Instruction(node, name, op_type, inputs, outputs, _dependence(node), moved, source, code)

    def _compile(self, wanted: Sequence[Key], runtime: Runtime) -> Runner:
        nodes: list[Any] = list(wanted)
        constants = {node: node.value for node in nodes if node.op is p.constant}
        computed = [node for node in nodes if node not in constants]
        if not computed:
            return lambda feed: dict(constants)
        run = self._run_of(dataclasses.replace(self._graph, outputs=tuple(computed)), runtime)
        return lambda feed: (
            constants | dict(zip(computed, run([np.asarray(feed[key]) for key in self.inputs])))
        )

    def _run_of(self, graph: Graph, runtime: Runtime) -> Any:
        target, threads = self._function._target, self._settings.threads
        if runtime is UNOPTIMISED:
            return build_executable(graph, fuse=False, threads=threads, arena=False, target=target).run
        if runtime is LIVE:
            fuse, placement = self._settings.fusion, self._function._placement
            return build_executable(graph, fuse=fuse, threads=threads, target=target, placement=placement).run
        inputs = [f"input{index}" for index in range(len(graph.parameters))]
        outputs = [f"output{index}" for index in range(len(graph.outputs))]
        lowered = portable_model(
            graph, inputs, outputs, dict(target.opsets), target.ir_version, "function", Style(portable=True)
        )
        model = files.embed(lowered.model, lowered.weights)
        count = len(set(self.outputs).intersection(graph.outputs))
        model.graph.value_info.extend(model.graph.output[count:])
        del model.graph.output[count:]
        libraries = list({x: None for node in graph.nested_nodes() for x in node.params.get("libraries", ())})
        run = runtime.runner(model, outputs[count:], Environment(libraries=libraries), self.is_body)

        def with_complex(arrays: Sequence[np.ndarray]) -> list[Any]:
            results = run(
                {name: as_pairs(x) if x.dtype.kind == "c" else x for name, x in zip(inputs, arrays)}
            )
            pairs = zip(results, graph.outputs)
            return [from_pairs(y, node.dtype) if node.dtype.kind == "c" else y for y, node in pairs]

        return with_complex

    def blamed(self, instruction: Instruction, is_bad: Callable[[Key], bool]) -> Instruction:
        """Equal expressions share their nodes, and `where` may discard the value of only the first."""
        result = self._nodes.get(self._recording.making(instruction.node))
        duplicates = [x for x, node in self._nodes.items() if node is result and not x.is_helper_call]
        if len(duplicates) < 2:
            return instruction
        surviving: set[Expression] = set()
        for expression, node in reversed(self._nodes.items()):
            consumers = [consumer for consumer in expression.consumers if consumer in self._nodes]
            is_passed_on = not consumers or not surviving.isdisjoint(consumers)
            if node.dtype.kind not in "fc" or (is_passed_on and is_bad(node)):
                surviving.add(expression)
        chosen = next((duplicate for duplicate in duplicates if duplicate in surviving), duplicates[0])
        return dataclasses.replace(instruction, source=chosen.location.brief(), code=chosen.text)

    def constant(self, key: Any) -> Any:
        return key.value

    def visible(self) -> frozenset[Key]:
        return self._visible

    def move(self, instruction: Instruction, operands: Sequence[Any]) -> Sequence[np.ndarray] | None:
        node = instruction.node
        if node.op in (p.check, p.reshape):
            return operands[:1]
        if node.op.evaluate is None:
            return None
        known = dict(zip(_outer_sizes(node), map(int, operands[len(node.inputs) :])))
        params = {
            name: tuple(sizes.substitute(size, known) for size in value) if type(value) is tuple else value
            for name, value in node.params.items()
        }
        return [node.op.evaluate(*operands[: len(node.inputs)], **params)]

    def body(self, instruction: Instruction, values: Values) -> Body | None:
        if instruction.node.op is p.call:  # its body learns its sizes from its inputs
            program = self._inner(instruction.node.params["body"], {})
            given = [
                (program.outputs[y.params["index"]], y) for y in instruction.outputs if y.op is p.result_of
            ]
            return Body(program, 1, dict(zip(program.inputs, instruction.node.inputs)), given, "the body")
        node = instruction.node
        known = {symbol: int(values[x]) for symbol, x in _outer_sizes(instruction.node).items()}
        is_other = node.op is p.branch and not values[node.inputs[0]]
        program = self._inner(node.params["otherwise" if is_other else "body"], known)
        inner, outputs = list(program.inputs), program.outputs
        carried = node.params.get("carried", len(outputs))
        results = [(outputs[y.params["index"]], y) for y in instruction.outputs]
        final = [pair for pair in results if pair[1].params["index"] < carried]
        if node.op is p.branch:
            return Body(
                program,
                1,
                dict(zip(inner, node.inputs[1:])),
                final,
                f"the {str(not is_other).lower()} branch",
            )
        if node.op is p.loop:
            max_iterations, initial = None if values[node.inputs[0]] else 0, dict(zip(inner, node.inputs[1:]))
            state = dict(zip(inner[:carried], outputs))
            return Body(program, max_iterations, initial, final, carried=state, condition=outputs[-1])
        return Body(
            program,
            int(sizes.substitute(node.params["length"], known)),  # type: ignore[arg-type]
            dict(zip(inner[1:], node.inputs)),
            final,
            carried=dict(zip(inner[1 : 1 + carried], outputs)),
            stacks=[ScannedValue(*pair) for pair in results if pair not in final],
            counter=inner[0],
        )

    def _inner(self, body: Graph, known: Mapping[sizes.Symbol, int]) -> TracedProgram:
        key = (body, *known.values())
        if key not in self._bodies:
            graph = substitute_sizes(body, known)
            # Rebuilding a node may have made several of it, of which the last is the value.
            last = {id(node.source): node for node in sorted(graph.nodes, key=attrgetter("serial"))}
            computed = (node for node in last.values() if node.op not in (p.parameter, p.constant))
            values = [(expression, node) for node in computed for expression in self._recording.giving(node)]
            values.sort(key=lambda pair: pair[0].serial)
            names = [f"input_{index}" for index in range(len(graph.parameters))]
            outputs = [(f"output_{index}", node) for index, node in enumerate(graph.outputs)]
            self._bodies[key] = TracedProgram(
                graph, self._function, self._recording, names, outputs, values, True
            )
        return self._bodies[key]


def _outer_sizes(node: Node) -> dict[sizes.Symbol, Node]:
    """Return nodes for the sizes that a loop or a branch takes from around it, or that place a slice."""
    takes_sizes = node.op in (*_BODIES, p.broadcast, p.slice_, p.update)
    return {symbol: p.size(symbol.expr) for symbol in sizes.in_order(node.symbols)} if takes_sizes else {}


def _dependence(node: Node) -> Dependence:
    if node.op in (*_BODIES, p.call):
        return Dependence.CONTROL
    if node.op is p.isnan or (node.op is p.equal and node.inputs[0] is node.inputs[1]):
        return Dependence.NONE
    if node.op.copies:
        return Dependence.ANY if node.params.get("combine") else Dependence.MOVING
    if node.op.is_elementwise:
        return Dependence.ELEMENTWISE
    return Dependence.MIXING if node.op.kinds and node.dtype.kind in "fc" else Dependence.ANY


def _entries(
    inputs: Iterable[tuple[str, Node]],
    values: Sequence[tuple[Expression, Node]],
    outputs: Sequence[tuple[str, Node]],
) -> dict[str, Entry]:
    """Name each value after its variable, or else its expression. A name that comes again gets `#2`."""
    rows = [(name, Entry(node, "input")) for name, node in inputs]
    unnamed: dict[Node, int] = {}
    for expression, node in values:
        if expression.is_helper_call and node in unnamed:
            position = unnamed.pop(node)
            rows[position] = expression.variable, rows[position][1]
            continue
        if not expression.variable:
            unnamed[node] = len(rows)
        text = expression.text or node.op.name
        rows.append((expression.variable or text, Entry(node, text, expression.location.brief())))
    named = {(name, entry.key) for name, entry in rows}
    producers = {entry.key: entry for _, entry in reversed(rows)}
    for label, node in outputs:
        if node in unnamed:
            position = unnamed.pop(node)
            rows[position] = label, rows[position][1]
        elif (label, node) not in named:
            rows.append((label, producers.get(node) or Entry(node, node.op.name)))
    counters: defaultdict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
    return {name if (n := next(counters[name])) == 1 else f"{name}#{n}": entry for name, entry in rows}
