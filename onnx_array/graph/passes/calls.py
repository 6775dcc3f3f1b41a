"""Replace the calls of custom operators by their bodies."""

from __future__ import annotations

import dataclasses

from .. import primitives as p
from .. import shape_env, sizes
from ..graph import Graph, rebuild_with_bodies
from ..node import Node
from ..sizes import Size, Symbol
from .sizes import substitute_sizes


def inline_calls(graph: Graph) -> Graph:
    if not any(node.op is p.call for node in graph.nested_nodes()):
        return graph
    inlined: dict[Node, Graph] = {}

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node.op is p.call:
            inlined[node] = _applied(inline_calls(node.params["body"]), inputs)
            return node
        if node.op in (p.result_of, p.size_of) and node.inputs[0] in inlined:
            y = inlined[node.inputs[0]].outputs[node.params["index"]]
            return (
                p.relabelled(y, node.shape)
                if node.op is p.result_of
                else p.size(y.shape[node.params["axis"]])
            )
        return rebuild_with_bodies(node, inputs, inline_calls)

    with shape_env.recording(None):
        flat = graph.rewritten(replace)
    return dataclasses.replace(
        flat,
        definitions={s: node for part in (flat, *inlined.values()) for s, node in part.definitions.items()},
        assumptions=tuple(item for part in (flat, *inlined.values()) for item in part.assumptions),
    )


def _applied(body: Graph, operands: list[Node]) -> Graph:
    """Return `body` on these operands, with their sizes and with new symbols for those that it computes."""
    renamed = {
        symbol: Symbol(symbol.name, *symbol.bounds, origin=symbol.origin) for symbol in body.definitions
    }
    values: dict[Symbol, Size] = {old: new.expr for old, new in renamed.items()}
    for own, given in zip(body.parameters, operands):
        values |= {s: size for s, size in zip(map(sizes.as_symbol, own.shape), given.shape) if s is not None}
    body = substitute_sizes(body, values)
    body = dataclasses.replace(body, definitions={renamed[s]: node for s, node in body.definitions.items()})
    return body.substituted(dict(zip(body.parameters, operands)))
