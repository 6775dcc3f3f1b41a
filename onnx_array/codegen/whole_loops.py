"""A `scan` or `loop` as one kernel, which calls the kernels of its body in turn.

onnxruntime's Loop spends microseconds on each step, and copies a state that the step writes into. Here every
value of the body has a fixed place, so a step costs nanoseconds, and a large state is written where it lies.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import Failure
from ..fusion.partition import MOST_AXES
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph, bodies_of
from ..graph.node import BOOL, INT64, Node, walk
from .frame import PLAN, RUN, Frame
from .fused import Contents, KernelCall, fused, labels, size_operands
from .ir_builder import IRBuilder, Register, literal
from .kernel_code import FIRST_HOST_FAILURE, MAX_BUFFERS, KernelCode, NativeCode, buffer_types, callee_name
from .writes import write_in_place

Action = Callable[[], None]

_WRITES = (p.update, p.scatter)
_SUPPORTED = (p.parameter, p.constant, p.size, p.reshape, p.pick, fused, p.branch, *_WRITES)
_MOST_STACK_BYTES = 1 << 17
_CYCLES_PER_CALL = 20
_FOREVER = 2**62
_BYTE = np.dtype(np.uint8)
_STOPPED = Failure(RuntimeError, "the loop was interrupted", None)


class _TooLarge(Exception):
    """The body's values do not fit on the stack."""


def _bytes(node: Node) -> sizes.Size:
    return node.size * node.dtype.itemsize


def _base(node: Node) -> Node:
    return node.inputs[0] if node.op is p.reshape else node


def whole_loop(node: Node) -> KernelCall | None:
    """Return the code for a loop whose body is compiled already, or None if onnxruntime must run it."""
    nodes = list(node.params["body"].nested_nodes())
    constants = list(dict.fromkeys(x for x in nodes if x.op is p.constant))
    operands, outputs = [*node.inputs, *constants], node.types
    if (
        any(body.definitions or body.assumptions for x in (node, *nodes) for body in bodies_of(x).values())
        or any(x.op not in _SUPPORTED for x in nodes)
        or any(x.ndim >= MOST_AXES for x in node.params["body"].nested_arrays())
        or any(x.ndim > MOST_AXES for x in operands)
        or len(operands) + len(outputs) > MAX_BUFFERS // 2
    ):
        return None
    inputs = [*operands, *size_operands(operands, node.symbols)]
    callees = tuple(x.params["kernel"] for x in nodes if x.op is fused)
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = IRBuilder(PLAN, declarations)
    step_cost = _CYCLES_PER_CALL * (len(callees) + 1) + sum(_bytes(x) for x in nodes if x.op is p.pick)
    is_open_ended = node.op is p.loop or any(callee.may_run_long for callee in callees)
    work = _FOREVER if is_open_ended else node.params["length"] * step_cost
    Frame(plan, inputs, failures).finish_plan(outputs, literal(1), work, node.source)

    run = IRBuilder(RUN, declarations)
    try:
        _Driver(Frame(run, inputs, failures), node, len(inputs), constants, callees).write()
    except _TooLarge:
        return None
    text = "\n".join([*declarations, plan.text(), run.text()])
    contents = Contents(labels([node, *node.params["body"].nested_nodes()]))
    types = buffer_types(x.type for x in inputs), buffer_types(outputs)
    code = NativeCode(text, *types, grain=1, callees=callees, may_run_long=True)
    return KernelCall(code, inputs, outputs, tuple(failures), contents)


class _Driver:
    def __init__(
        self, frame: Frame, node: Node, inputs: int, constants: Sequence[Node], callees: Sequence[KernelCode]
    ) -> None:
        self._frame, self._f, self._node, self._callees = frame, frame.f, node, callees
        self._body: Graph = node.params["body"]
        self._stack_bytes = 0
        self._results = [frame.buffer(inputs + index) for index in range(len(node.types))]
        self._stop = frame.buffer(inputs + len(self._results))
        given = [frame.buffer(position) for position in range(len(node.inputs) + len(constants))]
        self._places = dict(zip(constants, given[len(node.inputs) :]))

        parameters, carried = list(self._body.parameters), node.params["carried"]
        self._control = self._f.slot("i64")  # the step's number, or whether to go on
        if node.op is p.scan:
            self._places[parameters.pop(0)] = self._control
        else:
            self._copy(self._control, given.pop(0), 1)
        self._state = parameters[:carried]
        self._writable = set(self._state)
        self._places |= dict(zip(parameters, [*self._results[:carried], *given[carried:]]))
        for parameter, initial in zip(self._state, given):
            self._copy(self._places[parameter], initial, _bytes(parameter))

    def write(self) -> None:
        f, is_scan = self._f, self._node.op is p.scan
        steps = self._frame.evaluate(self._node.params["length"]) if is_scan else literal(_FOREVER)
        with f.when(f.binary("icmp sgt", steps, 0) if is_scan else self._flag(self._control)):
            actions = self._prepare(self._body)
            with f.counting(literal(0), steps, 1) as step:
                self._frame.fail_if(self._flag(self._stop), _STOPPED)
                if is_scan:
                    f.do(f"store {step}, ptr {self._control}")
                for action in actions:
                    action()
                self._advance(step)
        f.do("ret i64 0")

    def _advance(self, step: Register) -> None:
        f, carried = self._f, len(self._state)
        following, extras = self._body.outputs[:carried], self._body.outputs[carried:]
        if self._node.op is p.scan:
            for y, stacked in zip(extras, self._results[carried:]):
                row = f.offset(stacked, _BYTE, f.binary("mul", step, self._frame.evaluate(_bytes(y))))
                self._copy(row, self._place(y), _bytes(y))
        else:
            self._copy(self._control, self._place(extras[0]), 1)
        # One part of the state may take the old value of another.
        moves = [
            (y, self._room(y), self._place(x))
            for x, y in zip(self._state, following)
            if self._place(x) != self._place(y)
        ]
        for y, spare, _ in moves:
            self._copy(spare, self._place(y), _bytes(y))
        for y, spare, place in moves:
            self._copy(place, spare, _bytes(y))
        if self._node.op is p.loop:
            f.leave_if(f.binary("xor", self._flag(self._control), True), literal(0))

    def _prepare(self, graph: Graph) -> list[Action]:
        """Give every value of `graph` its place, and return what to emit, in order, for each step."""
        # Reading first lets a write have the array to itself.
        writes_last = sorted(graph.outputs, key=lambda output: _base(output).op in _WRITES)
        nodes, actions = walk(writes_last), []
        last_reader = {_base(x): node for node in nodes if node.op is not p.reshape for x in node.inputs}
        for node in nodes:
            if node.op is fused:
                actions.append(self._prepare_call(node))
            elif node.op is p.branch:
                actions.append(self._prepare_branch(node))
            elif node.op in _WRITES:
                old = _base(node.inputs[0])
                is_wanted = (
                    old in map(_base, (*graph.outputs, *node.inputs[1:])) or last_reader[old] is not node
                )
                actions.append(self._prepare_write(node, in_place=old in self._writable and not is_wanted))
        return actions

    def _prepare_call(self, call: Node) -> Action:
        """Fill in a callee's buffers and sizes, and let it plan."""
        f, results, callee = self._f, p.picks(call), self._callees.index(call.params["kernel"])
        buffers = [*map(self._place, (*call.inputs, *results)), self._stop]
        data, plan = f.slot(f"[{len(buffers)} x ptr]"), f.slot("[2 x i64]")
        for position, buffer in enumerate(buffers):
            f.do(f"store ptr {buffer}, ptr {f.name(f'getelementptr ptr, ptr {data}, i64 {position}')}")
        lengths = f.slot(f"[{sum(x.ndim for x in (*call.inputs, *results)) + 1} x i64]")
        self._frame.write_sizes(lengths, [size for x in call.inputs for size in x.shape])
        first_failure = len(self._frame.failures)
        self._frame.failures += call.params["failures"]
        self._call(
            callee_name(callee, "plan"), [f"ptr {data}", f"ptr {lengths}", f"ptr {plan}"], first_failure
        )
        arguments = [f"ptr {data}", f"ptr {lengths}", "i64 0", f"i64 {f.name(f'load i64, ptr {plan}')}"]
        return functools.partial(self._call, callee_name(callee, "run"), arguments, first_failure)

    def _prepare_branch(self, node: Node) -> Action:
        predicate, *captured = map(self._place, node.inputs)
        results, arms = [self._place(result) for result in p.picks(node)], []
        outside = self._places, self._writable
        for body in (node.params["body"], node.params["otherwise"]):
            self._places, self._writable = outside[0] | dict(zip(body.parameters, captured)), set()
            actions = self._prepare(body)
            for result, y in zip(results, body.outputs):
                actions.append(functools.partial(self._copy, result, self._place(y), _bytes(y)))
            arms.append(actions)
        self._places, self._writable = outside

        def emit() -> None:
            holds = self._flag(predicate)
            for actions, is_taken in zip(arms, (holds, self._f.binary("xor", holds, True))):
                with self._f.when(is_taken):
                    for action in actions:
                        action()

        return emit

    def _prepare_write(self, node: Node, in_place: bool) -> Action:
        old, *operands = map(self._place, node.inputs)
        target = self._places[node] = old if in_place else self._room(node)
        self._writable.add(node)

        def emit() -> None:
            if not in_place:
                self._copy(target, old, _bytes(node))
            write_in_place(self._frame, node, target, operands)

        return emit

    def _call(self, function: str, arguments: Sequence[str], first_failure: int) -> None:
        f = self._f
        result = Register(f.call(function, "i64", *arguments), INT64)
        with f.when(f.binary("icmp ne", result, 0), is_rare=True):
            is_token = f.binary("icmp sge", result, FIRST_HOST_FAILURE)
            f.leave(f.select(is_token, result, f.binary("add", result, first_failure)))

    def _place(self, node: Node) -> str:
        node = _base(node)
        if node.op is p.size:  # stored again wherever it is wanted, as an earlier store may lie in a branch
            self._frame.write_sizes(place := self._room(node), [node.params["value"]])
            return place
        if node not in self._places:
            self._places[node] = self._room(node)
        return self._places[node]

    def _room(self, node: Node) -> str:
        length = _bytes(node)
        if not isinstance(length, int) or self._stack_bytes + length > _MOST_STACK_BYTES:
            raise _TooLarge
        self._stack_bytes += length
        return self._f.slot(f"[{length} x i8]")

    def _flag(self, address: str) -> Register:
        return self._f.binary("icmp ne", Register(self._f.name(f"load volatile i8, ptr {address}"), _BYTE), 0)

    def _copy(self, target: str, source: str, length: sizes.Size) -> None:
        arguments = f"ptr {target}", f"ptr {source}", self._frame.evaluate(length), literal(False, BOOL)
        self._f.call("llvm.memcpy.p0.p0.i64", "void", *arguments)
