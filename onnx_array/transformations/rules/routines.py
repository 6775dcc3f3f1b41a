"""Derivatives of routines, by their names. Those of linear algebra have a file of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...functions.fft.routine import along_axis
from ...graph import primitives as p
from ...graph.node import Node
from ...graph.rules import Function
from ...graph.sizes import Size
from ..arrays import positions_along
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Sweep

Formula = Callable[..., Sequence[Derivative]]

FORMULAS: dict[str, Formula] = {}
"""`formula(node, *tangents, **options)` returns the tangents of the results."""
TRANSPOSES: dict[str, Formula] = {}
"""`transpose(node, *cotangents, **options)` returns those of the operands. A linear routine needs one."""


def name_of(routine: Node) -> str:
    return routine.params["algorithm"].name.partition("(")[0]


def formula(function: Function) -> Function:
    FORMULAS[function.__name__] = function
    return function


@TANGENTS.register(p.routine)
def _by_formula(node: Node, tangents: Sequence[Derivative], wanted: set[int]) -> Any:
    if (known := FORMULAS.get(name_of(node))) is None:
        return NotImplemented
    return p.picks(node), known(node, *tangents, **dict(node.params["options"]))


@COTANGENTS.register(p.routine)
def _by_transpose(sweep: Sweep, node: Node, cotangents: Sequence[Derivative]) -> Any:
    if (known := TRANSPOSES.get(name_of(node))) is None:
        return NotImplemented
    for x, cotangent in zip(node.inputs, known(node, *cotangents, **dict(node.params["options"]))):
        sweep.add(x, cotangent)
    return None


@formula
def partition(node: Node, t: Node, axis: int, **options: Any) -> list[Derivative]:
    """The order on either side of the pivots is the algorithm's own, so elements are matched by rank."""
    ranks = p.argsort(p.argsort(p.pick(node, 0), axis), axis)
    return [p.take_along(t, p.take_along(p.argsort(node.inputs[0], axis), ranks, axis), axis)]


@formula
def fft(node: Node, t: Node, **options: Any) -> list[Derivative]:
    return [along_axis(t, **options)]


def _fft_transposed(
    node: Node, cotangent: Node, axis: int, length: Size, is_real: bool, is_inverse: bool, divisor: str | None
) -> list[Derivative]:
    """The matrix is symmetric. In half a spectrum, each term but the ends stands for two."""
    if not is_real:
        return [along_axis(cotangent, axis, length, False, is_inverse, divisor)]
    doubled = positions_along(node.inputs[0] if is_inverse else cotangent, axis) * 2
    is_end = p.equal(doubled, 0) | p.equal(doubled, p.size(length))
    if is_inverse:
        half = p.conjugate(along_axis(cotangent, axis, length, True, False, divisor))
        return [p.where(is_end, half, half + half)]
    half = p.conjugate(p.where(is_end, cotangent, cotangent * 0.5))
    return [along_axis(half, axis, length, True, True, divisor)]


TRANSPOSES["fft"] = _fft_transposed
