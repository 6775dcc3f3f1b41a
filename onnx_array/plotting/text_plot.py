"""An ONNX model as a listing, one line for each node."""

from __future__ import annotations

import linecache
import math
import os
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..errors import Location
from ..ort.sources import Source
from ..tracing.jit.explain import Explanation
from .outline import outline_of
from .parts import DEFAULT_DEPTH, Names, Part, part_of
from .phrases import counted, printable, shortened, tallied
from .scopes import Outline, Scope, Step, Value

__all__ = ["to_text"]

INDENT = "  "
_LONGEST_NAME = 200
_LONGEST_CODE = 110
_LAST_COMMENT_COLUMN = 72


def to_text(
    model: Source, *, around: Names | None = None, depth: int = DEFAULT_DEPTH, scope: str | None = None
) -> str:
    """Return a listing of a model, with each value's dtype and shape, and each node's source line.

    The arguments are those of `to_dot`.
    """
    part = part_of(outline_of(model), around, depth, scope)
    listing = _Listing(part)
    lines = [(heading(part.outline), ""), *listing.scope(part.outline.graph, INDENT)]
    for function in part.functions():
        lines += [(f"function {function.name}", ""), *listing.scope(function, INDENT)]
    if not part.is_whole:
        lines.append(
            (f"({len(part.steps):,} of {counted(len(list(part.outline.steps())), 'node')} shown)", "")
        )
    # A file may have been written from an earlier state of the code, so only its line numbers are given.
    code = {} if isinstance(model, str | os.PathLike) else _code_of({source for _, source in lines})
    column = min(max((len(text) for text, source in lines if source), default=0), _LAST_COMMENT_COLUMN)
    commented = (f"{text:{column}}  # {at}{code.pop(at, '')}" if at else text for text, at in lines)
    return Explanation("\n".join(map(printable, commented)))


def summary(model: Source) -> str:
    """Return the head and the foot of the listing, with counts in place of the rest."""
    outline = outline_of(model)
    graph, weights = outline.graph, [x for scope in outline.scopes() for x in scope.initializers]
    elements = sum(math.prod(value.tensor.dims) for value in weights if value.tensor is not None)
    lines = [
        *(value_line("input", value) for value in graph.inputs),
        *(value_line("output", value) for value in graph.outputs),
        f"{counted(len(weights), 'initializer')} with {counted(elements, 'element')}",
        tallied(step.operator for step in outline.steps()),
    ]
    return "\n".join(map(printable, [heading(outline), *(INDENT + line for line in lines if line)]))


def used_opsets(outline: Outline) -> dict[str, int]:
    """onnxruntime imports every domain that it knows."""
    used = {"", *(step.node.domain for step in outline.steps())}
    return {domain: version for domain, version in sorted(outline.opsets.items()) if domain in used}


def heading(outline: Outline) -> str:
    opsets = [f"{domain or 'opset'} {version}" for domain, version in used_opsets(outline).items()]
    facts = ", ".join([counted(len(list(outline.steps())), "node"), *opsets])
    return f"graph {shortened(outline.graph.name, _LONGEST_NAME)} ({facts})".replace("  ", " ")


def _name(value: Value | None) -> str:
    return "_" if value is None else shortened(value.name, _LONGEST_NAME)


def _typed(value: Value | None) -> str:
    return f"{_name(value)}: {value.type_text}" if value and value.type_text else _name(value)


def value_line(word: str, value: Value) -> str:
    line = f"{word} {_typed(value)}"
    if word != "initializer" or value.tensor is None:
        return line
    if value.tensor.data_location == value.tensor.EXTERNAL:
        return f"{line} (external)"
    return f"{line} = {value.contents}" if value.contents else line


def step_line(step: Step, with_operations: bool = True) -> str:
    arguments = [*map(_name, step.inputs), *(f"{name}={text}" for name, text in step.attributes.items())]
    if step.computes and with_operations:
        arguments.append(f"computes=[{', '.join(step.operations)}]")
    call = f"{'Fused' if step.computes else step.operator}({', '.join(arguments)})"
    return f"{', '.join(map(_typed, step.outputs))} = {call}" if step.outputs else call


class _Listing:
    def __init__(self, part: Part) -> None:
        self._part, self._read = part, part.values_read()

    def scope(self, scope: Scope, indent: str) -> Iterator[tuple[str, str]]:
        """Yield each line's text and source."""
        part = self._part
        for value in (*scope.inputs, *scope.initializers):
            if part.is_whole or value in self._read:
                yield indent + value_line(value.role, value), ""
        for step in part.steps_of(scope):
            yield indent + step_line(step, with_operations=False), "" if step.computes else step.source
            for source, operations in step.computes.items():
                yield f"{indent}{INDENT}computes {', '.join(operations)}", source
            for name, body in step.bodies.items():
                yield f"{indent}{INDENT}{name}:", ""
                yield from self.scope(body, indent + 2 * INDENT)
        for value in scope.outputs:
            if part.is_whole or value.maker in part.steps:
                yield indent + value_line("output", value), ""


def _code_of(sources: Iterable[str]) -> dict[str, str]:
    """Return the code at each "file.py:line", if this process has traced that file.

    No file is opened: a model must not be able to have one of its choice printed.
    """
    files = defaultdict(list)
    for path, entry in list(linecache.cache.items()):
        if len(entry) > 1:  # else it is not read yet
            files[Location(path, 0).brief().removesuffix("0")].append(entry[2])
    code = {}
    for source in filter(None, sources):
        file = source.rstrip(string.digits)
        number = int(source[len(file) :])
        if len(files[file]) == 1 and 0 < number <= len(files[file][0]):
            code[source] = "  " + shortened(files[file][0][number - 1].strip(), _LONGEST_CODE)
    return code
