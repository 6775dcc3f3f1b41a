"""Rewrites names and expressions into calls of hooks.

A target of an assignment becomes an item of a hook's result, which is a valid target in every statement.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .building import HOOKS, at, constant, hook, is_none, load, thunk
from .scopes import Comprehension, Definition, NameScope, own_nodes
from .sites import Constants, Site, size_of

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.UAdd: "pos",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Not: "not",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_COMPILER_NAMES = frozenset(["super", "__class__", "__debug__"])
_NEED_THE_FRAME = frozenset(["super", "locals", "vars", "dir", "eval", "exec"])


def needs_its_frame(nodes: Iterable[ast.AST], is_block: bool = False) -> bool:
    """Whether this code would mean something else inside a nested function. A block may assign variables."""
    return any(
        isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)
        or (isinstance(node, ast.NamedExpr) and not is_block)
        or (isinstance(node, ast.comprehension) and node.is_async)
        or (isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", "") in _NEED_THE_FRAME)
        or (isinstance(node, ast.Name) and node.id in ("eval", "exec"))
        for node in own_nodes(nodes)
    )


def _calls(node: ast.expr, hook_name: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) == hook_name


def _names_in(target: ast.expr) -> list[str] | None:
    """Return the names of a target in order, if it has nothing but names."""
    if isinstance(target, ast.Name):
        return [target.id]
    parts = [_names_in(x) for x in target.elts] if isinstance(target, ast.Tuple | ast.List) else [None]
    return None if None in parts else [name for part in parts for name in part or ()]


def pattern_of(target: ast.expr) -> Any:
    """Describe how a target unpacks: None for not at all, and else a tuple, with "*" for a starred part."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(pattern_of, target.elts))
    return "*" if isinstance(target, ast.Starred) else None


class ExpressionRewriter(ast.NodeTransformer):
    def __init__(self, scope: NameScope) -> None:
        self.scope, self.constants = scope, Constants()
        self.merged: dict[str, bool] = {}
        """The variables that a branch or a loop assigns, and whether each may be read while unbound."""
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def entering(self, scope: NameScope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        yield
        self.scope = outer

    def temporary(self) -> str:
        """Return a name that the user cannot have written."""
        return f".t{next(self._numbers)}"

    def each(self, nodes: Iterable[Any]) -> list[Any]:
        rewritten = (node and self.visit(node) for node in nodes)
        return [node for item in rewritten for node in (item if isinstance(item, list) else [item])]

    def truth(self, test: ast.expr) -> ast.expr:
        return hook(test, "truth", self.visit(test))

    def condition(self, test: ast.expr) -> ast.expr:
        """Return the truth of `test` as a bool or a traced one. Only the truth of its parts matters too."""
        if isinstance(test, ast.BoolOp) and self.can_defer(test.values[1:]):
            return self._short_circuit(test, list(map(self.condition, test.values)))
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return hook(test, "unary", "not", self.condition(test.operand))
        return hook(test, "condition", self.visit(test))

    def site(self, **facts: Any) -> str:
        return self.constants.add(Site(**facts))

    def _short_circuit(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        return hook(
            node,
            "short_circuit",
            self.site(),
            isinstance(node.op, ast.Or),
            values[0],
            *map(thunk, values[1:]),
        )

    def can_defer(self, nodes: Iterable[ast.AST]) -> bool:
        return not (self.scope.is_class_body or needs_its_frame(nodes))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        node.id = self.scope.spelling(node.id)
        kind, name = self.scope.kind_of(node.id), self.scope.mangled(node.id)
        if kind == "local" and isinstance(node.ctx, ast.Load) and node.id in self.merged:
            return hook(node, "bound", node, node.id if self.merged[node.id] else None)
        if kind == "local" or node.id in _COMPILER_NAMES or node.id.startswith("."):
            return node
        place = hook(node, "cells", thunk(load(node, node.id))) if kind == "free" else hook(node, "globals_")
        return at(node, ast.Subscript(place, constant(node, name), node.ctx))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        target, node.value = self.visit(node.target), self.visit(node.value)
        return node if target is node.target else hook(node, "stored", target.value, target.slice, node.value)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Constant) and node.value.value is HOOKS:
            return node
        place = hook(node, "attributes", self.visit(node.value))
        return at(node, ast.Subscript(place, constant(node, self.scope.mangled(node.attr)), node.ctx))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = hook(node, "items", self.visit(node.value)), self.visit(node.slice)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        value = self.visit(node.value)
        node.value = hook(node, "iterable", value) if isinstance(node.ctx, ast.Load) else value
        return node

    def visit_Call(self, node: ast.Call, is_discarded: bool = False) -> ast.expr:
        named, function = node.func, self.visit(node.func)
        if not (isinstance(function, ast.Attribute)):  # only a hook's own name stays one
            node.func = hook(node, "callee", function, *([True] if is_discarded else []))
        node.args = list(
            map(self.item if getattr(named, "attr", None) == "append" else self.visit, node.args)
        )
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            keyword.value = value if keyword.arg else hook(value, "mapping", value)
        if isinstance(named, ast.Attribute) and named.end_lineno and named.end_lineno != node.lineno:
            # Python gives a call in a chain of methods the line of its name.
            node.lineno = named.end_lineno
            node.col_offset = max((named.end_col_offset or 0) - len(named.attr), 0)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        spine = [node]  # a long sum leans left, too deeply for recursion
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        value = self.visit(spine[-1].left)
        for part in reversed(spine):
            value = hook(part, "binary", OPERATORS[type(part.op)], value, self.visit(part.right))
        return value

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.operand, ast.Constant):
            return node
        return hook(node, "unary", OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        names, can_defer = tuple(OPERATORS[type(op)] for op in node.ops), self.can_defer(node.comparators[1:])
        node.left, node.comparators = self.visit(node.left), self.each(node.comparators)
        first, *rest = node.comparators
        if names in (("is",), ("is not",)) and is_none(first) and _calls(node.left, "bound"):
            answer = hook(node, "is_none", *node.left.args)
            return answer if names == ("is",) else hook(node, "unary", "not", answer)
        if not rest:
            return hook(node, "binary", names[0], node.left, first)
        return (
            hook(node, "chain", self.site(), names, node.left, first, *map(thunk, rest))
            if can_defer
            else node
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        can_defer = self.can_defer(node.values[1:])
        first, *rest = self.each(node.values)
        if can_defer:
            return self._short_circuit(node, [first, *rest])
        node.values = [hook(value, "tested", value) for value in (first, *rest[:-1])] + rest[-1:]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        if self.can_defer([node.body, node.orelse]):
            arms = map(thunk, self.each([node.body, node.orelse]))
            return hook(node, "choice", self.site(), self.condition(node.test), *arms)
        node.test, node.body, node.orelse = (
            self.truth(node.test),
            self.visit(node.body),
            self.visit(node.orelse),
        )
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return hook(node, "joined", *self.each(node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        conversion = chr(node.conversion) if node.conversion > 0 else ""
        spec = self.visit(node.format_spec) if node.format_spec else ""
        return hook(node, "formatted", self.visit(node.value), conversion, spec)

    def item(self, node: ast.expr) -> ast.expr:
        """Rewrite what is added to a list."""
        is_new_list = isinstance(node, ast.List | ast.ListComp)
        return hook(node, "unshared", self.visit(node)) if is_new_list else self.visit(node)

    def key(self, node: ast.expr) -> ast.expr:
        value = self.visit(node)
        return value if isinstance(value, ast.Constant | ast.Starred) else hook(node, "key", value)

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        values = zip(node.keys, self.each(node.values))
        node.values = [value if key else hook(value, "mapping", value) for key, value in values]
        node.keys = [key and self.key(key) for key in node.keys]
        return node

    def visit_Set(self, node: ast.Set) -> ast.expr:
        node.elts = list(map(self.key, node.elts))
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        node.value = hook(node, "iterable", self.visit(node.value))
        return node

    def looped(self, iterable: ast.expr, target: ast.expr) -> ast.expr:
        return hook(iterable, "iterable", self.visit(iterable), pattern_of(target))

    def _comprehension(self, node: Comprehension) -> ast.expr:
        first = node.generators[0]
        outer, inner = self.scope, self.scope.with_targets(node, f"'{next(self._numbers)}")
        for generator in node.generators:
            with self.entering(outer if generator is first else inner):
                is_plain = not generator.is_async
                generator.iter = (
                    self.looped(generator.iter, generator.target) if is_plain else self.visit(generator.iter)
                )
            with self.entering(inner):
                generator.target, generator.ifs = (
                    self.visit(generator.target),
                    list(map(self.truth, generator.ifs)),
                )
        with self.entering(inner):
            if isinstance(node, ast.DictComp):
                node.key, node.value = self.key(node.key), self.visit(node.value)
            else:
                node.elt = self.key(node.elt) if isinstance(node, ast.SetComp) else self.visit(node.elt)
        return node

    visit_SetComp = visit_DictComp = _comprehension

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """Each clause becomes a value with a function for the rest, so that a hook can keep it rolled."""
        inner = list(own_nodes([node]))
        consumed = {arg for x in inner if isinstance(x, ast.Call) for arg in x.args}
        has_closures = any(
            isinstance(x, ast.Lambda | ast.GeneratorExp) and x not in (node, *consumed) for x in inner
        )
        targets = [_names_in(generator.target) for generator in node.generators]
        if has_closures or None in targets or not self.can_defer([node]):
            return self._comprehension(node)
        size, first = size_of([node.elt]), self.visit(node.generators[0].iter)
        with self.entering(self.scope.with_targets(node)):
            clause = hook(node.elt, "Item", self.item(node.elt))
            for generator, names in reversed(list(zip(node.generators, targets))):
                for test in reversed(generator.ifs):
                    clause = hook(test, "When", self.site(), self.condition(test), thunk(clause))
                items = first if generator is node.generators[0] else self.visit(generator.iter)
                body = thunk(
                    clause,
                    [
                        name if name not in (names or [])[at + 1 :] else self.temporary()
                        for at, name in enumerate(names or [])
                    ],
                )
                clause = hook(node, "Each", self.site(**size), items, pattern_of(generator.target), body)
                size = {"has_loops": True}
        return hook(node, "listed" if isinstance(node, ast.ListComp) else "generated", clause)

    visit_GeneratorExp = visit_ListComp

    def defaults(self, definition: Definition) -> None:
        args = definition.args
        args.defaults, args.kw_defaults = self.each(args.defaults), self.each(args.kw_defaults)

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.defaults(node)
        with self.entering(self.scope.inside(node)):
            node.body = self.visit(node.body)
        return node
