"""Moving checks and loads out of a loop's steps, into its prologue."""

from __future__ import annotations

import dataclasses

from ..graph import sizes
from ..graph.shape_env import Condition
from ..graph.sizes import Size, Symbol
from .ir import (
    Block,
    Buffer,
    Call,
    Check,
    For,
    Load,
    Scalar,
    Statement,
    Store,
    View,
    statements_in,
    symbols_in,
)


def hoist(block: Block) -> None:
    for statement in block.statements:
        for inner in statement.blocks():
            hoist(inner)
        if isinstance(statement, For):
            _hoist_checks(statement)
            _forward_stores(statement, block)


def _is_linear(size: Size, loop: For, inner: set[Symbol]) -> bool:
    """Whether only the loop's counter changes `size`, and by the same amount at each step."""
    return inner.isdisjoint(sizes.symbols_of([size])) and sizes.linear_factor(size, loop.counter) is not None


def _hoist_checks(loop: For) -> None:
    """A bound that is linear in the counter holds for every step if it does for the first and the last."""
    if any(isinstance(statement, Call) for statement in statements_in(loop.body)):
        return  # the steps before the one that fails may have effects
    inner, kept = set(symbols_in(loop.body)), []
    on_values = (x for x in statements_in(loop.body) if isinstance(x, Check) and isinstance(x.holds, Scalar))
    errors = {check.failure.kind for check in on_values}
    for statement in loop.body.statements:
        if (
            not (isinstance(statement, Check) and isinstance(condition := statement.holds, Condition))
            or condition.relation == "!="
            or not _is_linear(condition.size, loop, inner)
            or errors - {statement.failure.kind}  # an earlier step may raise another
        ):
            kept.append(statement)
        else:
            ends = dict.fromkeys(condition.substitute({loop.counter: at}) for at in (0, loop.count - 1))
            loop.prologue.add(*(Check(end, statement.failure) for end in ends if not end.verdict()))
    loop.body.statements = kept


def _forward_stores(loop: For, around: Block) -> None:
    """Keep in a register what a step stores and the next one loads, as in `x[i] = f(x[i - 1])`."""
    inner, statements = set(symbols_in(loop.body)), loop.body.statements
    if any(isinstance(x, Check) and isinstance(x.holds, Condition) for x in statements):
        return  # the first step's load may rely on it
    writers: dict[Buffer, list[Statement]] = {}
    for statement in statements_in(loop.body):
        for view in statement.writes():
            writers.setdefault(view.buffer, []).append(statement)
    for store, *others in writers.values():
        if others or not isinstance(store, Store) or store not in statements:
            continue
        buffer, address = store.element.buffer, store.element.address
        if isinstance(address, int) or not _is_linear(address, loop, inner):
            continue
        before = sizes.substitute(address, {loop.counter: loop.counter.expr - 1})
        loads = [
            x
            for x in statements[: statements.index(store)]
            if isinstance(x, Load) and x.element.buffer is buffer and x.element.address == before
        ]
        if not loads:
            continue
        around.buffers.append(kept := Buffer(buffer.dtype, 1))
        index = tuple(sizes.substitute(at, {loop.counter: 0}) for at in loads[0].element.index)
        first = loop.prologue.load(dataclasses.replace(loads[0].element, index=index))
        loop.prologue.add(Store(View.flat(kept, 0), first))
        for load in loads:
            load.element = View.flat(kept, 0)
        statements.append(Store(View.flat(kept, 0), store.value))
