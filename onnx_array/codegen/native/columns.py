"""Copying a matrix with a few columns so that each column lies in one piece."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.node import Node
from ...graph.sizes import Size
from .. import memory
from ..frame import Frame
from ..ir_builder import Register, literal
from ..memory import Place
from .node import Writer


class Columns(Writer):
    def work(self, node: Node) -> Size:
        return node.inputs[0].size

    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        f, (x,) = frame.f, node.inputs
        height, width = map(frame.evaluate, x.shape)
        with f.counting(literal(0), width, 1) as column, f.counting(literal(0), height, 1) as row:
            element = memory.load(f, Place(buffers[0], f.add(f.mul(row, width), column)), x.dtype, None)
            memory.store(f, Place(buffers[1], f.add(f.mul(column, height), row)), element, None)
