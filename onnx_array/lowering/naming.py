"""Names for a model's values, from the variables and functions of the user's code."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..errors import Location
from ..graph.constant_origins import Fingerprint, fingerprint, origin_of
from ..graph.node import Node
from .operations import Operation, Subgraph, nested

_LONGEST_SPELLED_CONSTANT = 4
_LONGEST_SPELLING = 32


class Namer:
    """Hands out each name once, numbering the repeats."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counters: dict[str, itertools.count[int]] = {}

    def __call__(self, wish: str) -> str:
        counter, name = self._counters.setdefault(wish, itertools.count(2)), wish
        while name in self._taken:
            name = f"{wish}_{next(counter)}"
        self._taken.add(name)
        return name


class _Statement(NamedTuple):
    line: int
    function: str
    variable: str


def _variable(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript):
        target = target.value
    return getattr(target, "id", None) or getattr(target, "attr", "")


@functools.lru_cache(maxsize=32)
def _statements_by_line(text: str) -> dict[int, _Statement]:
    statements: dict[int, _Statement] = {}

    def visit(parent: ast.AST, function: str) -> None:
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.stmt):
                targets = getattr(child, "targets", None) or [getattr(child, "target", None)]
                is_assignment = isinstance(child, ast.Assign | ast.AugAssign | ast.AnnAssign)
                statement = _Statement(child.lineno, function, _variable(targets[0]) if is_assignment else "")
                statements.update(dict.fromkeys(range(child.lineno, (child.end_lineno or 0) + 1), statement))
            if not isinstance(child, ast.expr):
                visit(child, child.name if isinstance(child, ast.FunctionDef) else function)

    with warnings.catch_warnings(action="ignore"):  # Python gave them when it compiled the file
        try:
            visit(ast.parse(text), "")
        except (SyntaxError, ValueError, RecursionError):  # a notebook's cell, or a file edited since
            return {}
    return statements


@functools.lru_cache(maxsize=4096)
def _statement_at(source: Location | None) -> _Statement:
    unknown = _Statement(0, "", "")
    if source is None:
        return unknown
    return _statements_by_line("".join(linecache.getlines(source.file))).get(source.line, unknown)


def drop_unstable_sources(scope: Subgraph, constants: Iterable[str], call_site: Location | None) -> None:
    """Keep only the sources that follow from the function, so that it always gives the same bytes.

    A node that depends on no input is shared between traces, and has the line of whichever made it first.
    """
    fixed = set(constants)
    for operation in nested(scope):
        if fixed.issuperset(operation.inputs) and not operation.bodies:
            fixed.update(operation.outputs)
            operation.source = None
        elif operation.source == call_site:
            operation.source = None


def value_names(scope: Subgraph, namer: Namer, given: Mapping[str, str]) -> dict[str, str]:
    """Name a statement's result after its variable, and the steps towards it after their operators too.

    The values in `given` have a name already.
    """
    operations = list(nested(scope))
    made_by = {
        name: _statement_at(operation.source) for operation in operations for name in operation.results
    }
    steps = {x for op in operations for x in op.inputs if made_by.get(x) == made_by[op.results[0]]}

    def wish(operation: Operation, output: str) -> str:
        _, function, variable = made_by[output]
        if variable and output not in steps:
            return variable
        return "_".join(filter(None, [variable or function.strip("_"), operation.op_type.lower()]))

    names = {}
    for operation in operations:
        for name, _ in (value for body in operation.bodies for value in body.inputs):
            names[name] = namer(given.get(name) or name.rpartition("_")[0])
        names |= {output: namer(given.get(output) or wish(operation, output)) for output in operation.results}
    return names


class ConstantNames:
    """Names constants after the user's arrays, or else after their elements or the code that reads them."""

    def __init__(self, arrays: Mapping[str, np.ndarray], scope: Subgraph) -> None:
        self._arrays = {name: x for name, x in arrays.items() if x.size > 1 and x.dtype.kind in "biuf"}
        self._by_dtype: dict[np.dtype, dict[Fingerprint, str]] = {}
        self._first_readers = {
            x: op.source for op in reversed(list(nested(scope))) for x in op.inputs if op.source
        }

    def __call__(self, label: str, node: Node) -> str:
        value = node.params["value"]
        if value.dtype.kind in "biuf" and (name := self._known(fingerprint(value))):
            return name
        kind = value.dtype.name if value.ndim == 0 else f"{value.dtype.name}s"
        spelled = "_".join([kind, *map(_spelled, value.flat[: _LONGEST_SPELLED_CONSTANT + 1])])
        is_short = value.size <= _LONGEST_SPELLED_CONSTANT
        if value.size <= 1 or (is_short and value.dtype == np.int64):  # a number, or some axes or sizes
            return spelled
        if (origin := origin_of(node)) and (name := self._known(origin)):
            return f"{name.removesuffix('_')}_derived"
        if is_short and len(spelled) <= _LONGEST_SPELLING:
            return spelled
        _, function, variable = _statement_at(self._first_readers.get(label))
        return "_".join(filter(None, [variable or function.strip("_"), "constant"]))

    def _known(self, wanted: Fingerprint) -> str | None:
        _, dtype, _ = wanted
        if dtype not in self._by_dtype:
            # Later entries win: an array as it is over its transpose, and either over a cast.
            arrays = [(name, x) for name, x in self._arrays.items() if x.dtype.kind == dtype.kind]
            arrays.sort(key=lambda item: item[1].dtype != dtype)
            self._by_dtype[dtype] = {
                fingerprint(layout, dtype): f"{name.removesuffix('_')}{suffix}" if suffix else name
                for name, array in reversed(arrays)
                for suffix, layout in (("_T", array.T), ("", array))
            }
        return self._by_dtype[dtype].get(wanted)


def _spelled(number: np.generic) -> str:
    return "end" if number.dtype == np.int64 and number == np.iinfo(np.int64).max else str(number)
