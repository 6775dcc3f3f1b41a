"""Replace the stages of a graph, and its routines, by calls of kernels."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import primitives as p
from ..graph import sizes
from ..graph.facts import Assumption
from ..graph.graph import Graph, rebuild_with_bodies
from ..graph.node import Node, standing_for, walk
from . import shim
from .blocking import block_reductions
from .kernels import Source, write_source
from .operator import fused
from .partition import partition
from .routines import as_kernel_call
from .stage import VIEWS, Stage

_SMALL = 1 << 13
"""Below this many elements, a loop saves only the overhead of a few nodes, at some 10 ms of compiling."""
_MOST_SMALL_KERNELS = 32
_ONE_GOOD_NODE = {
    *VIEWS,
    "add",
    "subtract",
    "multiply",
    "divide",
    "cast",
    "less",
    "less_equal",
    "equal",
    "concat",
    "take",
}


def compile_graph(graph: Graph, fuse: bool) -> tuple[Graph, list[shim.Kernel]]:
    """Return the graph with its `fused` nodes, and their kernels, which must outlive any session of it."""
    compiled = _Compiler(fuse).graph(graph, ())
    return compiled, [node.params["kernel"] for node in compiled.nested_nodes() if node.op == "fused"]


class _Compiler:
    def __init__(self, fuse: bool) -> None:
        self._fuse = fuse
        self._small_kernels: set[str] = set()

    def graph(self, graph: Graph, assumed: tuple[Assumption, ...]) -> Graph:
        assumed += graph.assumptions
        made_by: dict[Node, tuple[Source, int]] = {}
        if self._fuse:
            graph = block_reductions(graph)
            for stage in partition(graph):
                if (source := self._source(stage, assumed)) is not None:
                    made_by.update((node, (source, index)) for index, node in enumerate(stage.outputs))

        def needs(node: Node) -> Sequence[Node]:
            return made_by[node][0].inputs if node in made_by else node.inputs

        new: dict[Node, Node] = {}
        for node in walk([*graph.parameters, *graph.definitions.values(), *graph.outputs], needs):
            inputs = [new[operand] for operand in needs(node)]
            with standing_for(node):
                if node in made_by:
                    source, index = made_by[node]
                    call = fused(
                        *inputs, kernel=source.kernel(), types=source.outputs, failures=source.failures
                    )
                    new[node] = p.pick(call, index)
                elif node.op == "routine":
                    new[node] = as_kernel_call(node, inputs)
                else:
                    new[node] = rebuild_with_bodies(node, inputs, lambda body: self.graph(body, assumed))
        definitions = {symbol: new[node] for symbol, node in graph.definitions.items()}
        return Graph(
            graph.parameters, tuple(new[node] for node in graph.outputs), definitions, graph.assumptions
        )

    def _source(self, stage: Stage, assumed: Sequence[Assumption]) -> Source | None:
        """Return the code of a stage, or None if onnxruntime's own kernels are to run its nodes."""
        work = [node for node in stage.computed if node.inputs and node.op != "reshape"]
        if not work:
            return None  # onnxruntime reshapes without a copy
        is_small = all(sizes.bounds(node.size)[1] < _SMALL for node in (*stage.computed, *stage.outputs))
        is_small &= all(
            sizes.bounds(node.inputs[0].size)[1] < _SMALL for node in work if node.op.startswith("reduce")
        )
        if not is_small:
            return write_source(stage, assumed)
        if (len(work) == 1 and work[0].op in _ONE_GOOD_NODE) or len(
            self._small_kernels
        ) >= _MOST_SMALL_KERNELS:
            return None
        source = write_source(stage, assumed)
        self._small_kernels.add(source.text)
        return source
