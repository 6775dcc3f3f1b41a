"""Statements on arrays. A loop or a stage that threads may share becomes a function of its own: a task."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node
from ...graph.sizes import Size, Symbol
from ...loops import ir
from ...loops.ir import Buffer, Statement
from ...loops.report import can_use_threads
from ...loops.work import work_of
from ..frame import BEGIN, END, Frame
from ..fused import host_callback
from ..ir_builder import Register, literal
from ..kernel_code import KernelCode, callee_name
from ..loop_writer import LoopWriter
from .function import Captures, Function, Inherited
from .scalars import Cell, ScalarWriter
from .storage import Storage

_WORTH_A_CALL = 1000  # cycles; a function of its own also keeps its scratch memory off the loop's stack


@dataclasses.dataclass
class Module:
    """What the functions of one kernel share."""

    registers: Collection[Buffer]
    declarations: dict[str, None] = dataclasses.field(default_factory=dict)
    tasks: list[str] = dataclasses.field(default_factory=list)
    callees: list[KernelCode] = dataclasses.field(default_factory=list)
    numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)


class StatementWriter(ScalarWriter):
    def __init__(
        self, module: Module, frame: Frame, storage: Storage, cells: Callable[[Cell], Register], stop: str
    ) -> None:
        super().__init__(frame, storage, module.registers, Inherited(cells), stop)
        self._module = module

    def statement(self, statement: Statement) -> None:
        match statement:
            case ir.Swap():
                self.storage.swap(statement)
            case ir.Copy(target=target, source=source, count=count):
                start = self.f.offset(
                    self.storage.address(target.buffer), source.dtype, self.frame.evaluate(target.address)
                )
                self.copy(start, source, count)
            case ir.Nest():
                with self._unless_empty(statement.elements):
                    self._nest(statement)
            case ir.Call(node=node) if node.op is p.routine:
                self._call_python(statement)
            case ir.Call():
                self._call_native(statement)
            case ir.For(is_threaded=True):
                self._share(
                    lambda task: task.steps(statement, BEGIN, END),
                    statement.count,
                    work_of(statement),
                    statement.lanes,
                    ir.buffers_in(*statement.blocks()),
                )
            case _:
                super().statement(statement)

    def copy(self, target: str, source: Buffer, count: Size) -> None:
        length = self.frame.evaluate(count * source.dtype.itemsize)
        self.f.copy_bytes(target, self.storage.address(source), length)

    @contextlib.contextmanager
    def _unless_empty(self, count: Size) -> Iterator[None]:
        has_any = self.f.binary("icmp sgt", self.frame.evaluate(count), 0)
        with self.f.when(has_any), self.storage.within_a_block():
            yield

    def _own_frame(self) -> Frame:
        return self.frame.branched(self.f, collections.ChainMap({}, self.frame.symbols))

    def _nest(self, nest: ir.Nest) -> None:
        layout = nest.schedule
        is_shared = can_use_threads(nest)

        def write(writer: StatementWriter) -> None:
            sources, targets = (
                {node: writer.storage.address(buffer) for node, buffer in side.items()}
                for side in (nest.sources, nest.targets)
            )
            alone = dataclasses.replace(layout, shared=None)
            LoopWriter(writer._own_frame(), layout if is_shared else alone, sources, targets).write()

        if is_shared and layout.shared is not None:
            self._share(write, layout.shared.extent, layout.work, layout.shared.lanes)
        elif any(value.kept_along for loop in layout.root.subtree() for value in loop.values):
            self._share(write, 1, 0, 1)  # so that the rows that it keeps are on the stack only while it runs
        else:
            write(self)

    def _call_native(self, call: ir.Call) -> None:
        node, code = call.node, call.node.params["writer"]
        extent, work = code.extent(node), code.work(node)

        def write(writer: StatementWriter, begin: Register = BEGIN, end: Register = END) -> None:
            buffers = list(map(writer.storage.address, (*call.operands, *call.results)))
            code.write(writer._own_frame(), node, buffers, begin, end)

        if sizes.bounds(work)[1] >= _WORTH_A_CALL:
            self._share(write, extent, work, code.grain(node))
            return
        with self._unless_empty(extent):
            write(self, literal(0), self.frame.evaluate(extent))

    def _call_python(self, call: ir.Call) -> None:
        f, node = self.f, host_callback(call.node, call.node.inputs)
        sizes_only = [self._size_in_memory(x) for x in node.inputs[len(call.operands) :]]
        operands, results = (list(map(self.storage.address, side)) for side in (call.operands, call.results))
        buffers = [*operands, *sizes_only, *results, self.stop]
        data = f.slot(f"[{len(buffers)} x ptr]")
        for position, buffer in enumerate(buffers):
            f.do(f"store ptr {buffer}, ptr {f.name(f'getelementptr ptr, ptr {data}, i64 {position}')}")
        shapes = [size for _, shape in (*(x.type for x in node.inputs), *node.types) for size in shape]
        lengths = f.slot(f"[{len(shapes) + 1} x i64]")
        self.frame.write_sizes(lengths, shapes)
        name = callee_name(len(self._module.callees))
        self._module.callees.append(node.params["kernel"])
        self._return_if_failed(f.call(name, "i64", f"ptr {data}", f"ptr {lengths}", literal(0), literal(1)))

    def _size_in_memory(self, size: Node) -> str:
        place = self.f.slot("i64")
        self.frame.write_sizes(place, [size.params["value"] if size.op is p.size else 0])
        return place

    def _return_if_failed(self, failure: str) -> None:
        number = Register(failure, INT64)
        self.f.leave_if(self.f.binary("icmp ne", number, 0), number)

    def _share(
        self,
        write: Callable[[StatementWriter], None],
        extent: Size,
        work: Size,
        grain: int,
        own: Collection[Buffer] = (),
    ) -> None:
        """Have `write` fill a task for the range from BEGIN to END, and run that for all of `extent`."""
        f, module = self.f, self._module
        name = f"@task{next(module.numbers)}"
        header = f"private i64 {name}(ptr %data, ptr noalias %sizes, i64 %begin, i64 %end) nounwind noinline"
        task = Function(header, module.declarations)
        captures = Captures(task)
        symbols: Inherited[Symbol, Register] = Inherited(lambda s: captures.register(self.frame.symbols[s]))
        frame = self.frame.branched(task, symbols)
        storage = Storage(frame, own, lambda buffer: captures.pointer(self.storage.address(buffer)))
        write(
            StatementWriter(
                module,
                frame,
                storage,
                lambda cell: captures.register(self.cells[cell]),
                captures.pointer(self.stop),
            )
        )
        module.tasks.append(task.finish(storage.release))
        arguments = f"ptr {name}", "ptr %data", f"ptr {captures.pack(f)}", self.frame.evaluate(extent)
        self._return_if_failed(
            f.call("onnx_array.share", "i64", *arguments, self.frame.cycles(work), literal(grain))
        )
