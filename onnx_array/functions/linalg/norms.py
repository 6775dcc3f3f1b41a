"""Norms and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from numpy.linalg import LinAlgError

from ...errors import UnsupportedTypeError
from ...graph.node import FLOAT16, FLOAT32, FLOAT64
from ...graph.sizes import to_int
from ...tensors import Tensor
from ...tensors.numbers import plain, require_at_least
from ..creation.triangles import eye
from ..machinery.axes import one_axis, some_axes
from ..machinery.definition import Array, Axes, array_function
from ..manipulation.shapes import expand_dims, moveaxis
from ..mathematics import elementwise as ew
from ..searching import where
from ..statistics.reductions import any, max, min, sum
from .factorisations import svdvals
from .operands import inexact_dtype, matrices, rounded, square_matrices, widened
from .solving import inv, slogdet

_FROBENIUS = (None, "fro", "f")


def squared_modulus(x: Tensor) -> Tensor:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _inexact(x: Tensor) -> Tensor:
    return x if x.dtype.kind in "fc" else x.astype(FLOAT64)


def _require_real(ord: Any) -> None:
    if isinstance(ord, complex | list | tuple):
        raise UnsupportedTypeError(f"the order of a norm is a real number or a name, not {ord!r}")


def _of_vectors(x: Tensor, ord: Any, axes: tuple[int, ...]) -> Tensor:
    _require_real(ord)
    if ord is None or ord == 2:
        return ew.sqrt(sum(squared_modulus(x), axes))
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    moduli = abs(x)
    if ord == 0:
        return sum(x != 0, axes, moduli.dtype)
    if ord == 1:
        return sum(moduli, axes)
    if abs(ord) == math.inf:
        return max(moduli, axes, initial=0) if ord > 0 else min(moduli, axes)
    exponent = moduli.dtype.type(plain(ord))
    return sum(moduli ** float(exponent), axes) ** float(1 / exponent)


def _of_matrices(x: Tensor, ord: Any) -> Tensor:
    _require_real(ord)
    if ord in _FROBENIUS:
        return _of_vectors(x, 2, (-2, -1))
    if ord == "nuc":
        return sum(svdvals(x), -1)
    if ord not in (1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError("Invalid norm order for matrices.")
    gains = svdvals(x) if abs(ord) == 2 else sum(abs(x), -2 if abs(ord) == 1 else -1)
    return max(gains, -1, initial=0) if ord > 0 else min(gains, -1)


@array_function
def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    """The norm of the vectors along some axes, or of all elements."""
    axes = some_axes(axis, x.ndim)
    result = _of_vectors(_inexact(x), ord, axes)
    return expand_dims(result, axes) if keepdims else result


@array_function
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """The norm of the matrices in the last two axes."""
    return norm(x, ord, (-2, -1), keepdims)


@array_function
def norm(x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """A vector norm along one axis, or a matrix norm along two; by default the length of `ravel(x)`."""
    if axis is None and (ord is None or (ord in _FROBENIUS and x.ndim == 2) or (ord == 2 and x.ndim == 1)):
        wide = x.astype(FLOAT32) if x.dtype == FLOAT16 else _inexact(x)  # NumPy takes a dot product here
        return ew.sqrt(sum(squared_modulus(wide), keepdims=keepdims).astype(_inexact(x).real.dtype))
    if not isinstance(axis, tuple):
        axis = tuple(range(x.ndim)) if axis is None else (to_int(axis),)
    if len(axis) == 1:
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axis) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if one_axis(axis[0], x.ndim) == one_axis(axis[1], x.ndim):
        raise ValueError("Duplicate axes given.")
    result = _of_matrices(moveaxis(_inexact(x), axis, (-2, -1)), ord)
    return expand_dims(result, axis) if keepdims else result


def _norm_of_inverse(x: Tensor, ord: Any) -> Tensor:
    """Infinite for a singular matrix, which `inv` would refuse."""
    is_singular = slogdet(x).sign == 0
    regular = where(is_singular[..., None, None], eye(x.shape[-1], dtype=x.dtype), x)
    return where(is_singular, math.inf, _of_matrices(inv(regular), ord))


@array_function
def cond(x: Array, p: Any = None) -> Tensor:
    """The condition numbers in the matrix norm `p`, by default 2. That of a singular matrix is infinite."""
    require_at_least(math.prod(matrices(x).shape[-2:]), 1, "cond is not defined on empty arrays", LinAlgError)
    if p in (None, 2, -2):
        values = svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        a = square_matrices(x)
        ratio = rounded(_of_matrices(_inexact(a), p) * _norm_of_inverse(widened(a), p), inexact_dtype(x))
    return where(ew.isnan(ratio) & ~any(ew.isnan(x), (-2, -1)), math.inf, ratio)
