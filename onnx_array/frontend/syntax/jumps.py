"""Where `break`, `continue` and `return` lead, and the statements that are simpler without them."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from . import patterns
from .building import assign, at, is_none
from .scopes import Definition

Loop = ast.For | ast.AsyncFor | ast.While
Jump = ast.Return | ast.Break | ast.Continue


def blocks_of(node: Any) -> Iterator[list[ast.stmt]]:
    """Yield the lists of statements directly inside a statement, unless they are another scope's."""
    if not isinstance(node, Definition | ast.ClassDef):
        yield from filter(None, (getattr(node, name, None) for name in ("body", "orelse", "finalbody")))
        yield from (part.body for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())))


def jumps_out_of(block: Iterable[ast.stmt]) -> set[type]:
    """Return the kinds of jump by which control may leave these statements."""
    kinds: set[type] = set()
    for node in block:
        if isinstance(node, Jump):
            kinds.add(type(node))
        for inner in blocks_of(node):
            is_loop_body = isinstance(node, Loop) and inner is node.body
            kinds |= jumps_out_of(inner) - ({ast.Break, ast.Continue} if is_loop_body else set())
    return kinds


def _always_jumps(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return all(_always_jumps(arm) or always_raises(arm) for arm in (last.body, last.orelse))
    return isinstance(last, Jump)


def always_raises(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Raise)


def simplified(block: list[ast.stmt], names: Iterator[str]) -> list[ast.stmt]:
    """Write `match` and `assert` as `if`, and move what follows an arm that always jumps into the other arm.

    Then both arms of most branches end alike, and their values merge without a flag. `names` are fresh.
    """
    result = list(itertools.chain.from_iterable(_as_ifs(node, names) for node in block))
    for position, node in enumerate(result):
        if isinstance(node, ast.If) and _always_jumps(node.body) != _always_jumps(node.orelse):
            going_on = node.orelse if _always_jumps(node.body) else node.body
            going_on += result[position + 1 :]
            del result[position + 1 :]
        for inner in blocks_of(node):
            inner[:] = simplified(inner, names)
    return result


def _as_ifs(node: ast.stmt, names: Iterator[str]) -> list[ast.stmt]:
    if isinstance(node, ast.Match):
        return patterns.as_ifs(node, next(names))
    match node:  # only a variable, and no other value, can be None on some paths
        case ast.Assign([ast.Name(name)], ast.IfExp(test, first, second)) if any(
            map(is_none, (first, second))
        ):
            return [at(node, ast.If(test, [assign(node, name, first)], [assign(node, name, second)]))]
    if not isinstance(node, ast.Assert):
        return [node]
    kind = at(node, ast.Name("AssertionError", ast.Load()))
    error = at(node, ast.Raise(at(node, ast.Call(kind, [node.msg] if node.msg else [], []))))
    fails = at(node.test, ast.UnaryOp(ast.Not(), node.test))
    return [at(node, ast.If(fails, [error], [])) if __debug__ else at(node, ast.Pass())]
