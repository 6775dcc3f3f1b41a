"""Finding the syntax tree that a code object was compiled from."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

from .scopes import Definition, bound_names, own_nodes

_BOOKKEEPING = frozenset("PUSH_NULL EXTENDED_ARG NOP RESUME COPY_FREE_VARS MAKE_CELL".split())
_JUMPS = frozenset([*dis.hasjrel, *dis.hasjabs])
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR"}  # the compiler's choice depends on the file's imports
_STATEMENT = re.compile(r"(?:@.*\n)*.*\n(?:[ \t)\]}#].*\n)*")  # decorators, a line and its continuations

carried: dict[str, list[str]] = {}
"""The texts that pickled functions brought with them, by file name."""


class Source(NamedTuple):
    definition: Definition
    class_name: str | None
    imported: tuple[str, ...] = ()
    """The names that its file imports. The compiler writes a call of their attributes in another way."""


def text_of(filename: str, space: Mapping[str, Any] | None = None) -> str:
    if filename.startswith("<frozen") and space:
        filename = space.get("__file__") or filename
    return "".join(linecache.getlines(filename, space))  # type: ignore[arg-type]


def find_source(code: CodeType, space: Mapping[str, Any]) -> Source | None:
    """Return a fresh tree that compiles to `code`, or None. A file may have changed since it was imported."""
    for text in _texts(code.co_filename, space):
        namesakes = _definitions(text).get(code.co_name, [])
        nearest = sorted(
            namesakes, key=lambda found: abs(_first_line(found.definition) - code.co_firstlineno)
        )
        for found in nearest:
            moved_by = code.co_firstlineno - _first_line(found.definition)
            if moved_by and isinstance(found.definition, ast.Lambda):
                break
            # A notebook compiles each statement on its own, without the imports before it.
            if _matches(found, code) or _matches(found._replace(imported=()), code):
                definition = _copied(found.definition)
                return Source(
                    ast.increment_lineno(definition, moved_by) if moved_by else definition, found.class_name
                )
    return None


def _texts(filename: str, space: Mapping[str, Any]) -> Iterator[str]:
    yield from reversed(carried.get(filename, []))
    yield (cached := text_of(filename, space))
    linecache.checkcache(filename)
    if (text := text_of(filename, space)) != cached:
        yield text
    if filename == "<stdin>":
        yield from _typed_at_the_prompt()
    if not text and filename != "<string>":  # a pickler may have renamed the file
        yield from (texts[-1] for texts in list(carried.values()))


def _typed_at_the_prompt() -> Iterator[str]:
    """Yield the definitions in readline's history, the latest first. From 3.13 on, Python keeps them."""
    if (readline := sys.modules.get("readline")) is None:
        return
    lines = map(readline.get_history_item, range(1, readline.get_current_history_length() + 1))
    statements = _STATEMENT.findall("".join(f"{line}\n" for line in lines))
    yield from (text for text in reversed(statements) if "def " in text or "lambda" in text)


def _copied(node: Any) -> Any:
    """`copy.deepcopy`, which is several times slower."""
    if type(node) is list:
        return list(map(_copied, node))
    if not isinstance(node, ast.AST):
        return node
    twin = ast.AST.__new__(type(node))
    vars(twin).update({name: _copied(value) for name, value in vars(node).items()})
    return twin


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[str, list[Source]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[str, list[Source]] = {}
    has_lambdas = "lambda" in text
    imported = tuple(bound_names(x for x in own_nodes(tree.body) if isinstance(x, ast.alias)) - {"*"})
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, Definition):
            found.setdefault(getattr(node, "name", "<lambda>"), []).append(Source(node, class_name, imported))
        elif isinstance(node, ast.ClassDef):
            class_name = node.name
        if has_lambdas or not isinstance(node, ast.expr):
            pending += [(child, class_name) for child in ast.iter_child_nodes(node)]
    return found


def _first_line(definition: Definition) -> int:
    return min([definition.lineno, *(x.lineno for x in getattr(definition, "decorator_list", ()))])


def compiled(source: Source, like: CodeType) -> CodeType:
    """Compile a definition on its own, in the surroundings that `like` had: its class and free variables."""
    definition = copy.copy(source.definition)
    definition.args = copy.copy(definition.args)
    definition.args.defaults, definition.args.kw_defaults = [], [None] * len(definition.args.kwonlyargs)
    lines = [f"import {', '.join(source.imported)}"] if source.imported else []
    lines += [f"def enclosing({', '.join(like.co_freevars)}):"]
    defined = source.class_name or like.co_name  # the one name that `enclosing` would bind
    lines += [f" global {defined}" if defined.isidentifier() and defined not in like.co_freevars else " pass"]
    lines += [f" class {source.class_name}: pass"] if source.class_name else []
    module = ast.parse("\n".join(lines))
    block: Any = module.body[-1]
    block = block.body[-1] if source.class_name else block
    if isinstance(definition, ast.Lambda):
        block.body.append(ast.copy_location(ast.Expr(definition), definition))
    else:
        decorators = definition.decorator_list[:1]  # the first gives the code its first line
        definition.decorator_list = [ast.copy_location(ast.Constant(None), x) for x in decorators]
        block.body.append(definition)
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        code = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    while True:  # the last is the definition; those before it are its annotations
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
        if code.co_name == like.co_name and (
            code.co_name != source.class_name or code.co_flags & inspect.CO_OPTIMIZED
        ):
            return code


def _matches(source: Source, code: CodeType) -> bool:
    try:
        candidate = compiled(source, code)
    except (SyntaxError, IndexError, RecursionError):
        return False
    if _parameters(candidate) != _parameters(code):
        return False
    if _bytes(candidate) == _bytes(code):
        return True
    ignored: set[int] = set()
    if _has_rewritten_asserts(code):
        for node in ast.walk(source.definition):
            if isinstance(node, ast.Assert):
                lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                ignored.update(line - candidate.co_firstlineno for line in lines)
    ours, theirs = (_instructions(x, x.co_firstlineno, ignored) for x in (candidate, code))
    return ours == theirs


def _parameters(code: CodeType) -> tuple[Any, ...]:
    count = code.co_argcount + code.co_kwonlyargcount
    return code.co_argcount, code.co_posonlyargcount, code.co_varnames[:count]


def _bytes(code: CodeType) -> tuple[Any, ...]:
    constants = [_bytes(x) if isinstance(x, CodeType) else repr(x) for x in code.co_consts]
    return code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars, constants


def _has_rewritten_asserts(code: CodeType) -> bool:
    """pytest compiles each `assert` into other code, which has the same meaning."""
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    return "@pytest_ar" in code.co_names or any(map(_has_rewritten_asserts, inner))


def _instructions(code: CodeType, first_line: int, ignored: set[int]) -> set[Any]:
    """Return what is done at each place in the text. Columns stand in for the targets of jumps."""
    found: set[Any] = set()
    for instruction in dis.get_instructions(code):
        position, value = instruction.positions, instruction.argval
        if position is None or position.end_lineno is None or position.end_lineno - first_line in ignored:
            continue
        name = _SYNONYMS.get(instruction.opname, instruction.opname)
        place: Any = position.end_lineno - first_line, position.end_col_offset
        if name == "KW_NAMES":
            place, value = None, code.co_consts[instruction.arg or 0]
        if isinstance(value, CodeType):
            found |= _instructions(value, first_line, ignored)
        elif name not in _BOOKKEEPING:
            found.add((place, name, None if instruction.opcode in _JUMPS else _text(value)))
    return found


def _text(value: Any) -> Any:
    if isinstance(value, str) and "<locals>" in value:  # the qualified name of a local class
        return value.rpartition(".")[2]
    return frozenset(map(repr, value)) if isinstance(value, frozenset) else repr(value)
