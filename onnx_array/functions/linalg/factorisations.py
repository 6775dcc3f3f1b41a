"""Cholesky, QR, eigenvalue and singular value decompositions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...graph import primitives as p
from ...graph.node import FLOAT64
from ...tensors import Tensor
from ...tensors.numbers import smaller
from ..indexing.subscripting import take_along_axis
from ..machinery.definition import Array, array_function
from ..manipulation.shapes import flip, matrix_transpose
from ..mathematics import elementwise as ew
from ..searching import where
from ..sorting import argsort
from . import routines
from .operands import inexact_dtype, matrices, rounded, square_matrices, widened

_COMPLEX128 = np.dtype(np.complex128)


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def adjoint(x: Tensor) -> Tensor:
    return ew.conj(matrix_transpose(x))


def _factors(
    routine: p.Routine, x: Tensor, results: Sequence[tuple[Any, Any]], **options: Any
) -> list[Tensor]:
    """Run `routine` in double precision. A result's dtype is None if it is real or complex as `x` is."""
    a = widened(x)
    types = [(a.dtype if dtype is None else dtype, shape) for dtype, shape in results]
    return [rounded(y, inexact_dtype(x)) for y in routines.run(routine, [a], types, **options)]


@array_function(c_order=True)
def cholesky(x: Array, /, *, upper: bool = False) -> Tensor:
    """The triangular factors of Hermitian, positive definite matrices, given by that triangle."""
    a = square_matrices(x)
    return _factors(routines.CHOLESKY, a, [(None, a.shape[-2:])], upper=bool(upper))[0]


@array_function
def qr(x: Array, /, mode: str = "reduced") -> Any:
    """Orthonormal columns and an upper triangle. `mode` is "reduced", "complete", "r" or "raw"."""
    m, n = matrices(x).shape[-2:]
    k = smaller(m, n)
    shapes = {"reduced": [(m, k), (k, n)], "complete": [(m, m), (m, n)], "r": [(k, n)], "raw": [(n, m), (k,)]}
    if mode not in shapes:
        raise ValueError(f"Unrecognized mode {mode!r}")
    factors = _factors(routines.QR, x, [(None, shape) for shape in shapes[mode]], mode=mode)
    return factors[0] if mode == "r" else tuple(factors) if mode == "raw" else QRResult(*factors)


def _eigh(x: Tensor, triangle: str, vectors: bool) -> list[Tensor]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = square_matrices(x)
    results = [(FLOAT64, a.shape[-1:]), *[(None, a.shape[-2:])] * vectors]
    return _factors(routines.EIGH, a, results, lower=triangle.upper() == "L", vectors=vectors)


@array_function(c_order=True)
def eigh(x: Array, /, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices, given by one triangle."""
    return EighResult(*_eigh(x, UPLO, vectors=True))


@array_function(c_order=True)
def eigvalsh(x: Array, /, UPLO: str = "L") -> Tensor:
    """The ascending eigenvalues of Hermitian matrices, given by one triangle."""
    return _eigh(x, UPLO, vectors=False)[0]


def _eig(x: Tensor, vectors: bool) -> list[Tensor]:
    a = square_matrices(x)
    results = [(_COMPLEX128, a.shape[-1:]), *[(_COMPLEX128, a.shape[-2:])] * vectors]
    return _factors(routines.EIG, a, results, vectors=vectors)


@array_function(c_order=True)
def eig(x: Array, /) -> EigResult:
    """The eigenvalues and right eigenvectors of square matrices, complex even where all are real."""
    return EigResult(*_eig(x, vectors=True))


@array_function(c_order=True)
def eigvals(x: Array, /) -> Tensor:
    """The eigenvalues of square matrices, complex even where all are real."""
    return _eig(x, vectors=False)[0]


def _hermitian_svd(x: Tensor, compute_uv: bool) -> Any:
    values, *vectors = _eigh(x, "L", compute_uv)
    order = flip(argsort(abs(values)), -1)
    values = take_along_axis(values, order)
    if not compute_uv:
        return abs(values)
    u = take_along_axis(vectors[0], order[..., None, :])
    return SVDResult(u, abs(values), adjoint(where(ew.signbit(values)[..., None, :], -u, u)))


@array_function(c_order=True)
def svd(x: Array, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """`U`, the descending singular values `S`, and `Vh`; without `compute_uv`, only `S`."""
    full_matrices, compute_uv = bool(full_matrices), bool(compute_uv)
    if hermitian:
        return _hermitian_svd(x, compute_uv)
    m, n = matrices(x).shape[-2:]
    k = smaller(m, n)
    u, vh = ((m, m), (n, n)) if full_matrices else ((m, k), (k, n))
    results = [(None, u), (FLOAT64, (k,)), (None, vh)] if compute_uv else [(FLOAT64, (k,))]
    factors = _factors(routines.SVD, x, results, full_matrices=full_matrices, compute_uv=compute_uv)
    return SVDResult(*factors) if compute_uv else factors[0]


def svdvals(x: Any, /) -> Tensor:
    """The descending singular values."""
    return svd(x, compute_uv=False)
