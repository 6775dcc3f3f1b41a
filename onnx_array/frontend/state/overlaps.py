"""Recovering, from addresses and strides, how an array is a view of its base."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ... import functions
from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import JitTensor
from ...tensors.views import Reshape, ViewStep


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def owner_of(array: np.ndarray) -> np.ndarray:
    """Return the outermost array that `array` is a view of."""
    base: Any = array
    while (base := getattr(base, "base", None)) is not None:
        array = base if isinstance(base, np.ndarray) else array
    return array


@dataclasses.dataclass(frozen=True)
class _Strided(ViewStep):
    """Any view of a flat array."""

    positions: Node

    def on_node(self, x: Node) -> Node:
        return p.take(x, self.positions, 0)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        raise ValueError("a strided view is no reshape")

    def back(self, x: Node, view: Node) -> Node:
        return p.scatter(x, p.reshape(self.positions, (view.size,)), p.reshape(view, (view.size,)), 0)


def view_of(whole: JitTensor, base: np.ndarray, array: np.ndarray, label: str) -> JitTensor:
    """Return the view of `whole`, the tensor of `base`, that `array` is of `base`."""
    start, rest = divmod(address_of(array) - address_of(base), base.itemsize)
    strides = [divmod(stride, base.itemsize) for stride in array.strides]
    if array.dtype != base.dtype or not base.flags.forc or rest or any(part for _, part in strides):
        raise located(
            TracingError(f"{label} shares memory with an array of another layout, and one of them is written")
        )
    flat = JitTensor(whole._buffer.node)
    flat._buffer = whole._buffer  # which holds the elements in the order of memory
    flat._buffer.first = None
    flat = flat._view(Reshape((base.size,)))
    if array.flags.c_contiguous:
        return flat[start : start + array.size].reshape(array.shape)
    if array.flags.f_contiguous:
        return flat[start : start + array.size].reshape(array.shape[::-1]).T
    positions: Any = functions.asarray(start)
    for length, (stride, _) in zip(array.shape, strides):
        positions = positions[..., None] + functions.arange(length) * stride
    return flat._view(_Strided(positions.node))
