"""Matrices that are cut off at a diagonal."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...graph.node import BOOL, FLOAT64, INT64, Node
from ...tensors import Tensor
from ...tensors.host_arrays import supported
from ...tensors.promotion import to_node
from ..machinery.axes import as_shape, read_order
from ..machinery.definition import Array, array_function, takes_device

__all__ = ["eye", "identity", "tri", "tril", "triu"]


def _diagonal(k: Any) -> Node:
    """A Python int may be of any size; far outside the matrix, all diagonals are alike."""
    return to_node(max(-(2**62), min(k, 2**62)) if type(k) is int else k, INT64)


def _diagonal_numbers(rows: Any, columns: Any) -> Node:
    rows, columns = as_shape((rows, columns))
    return p.iota(columns) - p.along(p.iota(rows), 0, 2)


@array_function(c_order=True)
def _eye(N: Any, M: Any, k: Any, dtype: Any) -> Node:
    on_diagonal = p.equal(_diagonal_numbers(N, N if M is None else M), _diagonal(k))
    return p.cast(on_diagonal, supported(FLOAT64 if dtype is None else dtype))


@takes_device
def eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Tensor:
    """A matrix with ones on diagonal `k` and zeros elsewhere."""
    matrix = _eye(N, M, k, dtype)
    return matrix.copy("F") if read_order(order, "C", "CF") == "F" else matrix


def identity(n: Any, dtype: Any = None) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


@array_function(c_order=True)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Node:
    """A matrix with ones on and below diagonal `k`, and zeros elsewhere."""
    return p.cast(_diagonal_numbers(N, N if M is None else M) <= _diagonal(k), supported(dtype))


def _lower_part(x: Tensor, k: Any) -> Node:
    if not x.ndim:
        raise ValueError("the array must have at least one axis")
    return tri(*x.shape[-2:], k=k, dtype=BOOL).node


@array_function
def tril(x: Array, /, k: Any = 0) -> Node:
    """Zero the elements above diagonal `k`."""
    return p.where(_lower_part(x, k), x.node, 0)


@array_function
def triu(x: Array, /, k: Any = 0) -> Node:
    """Zero the elements below diagonal `k`."""
    return p.where(_lower_part(x, k - 1), 0, x.node)
