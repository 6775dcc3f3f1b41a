"""`scatter` into a copy, one update after another, so that repeated indices have NumPy's meaning."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence

from ...errors import Failure
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node, Primitive
from ...graph.sizes import Size
from ...loops import target
from .. import memory
from ..frame import Frame
from ..instructions import apply
from ..ir_builder import BYTE, Register, literal
from ..memory import Place
from .node import Writer
from .stacks import broadcast, stacks_of

_CYCLES_PER_UPDATE = 3


@dataclasses.dataclass(frozen=True)
class Scatter(Writer):
    """Its operands are the array, the indices and the updates. The last two broadcast against each other."""

    axis: int
    combine: Primitive | None

    def _shape(self, node: Node) -> tuple[Size, ...]:
        x, indices, updates = node.inputs
        count = indices.shape[self.axis]
        return p.replaced(x.shape, self.axis, updates.shape[self.axis] if count == 1 else count)

    def extent(self, node: Node) -> Size:
        return node.inputs[0].shape[0] if self.axis else 1

    def work(self, node: Node) -> Size:
        return node.inputs[0].size + sizes.product(self._shape(node)) * _CYCLES_PER_UPDATE

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, x, shape = frame.f, node.inputs[0], self._shape(node)
        _, indices, updates, result = stacks_of(node, [tuple(range(x.ndim))] * 4)
        stacks = [*broadcast(frame, node, [indices, updates], shape), result]
        item = frame.evaluate(result.strides[0] if self.axis else x.size * x.dtype.itemsize)
        source, copy = (f.offset(buffer, BYTE, f.mul(begin, item)) for buffer in buffers[::3])
        f.copy_bytes(copy, source, f.mul(f.sub(end, begin), item))

        # A last axis along which the index stays is done in vectors.
        has_rows = self.axis < x.ndim - 1 and stacks[0].strides[-1] == 0
        with contextlib.ExitStack() as loops:
            addresses = list(buffers[1:])
            for axis, length in enumerate(shape[: x.ndim - has_rows]):
                limits = (begin, end) if axis == 0 and self.axis else (literal(0), frame.evaluate(length))
                counter = loops.enter_context(f.counting(*limits, 1))
                for which, stack in enumerate(stacks[: 2 if axis == self.axis else 3]):
                    step = f.mul(counter, frame.evaluate(stack.strides[axis]))
                    addresses[which] = f.offset(addresses[which], BYTE, step)
            size = frame.evaluate(x.shape[self.axis])
            index = frame.from_front(memory.load(f, Place(addresses[0], literal(0)), INT64, None), size)
            failure = Failure(IndexError, f"index out of bounds for axis {self.axis}", node.source)
            frame.fail_if(f.binary("icmp uge", index, size), failure)
            place = f.offset(addresses[2], BYTE, f.mul(index, frame.evaluate(result.strides[self.axis])))
            width = frame.evaluate(shape[-1] if has_rows else 1)
            self._update(frame, node, place, addresses[1], width, moves_on=stacks[1].strides[-1] != 0)

    def _update(
        self, frame: Frame, node: Node, place: str, updates: str, width: Register, moves_on: bool
    ) -> None:
        f, dtype, done = frame.f, node.inputs[0].dtype, literal(0)
        widest = target.vector_bytes() // dtype.itemsize
        for lanes in (1,) if width.literal is not None and width.literal < widest else (widest, 1):
            end = f.binary("and", width, -lanes)
            with f.counting(done, end, lanes) as at:
                here = Place(place, at, lanes, literal(1))
                value = memory.load(
                    f,
                    Place(updates, at, lanes, literal(1)) if moves_on else Place(updates, literal(0)),
                    dtype,
                    None,
                )
                if self.combine:
                    value = apply(
                        f, p.combiner_for(self.combine, dtype), [memory.load(f, here, dtype, None), value]
                    )
                memory.store(f, here, value, None)
            done = end
