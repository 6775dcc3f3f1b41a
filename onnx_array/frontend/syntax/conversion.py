"""The rewritten form of a function, which runs against the real globals and cells."""

from __future__ import annotations

import ast
import functools
import inspect
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .building import BLOCK, HOOKS
from .control import Rewriter
from .scopes import NameScope
from .source import Source, compiled, find_source

# By identity, as code objects compare equal whatever their files are.
_rewritten: dict[int, tuple[weakref.ref[CodeType], CodeType | None]] = {}


def is_converted(function: FunctionType) -> bool:
    """Whether `function` is rewritten already, as one that rewritten code defines is."""
    constants = function.__code__.co_consts
    return bool(constants) and type(constants[-1]) is ModuleType


def converted(function: FunctionType, hooks: ModuleType) -> FunctionType | None:
    """Return `function` with its operations hooked, and without defaults; None if it has no source."""
    original = function.__code__
    if (entry := _rewritten.get(id(original))) is None:
        forget = weakref.ref(original, functools.partial(_rewritten.pop, id(original)))
        entry = _rewritten[id(original)] = forget, _rewrite(original, function.__globals__, hooks)
    if (code := entry[1]) is None:
        return None
    cells = dict(zip(original.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, function.__name__, None, closure)
    twin.__qualname__ = function.__qualname__
    return twin


def _rewrite(original: CodeType, space: dict[str, Any], hooks: ModuleType) -> CodeType | None:
    if (source := find_source(original, space)) is None:
        return None
    around = NameScope(frozenset(original.co_freevars), frozenset(), source.class_name)
    try:
        definition = (rewriter := Rewriter(around)).visit(source.definition)
        code = compiled(Source(ast.fix_missing_locations(definition), source.class_name), original)
    except (RecursionError, SyntaxError):  # more deeply nested than Python's compiler allows
        return None
    if not set(code.co_freevars) <= set(original.co_freevars):
        return None
    return _linked(code, {**rewriter.constants, HOOKS: hooks}, original)


def is_block(code: CodeType) -> bool:
    """Whether `code` is a part of a function that became a function of its own."""
    return code.co_qualname.endswith(BLOCK)


def _linked(
    code: CodeType, constants: dict[str, Any], like: CodeType, around: CodeType | None = None
) -> CodeType:
    """Put objects in place of their placeholders, and the hooks after the last constant as a mark."""
    name, qualified = code.co_name, like.co_qualname
    if around is not None:
        qualified = around.co_qualname.removesuffix(BLOCK)
        if name.startswith(BLOCK):
            name, qualified = around.co_name, qualified + BLOCK
        elif not name.startswith("<generic parameters"):
            qualified += f"{'.<locals>' * bool(around.co_flags & inspect.CO_OPTIMIZED)}.{name}"
    named = code.replace(co_name=name, co_qualname=qualified)

    def link(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _linked(value, constants, like, named)
        return constants.get(value, value) if type(value) is str else value

    return named.replace(co_consts=(*map(link, code.co_consts), None, constants[HOOKS]))
