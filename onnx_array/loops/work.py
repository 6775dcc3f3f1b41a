"""Roughly how many cycles statements take. That decides on lanes and threads, and never affects a result."""

from __future__ import annotations

from ..graph import primitives as p
from ..graph import sizes
from ..graph.sizes import Size, Symbol
from . import costs
from .ir import Block, Call, Copy, For, If, Let, Nest, Statement, While, statements_in, symbols_in

USUAL_STEPS = 32
"""The number of steps that is assumed where it depends on values."""
WORTH_THREADS = 150_000
"""The shim's pool shares out no less than this."""


def scalar_cost(statement: Statement) -> int:
    if not isinstance(statement, Let):
        return 1
    if statement.op in (p.constant, p.size):
        return 0
    return costs.of_operation(statement.op, statement.operands[-1].dtype, len(statement.operands))


def work_of(statement: Statement) -> Size:
    """Return a size in the symbols that are known before the statement."""
    match statement:
        case Nest():
            return statement.schedule.work + 10
        case Copy():
            return statement.count // 2 + 10
        case Call(node=node):
            writer = node.params.get("writer")
            return writer.work(node) if writer else sum((x.size for x in node.inputs), 1000)
        case If():
            return (_of_block(statement.body) + _of_block(statement.otherwise)) // 2 + 2
        case While():
            return USUAL_STEPS * _of_block(statement.body)
        case For(counter=counter, count=count):
            step = sizes.substitute(_of_block(statement.body), {counter: count // 2})
            return count * step // max(statement.lanes // 2, 1)
    return scalar_cost(statement)


def _of_block(block: Block) -> Size:
    total = sum(map(work_of, block.statements), 1)
    unknown: dict[Symbol, Size] = dict.fromkeys(symbols_in(block), USUAL_STEPS)
    try:
        return sizes.ramp(sizes.substitute(total, unknown))
    except ZeroDivisionError:  # a divisor is the difference of two such counts
        return USUAL_STEPS


def total_work(block: Block) -> Size | None:
    """Return the work of a whole kernel, or None if values decide how long it runs."""
    statements = list(statements_in(block))
    counted = {x.counter for x in statements if isinstance(x, For)}
    from_values = set(symbols_in(block)) - counted
    for statement in statements:
        extent = statement.count if isinstance(statement, For) else 0
        if isinstance(statement, Nest | Copy | Call):
            extent = work_of(statement)
        if isinstance(statement, While) or not from_values.isdisjoint(sizes.symbols_of([extent])):
            return None
    return _of_block(block)
