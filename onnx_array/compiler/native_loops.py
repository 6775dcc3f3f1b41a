"""Replacing each outermost loop or branch by one kernel."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..codegen.kernel_code import MAX_BUFFERS
from ..codegen.native.node import native
from ..codegen.statements.kernel import graph_kernel
from ..fusion.partition import MOST_AXES, has_expansion
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.graph import Graph, bodies_of
from ..graph.node import DTYPES, FLOAT16, Node, parameter, standing_for, walk
from ..graph.passes.calls import inline_calls
from ..graph.shape_env import Assumption
from ..graph.sizes import Symbol
from ..loops import target
from .forms.registry import FORMS

_NATIVE = (*p.CONTROL, p.parameter, p.pick, p.scatter, p.matmul, p.arg_reduce, p.routine, native)
_MOST_ABSORBED = 64


def obstacle(control: Node, *, before_forms: bool = False) -> str:
    """Return why a loop or a branch cannot be native code, or nothing if it can.

    `before_forms` says that the nodes which have native forms have not been given them yet.
    """
    if len(control.inputs) + len(control.types) > MAX_BUFFERS // 2:
        return f"it uses more than {MAX_BUFFERS // 2} arrays"
    for node in (node for body in bodies_of(control).values() for node in inline_calls(body).nested_nodes()):
        where = f" ({node.source.brief()})" if node.source else ""
        if not (node.op in _NATIVE or has_expansion(node) or (before_forms and FORMS.find(node.op))):
            what = "an ONNX operator or model" if node.op is p.foreign else node.op
            return f"only onnxruntime can run {what}{where}"
        for dtype, _ in node.types:
            if dtype not in DTYPES or (dtype == FLOAT16 and not target.has_half()):
                return f"native code has no {dtype.name} on this processor{where}"
    return ""


def with_native_loops(graph: Graph, assumed: Sequence[Assumption]) -> Graph:
    controls = {node for node in graph.nodes if node.op in p.CONTROL and not obstacle(node)}
    if not controls:
        return graph
    users: defaultdict[Node, list[Node | None]] = defaultdict(list)
    for node in graph.nodes:
        for operand in graph.needs(node):
            users[operand].append(node)
    for root in graph.roots:
        users[root].append(None)
    new: dict[Node, Node] = {}
    positions: dict[Node, list[int]] = {}

    def defined(operand: Node) -> Node:
        """Replace a `size` node, which only a session can run, by the scalar that defines it."""
        symbol = sizes.as_symbol(operand.params["value"]) if operand.op is p.size else None
        if symbol is None or symbol not in graph.definitions:
            return operand
        return new.get(graph.definitions[symbol], operand)

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node in controls:
            picked = {user.params["index"] for user in users[node] if user is not None}
            positions[node] = sorted(
                picked | {x.length for x in node.params["varying"] if x.result in picked}
            )
            inner, operands = _closed(node, positions[node], _absorbed(node, users))
            carriers = carriers_of(inner.symbols, operands, graph.parameters)
            parameters = (*inner.parameters, *(parameter(*x.type) for x in carriers))
            inner = inline_calls(dataclasses.replace(inner, parameters=parameters))
            call = graph_kernel(inner, [new[x] for x in (*operands, *carriers)], assumed)
            new[node] = call.on([defined(x) for x in call.inputs])
        elif node.op is p.pick and node.inputs[0] in controls:
            new[node] = node.rebuild(inputs, index=positions[node.inputs[0]].index(node.params["index"]))
        else:
            new[node] = node.rebuild(inputs)
        return new[node]

    return graph.rewritten(replace)


def carriers_of(
    symbols: Iterable[Symbol], operands: Sequence[Node], parameters: Sequence[Node]
) -> list[Node]:
    """Return parameters whose axes give a kernel the sizes that no axis of its operands has."""
    missing = set(symbols).difference(sizes.as_symbol(size) for x in operands for size in x.shape)
    carriers = []
    for x in (x for x in parameters if x.dtype in DTYPES and x.ndim <= MOST_AXES):
        if told := missing.intersection(map(sizes.as_symbol, x.shape)):
            carriers.append(x)
            missing -= told
    return carriers


def _absorbed(control: Node, users: Mapping[Node, Sequence[Node | None]]) -> set[Node]:
    """Return the nodes to compute in the kernel too: those that only set up its state, which saves a copy."""
    inside = {control}
    pending = list(control.inputs[: control.params.get("carried", 0) + (control.op is not p.scan)])
    pending += (x for x in control.inputs if not x.inputs)
    while pending and len(inside) < _MOST_ABSORBED:
        node = pending.pop()
        is_simple = has_expansion(node) and all(
            x.dtype in DTYPES and x.dtype != FLOAT16 for x in (node, *node.inputs)
        )
        if node not in inside and is_simple and (not node.inputs or inside.issuperset(users[node])):
            inside.add(node)
            pending += node.inputs
    return inside


def _closed(control: Node, positions: Sequence[int], inside: set[Node]) -> tuple[Graph, list[Node]]:
    """Return the graph of the nodes `inside` that gives those results of `control`, and its operands."""
    new: dict[Node, Node] = {}
    operands = []
    with shape_env.recording(None):
        for node in walk([control], lambda x: x.inputs if x in inside else ()):
            with standing_for(node):
                new[node] = (
                    node.rebuild(new[x] for x in node.inputs) if node in inside else parameter(*node.type)
                )
            operands += [] if node in inside else [node]
    with shape_env.recording(env := shape_env.ShapeEnv()):
        results = p.picks(new[control])
    definitions = {symbol: node for node, symbol in env.data_sizes.items()}
    return Graph(
        tuple(new[x] for x in operands), tuple(results[at] for at in positions), definitions
    ), operands
