"""Replace the stages of a graph, its routines and its small loops by calls of kernels."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import primitives as p
from ..graph import sizes
from ..graph.facts import Assumption
from ..graph.graph import Graph, rebuild_with_bodies
from ..graph.node import Node, standing_for, walk
from .kernels import Source, write_source
from .partition import partition
from .rewrites import prepare
from .routines import as_kernel_call
from .stage import VIEWS, Stage
from .whole_loops import whole_loop

_SMALL = 1 << 13
"""Below this many elements, a loop saves only the overhead of a few nodes, at some 10 ms of compiling."""
_MOST_SMALL_KERNELS = 32
_FEW_STAGES = 8  # with so few, compiling them all may spare the call its session
_ONE_GOOD_NODE = {*VIEWS, *"add subtract multiply divide cast less less_equal equal concat take".split()}


def compile_graph(graph: Graph, fuse: bool) -> Graph:
    """Return the graph with `fused` nodes, whose kernels must outlive any session of it."""
    return _Compiler(fuse).graph(graph, (), is_body=False)


class _Compiler:
    def __init__(self, fuse: bool) -> None:
        self._fuse = fuse
        self._small_kernels: set[str] = set()

    def graph(self, graph: Graph, assumed: tuple[Assumption, ...], is_body: bool = True) -> Graph:
        assumed += graph.assumptions
        made_by: dict[Node, tuple[Source, int]] = {}
        if self._fuse:
            graph = prepare(graph)
            stages = partition(graph)
            for stage in stages:
                if (
                    source := self._source(stage, assumed, is_body or len(stages) <= _FEW_STAGES)
                ) is not None:
                    made_by.update((node, (source, index)) for index, node in enumerate(stage.outputs))

        def needs(node: Node) -> Sequence[Node]:
            return made_by[node][0].inputs if node in made_by else node.inputs

        new: dict[Node, Node] = {}
        for node in walk([*graph.parameters, *graph.definitions.values(), *graph.outputs], needs):
            inputs = [new[operand] for operand in needs(node)]
            with standing_for(node):
                if node in made_by:
                    source, index = made_by[node]
                    new[node] = p.pick(source.call(inputs), index)
                else:
                    new[node] = self._ordinary(node, inputs, assumed)
        definitions = {symbol: new[node] for symbol, node in graph.definitions.items()}
        return Graph(
            graph.parameters, tuple(new[node] for node in graph.outputs), definitions, graph.assumptions
        )

    def _ordinary(self, node: Node, inputs: list[Node], assumed: tuple[Assumption, ...]) -> Node:
        if node.op == "routine":
            return as_kernel_call(node, inputs)
        node = rebuild_with_bodies(node, inputs, lambda body: self.graph(body, assumed))
        source = whole_loop(node) if self._fuse and node.op in ("scan", "loop") else None
        return node if source is None else source.call(source.inputs)

    def _source(self, stage: Stage, assumed: Sequence[Assumption], wants_all: bool) -> Source | None:
        """Return the code of a stage, or None if onnxruntime's own kernels are to run its nodes."""
        work = [node for node in stage.computed if node.inputs and node.op != "reshape"]
        if not work:
            return None  # onnxruntime reshapes without a copy
        touched = [*stage.outputs, *(node.inputs[0] for node in work if node.op.startswith("reduce"))]
        if any(node.op == "reduce_blocks" for node in work) or any(
            sizes.bounds(x.size)[1] >= _SMALL for x in touched
        ):
            return write_source(stage, assumed)
        is_one_node = len(work) == 1 and work[0].op in _ONE_GOOD_NODE
        if (is_one_node and not wants_all) or len(self._small_kernels) >= _MOST_SMALL_KERNELS:
            return None
        source = write_source(stage, assumed)
        self._small_kernels.add(source.text)
        return source
