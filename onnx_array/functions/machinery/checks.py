"""Preconditions on values, which only the running graph can check."""

from __future__ import annotations

from typing import Any

from ...errors import UnsupportedTypeError, located
from ...graph import primitives as p
from ...graph.node import BOOL, INT64
from ...tensors import JitTensor, Tensor
from ...tensors.coded import CodedTensor
from ...tensors.promotion import to_node


def checked(x: Any, ok: Any, message: str, kind: type[Exception] = ValueError) -> Tensor:
    """Return `x`, whose use raises `kind(message)` unless all of `ok` is true."""
    if isinstance(x, CodedTensor):
        return x.with_codes(checked(x.codes, ok, message, kind))
    condition = to_node(ok, BOOL)
    if condition.value is not None and not condition.value.all():
        raise located(kind(message))
    is_scalar = isinstance(x, Tensor) and x._is_scalar
    return JitTensor(p.require(to_node(x), condition, kind, message), is_scalar)


def as_indices(x: Tensor, what: str = "indices") -> Tensor:
    """Return integers as int64. An empty list, which NumPy takes for floats, passes too."""
    if x.dtype.kind not in "biu" and 0 not in x.node.shape:
        raise UnsupportedTypeError(f"{what} must be integers, not {x.dtype}")
    return x.astype(INT64)


def within(indices: Tensor, length: Any, mode: str, message: str = "index is out of bounds") -> Tensor:
    """Bring indices into `range(length)` as `mode` says. With "raise", negative ones are errors too."""
    if mode == "wrap":
        return indices % length
    if mode == "clip":
        return indices.clip(0, length - 1)
    if mode != "raise":
        raise ValueError(f"mode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    return checked(indices, (indices >= 0) & (indices < length), message)
