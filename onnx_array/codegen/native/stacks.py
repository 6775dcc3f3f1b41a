"""Operands as stacks of vectors or matrices, which may be transposed or broadcast without a copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...graph import primitives as p
from ...graph.node import Node
from ...graph.sizes import Shape
from ..frame import Frame
from ..ir_builder import BYTE, Register, literal
from .node import require_equal, results_of

Axes = tuple[int, ...]
"""A buffer's axes: those of the stack, and then those of one item. One that it lacks holds the two
parts of a complex number."""


class Stack(NamedTuple):
    """A buffer's axes in the order that `Axes` gives, with strides in bytes; 0 if it is broadcast."""

    shape: Shape
    strides: Shape


def stacks_of(node: Node, axes: Sequence[Axes]) -> list[Stack]:
    """Return the last operands and results of a node, one for each of `axes`."""
    types = [*(x.type for x in node.inputs), *results_of(node)][-len(axes) :]
    stacks = []
    for (dtype, shape), order in zip(types, axes, strict=True):
        strides = [stride * dtype.itemsize for stride in p.strides_of(shape)]
        stacks.append(Stack(tuple(shape[axis] for axis in order), tuple(strides[axis] for axis in order)))
    return stacks


def broadcast(frame: Frame, node: Node, stacks: Sequence[Stack], batch: Shape) -> list[Stack]:
    for stack in stacks:
        for have, want in zip(stack.shape, batch):
            require_equal(frame, node, want if have == 1 else have, want)
    return [
        Stack(
            shape,
            tuple(0 if axis < len(batch) and shape[axis] == 1 else step for axis, step in enumerate(strides)),
        )
        for shape, strides in stacks
    ]


def item_addresses(
    frame: Frame, buffers: Sequence[str], stacks: Sequence[Stack], batch: Shape, item: Register
) -> list[str]:
    """Return where each stack has the item with this flat number."""
    f, offsets = frame.f, [literal(0)] * len(stacks)
    for axis in reversed(range(len(batch))):
        index, length = item, frame.evaluate(batch[axis])
        if axis:
            index, item = f.binary("urem", item, length), f.binary("udiv", item, length)
        steps = (f.mul(index, frame.evaluate(stack.strides[axis])) for stack in stacks)
        offsets = [f.add(offset, step) for offset, step in zip(offsets, steps)]
    return [f.offset(buffer, BYTE, offset) for buffer, offset in zip(buffers, offsets, strict=True)]
