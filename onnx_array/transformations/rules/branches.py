"""Derivatives of branches. Only the arm that is taken runs, in the backward pass too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import Node
from ..arrays import or_zeros, zeros_like
from ..bodies import arms_of, brought_inside, record_branch, varying_like
from ..dependence import operands_behind
from ..forward import TANGENTS, Derivative, push_forward
from ..records import Reversal, is_small
from ..reverse import COTANGENTS, Sweep
from ..rewriting import inline
from ..versions import earlier_version, versions, with_direct_writes


@TANGENTS.register(p.branch)
def _with_tangents(node: Node, tangents: Sequence[Derivative], wanted: set[int]) -> Any:
    (predicate, *captured), results, varying = node.inputs, p.picks(node), node.params["varying"]
    twins = {at: twin for twin, at in enumerate(sorted(wanted), len(results))}

    def arm(side: int) -> list[Node]:
        def run(*operands: Node) -> list[Node]:
            return inline(arms_of(node)[side], brought_inside(operands))

        outputs, of_outputs = push_forward(run, captured, tangents[1:], twins)
        return [*outputs, *(or_zeros(of_outputs[at], outputs[at]) for at in twins)]

    joint = record_branch(predicate, arm, [*varying, *varying_like(varying, twins)])
    of_results = [
        p.relabelled(joint[twins[at]], y.shape) if at in twins else None for at, y in enumerate(results)
    ]
    return joint[: len(results)], of_results


@COTANGENTS.register(p.branch)
def _backwards(sweep: Sweep, node: Node, cotangents: Sequence[Derivative]) -> None:
    (predicate, *captured), results = node.inputs, p.picks(node)
    seeds = {at: cotangent for at, cotangent in enumerate(cotangents) if cotangent is not None}
    useful = {at - 1 for index in seeds for at in operands_behind(node, index)}
    live = [at for at, x in enumerate(captured) if at in useful and x in sweep.active]
    restored = asked = [at for at, y in enumerate(results) if y in sweep.restored]
    if not live and not asked:
        return
    so_far = {at: cotangent for at in live if (cotangent := sweep.take_accumulator(captured[at])) is not None}

    def reversal(arm: Graph) -> Reversal:
        def trace() -> tuple[list[Node], list[Node]]:
            parameters = [p.parameter(*x.type) for x in captured]
            return parameters, inline(with_direct_writes(arm), parameters)

        return Reversal(
            trace,
            changing=range(len(captured)),
            lost=(),
            active=live,
            accumulating=list(so_far),
            seeded=list(seeds),
            restored={at: captured.index(versions(results[at])[1]) for at in restored},
            restorable=[at for at, y in enumerate(results) if earlier_version(y) is not None],
        )

    while True:
        arms = list(map(reversal, arms_of(node)))
        if (wanted := arms[0].wanted | arms[1].wanted).issubset(restored):
            break
        restored = sorted(wanted.union(restored))
    records = _forward(sweep, node, arms)
    given = [
        *seeds.values(),
        *so_far.values(),
        *(sweep.restored.get(results[at], results[at]) for at in restored),
    ]

    def back(side: int) -> list[Node]:
        def recall(at: int, shape: sizes.Shape) -> Node:
            return p.relabelled(records[side][at], shape)

        return arms[side].backward(dict(enumerate(brought_inside(captured))), given, recall)

    earlier = record_branch(predicate, back)
    for at, cotangent in zip(live, earlier):
        sweep.add(captured[at], cotangent)
    for at, array in zip(restored, earlier[len(live) :]):
        if at in asked:
            sweep.restore(results[at], array)


def _forward(sweep: Sweep, node: Node, arms: Sequence[Reversal]) -> list[list[Node]]:
    """Record the branch again, and return the records of each arm.

    The other arm must give as many values. So a large record is flat, and empty there.
    """
    (predicate, *captured), results = node.inputs, p.picks(node)
    models = [(side, x) for side, arm in enumerate(arms) for x in arm.records]
    flat = [at for at, (side, x) in enumerate(models) if arms[side].is_ragged(x) or not is_small(x)]
    if not models:
        return [[], []]

    def forward(side: int) -> list[Node]:
        outputs, own = arms[side].forward(brought_inside(captured))
        records = []
        for at, (owner, model) in enumerate(models):
            if owner == side:
                record = own.pop(0)
            else:
                record = p.full((0,), 0, model.dtype) if at in flat else zeros_like(model)
            records.append(p.reshape(record, (record.size,)) if at in flat else record)
        return [*outputs, *records, *(p.size(records[at].size) for at in flat)]

    first = len(results)
    lengths = [p.Varying(first + at, 0, length) for length, at in enumerate(flat, first + len(models))]
    recorded = record_branch(predicate, forward, [*node.params["varying"], *lengths])
    sweep.redirect(results, recorded)
    middle = first + len(arms[0].records)
    return [recorded[first:middle], recorded[middle : first + len(models)]]
