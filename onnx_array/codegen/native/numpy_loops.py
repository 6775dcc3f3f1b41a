"""Calls of the inner loops of NumPy's generalised ufuncs, and through them of BLAS, LAPACK and pocketfft."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from numpy.linalg import LinAlgError

from ...errors import Failure
from ...graph import sizes
from ...graph.node import INT64, Node
from ...graph.sizes import Shape, Size
from ..frame import Frame
from ..ir_builder import BYTE, IRBuilder, Register, literal
from .node import Writer, require_equal, results_of
from .stacks import Axes, broadcast, item_addresses, stacks_of
from .symbols import UFUNCS, call_shim, loop_of


def call_loop(
    f: IRBuilder,
    ufunc: str,
    codes: str,
    addresses: Sequence[str],
    lengths: Sequence[Register],
    steps: Sequence[Register],
) -> Register:
    """Call a loop with NumPy's arguments, and return whether it flagged an invalid operation.

    `lengths` has the number of items and then each distinct length of the signature. `steps` has, in bytes,
    each operand's step from item to item, and then the strides of each operand's own axes.
    """
    arrays = []
    for type_, values in (("ptr", [f"ptr {x}" for x in addresses]), ("i64", lengths), ("i64", steps)):
        arrays.append(array := f.slot(f"[{len(values)} x {type_}]"))
        for position, value in enumerate(values):
            f.do(f"store {value}, ptr {f.offset(array, INT64, literal(position))}")
    return f.binary("icmp ne", call_shim(f, "loop", loop_of(f, ufunc, codes), *arrays), 0)


@dataclasses.dataclass(frozen=True)
class NumpyLoop(Writer):
    ufunc: str
    codes: str
    axes: tuple[Axes, ...]
    cycles_per_element: int
    items_per_task: int | None
    """None leaves the threads to the library."""
    error: str | None = None
    """The message of the LinAlgError to raise if the loop flags an invalid operation."""
    overwrites: bool = False
    """Whether the ufunc changes its operand, so that it must be given a copy: the first result."""

    def _batch(self, node: Node) -> Shape:
        return stacks_of(node, self.axes)[-1].shape[: len(self.axes[-1]) - len(UFUNCS[self.ufunc][0][-1])]

    def extent(self, node: Node) -> Size:
        return sizes.product(self._batch(node))

    def grain(self, node: Node) -> int:
        return self.items_per_task or 1 << 62

    def work(self, node: Node) -> Size:
        arrays = *(x.type for x in node.inputs), *results_of(node)
        return sum(sizes.product(x.shape) for x in arrays) * self.cycles_per_element

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, batch = frame.f, self._batch(node)
        stacks, depth = broadcast(frame, node, stacks_of(node, self.axes), batch), len(batch)
        if self.overwrites:
            item = frame.evaluate(stacks_of(node, self.axes)[0].strides[0])
            source, target = (f.offset(x, BYTE, f.mul(begin, item)) for x in buffers[:2])
            f.copy_bytes(target, source, f.mul(f.sub(end, begin), item))
        lengths: dict[str, Size] = {}
        for letters, stack in zip(UFUNCS[self.ufunc][0], stacks, strict=True):
            for letter, length in zip(letters, stack.shape[depth:], strict=True):
                require_equal(frame, node, lengths.setdefault(letter, length), length)
        steps = [
            *(x.strides[depth - 1] for x in stacks),
            *(step for x in stacks for step in x.strides[depth:]),
        ]

        # One call takes as much of a run along the last axis of the stack as lies in the range.
        run = f.max(frame.evaluate(batch[-1]), 1)
        last = f.binary("udiv", f.add(end, f.sub(run, 1)), run)
        with f.counting(f.binary("udiv", begin, run), last, 1) as number:
            start = f.mul(number, run)
            first = f.max(start, begin)
            count = f.sub(f.min(f.add(start, run), end), first)
            addresses = item_addresses(frame, buffers[-len(stacks) :], stacks, batch, first)
            arguments = [count, *map(frame.evaluate, lengths.values())], list(map(frame.evaluate, steps))
            has_failed = call_loop(f, self.ufunc, self.codes, addresses, *arguments)
            if self.error:
                frame.fail_if(has_failed, Failure(LinAlgError, self.error, node.source))
