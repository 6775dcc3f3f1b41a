"""Which of the user's lines a model's nodes come from."""

from __future__ import annotations

import itertools
import linecache
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import onnx
import onnx.inliner

from ..errors import Location
from ..lowering.naming import Namer
from ..reading.protos import graphs_in

_OURS = re.compile(r"([^\n]+:|Cell In\[\d+\], line )(\d+)")
_BUILT_IN = ("com.microsoft", "ai.onnx")  # domains in which a kernel may take the place of a function
_CHECK = re.compile(r"\[check \d+\]$")
_STACKS = (
    (re.compile(r'File "(?:[^"]*[/\\])?([^"/\\]+)", line (\d+)'), -1),  # a traceback
    (re.compile(r"([^\s/\\]+\.py)\((\d+)\): "), 0),  # TorchScript's, which starts with the innermost frame
)


def source_of(node: onnx.NodeProto) -> str:
    """Return the line that the node says it comes from, in our way or in PyTorch's."""
    for text in (node.doc_string, *(x.value for x in node.metadata_props if x.key.endswith("stack_trace"))):
        for pattern, innermost in _STACKS:
            if frames := pattern.findall(text):
                return ":".join(frames[innermost])
    return node.doc_string if _OURS.fullmatch(node.doc_string) else ""


class Origin(NamedTuple):
    source: str = ""
    code: str = ""
    computes: str = ""


class Provenance:
    """Gives each of the model's nodes a name of its own, as the profiler knows them by nothing else."""

    def __init__(self, model: onnx.ModelProto, locations: Iterable[Location]) -> None:
        self._locations = {location.brief(): location for location in locations}
        # onnxruntime would inline the functions too, but under names that lead back to nothing.
        inlines = bool(model.functions) and not any(x.domain.startswith(_BUILT_IN) for x in model.functions)
        model = onnx.inliner.inline_local_functions(model, convert_version=True) if inlines else model
        nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
        for node in (node for node in nodes if _CHECK.search(node.name)):
            node.name = ""  # named after the error that it may raise, which would read as if it had
        uses = Counter(node.name for node in nodes)
        unclear = [node for node in nodes if not node.name or uses[node.name] > 1]
        namer = Namer(name for name, count in uses.items() if count == 1)
        for node in unclear:
            node.name = namer(node.name or next(filter(None, node.output), node.op_type))
        self.renamed = model if unclear or inlines else None
        self._origins = {node.name: self._origin(node) for node in nodes}

    def origin(self, node: str) -> Origin:
        """An optimiser names a node that it made after the one it replaced, as in "name/GemmFusion/"."""
        while node not in self._origins and "/" in node:
            node = node.rpartition("/")[0]
        return self._origins.get(node, Origin())

    def _origin(self, node: onnx.NodeProto) -> Origin:
        listed = (a.strings for a in node.attribute if a.name == "computes" and node.op_type == "Fused")
        work = [text.decode().partition(" @ ") for text in next(listed, ())]
        sources = {source for _, _, source in work if _OURS.fullmatch(source)} or {source_of(node)} - {""}
        lines = sorted((match[1], int(match[2])) for match in map(_OURS.fullmatch, sources) if match)
        known = (self._locations.get(f"{file}{line}") for file, line in lines)
        code = "\n".join(filter(None, (x and linecache.getline(x.file, x.line).strip() for x in known)))
        return Origin(_as_ranges(lines), code, ", ".join(dict.fromkeys(name for name, _, _ in work)))


def _as_ranges(lines: list[tuple[str, int]]) -> str:
    """Write sorted lines as "a.py:3-5,9; b.py:2"."""
    parts = []
    for file, group in itertools.groupby(lines, lambda pair: pair[0]):
        numbers = [line for _, line in group]
        runs = [list(run) for _, run in itertools.groupby(enumerate(numbers), lambda x: x[1] - x[0])]
        spans = (f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs)
        parts.append((file.replace(", line ", ", lines ") if len(numbers) > 1 else file) + ",".join(spans))
    return "; ".join(parts)
