"""Rewriting a body so that every node has a form at the buffer level."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ...graph import primitives as p
from ...graph import shape_env
from ...graph.graph import Graph
from ...graph.node import Node, walk
from ...graph.passes.positions import with_sliced_positions
from ...graph.passes.writes import through_views
from ...graph.sizes import Symbol
from ..partition import fuses_parts
from ..rewrites import prepare, sum_of_products
from .growth import appends, joined_by_writes, shortened_in_place


def normal_form(graph: Graph) -> Graph:
    """The bodies inside `graph` stay as they are."""
    with shape_env.recording(None):
        graph = through_views(with_sliced_positions(graph))
        graph = prepare(graph, is_in_loop=True).rewritten(_without_leftovers)
        return dataclasses.replace(graph, outputs=tuple(map(shortened_in_place, graph.outputs)))


def _without_leftovers(node: Node, inputs: list[Node]) -> Node:
    """Rewrite what fusion leaves to onnxruntime outside a loop."""
    node = node.rebuild(inputs)
    if node.op is p.concat and (appends(node) or not fuses_parts(node)):
        return joined_by_writes(node.inputs, node.params["axis"], node.shape, keeps_first=appends(node))
    if node.op is p.matmul:
        return p.reshape(sum_of_products(*node.inputs), node.shape)
    return node


def with_counter(scan: Node) -> tuple[Graph, Symbol]:
    """Return the body of `scan` without its first parameter, and the symbol that stands for that."""
    body = scan.params["body"]
    step, *others = body.parameters
    named = [symbol for symbol, node in body.definitions.items() if node is step]
    counter = next((s for s in named if s.limit is not None), None) or Symbol(
        "step", origin=step, limit=scan.params["length"]
    )
    with shape_env.recording(None):
        new = body.rewritten(
            lambda node, inputs: p.size(counter.expr) if node is step else node.rebuild(inputs)
        )
    definitions = {symbol: node for symbol, node in new.definitions.items() if symbol is not counter}
    return dataclasses.replace(new, parameters=tuple(others), definitions=definitions), counter


def live_results(body: Graph, carried: int, wanted: Collection[int]) -> list[int]:
    """Return the positions of the outputs of a loop's body that those `wanted` depend on, over all steps."""
    live = set(wanted)
    while True:
        needed = set(walk(keeping(body, sorted(live)).roots, body.needs))
        more = {index for index in range(carried) if body.parameters[index] in needed} - live
        if not more:
            return sorted(live)
        live |= more


def keeping(graph: Graph, outputs: Collection[int]) -> Graph:
    return dataclasses.replace(graph, outputs=tuple(graph.outputs[index] for index in outputs))
