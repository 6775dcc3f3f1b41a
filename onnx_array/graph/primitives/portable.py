"""Primitives that only the passes for exported models make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..graph import Graph
from ..node import FIRST_OPERAND, ArrayType, Node, make, parameter, primitive
from ..sizes import Size
from .control import branch, picks
from .elementwise import invert
from .layout import replaced

__all__ = ["branch_on", "standard", "windows", "without_nan"]


@primitive(kinds="", can_fail=False, copies=FIRST_OPERAND, only="onnx")
def windows(x: Node, axis: int, start: Size, shape: tuple[Size, Size], steps: tuple[int, int]) -> Node:
    """Replace `axis` by two of this shape, with `x[start + i * steps[0] + j * steps[1]]` at `[i, j]`."""
    result = replaced(x.shape, axis, *shape)
    return make(windows, (x,), x.dtype, result, axis=axis, start=start, shape=shape, steps=steps)


@primitive(kinds="", can_fail=False, copies=FIRST_OPERAND, only="onnx")
def without_nan(x: Node) -> Node:
    """`x`, for readers that need no guard: it has no NaN, or what they make of one does not matter."""
    return make(without_nan, (x,), x.dtype, x.shape)


@primitive(kinds="", can_fail=False, only="onnx")
def standard(
    *operands: Node, operator: str, type: ArrayType, attributes: tuple[tuple[str, Any], ...] = ()
) -> Node:
    """An operator of ONNX, in place of the primitives that spelled it out."""
    return make(standard, operands, *type, operator=operator, type=type, attributes=attributes)


def branch_on(
    predicate: Node,
    if_true: Callable[..., Sequence[Node]],
    if_false: Callable[..., Sequence[Node]],
    *operands: Node,
) -> list[Node]:
    """Like `cond`, for arms that read only `operands`. Each computes all that it needs of them itself."""

    def arm(compute: Callable[..., Sequence[Node]]) -> Graph:
        parameters = tuple(parameter(*x.type) for x in operands)
        given = (own if x.value is None else x for x, own in zip(operands, parameters))
        return Graph(parameters, tuple(compute(*given)))

    if predicate.op is invert:
        return branch_on(predicate.inputs[0], if_false, if_true, *operands)
    return picks(branch(predicate, *operands, body=arm(if_true), otherwise=arm(if_false)))
