"""Derivatives of loops."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import INT64, Node
from ...tensors.scope import current_scope
from ..arrays import is_inexact, or_zeros
from ..bodies import Loop, Step, brought_inside, placeholders, record_scan, row_of, varying_like
from ..dependence import operands_behind
from ..forward import TANGENTS, Derivative, push_forward
from ..records import Reversal
from ..reverse import COTANGENTS, Sweep
from ..versions import earlier_version, with_direct_writes


def _carrying_derivatives(node: Node, is_active: Sequence[bool], wanted: Iterable[int]) -> list[int]:
    """Return the positions of the state and captured values that link active operands to wanted results."""
    loop = Loop(node)
    skipped = len(node.inputs) - len(loop.operands)
    useful = {at for index in wanted for at in operands_behind(node, index)}

    def is_reached(at: int) -> bool:
        behind = operands_behind(node, at) if at < loop.carried else [at + skipped]
        return any(is_active[source] for source in behind)

    return [
        at
        for at, x in enumerate(loop.operands)
        if at + skipped in useful and is_inexact(x) and is_reached(at)
    ]


@TANGENTS.register(p.scan, p.loop)
def _with_tangents(node: Node, tangents: Sequence[Derivative], wanted: set[int]) -> Any:
    loop, results = Loop(node), p.picks(node)
    live = _carrying_derivatives(node, [t is not None for t in tangents], wanted)
    given = dict(zip(range(len(loop.operands)), tangents[len(tangents) - len(loop.operands) :]))
    carried = [at for at in live if at < loop.carried]
    stacked = sorted(at for at in wanted if at >= loop.carried)

    def step(index: Node, state: Sequence[Node]) -> Step:
        current = {at: given[at] for at in live} | dict(zip(carried, state[loop.carried :]))
        operands = [*state[: loop.carried], *loop.captured]
        outputs, of_outputs = push_forward(
            lambda *xs: loop.run(index, xs),
            operands,
            [current.get(at) for at in range(len(operands))],
            [*carried, *stacked],
        )
        taken = loop.step_from(outputs)
        of_state, of_rows = (
            [or_zeros(of_outputs[at], outputs[at]) for at in ats] for ats in (carried, stacked)
        )
        return Step([*taken.state, *of_state], [*taken.rows, *of_rows], taken.goes_on)

    twins = {at: twin for twin, at in enumerate(carried, loop.carried)}
    initial = [*loop.initial, *(or_zeros(given[at], loop.initial[at]) for at in carried)]
    joint = loop.repeat(step, initial, [*loop.varying, *varying_like(loop.varying, twins)])
    twins |= {at: twin for twin, at in enumerate(stacked, len(results) + len(carried))}
    primals = [*joint[: loop.carried], *joint[len(initial) :]][: len(results)]
    return primals, [
        p.relabelled(joint[twins[at]], y.shape) if at in twins else None for at, y in enumerate(results)
    ]


@COTANGENTS.register(p.scan, p.loop)
def _backwards(sweep: Sweep, node: Node, cotangents: Sequence[Derivative]) -> None:
    results = p.picks(node)
    wanted = [at for at, cotangent in enumerate(cotangents) if cotangent is not None]
    asked = [at for at, y in enumerate(results) if y in sweep.restored]
    live = _carrying_derivatives(node, [x in sweep.active for x in node.inputs], wanted)
    if not live and not asked:
        return
    passes = _BothPasses(node, live, [at for at in wanted if at >= node.params["carried"]], asked)
    sweep.redirect(results, passes.forward())
    loop = passes.loop
    state = [
        or_zeros(cotangents[at], results[at]) if at < loop.carried else or_zeros(sweep.take_accumulator(x), x)
        for at in live
        for x in [loop.operands[at]]
    ]
    state += [sweep.restored.get(results[at], results[at]) for at in passes.restored]
    back = passes.backward(state, [cotangents[at] for at in passes.stacked])
    for at, cotangent in zip(live, back):
        sweep.add(x := loop.operands[at], p.relabelled(cotangent, x.shape))
    for at, array in zip(passes.restored, back[len(live) :]):
        if at in asked:
            sweep.restore(results[at], array)


class _BothPasses:
    """A loop that keeps records, and the loop that goes back through them.

    A record is stacked. One whose size varies is appended to a tape instead, and its place there is stacked.
    """

    def __init__(self, node: Node, live: list[int], stacked: list[int], restored: Collection[int]) -> None:
        self.loop, self.stacked, self._live = Loop(node), stacked, live
        self.loop.body = with_direct_writes(self.loop.body)
        self._results = p.picks(node)
        self.restored = sorted(restored)
        while not (body := self._reversal()).wanted.issubset(self.restored):
            self.restored = sorted(body.wanted.union(self.restored))
        self._body = body
        self._stacks: list[Node] = []
        self._ragged = [at for at, record in enumerate(body.records) if body.is_ragged(record)]

    def _reversal(self) -> Reversal:
        loop, state = self.loop, range(self.loop.carried)

        def trace() -> tuple[list[Node], list[Node]]:
            index = p.parameter(INT64, ())
            operands = placeholders([x.type for x in loop.operands], loop.varying)
            return [*operands, index], loop.run(index, operands)

        return Reversal(
            trace,
            changing=state,
            lost=state,
            active=self._live,
            accumulating=[at for at in self._live if at not in state],
            seeded=[*(at for at in self._live if at in state), *self.stacked],
            restored={at: at for at in self.restored},
            restorable=[at for at in state if earlier_version(self._results[at]) is not None],
        )

    def forward(self) -> list[Node]:
        """Record the loop again, with its records, and return what stands for its results."""
        loop, carried = self.loop, self.loop.carried
        scope = current_scope()
        if loop.count is None and scope is not None and scope.root.is_exporting and self._body.records:
            loop.count = self._counted()  # ONNX can stack in linear time, but cannot append in it
        if loop.count is not None and not self._body.records:
            self._count = loop.count
            return self._results
        tapes = [p.full((0,), 0, self._body.records[at].dtype) for at in self._ragged]
        state = [*loop.initial, *tapes, *(p.size(0) for _ in tapes)]
        lengths = [p.Varying(at, 0, at + len(tapes)) for at in range(carried, carried + len(tapes))]
        varying = [*loop.varying, *lengths]
        if loop.count is None:
            results, self._count, self._stacks = self._forward_while(state, varying)
        else:
            results = record_scan(loop.count, self._forward_step, state, varying)
            self._count, self._stacks = loop.count, results[len(results) - len(self._body.records) :]
        self._tapes = dict(zip(self._ragged, results[carried:]))
        return [*results[:carried], *results[len(state) :]][: len(self._results)]

    def _counted(self) -> sizes.Size:
        loop = self.loop

        def step(index: Node, state: Sequence[Node]) -> Step:
            taken = loop.step_from(loop.run(index, [*state[:-1], *loop.captured]))
            return taken._replace(state=[*taken.state, state[-1] + 1])

        return p.size_from(loop.repeat(step, [*loop.initial, p.size(0)], loop.varying)[-1])

    def _forward_step(self, index: Node, state: Sequence[Node]) -> Step:
        loop = self.loop
        outputs, records = self._body.forward([*state[: loop.carried], *brought_inside(loop.captured), index])
        tapes = list(state[loop.carried : loop.carried + len(self._ragged)])
        for slot, at in enumerate(self._ragged):
            record, records[at] = records[at], p.size(tapes[slot].size)
            tapes[slot] = p.concat(tapes[slot], p.reshape(record, (record.size,)), axis=0)
        following = [*outputs[: loop.carried], *tapes, *(p.size(tape.size) for tape in tapes)]
        if loop.first is None:
            return Step(following, [*outputs[loop.carried :], *records])
        return Step(following, records, outputs[-1])

    def _forward_while(
        self, state: list[Node], varying: list[p.Varying]
    ) -> tuple[list[Node], sizes.Size, list[Node]]:
        """The stacks are state that grows, and their length counts the steps."""
        own = len(state)

        def step(index: Node, current: Sequence[Node]) -> Step:
            taken = self._forward_step(index, current[:own])
            rows = (p.reshape(row, (1, *row.shape)) for row in taken.rows)
            stacks = [p.concat(stack, row, axis=0) for stack, row in zip(current[own + 1 :], rows)]
            return Step([*taken.state, p.size(p.size_from(current[own]) + 1), *stacks], goes_on=taken.goes_on)

        empty = [
            p.full((0,), 0, INT64) if at in self._ragged else p.full((0, *record.shape), 0, record.dtype)
            for at, record in enumerate(self._body.records)
        ]
        growing = [p.Varying(at, 0, own) for at in range(own + 1, own + 1 + len(empty))]
        results = self.loop.repeat(step, [*state, p.size(0), *empty], [*varying, *growing])
        return results[:own], p.size_from(results[own]), results[own + 1 :]

    def backward(self, state: list[Node], of_stacked: Sequence[Any]) -> list[Node]:
        """Record the loop back. Its state is the live cotangents, and then the arrays that it restores."""
        loop, own = self.loop, len(state)
        seeded = sum(at < loop.carried for at in self._live)
        axes = [
            (slot, axis)
            for slot, at in enumerate([*self._live, *self.restored])
            for result, axis, _ in loop.varying
            if result == at
        ]

        def lengths(arrays: Sequence[Node]) -> list[Node]:
            return [p.size(arrays[slot].shape[axis]) for slot, axis in axes]

        def step(counter: Node, current: Sequence[Node]) -> Step:
            index = p.size(self._count - 1 - p.size_from(counter))

            def recall(at: int, shape: sizes.Shape) -> Node:
                row = row_of(self._stacks[at], index)
                if at in self._ragged:
                    row = p.slice_axis(self._tapes[at], 0, p.size_from(row), sizes.product(shape))
                return p.reshape(row, shape)

            given = [*current[:seeded], *(row_of(rows, index) for rows in of_stacked), *current[seeded:own]]
            earlier = self._body.backward(
                dict(enumerate([*brought_inside(loop.captured), index], loop.carried)), given, recall
            )
            return Step([*earlier, *lengths(earlier)])

        varying = [p.Varying(slot, axis, at) for at, (slot, axis) in enumerate(axes, own)]
        return record_scan(self._count, step, [*state, *lengths(state)], varying)[:own]
