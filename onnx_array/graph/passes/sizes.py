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


def substitute_sizes(graph: Graph, values: Mapping[Symbol, Size]) -> Graph:
    def convert(param: Any) -> Any:
        if isinstance(param, Expr):
            return sizes.substitute(param, values)
        if isinstance(param, Graph):
            return substitute_sizes(param, values)
        if isinstance(param, ArrayType):
            return ArrayType(param.dtype, convert(param.shape))
        return tuple(map(convert, param)) if type(param) is tuple else param

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node.op is p.parameter:
            return parameter(node.dtype, convert(node.shape), **node.params)
        changed = (
            {} if node.op is p.constant else {name: convert(value) for name, value in node.params.items()}
        )
        return node.rebuild(inputs, **changed)

    if not values:
        return graph
    assumptions = [(condition.substitute(values), failure) for condition, failure in graph.assumptions]
    open_assumptions = tuple(item for item in assumptions if item[0].verdict() is not True)
    return dataclasses.replace(graph.rewritten(replace), assumptions=open_assumptions)
