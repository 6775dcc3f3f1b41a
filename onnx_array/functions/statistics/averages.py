"""Weighted means, spreads and covariances."""

from __future__ import annotations

from typing import Any

from ...graph import sizes
from ...graph.node import FLOAT64
from ...graph.sizes import to_size
from ...tensors import Tensor
from ...tensors.numbers import require_equal
from ...tensors.promotion import result_dtype
from ..creation.arrays import full
from ..creation.ranges import arange
from ..machinery.axes import some_axes
from ..machinery.checks import checked
from ..machinery.definition import Array, Axes, Out, array_function
from ..manipulation.joining import atleast_2d
from ..manipulation.shapes import broadcast_to, concat, moveaxis, reshape
from ..mathematics import elementwise as ew
from .reductions import max, mean, min, sum

__all__ = ["average", "corrcoef", "cov", "ptp"]


@array_function
def ptp(a: Array, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Tensor:
    """The distance from the smallest to the largest element along some axes."""
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


def aligned_weights(weights: Tensor, a: Tensor, axis: Axes) -> Tensor:
    """Give the axes of `a` to weights that have its shape, or that of its axes `axis`."""
    axes = some_axes(axis, a.ndim)
    if weights.ndim == a.ndim and (
        axes == tuple(sorted(axes)) or len(axes) < a.ndim or weights.shape == a.shape
    ):
        axes = tuple(range(a.ndim))
    complaint = "Shape of weights must be consistent with shape of a along specified axis."
    kind: type[Exception] = ValueError
    if axis is None:
        complaint, kind = "Axis must be specified when shapes of a and weights differ.", TypeError
    require_equal(weights.ndim, len(axes), complaint, kind)
    for length, index in zip(weights.shape, axes):
        require_equal(length, a.shape[index], complaint, kind)
    return moveaxis(weights[..., *[None] * (a.ndim - len(axes))], range(len(axes)), axes)


@array_function
def average(
    a: Array,
    axis: Axes = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean along some axes, and if `returned` also the sum of the weights."""
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        total = full((), sizes.product(a.shape[index] for index in some_axes(axis, a.ndim)), result.dtype)
    else:
        dtype = result_dtype(a, weights, *[FLOAT64] * (a.dtype.kind in "biu"))
        weights = aligned_weights(weights, a, axis).astype(dtype)
        total = sum(weights, axis, keepdims=keepdims)
        total = checked(total, total != 0, "Weights sum to zero, can't be normalized", ZeroDivisionError)
        result = sum(a * weights, axis, keepdims=keepdims) / total
    return (result, broadcast_to(total, result.shape)) if returned else result


def _variables(name: str, x: Tensor, rowvar: bool) -> Tensor:
    """Return a row for each variable."""
    if x.ndim > 2:
        raise ValueError(f"{name} has more than 2 dimensions")
    return atleast_2d(x if rowvar else x.T)


def _is_one(length: Any) -> bool:
    """An exported model has one form for all sizes, so there a named size counts as more than 1."""
    return sizes.hint(to_size(length)) is not None and length == 1


def _observation_weights(name: str, weights: Tensor, count: Any) -> Tensor:
    if weights.ndim != 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    require_equal(weights.shape[0], count, f"incompatible numbers of samples and {name}", RuntimeError)
    return checked(weights.astype(FLOAT64), ~(weights < 0), f"{name} cannot be negative")


@array_function(scalar=False)
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    dtype: Any = None,
) -> Tensor:
    """The covariance matrix of variables, which are rows unless `rowvar` is false."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    ddof = int(not bias) if ddof is None else ddof
    parts = [_variables("m", m, rowvar)]
    if y is not None:  # NumPy takes a single row of `y` for one variable, whatever `rowvar` says
        parts.append(_variables("y", y, rowvar or (y.ndim == 2 and _is_one(y.shape[0]))))
    x = concat(parts, dtype=result_dtype(*parts, FLOAT64) if dtype is None else dtype, casting="unsafe")
    count, weights = x.shape[1], None
    if fweights is not None:
        fweights = checked(fweights, fweights == ew.rint(fweights), "fweights must be integer", TypeError)
        weights = _observation_weights("fweights", fweights, count)
    if aweights is not None:
        aweights = _observation_weights("aweights", aweights, count)
        weights = aweights if weights is None else weights * aweights

    x -= average(x, 1, weights, keepdims=True)
    if weights is None:
        freedom = full((), count - ddof, FLOAT64)
    else:
        freedom = sum(weights) - (ddof if aweights is None else ddof * sum(weights * aweights) / sum(weights))
    products = x @ ew.conj(x if weights is None else x * weights).T
    products *= 1 / ew.maximum(freedom, 0)
    return reshape(products, ()) if _is_one(products.shape[0]) else products


@array_function
def corrcoef(x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: Any = None) -> Tensor:
    """Pearson's correlation coefficients between variables, which are rows unless `rowvar` is false."""
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    diagonal = arange(c.shape[0])
    spread = ew.sqrt(c[diagonal, diagonal].real)
    c = c / spread[:, None] / spread
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part[...] = ew.clip(part, -1, 1)  # rounding may take it just outside
    return c
