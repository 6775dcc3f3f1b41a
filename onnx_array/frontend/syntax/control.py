"""Rewrites `if`, `for` and `while`, so that a hook decides how often and on what values each block runs.

A block becomes a function without parameters, which shares the variables around it. It returns None if it
ends, and else the jump by which it was left. A statement that cannot be moved into a function, such as one
with a `yield`, stays as it is.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from . import jumps
from .building import BLOCK, at, hook, load, statement
from .expressions import needs_its_frame
from .jumps import jumps_out_of
from .liveness import Liveness
from .scopes import bound_names, own_nodes, parameters_of
from .sites import Site, size_of
from .statements import StatementRewriter

Control = ast.If | ast.For | ast.While
_STAYS = (ast.AsyncFor, ast.AsyncWith, ast.TryStar)


@dataclasses.dataclass
class _Function:
    """What holds for the whole of the function that is being rewritten."""

    liveness: Liveness
    globals: list[str]
    is_generator: bool
    shared: set[str] = dataclasses.field(default_factory=set)
    """The variables that its blocks assign."""
    in_block: bool = False
    in_block_loop: bool = False
    """Whether the innermost loop's body is a block, which a `break` then leaves by returning."""
    keeps_jumps: bool = False
    """Whether a statement around this one needs its jumps to stay Python's own."""


def _declarations(body: list[ast.stmt], kind: type) -> list[str]:
    return sorted({name for node in own_nodes(body) if type(node) is kind for name in node.names})  # type: ignore[attr-defined]


class Rewriter(StatementRewriter):
    _function: _Function | None = None

    def body_of(self, definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.stmt]:
        outer, merged, body = self._function, self.merged, definition.body
        if isinstance(definition, ast.ClassDef):
            self._function, self.merged = None, {}
            body = self.block(jumps.simplified(body, iter(self.temporary, None)))
        else:
            body = self._function_body(definition)
        self._function, self.merged = outer, merged
        return body

    def _function_body(self, definition: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        body, last = definition.body, definition.body[-1]
        for call in own_nodes(body) if self.scope.class_name and parameters_of(definition) else ():
            if isinstance(call, ast.Call) and not call.args and getattr(call.func, "id", "") == "super":
                call.args = [load(call, "__class__"), load(call, parameters_of(definition)[0])]
        declared = {kind: _declarations(body, kind) for kind in (ast.Global, ast.Nonlocal)}
        is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(body))
        ending = [] if is_generator else [at(last, ast.Return(None))]
        body = jumps.simplified([*body, *ending], iter(self.temporary, None))
        self._function = function = _Function(Liveness(body), declared[ast.Global], is_generator)
        function.keeps_jumps = is_generator
        merged = bound_names(x for x in body if any(jumps.blocks_of(x)))
        self.merged = {
            name: name in function.liveness.at_entry and name not in parameters_of(definition)
            for name in merged
        }
        rewritten = self.block(body)
        own = function.shared.difference(*declared.values(), parameters_of(definition))
        annotated = (
            ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1) for name in sorted(own)
        )
        head = [*(kind(names) for kind, names in declared.items() if names), *annotated]
        has_docstring = isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
        return [*rewritten[:has_docstring], *(at(body[0], node) for node in head), *rewritten[has_docstring:]]

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        return node if self._function is None else at(node, ast.Pass())  # they stand at the function's top

    visit_Nonlocal = visit_Global

    def _is_movable(self, node: ast.stmt) -> bool:
        function = self._function
        if (
            function is None
            or needs_its_frame([node], is_block=True)
            or any(isinstance(x, _STAYS) for x in own_nodes([node]))
        ):
            return False
        return not (function.keeps_jumps and jumps_out_of([node]))

    def _may_jump_sometimes(self, node: ast.stmt) -> bool:
        """Whether a hook will decide if control leaves this statement by a jump."""
        if not jumps_out_of([node]) or not self._is_movable(node) or self._needs_plain_jumps(node):
            return False
        return isinstance(node, Control) or any(
            self._may_jump_sometimes(x) for block in jumps.blocks_of(node) for x in block
        )

    def _needs_plain_jumps(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.Try):
            return bool(jumps_out_of(node.finalbody) or (node.orelse and jumps_out_of(node.body)))
        return isinstance(node, Control) and not self._is_movable(node)

    def block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for position, node in enumerate(nodes):
            rest = nodes[position + 1 :]
            if not self._may_jump_sometimes(node):
                result += self._plain_statement(node)
            elif needs_its_frame(rest, is_block=True):
                with self._with(keeps_jumps=True):
                    result += self._plain_statement(node)
            else:
                return result + self._jumping_statement(node, rest)
        return result

    @contextlib.contextmanager
    def _with(self, **changes: Any) -> Iterator[None]:
        outer = self._function
        self._function = outer and dataclasses.replace(outer, **changes)
        yield
        self._function = outer

    def _plain_statement(self, node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, Control) and self._is_movable(node):
            definitions, outcome = self._control(node)
            return [*definitions, statement(outcome)]
        changes: dict[str, bool] = {}
        if any(jumps.blocks_of(node)) and jumps_out_of([x for block in jumps.blocks_of(node) for x in block]):
            changes["keeps_jumps"] = True
        with self._with(**changes):
            return self.each([node])

    def loop_body(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        with self._with(in_block_loop=False):
            return self.block(nodes)

    def _jumping_statement(self, node: ast.stmt, rest: list[ast.stmt]) -> list[ast.stmt]:
        site = self._site(rest) if rest else None
        if isinstance(node, Control):
            definitions, outcome = self._control(node)
        else:
            definitions = [whole := self._block_function(node, lambda: self.each([node]))]
            outcome = at(node, ast.Call(load(node, whole.name), [], []))
        if rest:
            definitions.append(following := self._as_block(rest))
            outcome = _called(hook(node, "then", site, outcome, load(node, following.name)))
        assert self._function is not None
        return [
            *definitions,
            at(node, ast.Return(outcome if self._function.in_block else hook(node, "result", outcome))),
        ]

    def _site(self, nodes: list[ast.stmt], **facts: Any) -> Any:
        """Describe statements, which must not have been rewritten yet."""
        assert self._function is not None
        assigned, live = bound_names(nodes), self._function.liveness.outliving(nodes)
        own = {name for name in assigned if self.scope.kind_of(name) == "local" or name.startswith(".")}
        updates = {x.target for x in own_nodes(nodes) if isinstance(x, ast.AugAssign)}
        rebound = {
            x.id
            for x in own_nodes(nodes)
            if isinstance(x, ast.Name) and type(x.ctx) is ast.Store and x not in updates
        }
        groups = own - live, own & live, own - rebound
        dead, kept, updated = (tuple(sorted(map(self.scope.mangled, group))) for group in groups)
        return self.constants.add(Site(dead, kept, updated, **facts))

    def _as_block(self, nodes: list[ast.stmt], **changes: Any) -> ast.FunctionDef:
        return self._block_function(nodes[0], lambda: self.block(nodes), **changes)

    def _block_function(
        self,
        place: ast.AST,
        rewrite: Callable[[], list[ast.stmt]],
        parameter: str | None = None,
        **changes: Any,
    ) -> ast.FunctionDef:
        function = self._function
        assert function is not None
        with self._with(in_block=True, **changes):
            body = rewrite()
        assigned = {name for name in bound_names(body) if not name.startswith(BLOCK)}
        shared, own_globals = (
            sorted(assigned - set(function.globals)),
            sorted(assigned & set(function.globals)),
        )
        function.shared.update(shared)
        head = [
            at(place, kind(names))
            for kind, names in ((ast.Nonlocal, shared), (ast.Global, own_globals))
            if names
        ]
        parameters = ast.arguments([], [ast.arg(parameter)] if parameter else [], None, [], [], None, [])
        definition = ast.FunctionDef(BLOCK + self.temporary(), parameters, [*head, *body], [], None)
        definition.type_params = []  # type: ignore[attr-defined]
        return at(place, definition)

    def _control(self, node: Control) -> tuple[list[ast.stmt], ast.expr]:
        """Return the functions for a statement's blocks, and the call that runs them and gives its jump."""
        if isinstance(node, ast.If):
            raising = [arm is node.body for arm in (node.body, node.orelse) if jumps.always_raises(arm)]
            site = self._site([node], raising=raising[0] if raising else None)
            given, blocks = [self.condition(node.test)], [self._as_block(node.body)]
        else:
            site = self._site([node], **self._facts_of(node))
            given, blocks = self._loop_parts(node)
        ending = [self._as_block(node.orelse)] if node.orelse else []
        names = [load(node, block.name) for block in (*blocks, *ending)]
        call = hook(node, f"{type(node).__name__.lower()}_", site, *given, *names)
        call.end_lineno, call.end_col_offset = node.lineno, node.col_offset + 2  # its keyword stands for it
        return [*blocks, *ending], _called(call)

    def _facts_of(self, loop: ast.For | ast.While) -> dict[str, Any]:
        assert self._function is not None
        exits = jumps_out_of(loop.body) - {ast.Continue}
        is_endless = isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant) and loop.test.value
        return {
            "overwritten": tuple(map(self.scope.mangled, self._function.liveness.overwritten_by(loop))),
            "may_leave": bool(exits),
            "only_returns": bool(is_endless) and exits == {ast.Return},
            "has_no_exit": bool(is_endless) and not exits,
            "owns_iterator": isinstance(getattr(loop, "iter", None), ast.Call),
            **size_of(loop.body),
        }

    def _loop_parts(self, node: ast.For | ast.While) -> tuple[list[ast.expr], list[ast.FunctionDef]]:
        if isinstance(node, ast.While):
            test = self._block_function(
                node.test, lambda: [at(node.test, ast.Return(self.condition(node.test)))]
            )
            return [], [test, self._as_block(node.body, in_block_loop=True)]
        item = f"{BLOCK}item"
        binding = at(node.target, ast.Assign([node.target], load(node.target, item)))
        body = self._block_function(
            node, lambda: [*self.each([binding]), *self.block(node.body)], item, in_block_loop=True
        )
        return [self.visit(node.iter)], [body]

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        if self._function is not None and self._function.in_block:
            node.value = hook(node, "returning", node.value)
        return node

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.stmt:
        if self._function is None or not self._function.in_block_loop:
            return node
        return at(node, ast.Return(hook(node, "leaving", isinstance(node, ast.Break))))

    visit_Continue = visit_Break


def _called(function: ast.expr) -> ast.expr:
    """A hook returns what to call next, so that a plain branch adds one frame to the stack and not three."""
    return at(function, ast.Call(function, [], []))
