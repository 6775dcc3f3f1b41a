"""Comparing, finding, ordering and adding strings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...runtime import codec
from ...tensors import Tensor
from ..creation.arrays import full
from ..machinery.definition import Array, Function, array_function
from ..manipulation.shapes import broadcast_arrays, broadcast_shapes
from ..sets import isin
from . import string_operators
from .strings import StringTensor, ranks

_EQUAL_TO_NOTHING = (codec.NAN, codec.NA)


@array_function(scalar=False)
def _checked(x: Array, is_missing: Array, action: str) -> Any:
    return p.require(x.node, ~is_missing.node, TypeError, f"cannot {action} a missing string")


def unless_missing(x: Tensor, strings: StringTensor, action: str) -> Tensor:
    return x if strings.dtype.kind == "U" else _checked(x, strings.is_missing(), action)


def _side_by_side(a: StringTensor, b: StringTensor) -> list[Tensor]:
    return [x.with_codes(codes).carrier() for x, codes in zip((a, b), broadcast_arrays(a.codes, b.codes))]


def _by_vocabulary(x: StringTensor, known: StringTensor) -> tuple[Tensor, Tensor] | None:
    """Return integers that are equal where strings are, by a table, if `known` is a constant of a trace."""
    if (words := known.vocabulary()) is None:
        return None
    words = [word for word in words if word not in _EQUAL_TO_NOTHING]
    positions = known.positions_in(words)
    return x.positions_in(words), positions - (positions < 0)


def _as_compared(a: StringTensor, b: StringTensor) -> Iterator[StringTensor]:
    """NumPy compares the None of a StringDType as the empty string."""
    for x in (a, b):
        if getattr(x.dtype, "na_object", "") is None and "O" not in (a.dtype.kind, b.dtype.kind):
            x, is_none = x.copy(), x.is_missing()
            x[is_none] = ""
        yield x


def equal(a: Tensor, b: Tensor) -> Tensor:
    if not (isinstance(a, StringTensor) and isinstance(b, StringTensor)):
        return full(broadcast_shapes(a.shape, b.shape), False)[()]
    a, b = _as_compared(a, b)
    if numbers := _by_vocabulary(a, b) or _by_vocabulary(b, a):
        return numbers[0] == numbers[1]
    return string_operators.equal(*_side_by_side(a, b)) & ~a.is_missing(_EQUAL_TO_NOTHING)


def is_among(x: StringTensor, candidates: StringTensor) -> Tensor:
    x, candidates = _as_compared(x, candidates)
    if numbers := _by_vocabulary(x, candidates):
        return isin(*numbers)
    return isin(*ranks(x, candidates)) & ~x.is_missing(_EQUAL_TO_NOTHING)


def sort_keys(*operands: StringTensor) -> list[Tensor]:
    return [unless_missing(keys, x, "order") for keys, x in zip(ranks(*operands), operands)]


def joined(a: StringTensor, b: StringTensor, dtype: np.dtype) -> StringTensor:
    """Return `a + b`, which means nothing where either is missing."""
    return StringTensor.of(string_operators.concatenate(*_side_by_side(a, b)), dtype, not (a.ndim or b.ndim))


def apply_ufunc(function: Function, a: Tensor, b: Tensor) -> Any:
    name = function.__name__
    if name in ("equal", "not_equal"):
        return equal(a, b) if name == "equal" else ~equal(a, b)
    if not (isinstance(a, StringTensor) and isinstance(b, StringTensor)):
        return NotImplemented
    if name == "add":
        dtype = np.add(np.empty(0, a.dtype), np.empty(0, b.dtype)).dtype
        a, b = (x.with_codes(unless_missing(x.codes, x, "add")) for x in (a, b))
        return joined(a, b, dtype)
    return function(*sort_keys(a, b)) if name.startswith(("less", "greater")) else NotImplemented
