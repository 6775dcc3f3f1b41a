"""The rewritten form of a function, which runs against the real globals and cells."""

from __future__ import annotations

import ast
import functools
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .building import HOOKS
from .scopes import NameScope
from .source import Source, compiled, find_source
from .statements import Rewriter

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
        definition = Rewriter(around).visit(source.definition)
        code = compiled(Source(ast.fix_missing_locations(definition), source.class_name), original)
    except (RecursionError, SyntaxError):  # more deeply nested than Python's compiler allows
        return None
    if not set(code.co_freevars) <= set(original.co_freevars):
        return None
    return _linked(code, hooks, code.co_qualname, original.co_qualname)


def _linked(code: CodeType, hooks: ModuleType, prefix: str, true_prefix: str) -> CodeType:
    """Put the hooks in place of their placeholder, and after the last constant as a mark."""

    def link(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _linked(value, hooks, prefix, true_prefix)
        return hooks if type(value) is str and value == HOOKS else value

    constants = (*map(link, code.co_consts), None, hooks)
    return code.replace(co_consts=constants, co_qualname=true_prefix + code.co_qualname.removeprefix(prefix))
