"""The kernel that runs a whole graph of loops and branches."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import Failure
from ...fusion.bodies.arrays import Constants
from ...fusion.bodies.buffering import Result, buffered
from ...fusion.bodies.layout import with_growing_axes_first
from ...fusion.bodies.memory import Memory
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.graph import Graph
from ...graph.node import BOOL, ArrayType, Node
from ...graph.shape_env import Assumption
from ...loops import ir
from ...loops.hoisting import hoist
from ...loops.ir import Block, Buffer
from ...loops.parallel import parallelise
from ...loops.report import describe_loops
from ...loops.work import total_work
from ..frame import FOREVER, PLAN, RUN, Frame
from ..fused import Contents, KernelCall, labels, size_operands
from ..ir_builder import IRBuilder, Register, literal
from ..kernel_code import OPTIMISE
from .function import Function
from .storage import Storage
from .writer import Module, StatementWriter

_LARGEST_INLINE_CONSTANT = 1 << 11  # bytes; a larger one is an input, so that it does not slow the compiler
_LONGEST_SHORT_BODY = 400


def graph_kernel(graph: Graph, operands: Sequence[Node], assumptions: Sequence[Assumption]) -> KernelCall:
    """Return the call that gives the outputs of `graph` for these operands. `assumptions` hold around it."""
    memory, constants = Memory(), Constants()
    arguments = {x: Buffer(x.dtype, x.size, argument=at) for at, x in enumerate(graph.parameters)}
    scalars = {x: memory.copy_of(buffer, x.type) for x, buffer in arguments.items() if x.size == 1}
    with shape_env.recording(None):
        results = buffered(with_growing_axes_first(graph), arguments | scalars, memory, constants)

    large = [node for node in constants if node.params["value"].nbytes > _LARGEST_INLINE_CONSTANT]
    for position, node in enumerate(large, len(operands)):
        constants[node].argument = position
    inputs = [*operands, *large, *size_operands([*operands, *large], graph.symbols)]
    types = tuple(_seen_from_outside(graph, y.type) for y in graph.outputs)
    late = _deliver(memory, results, types, len(inputs))
    block = memory.block
    hoist(block)
    parallelise(block)

    module, failures = Module(ir.register_buffers(block)), list[Failure]()
    plan = Frame(IRBuilder(PLAN, module.declarations), inputs, failures)
    plan.check_assumptions(assumptions)
    work = total_work(block)
    plan.finish_plan(
        types, literal(1), plan.cycles(FOREVER if work is None else work), graph.outputs[0].source
    )

    run = _run(module, block, inputs, len(types), late, failures)
    parts = (
        *[OPTIMISE] * _gains_from_the_optimiser(block),
        *module.declarations,
        plan.f.text(),
        run,
        *module.tasks,
    )
    contents = Contents(labels(graph.nested_nodes()), loops=tuple(describe_loops(block)))
    return KernelCall.of(parts, inputs, types, failures, contents, grain=1, callees=tuple(module.callees))


def _gains_from_the_optimiser(block: Block) -> bool:
    """Whether there is a short innermost loop on scalars, where forwarding a load or a reduction tells."""
    for statement in block.statements:
        if getattr(statement, "lanes", 1) > 1:
            continue
        inside = list(ir.statements_in(*statement.blocks()))
        is_plain = not any(isinstance(x, ir.For | ir.While | ir.Nest | ir.Call) for x in inside)
        if isinstance(statement, ir.For | ir.While) and is_plain and len(inside) <= _LONGEST_SHORT_BODY:
            return True
        if any(map(_gains_from_the_optimiser, statement.blocks())):
            return True
    return False


def _seen_from_outside(graph: Graph, type_: ArrayType) -> ArrayType:
    is_own = [not sizes.symbols_of([size]).isdisjoint(graph.definitions) for size in type_.shape]
    return ArrayType(type_.dtype, tuple(p.VARIES if own else size for own, size in zip(is_own, type_.shape)))


def _deliver(
    memory: Memory, results: Sequence[Result], types: Sequence[ArrayType], first: int
) -> dict[int, Result]:
    """Make each result in its output, or else copy it there. Return those whose sizes only the run tells."""
    late = {}
    for index, ((buffer, y), type_) in enumerate(zip(results, types)):
        size = sizes.product(y.shape)
        can_be_placed = memory.owns(buffer) and buffer.argument is None and not buffer.moves
        if p.VARIES in type_.shape:
            late[index] = Result(buffer, y)
            buffer.moves |= memory.owns(buffer)  # so that it has an address
        elif can_be_placed and not ir.is_tiny(buffer.size):
            buffer.argument = first + index
        else:
            memory.copy(Buffer(y.dtype, size, argument=first + index), buffer, size)
    return late


def _run(
    module: Module,
    block: Block,
    inputs: Sequence[Node],
    outputs: int,
    late: dict[int, Result],
    failures: list[Failure],
) -> str:
    f = Function(RUN, module.declarations)

    def argument(position: int) -> str:
        return f.at_entry(f"load ptr, ptr {f.at_entry(f'getelementptr ptr, ptr %data, i64 {position}')}")

    def outside(buffer: Buffer) -> str:
        if buffer.argument is not None:
            return argument(buffer.argument)
        assert buffer.constant is not None
        name, data = f"@constant{next(module.numbers)}", buffer.constant.tobytes()
        spelled = "".join(f"\\{byte:02X}" for byte in data)
        module.declarations[f'{name} = private constant [{len(data)} x i8] c"{spelled}", align 64'] = None
        return name

    frame = Frame(f, inputs, failures)
    storage = Storage(frame, ir.buffers_in(block), outside)
    writer = StatementWriter(
        module, frame, storage, lambda cell: literal(0, cell[0].dtype), argument(len(inputs) + outputs)
    )
    writer.block(block)
    for index, (buffer, y) in late.items():
        frame.write_sizes(shape := f.slot(f"[{len(y.shape)} x i64]"), y.shape)
        output = f.call("onnx_array.output", "ptr", "ptr %data", literal(index), f"ptr {shape}")
        with f.when(Register(f.name(f"icmp ne ptr {output}, null"), BOOL)), storage.within_a_block():
            writer.copy(output, buffer, sizes.product(y.shape))
    return f.finish(storage.release)
