"""Rewrites statements into calls of hooks."""

from __future__ import annotations

import ast

from .building import assign, at, constant, hook, load, statement, thunk, within
from .expressions import OPERATORS, ExpressionRewriter, pattern_of
from .scopes import own_nodes

_JUMPS = (ast.Return, ast.Break, ast.Continue)


def _jumps(block: list[ast.stmt]) -> bool:
    return any(isinstance(node, _JUMPS) for node in own_nodes(block))


class StatementRewriter(ExpressionRewriter):
    """The statements that stay in their frame. A subclass says what becomes of a list of them."""

    def body_of(self, definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.stmt]:
        raise NotImplementedError

    def block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        raise NotImplementedError

    def loop_body(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        raise NotImplementedError

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ast.stmt:
        node.decorator_list = [hook(x, "callee", self.visit(x)) for x in node.decorator_list]
        if isinstance(node, ast.ClassDef):
            with self.entering(self.scope.of_bases(node)):
                node.bases, node.keywords = self.each(node.bases), self.each(node.keywords)
        else:
            self.defaults(node)
        with self.entering(self.scope.inside(node)):
            node.body = self.body_of(node)
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_TypeAlias(self, node: ast.stmt) -> ast.stmt:
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        value = node.value
        node.value = (
            self.visit_Call(value, is_discarded=True) if isinstance(value, ast.Call) else self.visit(value)
        )
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        unpackings = list(filter(None, map(pattern_of, node.targets)))
        if unpackings and len(node.targets) > 1:
            name = self.temporary()
            parts = [at(node, ast.Assign([target], load(node, name))) for target in node.targets]
            return self.each([assign(node, name, node.value), *parts])
        node.value, node.targets = self.visit(node.value), self.each(node.targets)
        if unpackings:
            node.value = hook(node.value, "unpacked", node.value, unpackings[0])
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt | list[ast.stmt]:
        if not self.scope.is_class_body:  # where an annotation has no effect
            return self.visit(at(node, ast.Assign([node.target], node.value) if node.value else ast.Pass()))
        node.value = node.value and self.visit(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        node.target, node.value = self.visit(node.target), self.visit(node.value)
        if isinstance(node.target, ast.Name):
            name = node.target.id
            return assign(
                node,
                name,
                hook(
                    node, "binary", f"i{OPERATORS[type(node.op)]}", self.visit(load(node, name)), node.value
                ),
            )
        node.target.value = hook(node.target, "updating", node.target.value)
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        node.test, node.body, node.orelse = (
            self.truth(node.test),
            self.block(node.body),
            self.block(node.orelse),
        )
        return node

    def visit_While(self, node: ast.While | ast.For | ast.AsyncFor) -> ast.stmt:
        if isinstance(node, ast.While):
            node.test = self.truth(node.test)
        else:
            is_plain = isinstance(node, ast.For)
            node.iter = self.looped(node.iter, node.target) if is_plain else self.visit(node.iter)
            node.target = self.visit(node.target)
        node.body, node.orelse = self.loop_body(node.body), self.block(node.orelse)
        return node

    visit_For = visit_AsyncFor = visit_While

    def visit_With(self, node: ast.With) -> ast.stmt:
        for item in node.items:
            item.context_expr = hook(item.context_expr, "context", self.visit(item.context_expr))
            item.optional_vars = item.optional_vars and self.visit(item.optional_vars)
        node.body = self.block(node.body)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        """The statement imports the module, and then each name is read again, as the attribute that it is."""
        reads = [
            assign(
                node,
                name,
                hook(node, "imported", node.module or "", node.level, alias.name, load(node, name)),
            )
            for alias in node.names
            if self.scope.kind_of(name := alias.asname or alias.name) == "local"
        ]
        return [node, *reads]

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.stmt:
        swallows_all = _jumps(node.finalbody)
        handlers = [self._handler(handler) for handler in node.handlers]
        body = self.block(node.body)
        if handlers:
            described = at(node, ast.Tuple(handlers, ast.Load()))
            body = [within(hook(node, "attempt", thunk(described)), body)]
        node.body, node.orelse, node.finalbody = body, self.block(node.orelse), self.block(node.finalbody)
        if swallows_all:
            inner: list[ast.stmt] = body
            if handlers:
                inner = [at(node, type(node)(body, node.handlers, node.orelse, []))]
            node.body, node.handlers, node.orelse = [within(hook(node, "swallowing"), inner)], [], []
        return node

    visit_TryStar = visit_Try

    def _handler(self, handler: ast.ExceptHandler) -> ast.expr:
        """Rewrite it, and return what it catches with what it raises: "same", "other" or None."""
        last, raises = handler.body[-1], None
        if isinstance(last, ast.Raise) and not _jumps(handler.body):
            raises = "same" if last.exc is None or getattr(last.exc, "id", 0) == handler.name else "other"
        is_visible = handler.type is not None and self.can_defer([handler.type])
        handler.type = handler.type and self.visit(handler.type)
        handler.body = [statement(hook(handler, "caught")), *self.block(handler.body)]
        kinds = handler.type if is_visible else None
        return at(handler, ast.Tuple([constant(handler, kinds), constant(handler, raises)], ast.Load()))
