"""Replace symbols by what the trace learnt that they equal."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from .. import primitives as p
from .. import sizes
from ..graph import Graph
from ..node import ArrayType, Node, parameter
from ..sizes import Expr, Size, Symbol


def substituted(param: Any, values: Mapping[Symbol, Size]) -> Any:
    """Return a node's parameter, or a shape, with other sizes."""
    if isinstance(param, Expr):
        return sizes.substitute(param, values)
    if isinstance(param, Graph):
        return substitute_sizes(param, values)
    if isinstance(param, ArrayType):
        return ArrayType(param.dtype, substituted(param.shape, values))
    return tuple(substituted(item, values) for item in param) if type(param) is tuple else param


def substitute_sizes(graph: Graph, values: Mapping[Symbol, Size]) -> Graph:
    def replace(node: Node, inputs: list[Node]) -> Node:
        if node.op is p.parameter:
            return parameter(node.dtype, substituted(node.shape, values), **node.params)
        changed = (
            {}
            if node.op is p.constant
            else {name: substituted(value, values) for name, value in node.params.items()}
        )
        return node.rebuild(inputs, **changed)

    if not values:
        return graph
    assumptions = [(condition.substitute(values), failure) for condition, failure in graph.assumptions]
    open_assumptions = tuple(item for item in assumptions if item[0].verdict() is not True)
    return dataclasses.replace(graph.rewritten(replace), assumptions=open_assumptions)
