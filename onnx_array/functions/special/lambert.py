"""Lambert's W, by Halley's method from a first guess that is within a few percent."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT64, Node
from ...tensors.broadcasting import aligned
from ...tensors.promotion import to_node
from ..machinery.definition import Array, Operand, array_function
from .rare import where_needed

__all__ = ["lambertw"]

_COMPLEX128 = np.dtype(np.complex128)
_INVERSE_E = (0.36787944117144233, -1.2428753672788363e-17)  # a head and the rest
_AT_BRANCH_POINT = (-1, 1, -1 / 3, 11 / 72, -43 / 540, 769 / 17280, -221 / 8505, 680863 / 43545600)
_SERIES_SUFFICES = 0.02


def _branch_root(z: Node) -> Node:
    """`sqrt(2 * (e * z + 1))`, the variable of the series at the branch point."""
    real = p.real(z) if z.dtype.kind == "c" else z
    gap = ((real + _INVERSE_E[0]) + _INVERSE_E[1]) * (math.e / 8)
    return p.sqrt(p.complex_(gap, p.imag(z) * (math.e / 8)) if z.dtype.kind == "c" else gap) * 4


def _principal_guess(z: Node, root: Node) -> Node:
    """The formula in Iacono and Boyd, "New approximations to the principal real-valued branch" (2017)."""
    y, is_huge = root * math.sqrt(0.5), abs(z) > 1e20
    logarithm = p.log(p.where(is_huge, z, 1 + y))
    outer = p.log(p.where(is_huge, logarithm, (1 + 1.14956131 * y) / (1 + 0.4549574 * logarithm)))
    guess = p.where(is_huge, logarithm - outer, 2.036 * outer - 1)
    return p.where(abs(z) < 0.02, z * (1 - z), guess)


def _halley(w: Node, z: Node) -> Node:
    half = p.exp(w * -0.5)  # whose square may overflow
    excess = w - z * half * half
    return w - excess / (w + 1 - (w + 2) * excess / (2 * w + 2))


def _real_principal(x: Node) -> Node:
    root = _branch_root(x)
    w = _halley(_halley(_halley(_principal_guess(x, root), x), x), x)
    w = p.where(root < _SERIES_SUFFICES, p.polynomial(root, _AT_BRANCH_POINT), w)
    return p.where(p.equal(x, math.inf), x, w)


def _any_branch(z: Node, k: Node) -> Node:
    is_principal, root, is_below = p.equal(k, 0), _branch_root(z), p.signbit(p.imag(z))
    # Besides the principal branch, -1 meets the branch point from above and 1 from below.
    is_near = (is_principal | p.where(is_below, p.equal(k, 1), p.equal(k, -1))) & (abs(root) < 1.2)
    series = p.polynomial(p.where(is_principal, root, -root), _AT_BRANCH_POINT)
    logarithm = p.complex_(p.real(p.log(z)), p.imag(p.log(z)) + 2 * math.pi * k)
    guess = p.where(is_principal, _principal_guess(z, root), logarithm - p.log(logarithm))
    (w,) = p.for_loop(6, lambda _, w: [_halley(w, z)], [p.where(is_near, series, guess)])
    w = p.where(is_near & (abs(root) < _SERIES_SUFFICES), series, w)
    is_real = p.equal(k, -1) & p.equal(p.imag(z), 0) & (p.real(z) < 0) & (p.real(z) > -_INVERSE_E[0])
    w = p.where(is_real & ~is_below, p.cast(p.real(w), _COMPLEX128), w)
    w = p.where(p.equal(z, 0), p.where(is_principal, z, -math.inf), w)
    return p.where(p.equal(abs(z), math.inf), logarithm, w)


@array_function
def lambertw(z: Array, k: Operand = 0, tol: Any = 1e-8) -> Node:
    """The `w` on branch `k` for which `w * exp(w)` is `z`, to every digit of complex128 whatever `tol` is."""
    value, branch = aligned(to_node(z, np.result_type(z.dtype, FLOAT64)), p.trunc(to_node(k, FLOAT64)))
    if value.dtype.kind == "c" or branch.scalar != 0 or branch.ndim:
        return _any_branch(p.cast(value, _COMPLEX128), branch)
    principal = p.cast(_real_principal(value), _COMPLEX128)
    return where_needed(
        value <= -_INVERSE_E[0], lambda: _any_branch(p.cast(value, _COMPLEX128), branch), principal
    )
