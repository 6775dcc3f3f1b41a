"""Which variables may still be read after a statement. The others need not leave a branch or a loop."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from .jumps import blocks_of, jumps_out_of
from .scopes import Comprehension, Definition, body_of, bound_names, own_nodes, parameters_of

Names = frozenset[str]


class _Targets(NamedTuple):
    """What is live where control may jump to."""

    on_break: Names = frozenset()
    on_continue: Names = frozenset()
    on_error: Names = frozenset()


def reads_of(node: ast.AST | None) -> Names:
    """Return the names that an expression or a simple statement reads, or that a function in it may."""
    names: set[str] = set()
    pending = [node] if node else []
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.AugAssign) and isinstance(part.target, ast.Name):
            names.add(part.target.id)
        if isinstance(part, Comprehension):
            inner = frozenset().union(*map(reads_of, ast.iter_child_nodes(part)))
            names |= inner - bound_names(x.target for x in part.generators) | reads_of(
                part.generators[0].iter
            )
        elif isinstance(part, Definition):
            names |= _captured_by(part)
            pending += [part.args, *getattr(part, "decorator_list", ())]
        else:
            pending += ast.iter_child_nodes(part)
    return frozenset(names)


def _captured_by(function: Definition) -> Names:
    body = body_of(function)
    shared = {name for node in own_nodes(body) if isinstance(node, ast.Nonlocal) for name in node.names}
    own = bound_names(body).union(parameters_of(function))
    return frozenset().union(*map(reads_of, body)) - own | shared


def _assigns(node: ast.AST) -> set[str]:
    """Return the names that a simple statement or a target surely assigns."""
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return set()
    maybe = bound_names(x for x in own_nodes([node]) if isinstance(x, ast.NamedExpr))
    return bound_names([node]) - maybe


class Liveness:
    def __init__(self, body: list[ast.stmt]) -> None:
        self._after: dict[ast.stmt, Names] = {}
        self._closures = [x for x in own_nodes(body) if isinstance(x, Definition | ast.ClassDef)]
        self._captured = [reads_of(closure) for closure in self._closures]
        self.at_entry = self._before(body, frozenset(), _Targets())
        """The names that may be read before they are assigned."""

    def outliving(self, block: list[ast.stmt]) -> Names:
        """Return the names that may be read once control has left these statements, or a loop's step."""
        inside = set(own_nodes(block)) if self._closures else set()
        captured = (names for closure, names in zip(self._closures, self._captured) if closure not in inside)
        return self._after[block[-1]].union(*captured, *(self._jumped_to(node) for node in block))

    def overwritten_by(self, loop: ast.For | ast.While) -> set[str]:
        """Return the names that each step assigns before it could read them or leave."""
        first = loop.test if isinstance(loop, ast.While) else loop.target
        read, assigned = reads_of(first).union(*self._captured), set()
        for node in [first, *itertools.takewhile(lambda x: not jumps_out_of([x]), loop.body)]:
            read |= reads_of(node)
            if node is first or isinstance(node, ast.Assign):
                assigned |= _assigns(node) - read
        return assigned

    def _jumped_to(self, node: ast.stmt) -> Names:
        if isinstance(node, ast.Break | ast.Continue):
            return self._after[node]
        is_loop = isinstance(node, ast.For | ast.While)
        inner = (x for block in blocks_of(node) if not (is_loop and block is node.body) for x in block)  # type: ignore[attr-defined]
        return frozenset().union(*map(self._jumped_to, inner))

    def _before(self, block: Iterable[ast.stmt], live: Names, targets: _Targets) -> Names:
        for node in reversed(list(block)):
            if isinstance(node, ast.Break | ast.Continue | ast.Return | ast.Raise):
                live = {ast.Break: targets.on_break, ast.Continue: targets.on_continue}.get(
                    type(node), frozenset()
                )
            self._after[node] = live = live | targets.on_error
            live = self._live_in(node, live, targets)
        return live

    def _live_in(self, node: ast.stmt, live: Names, targets: _Targets) -> Names:
        if isinstance(node, ast.If):
            return reads_of(node.test).union(
                *(self._before(arm, live, targets) for arm in (node.body, node.orelse))
            )
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            return self._loop(node, live, targets)
        if isinstance(node, ast.With | ast.AsyncWith):
            inside = self._before(node.body, live, targets)
            given = set().union(*(_assigns(item.optional_vars) for item in node.items if item.optional_vars))
            return (inside - given).union(*map(reads_of, node.items))
        if isinstance(node, ast.Try | ast.TryStar):
            final = self._before(node.finalbody, live, targets)
            around = targets._replace(on_error=targets.on_error | final) if node.finalbody else targets
            handled = frozenset().union(
                *(self._before(x.body, final, around) - {x.name} | reads_of(x.type) for x in node.handlers)
            )
            following = self._before(node.orelse, final, around)
            return (
                self._before(node.body, following, around._replace(on_error=around.on_error | handled))
                | handled
            )
        return live - _assigns(node) | reads_of(node)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, live: Names, targets: _Targets) -> Names:
        ending = self._before(node.orelse, live, targets)
        is_while = isinstance(node, ast.While)
        test = node.test if isinstance(node, ast.While) else node.target
        head = ending | reads_of(test)
        while True:
            inside = self._before(node.body, head, targets._replace(on_break=live, on_continue=head))
            inside = inside if is_while else inside - _assigns(test)
            if inside <= head:
                break
            head |= inside
        self._after[node] = head | live
        return head | reads_of(getattr(node, "iter", None))
