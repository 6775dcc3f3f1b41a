"""Putting an array together from boxes of others, row by row, where a fused loop would test every element."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Shape, Size, Symbol
from .. import memory
from ..frame import Frame
from ..ir_builder import Register, literal
from ..memory import Place
from .node import Writer, results_of


class Box(NamedTuple):
    """The elements from `corner` on in the result, which lie at `offset` and `strides` in their source."""

    corner: Shape
    shape: Shape
    offset: Size
    strides: Shape


@dataclasses.dataclass(frozen=True)
class Copies(Writer):
    """Each operand has a box, and a later box overwrites an earlier one. Its items are the first axis."""

    boxes: tuple[Box, ...]

    @property
    def symbols(self) -> frozenset[Symbol]:
        return sizes.symbols_of(
            size for box in self.boxes for size in (*box.corner, *box.shape, box.offset, *box.strides)
        )

    def extent(self, node: Node) -> Size:
        return results_of(node)[0].shape[0]

    def work(self, node: Node) -> Size:
        ((dtype, shape),) = results_of(node)
        return sizes.product(shape) * dtype.itemsize // 4

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, ((dtype, shape),) = frame.f, results_of(node)
        for box, buffer in zip(self.boxes, buffers):
            corner, lengths = list(map(frame.evaluate, box.corner)), list(map(frame.evaluate, box.shape))
            ranges = [(literal(0), length) for length in lengths]
            ranges[0] = (
                f.max(f.sub(begin, corner[0]), 0),
                f.min(f.sub(end, corner[0]), lengths[0]),
            )
            source, target = frame.evaluate(box.offset), literal(0)
            with contextlib.ExitStack() as loops:
                for axis, (low, high) in enumerate(ranges):
                    is_run = axis == len(shape) - 1 and box.strides[-1] == 1 and box.shape[-1] != 1
                    if is_run:
                        loops.enter_context(f.when(f.binary("icmp slt", low, high)))
                    at = low if is_run else loops.enter_context(f.counting(low, high, 1))
                    source = f.add(source, f.mul(at, frame.evaluate(box.strides[axis])))
                    step = frame.evaluate(p.strides_of(shape)[axis])
                    target = f.add(target, f.mul(f.add(at, corner[axis]), step))
                if is_run:
                    count = f.mul(f.sub(high, low), dtype.itemsize)
                    f.copy_bytes(f.offset(buffers[-1], dtype, target), f.offset(buffer, dtype, source), count)
                else:
                    memory.store(
                        f,
                        Place(buffers[-1], target),
                        memory.load(f, Place(buffer, source), dtype, None),
                        None,
                    )
