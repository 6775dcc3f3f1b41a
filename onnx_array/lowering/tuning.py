"""The table of rewrites that exported models get before they are legalised. Some sessions get a few."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import INT64, ArrayType, Node, Primitive
from ..graph.passes.matching import Context, rewrite_once
from .builder import Faults, Style

_LONG_ROW = 64


class Demands(NamedTuple):
    strict: bool
    opset: int


Rewrite = Callable[[Node, Context, Demands], Node | None]
_REWRITES: dict[Primitive, list[tuple[Rewrite, Faults]]] = {}


def tunes(*ops: Primitive, first: bool = False, mends: Faults = Faults.NONE) -> Callable[[Rewrite], Rewrite]:
    """Register a rule of `rewrite_once`, which may decline with None. `first` tries it before the others.

    A session gets the rule too if it has one of the faults that the rule `mends`.
    """

    def register(rewrite: Rewrite) -> Rewrite:
        for op in ops:
            rewrites = _REWRITES.setdefault(op, [])
            rewrites.insert(0 if first else len(rewrites), (rewrite, mends))
        return rewrite

    return register


def tuned(graph: Graph, style: Style, opset: int) -> Graph:
    demands = Demands(style.strict, opset)

    def rule(node: Node, context: Context) -> Node | None:
        results = (
            rewrite(node, context, demands)
            for rewrite, mends in _REWRITES.get(node.op, ())
            if style.portable or mends & style.faults
        )
        return next((result for result in results if result is not None), None)

    return rewrite_once(graph, rule)


def unary_operator(operator: str, x: Node, **attributes: object) -> Node:
    """Return an operator whose result has the type of its only operand."""
    return p.standard(x, operator=operator, type=x.type, attributes=tuple(attributes.items()))


def may_hold_nan(x: Node) -> Node:
    """Return a scalar that is true if `x` has a NaN, and seldom otherwise. It costs one fast pass."""
    return p.isnan(rough_sum(x))


def rough_sum(x: Node) -> Node:
    """Return the sum of all elements, in any order. onnxruntime gives threads only to the sums of rows."""
    if x.ndim > 1 and sizes.bounds(x.shape[-1])[0] >= _LONG_ROW:
        rows = ArrayType(x.dtype, (*x.shape[:-1], 1))
        x = p.standard(x, p.constant([x.ndim - 1], INT64), operator="ReduceSum", type=rows)
    return p.standard(x, operator="ReduceSum", type=ArrayType(x.dtype, ()), attributes=(("keepdims", 0),))


def with_fallback(fast: Node, is_suspect: Node, exact: Callable[..., Node], *operands: Node) -> Node:
    """Return `fast`, or `exact(*operands)` in the runs in which the scalar `is_suspect` is true."""
    return p.branch_on(is_suspect, lambda _, *xs: [exact(*xs)], lambda y, *_: [y], fast, *operands)[0]


def magnitudes_with_fallback(
    fast: Node, is_suspect: Node, exact: Callable[..., Node], *operands: Node
) -> Node:
    """`with_fallback`, for values that are not negative.

    A branch must copy its result, and Abs does that on all threads.
    """
    return p.branch_on(is_suspect, lambda _, *xs: [exact(*xs)], lambda y, *_: [abs(y)], fast, *operands)[0]
