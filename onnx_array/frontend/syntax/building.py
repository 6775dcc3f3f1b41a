"""Small builders of syntax, which give each new node the position of the one that it replaces."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any, TypeVar

HOOKS = "<the hooks of onnx_array>"
"""A constant that conversion replaces by the module of hooks, so that no name is added to any scope."""

BLOCK = ".block"
"""How the names of the functions that blocks become begin."""

Syntax = TypeVar("Syntax", bound=ast.AST)


def at(place: Any, node: Syntax) -> Syntax:
    return ast.copy_location(node, place)


def constant(place: ast.AST, value: Any) -> ast.expr:
    return value if isinstance(value, ast.expr) else at(place, ast.Constant(value))


def is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def hook(place: Any, name: str, *args: Any) -> ast.expr:
    """Return `hooks.name(*args)`. Arguments that are no syntax become constants."""
    # On one line, or the compiler would move the call to the line on which the attribute ends.
    start = {"lineno": place.lineno, "col_offset": place.col_offset}
    point = start | {"end_lineno": place.lineno, "end_col_offset": place.col_offset}
    function = ast.Attribute(ast.Constant(HOOKS, **point), name, ast.Load(), **point)
    return at(place, ast.Call(function, [constant(place, arg) for arg in args], []))


def thunk(body: ast.expr, parameters: Iterable[str] = ()) -> ast.expr:
    names = [ast.arg(name) for name in parameters]
    return at(body, ast.Lambda(ast.arguments([], names, None, [], [], None, []), body))


def load(place: ast.AST, name: str) -> ast.expr:
    return at(place, ast.Name(name, ast.Load()))


def assign(place: ast.AST, name: str, value: ast.expr) -> ast.stmt:
    return at(place, ast.Assign([at(place, ast.Name(name, ast.Store()))], value))


def statement(value: ast.expr) -> ast.stmt:
    return at(value, ast.Expr(value))


def within(context: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return at(context, ast.With([ast.withitem(context, None)], body))
