"""Replace routines by their portable algorithms."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from .. import primitives as p
from .. import shape_env
from ..graph import Graph, rebuild_with_bodies
from ..node import Node


def inline_routines(graph: Graph, is_chosen: Callable[[Node], bool] = lambda node: True) -> Graph:
    if not any(node.op is p.routine and is_chosen(node) for node in graph.nested_nodes()):
        return graph
    assumed = shape_env.ShapeEnv()
    assumed.assumptions.update(graph.assumptions)

    def replace(node: Node, inputs: list[Node]) -> Node | list[Node]:
        if node.op is p.routine and is_chosen(node):
            with shape_env.recording(assumed):
                values = node.params["algorithm"].portable(*inputs, **dict(node.params["options"]))
            return [p.reshape(y, t.shape) for y, t in zip(values, node.types, strict=True)]
        return rebuild_with_bodies(node, inputs, lambda body: inline_routines(body, is_chosen))

    inlined = graph.rewritten(replace)
    # What an algorithm asked about sizes must hold too.
    assumptions = (*assumed.assumptions.items(), *assumed.guards.items())
    return inline_routines(dataclasses.replace(inlined, assumptions=assumptions), is_chosen)
