"""The proof that a compiled graph may write an output over an input."""

from __future__ import annotations

from ..codegen.fused import fused
from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import Node, walk

_MAKE_FRESH_ARRAYS = (fused, p.matmul)  # another operator's result may be a view of its operand


def pairs_in_place(traced: Graph, compiled: Graph) -> frozenset[tuple[int, int]]:
    """Return the pairs of a parameter and an output that may be one buffer.

    A graph that can fail has none, as a failure must leave the arguments as they were.
    """
    if traced.assumptions or any(node.op.can_fail for node in traced.nodes):
        return frozenset()
    return frozenset(
        (i, o)
        for i, parameter in enumerate(compiled.parameters)
        for o, output in enumerate(compiled.outputs)
        if parameter.type == output.type and _may_overwrite(compiled, parameter, output)
    )


def _may_overwrite(graph: Graph, parameter: Node, output: Node) -> bool:
    if output.op is not p.pick or parameter in graph.outputs:
        return False
    (writer,) = output.inputs
    finished = set(walk(writer.inputs, lambda node: node.inputs))
    others = (node for node in graph.nodes if parameter in node.inputs and node is not writer)
    pairs = [(at, output.params["index"]) for at, node in enumerate(writer.inputs) if node is parameter]
    return writer.params["contents"].in_place.issuperset(pairs) and all(
        node in finished and node.op in _MAKE_FRESH_ARRAYS for node in others
    )
