"""The `native` primitive, whose code a `Writer` emits: as a kernel of its own, or inside a native loop."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Iterable, Sequence

from ...errors import Failure
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import ArrayType, Node, make_tuple, primitive
from ...graph.sizes import Shape, Size, to_shape
from ..frame import BEGIN, END, PLAN, RUN, Frame
from ..fused import Contents, KernelCall, labels, size_operands
from ..ir_builder import IRBuilder, Register


@dataclasses.dataclass(frozen=True)
class Writer(abc.ABC):
    """Emits the code for a range of a node's items. Disjoint ranges may run on different threads."""

    label: str
    """What `explain()` calls it, with the library that does the work."""

    def extent(self, node: Node) -> Size:
        return 1

    def grain(self, node: Node) -> int:
        """A range starts at a multiple of this."""
        return 1

    @abc.abstractmethod
    def work(self, node: Node) -> Size:
        """Roughly the cycles that all items take."""

    @abc.abstractmethod
    def write(self, frame: Frame, node: Node, buffers: Sequence[str], begin: Register, end: Register) -> None:
        """`buffers` has the addresses of the operands and then of the results, which are all in C order."""


@primitive(kinds="", can_fail=True, only="loops")
def native(
    *operands: Node, writer: Writer, types: Iterable[ArrayType], shapes: tuple[Shape, ...] = ()
) -> Node:
    """The writer sees results of `types`. With `shapes`, the graph sees them reshaped, saving a copy."""
    types = tuple(ArrayType(dtype, to_shape(shape)) for dtype, shape in types)
    seen = [ArrayType(dtype, shape) for (dtype, _), shape in zip(types, shapes)] or types
    return make_tuple(native, operands, seen, writer=writer, types=types, shapes=shapes)


def results_of(node: Node) -> tuple[ArrayType, ...]:
    return node.params["types"]


def call(writer: Writer, operands: Sequence[Node], *types: ArrayType) -> list[Node]:
    return p.picks(native(*operands, writer=writer, types=types))


def require_equal(frame: Frame, node: Node, a: Size, b: Size) -> None:
    """Check what the trace only assumed, since a kernel may run before the graph's own check of it."""
    if a != b:
        differ = frame.f.binary("icmp ne", frame.evaluate(a), frame.evaluate(b))
        frame.fail_if(differ, Failure(ValueError, "the operands' sizes do not agree", node.source))


def native_kernel(node: Node, operands: Sequence[Node]) -> Node:
    """Return the `fused` node that does a `native` one on these operands."""
    writer: Writer = node.params["writer"]
    symbols = node.symbols | sizes.symbols_of(size for x in node.inputs for size in x.shape)
    operands = [x.inputs[0] if x.op is p.reshape and x.inputs[0].size == x.size else x for x in operands]
    inputs = [*operands, *size_operands(operands, symbols)]
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = Frame(IRBuilder(PLAN, declarations), inputs, failures)
    plan.finish_plan(node.types, plan.evaluate(writer.extent(node)), writer.work(node), node.source)

    run = Frame(IRBuilder(RUN, declarations), inputs, failures)
    positions = *range(len(operands)), *range(len(inputs), len(inputs) + len(node.types))
    writer.write(run, node, list(map(run.buffer, positions)), BEGIN, END)
    run.f.do("ret i64 0")

    parts, contents = (*declarations, plan.f.text(), run.f.text()), Contents(labels([node]))
    return KernelCall.of(parts, inputs, node.types, failures, contents, grain=writer.grain(node)).on(inputs)
