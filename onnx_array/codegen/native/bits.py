"""Truth values as bits and back, for which the processor has single instructions."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ...graph.node import BOOL, Node
from ...graph.sizes import Size
from .. import memory
from ..frame import Frame
from ..ir_builder import BYTE, Register, literal
from ..memory import Place
from .node import Writer, results_of

_BYTES_AT_ONCE = 4


@dataclasses.dataclass(frozen=True)
class Bits(Writer):
    """Converts between bytes and eight times as many flags, each of which is a byte that is 0 or not."""

    packs: bool
    is_big_endian: bool

    def extent(self, node: Node) -> Size:
        return (results_of(node)[0] if self.packs else node.inputs[0]).shape[0]

    def work(self, node: Node) -> Size:
        return self.extent(node) // (2 if self.packs else 1)

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (flags, packed) = frame.f, buffers if self.packs else buffers[::-1]
        whole = f.sub(end, f.binary("urem", f.sub(end, begin), _BYTES_AT_ONCE))
        for low, high, count in ((begin, whole, _BYTES_AT_ONCE), (whole, end, 1)):
            lanes = 8 * count
            order = [lane ^ 7 if self.is_big_endian else lane for lane in range(lanes)]
            with f.counting(low, high, count) as at:
                place = Place(flags, f.mul(at, 8), lanes, literal(1))
                word = f.offset(packed, BYTE, at)
                if self.packs:
                    bits = f.binary("icmp ne", f.shuffle(memory.load(f, place, BYTE, None), None, order), 0)
                    f.do(f"store i{lanes} {f.name(f'bitcast {bits} to i{lanes}')}, ptr {word}, align 1")
                else:
                    loaded = f.name(f"load i{lanes}, ptr {word}, align 1")
                    bits = Register(f.name(f"bitcast i{lanes} {loaded} to <{lanes} x i1>"), BOOL, lanes)
                    memory.store(f, place, f.shuffle(f.convert("zext", bits, BYTE), None, order), None)
