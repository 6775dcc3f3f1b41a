"""Choosing elements by conditions or by numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph.node import BOOL, INT64
from ...tensors import Tensor
from ...tensors.numbers import dim_from
from ...tensors.promotion import result_dtype
from ..creation.arrays import asarray, full, zeros_like
from ..machinery.checks import as_indices, within
from ..machinery.definition import Array, Operand, Out, Raw, array_function, as_tensor, view_function
from ..manipulation.shapes import broadcast_arrays, ravel, stack
from ..searching import count_nonzero, flatnonzero, nonzero, where
from ..statistics.reductions import any
from .subscripting import take, take_along_axis

__all__ = ["argwhere", "choose", "compress", "extract", "piecewise", "select"]


@array_function
def argwhere(a: Array) -> Tensor:
    """A row of coordinates for each element that is not zero."""
    return stack(nonzero(a), 1) if a.ndim else full((dim_from(count_nonzero(a).node), 0), 0, INT64)


@array_function
def compress(condition: Array, a: Array, axis: int | None = None, out: Out = None) -> Tensor:
    """The slices along an axis, or the elements, for which the condition holds."""
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis)


@array_function
def extract(condition: Array, arr: Array) -> Tensor:
    """The elements for which the condition holds, both being flattened."""
    return compress(ravel(condition), arr)


@array_function(scalar=False)
def select(condlist: Sequence[Array], choicelist: Sequence[Operand], default: Operand = 0) -> Tensor:
    """For each element, the choice that goes with the first condition that holds."""
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if not condlist:
        raise ValueError("select with an empty condition list is not possible")
    if not all(condition.dtype == BOOL for condition in condlist):
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    dtype = result_dtype(*choicelist, default)
    result = as_tensor(default).astype(dtype)
    for condition, choice in zip(reversed(condlist), reversed(choicelist)):
        result = where(condition, as_tensor(choice).astype(dtype), result)
    return result


@array_function
def choose(a: Array, choices: Sequence[Operand], out: Out = None, mode: str = "raise") -> Tensor:
    """For each element of `a`, the element in the same place of the choice with that number."""
    if not choices:
        raise ValueError("0-length sequence.")
    dtype = result_dtype(*choices)
    numbers = within(as_indices(a), len(choices), mode, "invalid entry in choice array")
    numbers, *options = broadcast_arrays(numbers, *(asarray(choice, dtype) for choice in choices))
    return take_along_axis(stack(options), numbers[None], 0)[0]


@view_function
def piecewise(x: Array, condlist: Raw, funclist: Raw, *args: Raw, **kw: Any) -> Tensor:
    """Apply each function, or constant, where its condition holds; one more serves where none does."""
    conditions = asarray(stack(condlist) if isinstance(condlist, tuple | list) else condlist, BOOL)
    if not conditions.ndim or (conditions.ndim == 1 and x.ndim):
        conditions = conditions[None]
    masks = list(conditions)
    if len(funclist) == len(masks) + 1:
        masks.append(~any(conditions, 0))
    if len(funclist) != len(masks):
        raise ValueError(
            f"with {len(masks)} condition(s), either {len(masks)} or {len(masks) + 1} functions are expected"
        )
    result = zeros_like(x)
    for mask, piece in zip(masks, funclist):
        result[mask] = piece(x[mask], *args, **kw) if callable(piece) else piece
    return result
