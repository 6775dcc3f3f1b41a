"""Long decompositions that a model repeats, as ONNX functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ..graph import primitives as p
from ..graph.decompositions import can_decompose
from ..graph.graph import Graph
from ..graph.node import ArrayType, Node, Primitive, make_tuple, primitive
from ..graph.passes.matching import Context, rewrite_once
from ..graph.sizes import Symbol

DOMAIN = "onnx_array.math"
_SHORTEST = 10  # nodes of a function
_LEAST_SAVING = 2500  # nodes. OpenVINO cannot read functions, so a small model does without
_PAIR = (p.sin, p.cos)  # which share their work


@primitive(kinds="", can_fail=False, only="onnx")
def outlined(*operands: Node, ops: tuple[Primitive, ...], type: ArrayType) -> Node:
    """The result of each element-wise primitive in `ops`, from a function of the model."""
    return make_tuple(outlined, operands, [type] * len(ops), ops=ops, type=type)


def generic_body(ops: tuple[Primitive, ...], operands: tuple[Node, ...]) -> Graph:
    """Return a graph that applies `ops` to arrays of any size that broadcast as these do."""
    lengths = [Symbol("size").expr for _ in range(max(x.ndim for x in operands))]
    shapes = (
        tuple(1 if size == 1 else lengths[axis] for axis, size in enumerate(x.shape, -x.ndim))
        for x in operands
    )
    parameters = tuple(p.parameter(x.dtype, shape, name) for x, shape, name in zip(operands, shapes, "xyz"))
    return Graph(parameters, tuple(op(*parameters) for op in ops))


def outline(graph: Graph, decomposed: Callable[[Graph], Graph]) -> Graph:
    uses: dict[tuple[Primitive, np.dtype], list[Node]] = defaultdict(list)
    for node in filter(_is_function, graph.nested_arrays()):
        uses[node.op, node.dtype].append(node)
    angles = {node.inputs for (op, _), nodes in uses.items() if op is p.sin for node in nodes}
    savings = {}
    for key, (first, *repeats) in uses.items():
        body = decomposed(generic_body((first.op,), first.inputs)).nested_nodes() if repeats else ()
        if (length := sum(bool(node.inputs) for node in body)) >= _SHORTEST:
            savings[key] = length * sum(x.op is not p.cos or x.inputs not in angles for x in repeats)
    if sum(savings.values()) < _LEAST_SAVING:
        return graph

    def rule(node: Node, context: Context) -> Node | None:
        if (node.op, node.dtype) not in savings or not _is_function(node):
            return None
        siblings = {reader.op for reader in context.readers[node.inputs[0]] if reader is not None}
        ops = _PAIR if node.op in _PAIR and siblings.issuperset(_PAIR) else (node.op,)
        return p.pick(
            outlined(*(context.new[x] for x in node.inputs), ops=ops, type=node.type), ops.index(node.op)
        )

    return rewrite_once(graph, rule)


def _is_function(node: Node) -> bool:
    return node.dtype.kind == "f" and 0 not in node.shape and can_decompose(node.op, "f", "onnx")
