"""`x.view(dtype)`: the same bytes as another dtype."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import Node
from ...tensors import EagerTensor, Tensor
from ...tensors.host_arrays import supported
from ...tensors.views import ViewStep
from ..machinery.definition import Array, view_function


@dataclasses.dataclass(frozen=True)
class _Reinterpret(ViewStep):
    """A graph can do this only where a cast keeps the bits."""

    dtype: np.dtype

    def on_node(self, x: Node) -> Node:
        return p.cast(x, self.dtype)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return x.view(self.dtype)

    def back(self, x: Node, view: Node) -> Node:
        return p.cast(view, x.dtype)


@view_function
def view(x: Array, /, dtype: Any = None) -> Tensor:
    """A view of the same bytes. While tracing, only bools and integers of one width stand for each other."""
    dtype = x.dtype if dtype is None else supported(dtype)
    keeps_bits = x.dtype.kind in "biu" and dtype.kind in "iu" and x.itemsize == dtype.itemsize
    if not (isinstance(x, EagerTensor) or dtype == x.dtype or keeps_bits):
        raise NotImplementedError(f"a view of {x.dtype} as {dtype} is not supported while tracing")
    result = x._view(_Reinterpret(dtype))
    return result[()] if x._is_scalar else result
