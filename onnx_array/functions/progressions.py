"""Geometric progressions."""

from __future__ import annotations

from typing import Any

from ..graph import primitives as p
from ..graph.node import FLOAT64
from ..tensors import JitTensor, Tensor
from ..tensors.promotion import result_dtype
from . import elementwise as ew
from .checks import checked
from .definition import Array, Operand, array_function
from .manipulation import expand_dims, moveaxis
from .ranges import linspace
from .searching import where

__all__ = ["geomspace", "logspace"]


@array_function(c_order=True)
def logspace(
    start: Operand,
    stop: Operand,
    num: Any = 50,
    endpoint: bool = True,
    base: Operand = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """`base` to the powers of `num` evenly spaced values from `start` to `stop`."""
    exponents = linspace(start, stop, num, endpoint)
    if isinstance(base, Tensor):
        exponents = expand_dims(exponents, tuple(range(1, 2 + base.ndim - exponents.ndim)))
    values = moveaxis(ew.power(base, exponents), 0, axis)
    return values if dtype is None else values.astype(dtype)


@array_function(c_order=True)
def geomspace(
    start: Array, stop: Array, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    """`num` values from `start` to `stop`, each a constant multiple of the one before."""
    work = result_dtype(start, stop, FLOAT64 if dtype is None else dtype, FLOAT64)
    start = checked(start.astype(work), (start != 0) & (stop != 0), "Geometric sequence cannot include zero")
    direction = ew.sign(start)  # dividing by it turns the start onto the positive real axis
    first, last = start / direction, stop / direction
    values = logspace(ew.log10(first), ew.log10(last), num, endpoint)
    positions = JitTensor(p.along(p.iota(values.shape[0]), 0, values.ndim))
    if endpoint:
        values = where(positions == values.shape[0] - 1, last, values)
    values = where(positions == 0, first, values) * direction
    return moveaxis(values, 0, axis).astype(work if dtype is None else dtype)
