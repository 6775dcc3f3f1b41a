"""What `explain()` says about the loops of a kernel."""

from __future__ import annotations

from ..graph import sizes
from .ir import Block, For, Nest, While, statements_in
from .work import WORTH_THREADS


def describe_loops(block: Block, lanes: int = 1) -> list[str]:
    """Return a line for each loop, outer ones first. `lanes` are those of a loop around `block`."""
    lines = []
    for statement in block.statements:
        if isinstance(statement, While) or (isinstance(statement, For) and statement.is_written_by_user):
            parts = ["native", *_how(statement, lanes), *_of_arrays(statement.body)]
            where = f" ({statement.source.brief()})" if statement.source else ""
            lines.append(f"loop{where}: {'; '.join(parts)}")
        for inner in statement.blocks():
            lines += describe_loops(inner, max(lanes, getattr(statement, "lanes", 1)))
    return lines


def _how(loop: For | While, lanes: int) -> list[str]:
    if lanes > 1:
        return ["runs in the lanes of the loop around it"]
    if isinstance(loop, While):
        return ["sequential, as each step decides whether there is another"]
    if loop.why_no_lanes and loop.why_no_lanes == loop.why_no_threads:
        return [f"sequential, as {loop.why_no_lanes}"]
    return [
        f"vectorised in {loop.lanes} lanes" if loop.lanes > 1 else f"no lanes, as {loop.why_no_lanes}",
        "threaded" if loop.is_threaded else f"no threads, as {loop.why_no_threads}",
    ]


def can_use_threads(nest: Nest) -> bool:
    return nest.schedule.shared is not None and sizes.bounds(nest.schedule.work)[1] >= WORTH_THREADS


def _of_arrays(body: Block) -> list[str]:
    nests = [statement for statement in statements_in(body) if isinstance(statement, Nest)]
    has_lanes = any(loop.lanes > 1 for nest in nests for loop in nest.schedule.root.subtree())
    used = ["lanes"] * has_lanes + ["threads"] * any(map(can_use_threads, nests))
    return [f"its array statements use {' and '.join(used)}"] if used else []
