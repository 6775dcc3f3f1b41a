"""Comparing whole arrays, exactly or within a tolerance."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL
from ...tensors import EagerTensor, JitTensor, Tensor
from ...tensors.numbers import smaller
from ...tensors.promotion import result_dtype
from ..machinery.definition import Array, Operand, array_function
from ..manipulation.joining import with_leading_axes
from ..mathematics import elementwise as ew
from ..statistics.reductions import all

__all__ = ["allclose", "array_equal", "array_equiv", "isclose"]


def _answer(verdict: Tensor) -> Any:
    """NumPy answers with a Python bool, which exists only once there is data."""
    return bool(verdict) if isinstance(verdict, EagerTensor) else verdict


@array_function
def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, element by element."""
    b = b.astype(result_dtype(b, 1.0)) if isinstance(b, Tensor) else b * 1.0
    close = (ew.absolute(ew.subtract(a, b)) <= atol + rtol * abs(b)) & ew.isfinite(b) | ew.equal(a, b)
    return close | ew.isnan(a) & ew.isnan(b) if equal_nan else close


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    """Whether `isclose` holds everywhere."""
    return _answer(all(isclose(a, b, rtol, atol, equal_nan)))


@array_function
def _all_equal(a: Array, b: Array, equal_nan: bool, broadcasts: bool) -> Any:
    """Compare the part that the arrays share, so that sizes need not be known."""
    if a.ndim != b.ndim and not broadcasts:
        return p.constant(False, BOOL)
    a, b = with_leading_axes(a, b.ndim), with_leading_axes(b, a.ndim)
    fits = p.constant(True, BOOL)
    for axis, (m, n) in enumerate(zip(a.node.shape, b.node.shape)):
        if m == n or (broadcasts and 1 in (m, n)):
            continue
        agree = p.equal(p.size(m), p.size(n))
        if broadcasts:
            agree = agree | p.equal(p.size(m), 1) | p.equal(p.size(n), 1)
        length = sizes.maximum(m, n) * sizes.minimum(sizes.minimum(m, n), 1) if broadcasts else smaller(m, n)
        a, b = (
            JitTensor(p.take(x.node, p.minimum(p.iota(length), p.size(k - 1)), axis))
            for x, k in ((a, m), (b, n))
        )
        fits = fits & agree
    same = (a == b) | ew.isnan(a) & ew.isnan(b) if equal_nan else a == b
    return all(same).node & fits


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    """Whether two arrays have the same shape and the same elements."""
    return _answer(_all_equal(a1, a2, equal_nan, broadcasts=False))


def array_equiv(a1: Any, a2: Any) -> Any:
    """Whether two arrays broadcast together and then have the same elements."""
    return _answer(_all_equal(a1, a2, False, broadcasts=True))
