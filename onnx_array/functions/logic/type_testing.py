"""Telling kinds of numbers apart, and turning one kind into another."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from ...tensors.promotion import dtype_of, to_node
from ..creation.arrays import asarray
from ..machinery.definition import Array, Operand, array_function, view_function
from ..machinery.ufunc_keywords import store_broadcast
from ..mathematics import elementwise as ew
from ..statistics.reductions import all

__all__ = [
    "angle", "common_type", "fix", "iscomplex", "iscomplexobj", "isneginf", "isposinf",
    "isreal", "isrealobj", "isscalar", "min_scalar_type", "nan_to_num", "real_if_close",
]  # fmt: skip


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex."""
    return dtype_of(x).kind == "c"


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isscalar(element: Any) -> bool:
    """Whether this is a scalar or stands for one, as `x.sum()` does and a 0-d array does not."""
    if isinstance(element, Tensor):
        return element._is_scalar
    return isinstance(element, TracedNumber) or np.isscalar(element)


def common_type(*arrays: Any) -> Any:
    """The inexact scalar type that holds the values of all the arrays; integers count as float64."""
    return np.common_type(*(np.empty(0, dtype_of(x)) for x in arrays))


@view_function
def min_scalar_type(a: Array, /) -> np.dtype:
    """The dtype of an array, or the smallest that holds a scalar, whose value must be known."""
    return a.dtype if a.ndim else np.min_scalar_type(a._concrete("min_scalar_type"))


@array_function
def iscomplex(x: Array) -> Tensor:
    """Whether each element has an imaginary part."""
    return x.imag != 0


@array_function
def isreal(x: Array) -> Tensor:
    """Whether each element has no imaginary part."""
    return x.imag == 0


@array_function
def _is_infinity(x: Array, infinity: float) -> Tensor:
    if x.dtype.kind == "c":
        raise TypeError(
            f"This operation is not supported for {x.dtype} values because it would be ambiguous."
        )
    return x == infinity


def isposinf(x: Any, out: Any = None) -> Tensor:
    """Whether each element is positive infinity."""
    return store_broadcast(out, _is_infinity(x, math.inf))


def isneginf(x: Any, out: Any = None) -> Tensor:
    """Whether each element is negative infinity."""
    return store_broadcast(out, _is_infinity(x, -math.inf))


def fix(x: Any, out: Any = None) -> Tensor:
    """Round towards zero."""
    return ew.trunc(x, out=out)


@array_function
def angle(z: Array, deg: bool = False) -> Tensor:
    """The angle from the positive real axis, in radians or degrees."""
    radians = ew.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / math.pi) if deg else radians


@array_function
def _made_finite(x: Array, nan: Operand, posinf: Operand | None, neginf: Operand | None) -> Node:
    def of_part(part: Tensor) -> Node:
        limits, node = np.finfo(part.dtype), part.node
        high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        for is_special, value in ((ew.isnan(part), nan), (part == math.inf, high), (part == -math.inf, low)):
            node = p.where(is_special.node, to_node(value, node.dtype), node)
        return node

    if x.dtype.kind == "c":
        return p.complex_(of_part(x.real), of_part(x.imag))
    return of_part(x) if x.dtype.kind == "f" else x.node


def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    """Replace NaN by zero and infinities by the largest finite numbers, or by the values given."""
    is_in_place = not copy and isinstance(x, Tensor | np.ndarray) and not isscalar(x)
    return _made_finite(x, nan, posinf, neginf, out=x if is_in_place else None)


@view_function
def real_if_close(a: Array, tol: float = 100) -> Tensor:
    """The real part if every imaginary part is below `tol` epsilons, which needs their values; else `a`."""
    if a.dtype.kind != "c":
        return asarray(a)
    limit = np.finfo(a.dtype).eps * tol if tol > 1 else tol
    return asarray(a.real if all(ew.less(abs(a.imag), limit)) else a)
