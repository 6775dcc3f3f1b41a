"""An ONNX model as a listing, one line for each node."""

from __future__ import annotations

import linecache
import math
import os
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..errors import Location
from ..ort.sources import Source, model_of
from ..reading.ir import Graph, Model, Node, Value
from ..reading.tensors import is_external
from ..reading.type_propagation import read_with_types
from ..tracing.jit.explain import Explanation
from .formatting import (
    attribute_texts,
    contents_text,
    counted,
    fused_operations,
    printable,
    shortened,
    tallied,
)
from .parts import DEFAULT_DEPTH, Names, Part, part_of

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
    part = part_of(read_with_types(model_of(model)), around, depth, scope)
    listing = _Listing(part)
    lines = [(heading(part.model), ""), *listing.graph(part.model.graph, INDENT)]
    for function in part.functions():
        lines += [(f"function {function.name}", ""), *listing.graph(function, INDENT)]
    if not part.is_whole:
        lines.append(
            (f"({len(part.nodes):,} of {counted(len(list(part.model.all_nodes())), 'node')} shown)", "")
        )
    # A file may have been written from an earlier state of the code, so only its line numbers are given.
    code = {} if isinstance(model, str | os.PathLike) else _code_of({source for _, source in lines})
    column = min(max((len(text) for text, source in lines if source), default=0), _LAST_COMMENT_COLUMN)
    commented = (f"{text:{column}}  # {at}{code.pop(at, '')}" if at else text for text, at in lines)
    return Explanation("\n".join(map(printable, commented)))


def summary(source: Source) -> str:
    """Return the head and the foot of the listing, with counts in place of the rest."""
    model = read_with_types(model_of(source))
    graph, weights = model.graph, [x for inner in model.all_graphs() for x in inner.initializers]
    elements = sum(math.prod(value.tensor.dims) for value in weights if value.tensor is not None)
    lines = [
        *(value_line("input", value) for value in graph.required_inputs),
        *(value_line("output", value) for value in graph.outputs),
        f"{counted(len(weights), 'initializer')} with {counted(elements, 'element')}",
        tallied(node.operator for node in model.all_nodes()),
    ]
    return "\n".join(map(printable, [heading(model), *(INDENT + line for line in lines if line)]))


def used_opsets(model: Model) -> dict[str, int]:
    """onnxruntime imports every domain that it knows."""
    used = {"", *(node.domain for node in model.all_nodes())}
    return {domain: version for domain, version in sorted(model.graph.opsets.items()) if domain in used}


def heading(model: Model) -> str:
    opsets = [f"{domain or 'opset'} {version}" for domain, version in used_opsets(model).items()]
    facts = ", ".join([counted(len(list(model.all_nodes())), "node"), *opsets])
    return f"graph {shortened(model.graph.name, _LONGEST_NAME)} ({facts})".replace("  ", " ")


def _name(value: Value | None) -> str:
    return "_" if value is None else shortened(value.name, _LONGEST_NAME)


def _typed(value: Value | None) -> str:
    return f"{_name(value)}: {value.type_text}" if value and value.type_text else _name(value)


def value_line(word: str, value: Value) -> str:
    line = f"{word} {_typed(value)}"
    if word != "initializer":
        return line
    if is_external(value.tensor):
        return f"{line} (external)"
    return f"{line} = {contents}" if (contents := contents_text(value.tensor)) else line


def node_line(node: Node, with_operations: bool = True) -> str:
    arguments = [*map(_name, node.inputs), *attribute_texts(node)]
    if node.computes and with_operations:
        arguments.append(f"computes=[{', '.join(fused_operations(node))}]")
    call = f"{'Fused' if node.computes else node.operator}({', '.join(arguments)})"
    return f"{', '.join(map(_typed, node.outputs))} = {call}" if node.outputs else call


class _Listing:
    def __init__(self, part: Part) -> None:
        self._part, self._read = part, part.values_read()

    def graph(self, graph: Graph, indent: str) -> Iterator[tuple[str, str]]:
        """Yield each line's text and source."""
        part = self._part
        for value in (*graph.required_inputs, *graph.initializers):
            if part.is_whole or value in self._read:
                yield indent + value_line(value.role, value), ""
        for node in part.nodes_of(graph):
            yield indent + node_line(node, with_operations=False), "" if node.computes else node.source
            for source, operations in node.computes.items():
                yield f"{indent}{INDENT}computes {', '.join(operations)}", source
            for name, body in node.bodies.items():
                yield f"{indent}{INDENT}{name}:", ""
                yield from self.graph(body, indent + 2 * INDENT)
        for value in graph.outputs:
            if part.is_whole or value.producer in part.nodes:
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
