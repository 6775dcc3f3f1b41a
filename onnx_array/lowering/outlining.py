"""Long decompositions that a model repeats, as ONNX functions."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import ArrayType, Node, Primitive, make, primitive
from ..graph.passes.expand import expand
from ..graph.passes.matching import Context, rewrite_once
from ..graph.sizes import Symbol

DOMAIN = "onnx_array.math"
_SHORTEST = 10  # nodes of a function
_LEAST_SAVING = 1000  # nodes. Not every tool reads functions, so a small model does without

Legaliser = Callable[[Node], Node | None]


@primitive(kinds="", can_fail=False, only="onnx")
def outlined(*operands: Node, op: Primitive, type: ArrayType) -> Node:
    """An element-wise `op`, whose decomposition is a function of the model."""
    return make(outlined, operands, *type, op=op, type=type)


def generic_body(op: Primitive, operands: tuple[Node, ...]) -> Graph:
    """Return a graph that applies `op` to arrays of any size that broadcast as these do."""
    lengths = [Symbol("size").expr for _ in range(max(x.ndim for x in operands))]
    shapes = (
        tuple(1 if size == 1 else lengths[axis] for axis, size in enumerate(x.shape, -x.ndim))
        for x in operands
    )
    parameters = tuple(p.parameter(x.dtype, shape, name) for x, shape, name in zip(operands, shapes, "xyz"))
    return Graph(parameters, (op(*parameters),))


def outline(graph: Graph, legalise: Legaliser) -> Graph:
    examples = {(node.op, node.dtype): node for node in graph.nested_arrays() if _is_function(node)}
    counts = Counter((node.op, node.dtype) for node in graph.nested_arrays() if _is_function(node))

    @functools.cache
    def length(key: tuple[Primitive, Any]) -> int:
        body = expand(generic_body(key[0], examples[key].inputs), legalise)
        return sum(bool(node.inputs) for node in body.nested_nodes())

    chosen = {key for key, count in counts.items() if count > 1 and length(key) >= _SHORTEST}
    if sum((counts[key] - 1) * length(key) for key in chosen) < _LEAST_SAVING:
        return graph

    def rule(node: Node, context: Context) -> Node | None:
        if (node.op, node.dtype) not in chosen or not _is_function(node):
            return None
        return outlined(*(context.new[x] for x in node.inputs), op=node.op, type=node.type)

    return rewrite_once(graph, rule)


def _is_function(node: Node) -> bool:
    is_plain = node.op.is_elementwise and not node.params and node.op.copies is None
    return is_plain and node.dtype.kind == "f" and len(node.inputs) <= 3 and 0 not in node.shape
