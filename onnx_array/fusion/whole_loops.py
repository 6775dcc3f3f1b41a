"""A `scan` or `loop` over a small state as one kernel, which calls the kernels of its body in turn.

onnxruntime's Loop spends microseconds on each step; this spends nanoseconds. Every value of the body has a
fixed place on the stack, so the callees' arguments are set up only once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.facts import Failure
from ..graph.graph import Graph
from ..graph.node import BOOL, INT64, Node
from . import shim
from .assembly import Function, Register, literal
from .frame import PLAN, RUN, Frame
from .kernels import Source
from .operator import size_operands
from .routines import FIRST_TOKEN

_PLUMBING = ("parameter", "constant", "size", "reshape", "pick", "fused")
_MOST_STACK_BYTES = 1 << 16
_CYCLES_PER_CALL = 20
_FOREVER = 2**62
_BYTE = np.dtype(np.uint8)
_STOPPED = Failure(RuntimeError, "the loop was interrupted", None)


def _bytes(node: Node) -> int:
    return sizes.estimate(node.size) * node.dtype.itemsize


def whole_loop(node: Node) -> Source | None:
    """Return the code for a loop whose body is compiled already, if that is small and all kernels."""
    body: Graph = node.params["body"]
    stored = [x for x in body.nodes if x.op == "pick"] + list(body.outputs)
    constants = [x for x in body.nodes if x.op == "constant"]
    if (
        body.definitions
        or body.assumptions
        or any(x.op not in _PLUMBING or x.ndim > 8 for x in body.nodes)
        or not all(sizes.is_static(x.shape) for x in stored)
        or 2 * sum(map(_bytes, stored)) > _MOST_STACK_BYTES
        or len(node.inputs) + len(constants) + len(body.outputs) > shim.MAX_BUFFERS // 2
    ):
        return None
    operands = [*node.inputs, *constants]
    inputs = [*operands, *size_operands(operands, node.symbols)]
    outputs, calls = tuple(p.result_types(node)), [x for x in body.nodes if x.op == "fused"]
    declarations: dict[str, None] = {}
    failures: list[Failure] = []

    plan = Function(PLAN, declarations)
    step_cost = _CYCLES_PER_CALL * (len(calls) + 1) + sum(map(_bytes, stored))
    is_open_ended = node.op == "loop" or any(call.params["kernel"].may_run_long for call in calls)
    work = _FOREVER if is_open_ended else node.params["length"] * step_cost
    Frame(plan, inputs, failures).finish_plan(outputs, literal(1), work, node.source)

    run = Function(RUN, declarations)
    _Driver(Frame(run, inputs, failures), node, len(inputs), constants).write(calls)
    text = "\n".join([*declarations, plan.text(), run.text()])
    return Source(text, inputs, outputs, tuple(failures), 1, tuple(call.params["kernel"] for call in calls))


class _Driver:
    def __init__(self, frame: Frame, node: Node, inputs: int, constants: Sequence[Node]) -> None:
        self._frame, self._f, self._node = frame, frame.f, node
        self._body: Graph = node.params["body"]
        self._results = [frame.buffer(inputs + index) for index in range(len(p.result_types(node)))]
        self._stop = frame.buffer(inputs + len(self._results))
        given = [frame.buffer(position) for position in range(len(node.inputs) + len(constants))]
        self._places = dict(zip(constants, given[len(node.inputs) :]))

        parameters, carried = list(self._body.parameters), node.params["carried"]
        self._control = self._f.slot("i64")  # the step's number, or whether to go on
        if node.op == "scan":
            self._places[parameters.pop(0)] = self._control
        else:
            self._copy(self._control, given.pop(0), 1)
        self._state = parameters[:carried]
        self._places |= dict(zip(parameters[carried:], given[carried:]))
        for parameter, initial in zip(self._state, given):
            self._places[parameter] = self._room(parameter)
            self._copy(self._places[parameter], initial, _bytes(parameter))

    def write(self, calls: Sequence[Node]) -> None:
        f, is_scan = self._f, self._node.op == "scan"
        steps = self._frame.evaluate(self._node.params["length"]) if is_scan else literal(_FOREVER)
        with f.when(f.binary("icmp sgt", steps, 0) if is_scan else self._flag(self._control)):
            prepared = [self._prepare(call) for call in calls]
            with f.counting(literal(0), steps, 1) as step:
                self._frame.fail_if(self._flag(self._stop), _STOPPED)
                if is_scan:
                    f.do(f"store {step}, ptr {self._control}")
                for call, arguments, first_failure in prepared:
                    self._call(call.params["kernel"].run, arguments, first_failure)
                self._advance(step)
        self._finish()
        f.do("unreachable")

    def _advance(self, step: Register) -> None:
        f, carried = self._f, len(self._state)
        following, extras = self._body.outputs[:carried], self._body.outputs[carried:]
        if self._node.op == "scan":
            for y, stacked in zip(extras, self._results[carried:]):
                self._copy(
                    f.offset(stacked, _BYTE, f.binary("mul", step, _bytes(y))), self._place(y), _bytes(y)
                )
        else:
            self._copy(self._control, self._place(extras[0]), 1)
        # One part of the state may take the old value of another.
        spares = [self._room(y) for y in following]
        for y, spare in zip(following, spares):
            self._copy(spare, self._place(y), _bytes(y))
        for parameter, spare in zip(self._state, spares):
            self._copy(self._places[parameter], spare, _bytes(parameter))
        if self._node.op == "loop":
            with f.when(f.binary("xor", self._flag(self._control), True)):
                self._finish()

    def _finish(self) -> None:
        for parameter, result in zip(self._state, self._results):
            self._copy(result, self._places[parameter], _bytes(parameter))
        self._f.leave(literal(0))

    def _prepare(self, call: Node) -> tuple[Node, str, int]:
        """Fill in a callee's buffers and sizes, and let it plan. Return the arguments to run it with."""
        f, results = self._f, p.picks(call)
        buffers = [*map(self._place, (*call.inputs, *results)), self._stop]
        data, plan = f.slot(f"[{len(buffers)} x ptr]"), f.slot("[2 x i64]")
        for position, buffer in enumerate(buffers):
            f.do(f"store ptr {buffer}, ptr {f.name(f'getelementptr ptr, ptr {data}, i64 {position}')}")
        lengths = f.slot(f"[{sum(x.ndim for x in (*call.inputs, *results)) + 1} x i64]")
        self._frame.write_sizes(lengths, [size for x in call.inputs for size in x.shape])
        first_failure = len(self._frame.failures)
        self._frame.failures += call.params["failures"]
        self._call(call.params["kernel"].plan, f"ptr {data}, ptr {lengths}, ptr {plan}", first_failure)
        return call, f"ptr {data}, ptr {lengths}, i64 0, i64 {f.name(f'load i64, ptr {plan}')}", first_failure

    def _call(self, address: int, arguments: str, first_failure: int) -> None:
        f = self._f
        result = Register(f.name(f"call i64 inttoptr (i64 {address} to ptr)({arguments})"), INT64)
        with f.when(f.binary("icmp ne", result, 0), is_rare=True):
            is_token = f.binary("icmp sge", result, FIRST_TOKEN)
            f.leave(f.select(is_token, result, f.binary("add", result, first_failure)))

    def _place(self, node: Node) -> str:
        while node.op == "reshape":
            node = node.inputs[0]
        if node.op == "size":  # stored again wherever it is wanted, as an earlier store may lie in a branch
            self._frame.write_sizes(place := self._room(node), [node.params["value"]])
            return place
        if node not in self._places:
            self._places[node] = self._room(node)
        return self._places[node]

    def _room(self, node: Node) -> str:
        return self._f.slot(f"[{_bytes(node)} x i8]")

    def _flag(self, address: str) -> Register:
        return self._f.binary("icmp ne", Register(self._f.name(f"load volatile i8, ptr {address}"), _BYTE), 0)

    def _copy(self, target: str, source: str, length: int) -> None:
        self._f.call(
            "llvm.memcpy.p0.p0.i64",
            "void",
            f"ptr {target}",
            f"ptr {source}",
            literal(length),
            literal(False, BOOL),
        )
