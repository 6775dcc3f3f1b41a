"""The factorisations, on stacks of shape `(count, rows, columns)`, with a last axis of 2 if complex."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.linalg import LinAlgError

from ...codegen.native import tiny_linalg
from ...codegen.native.node import Writer, call
from ...codegen.native.numpy_loops import NumpyLoop
from ...codegen.native.symbols import UFUNCS
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, ArrayType, Node
from .registry import routine_form
from .views import without_repeats

_LARGEST_ON_OUR_THREADS = 64  # LAPACK shares out a larger matrix itself
_CYCLES_PER_ELEMENT = 60
_NO_CONVERGENCE = "Eigenvalues did not converge"


def _lapack(ufunc: str, a: Node, error: str | None = None, overwrites: bool = False) -> NumpyLoop:
    dimensions, codes = UFUNCS[ufunc]
    axes = tuple(tuple(range(1 + len(letters))) for letters in dimensions)
    is_small = max(map(sizes.estimate, a.shape[1:3])) <= _LARGEST_ON_OUR_THREADS
    label, chosen = f"{ufunc.partition('_')[0]}(LAPACK)", codes.split()[a.ndim == 4]
    return NumpyLoop(
        label, ufunc, chosen, axes, _CYCLES_PER_ELEMENT, 1 if is_small else None, error, overwrites
    )


def _are_tiny(*operands: Node) -> bool:
    lengths = [length for x in operands for length in x.shape[1:]]
    is_real = operands[0].ndim == 3
    return is_real and all(isinstance(n, int) and 0 < n <= tiny_linalg.LARGEST_ORDER for n in lengths)


def _label_and_fallback(lapack: NumpyLoop) -> tuple[str, NumpyLoop]:
    return lapack.label.replace("LAPACK", "inlined or LAPACK"), lapack


def _shared(x: Node) -> Node:
    """Return a stack of one matrix in place of one that repeats it."""
    source = p.before_reshape(x)
    compact, item = without_repeats(source), x.shape[1:]
    is_one = (
        compact.size == sizes.product(item)
        and compact.shape[-len(item) :] == item == source.shape[-len(item) :]
    )
    return p.reshape(compact, (1, *item)) if is_one else x


@routine_form("solve")
def _solve(node: Node) -> list[Node]:
    lapack = _lapack("solve", node.inputs[0], "Singular matrix")
    writer: Writer = tiny_linalg.Solve(*_label_and_fallback(lapack)) if _are_tiny(*node.inputs) else lapack
    return call(writer, [*map(_shared, node.inputs)], *node.types)


@routine_form("det")
def _determinant(node: Node) -> list[Node]:
    lapack = _lapack("det" if len(node.types) == 1 else "slogdet", node.inputs[0])
    writer: Writer = (
        tiny_linalg.Determinant(*_label_and_fallback(lapack)) if _are_tiny(*node.inputs) else lapack
    )
    return call(writer, node.inputs, *node.types)


@routine_form("cholesky")
def _cholesky(node: Node, upper: bool) -> list[Node]:
    lapack = _lapack(f"cholesky_{'up' if upper else 'lo'}", node.inputs[0], "Matrix is not positive definite")
    writer: Writer = (
        tiny_linalg.Cholesky(*_label_and_fallback(lapack), upper) if _are_tiny(*node.inputs) else lapack
    )
    return call(writer, node.inputs, *node.types)


@routine_form("eigh")
def _eigh(node: Node, lower: bool, vectors: bool) -> list[Node]:
    ufunc = f"{'eigh' if vectors else 'eigvalsh'}_{'lo' if lower else 'up'}"
    return call(_lapack(ufunc, node.inputs[0], _NO_CONVERGENCE), node.inputs, *node.types)


@routine_form("eig")
def _eig(node: Node, vectors: bool) -> list[Node]:
    (a,) = node.inputs
    a = p.require(a, abs(a) < np.inf, LinAlgError, "Array must not contain infs or NaNs")
    return call(_lapack("eig" if vectors else "eigvals", a, _NO_CONVERGENCE), [a], *node.types)


@routine_form("svd")
def _svd(node: Node, full_matrices: bool, compute_uv: bool) -> list[Node]:
    """LAPACK gives NaN for an infinite element, or hangs, so such a matrix is replaced by zeros first."""
    (a,) = node.inputs
    is_infinite = p.equal(p.reduce(abs(a), p.maximum, range(1, a.ndim)), np.inf)  # NaN wins over it
    ufunc = "svd" if not compute_uv else "svd_f" if full_matrices else "svd_s"
    results = call(_lapack(ufunc, a, "SVD did not converge"), [p.where(is_infinite, 0, a)], *node.types)
    return [p.where(p.along(p.reshape(is_infinite, a.shape[:1]), 0, y.ndim), np.nan, y) for y in results]


@routine_form("qr")
def _qr(node: Node, mode: str) -> Sequence[Node]:
    (a,), error = node.inputs, "Incorrect argument found while performing QR factorization"
    count, rows, columns, *parts = a.shape
    rank = sizes.minimum(rows, columns)
    writer = _lapack("qr_r_raw", a, error, overwrites=True)
    reflectors, scales = call(writer, [a], a.type, ArrayType(FLOAT64, (count, rank, *parts)))
    if mode == "raw":
        return p.move_axis(reflectors, 1, 2), scales
    height = rows if mode == "complete" else rank
    is_upper = p.along(p.iota(height), 1, a.ndim) <= p.along(p.iota(columns), 2, a.ndim)
    r = p.where(is_upper, p.slice_axis(reflectors, 1, 0, height), 0)
    if mode == "r":
        return [r]
    if mode == "complete":  # its loop needs one scale for each column
        reflectors = p.slice_axis(reflectors, 2, 0, rank)
    q = ArrayType(FLOAT64, (count, rows, height, *parts))
    return *call(_lapack(f"qr_{mode}", a, error), [reflectors, scales], q), r
