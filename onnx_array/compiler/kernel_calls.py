"""Replace the stages of a graph, its routines and its loops by calls of kernels."""

from __future__ import annotations

from collections.abc import Sequence

from ..codegen.fused import KernelCall, host_callback
from ..codegen.kernel_code import KernelCode
from ..codegen.kernels import stage_kernel
from ..codegen.native.node import native, native_kernel
from ..fusion.partition import partition
from ..fusion.rewrites import prepare
from ..fusion.stage import Stage
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph, rebuild_with_bodies
from ..graph.node import Node, standing_for, walk
from ..graph.shape_env import Assumption
from .native_loops import carriers_of, with_native_loops

_SMALL = 1 << 13
"""Below this many elements, a loop saves only the overhead of a few nodes, at some 10 ms of compiling."""
_MOST_SMALL_KERNELS = 32
_FEW_STAGES = 24  # so few are all compiled, as the call may then need no session
_ONE_GOOD_NODE = (
    p.add, p.subtract, p.multiply, p.divide, p.cast, p.less, p.less_equal, p.equal, p.concat, p.take,
)  # fmt: skip
"""Like the views, each of these is as fast in onnxruntime as in a loop of its own."""


def with_kernel_calls(graph: Graph, fuse: bool) -> Graph:
    """Return the graph with `fused` nodes. Without `fuse`, only its routines are replaced."""
    return _Compiler(fuse).graph(graph, (), is_body=False)


class _Compiler:
    def __init__(self, fuse: bool) -> None:
        self._fuse = fuse
        self._small_kernels: set[KernelCode] = set()

    def graph(self, graph: Graph, assumed: tuple[Assumption, ...], is_body: bool = True) -> Graph:
        assumed += graph.assumptions
        made_by: dict[Node, tuple[KernelCall, int]] = {}
        if self._fuse:
            has_loops = any(node.op.is_loop for node in graph.nodes)
            graph = prepare(with_native_loops(graph, assumed))
            stages = partition(graph)
            for stage in stages:
                if has_loops:  # avoid `size` nodes: they need a session, which with loops needs a thread
                    symbols = (s for x in (*stage.computed, *stage.inputs) for s in x.symbols)
                    stage.inputs |= dict.fromkeys(carriers_of(symbols, list(stage.inputs), graph.parameters))
                if (call := self._kernel(stage, assumed, is_body or len(stages) <= _FEW_STAGES)) is not None:
                    made_by.update((node, (call, index)) for index, node in enumerate(stage.outputs))

        def needs(node: Node) -> Sequence[Node]:
            return made_by[node][0].inputs if node in made_by else node.inputs

        new: dict[Node, Node] = {}
        for node in walk([*graph.parameters, *graph.definitions.values(), *graph.outputs], needs):
            inputs = [new[operand] for operand in needs(node)]
            with standing_for(node):
                if node in made_by:
                    call, index = made_by[node]
                    new[node] = p.pick(call.on(inputs), index)
                else:
                    new[node] = self._ordinary(node, inputs, assumed)
        definitions = {symbol: new[node] for symbol, node in graph.definitions.items()}
        return Graph(
            graph.parameters, tuple(new[node] for node in graph.outputs), definitions, graph.assumptions
        )

    def _ordinary(self, node: Node, inputs: list[Node], assumed: tuple[Assumption, ...]) -> Node:
        if node.op is p.routine:
            return host_callback(node, inputs)
        if node.op is native:
            return native_kernel(node, inputs)
        return rebuild_with_bodies(node, inputs, lambda body: self.graph(body, assumed))

    def _kernel(self, stage: Stage, assumed: Sequence[Assumption], wants_all: bool) -> KernelCall | None:
        """Return the code of a stage, or None if onnxruntime's own kernels are to run its nodes."""
        work = [node for node in stage.computed if node.inputs and node.op is not p.reshape]
        if not work:
            return None  # onnxruntime reshapes without a copy
        reduced = [node.inputs[0] for node in work if node.op is p.reduce]
        is_large = any(sizes.bounds(x.size)[1] >= _SMALL for x in (*stage.outputs, *reduced))
        if is_large or any(node.op is p.reduce_blocks for node in work):
            return stage_kernel(stage, assumed)
        is_one_node = len(work) == 1 and (work[0].op.is_view or work[0].op in _ONE_GOOD_NODE)
        if (is_one_node and not wants_all) or len(self._small_kernels) >= _MOST_SMALL_KERNELS:
            return None
        call = stage_kernel(stage, assumed)
        self._small_kernels.add(call.code)
        return call
