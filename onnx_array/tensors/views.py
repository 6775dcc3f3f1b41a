"""The steps that lead from an array to a view of it.

An eager tensor takes a step by making a NumPy view of its buffer, which computes nothing. A traced one
records it, and takes it `back` to carry a write into its base.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node
from ..graph.sizes import Shape
from .scope import current_scope


class ViewStep:
    writable: ClassVar[bool] = True

    def on_node(self, x: Node) -> Node:
        raise NotImplementedError

    def on_array(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def back(self, x: Node, view: Node) -> Node:
        """Return `x` with `view` in place of `self.on_node(x)`."""
        raise NotImplementedError


def _ints(shape: Shape) -> tuple[int, ...]:
    return tuple(map(sizes.estimate, shape))


@dataclasses.dataclass(frozen=True)
class Slice(ViewStep):
    starts: Shape
    steps: tuple[int, ...]
    shape: Shape

    def on_node(self, x: Node) -> Node:
        return p.slice_(x, self.starts, self.steps, self.shape)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return x[p.numpy_slices(_ints(self.starts), self.steps, _ints(self.shape))]

    def back(self, x: Node, view: Node) -> Node:
        # In a body, skipping the earlier write would leave two versions of the array where it is still read.
        is_in_a_body = (scope := current_scope()) is not None and scope.depth > 0
        if not is_in_a_body and p.is_update_of(x, self.starts, self.steps, self.shape):
            x = x.inputs[0]
        return p.update(x, view, self.starts, self.steps)


@dataclasses.dataclass(frozen=True)
class Pick(ViewStep):
    """One position along an axis, given by an int64 scalar. The axis goes."""

    axis: int
    index: Node

    def on_node(self, x: Node) -> Node:
        return p.take(x, self.index, self.axis)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return x[(slice(None),) * self.axis + (self.index.scalar or 0, ...)]

    def back(self, x: Node, view: Node) -> Node:
        shape = p.replaced(x.shape, self.axis, 1)
        return p.scatter(x, p.broadcast(self.index, shape), p.reshape(view, shape), self.axis)


@dataclasses.dataclass(frozen=True)
class Reshape(ViewStep):
    shape: Shape

    def on_node(self, x: Node) -> Node:
        return p.reshape(x, self.shape)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(_ints(self.shape))

    def back(self, x: Node, view: Node) -> Node:
        return p.reshape(view, x.shape)


@dataclasses.dataclass(frozen=True)
class Transpose(ViewStep):
    axes: tuple[int, ...]

    def on_node(self, x: Node) -> Node:
        return p.transpose(x, self.axes)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.axes)

    def back(self, x: Node, view: Node) -> Node:
        return p.transpose(view, p.inverse_permutation(self.axes))


@dataclasses.dataclass(frozen=True)
class Part(ViewStep):
    """The "real" or "imag" part of a complex array."""

    name: str

    def on_node(self, x: Node) -> Node:
        return p.real(x) if self.name == "real" else p.imag(x)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return getattr(x, self.name)

    def back(self, x: Node, view: Node) -> Node:
        return p.complex_(view, p.imag(x)) if self.name == "real" else p.complex_(p.real(x), view)


@dataclasses.dataclass(frozen=True)
class ReadOnly(ViewStep):
    """Any view that NumPy does not let one write to, such as a broadcast or a diagonal."""

    writable: ClassVar[bool] = False
    of_node: Callable[[Node], Node]
    of_array: Callable[[np.ndarray], Any]

    def on_node(self, x: Node) -> Node:
        return self.of_node(x)

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return self.of_array(x)
