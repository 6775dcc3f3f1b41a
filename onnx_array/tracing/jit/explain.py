"""`f.explain()`: what a jitted function has compiled, and why."""

from __future__ import annotations

import collections
import html
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...graph.graph import Graph
from ...graph.shape_env import Assumption
from ...graph.sizes import Symbol
from .cache import SignatureCache
from .compiled import Compilation, Compiled

if TYPE_CHECKING:
    import onnx


class Explanation(str):
    """Text that shows as it is at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        style = "white-space: pre-wrap; font-family: var(--jp-code-font-family, monospace)"
        return f'<pre style="{style}">{html.escape(self)}</pre>'


def explain(name: str, cache: SignatureCache, device: str) -> Explanation:
    lines, kept = [summary(name, cache, device)], {c.record.number: c for c in cache.members()}
    records = {record.number: record for record in (*cache.log, *(c.record for c in kept.values()))}
    for number, record in sorted(records.items()):
        compiled = kept.get(number)
        arguments = _arguments(record, compiled)
        lines += ["", f"{number}. {name}({arguments}){'' if compiled else ', dropped from the cache'}"]
        lines += [
            f"   {line}" for line in (f"why: {record.reason}", *(_details(compiled) if compiled else ()))
        ]
    return Explanation("\n".join(lines))


def summary(name: str, cache: SignatureCache, device: str) -> str:
    info = cache.info()
    counts = (info.currsize, "signature"), (info.misses, "compilation"), (info.hits, "cache hit")
    return f"{name} on {device}: " + ", ".join(f"{n} {noun}{'' if n == 1 else 's'}" for n, noun in counts)


def _arguments(record: Compilation, compiled: Compiled | None) -> str:
    texts = dict(record.arguments)
    if compiled is not None:
        for name, node in zip(compiled.names, compiled.trace.graph.parameters):
            texts[name] = f"{node.dtype}{list(node.shape)}" if node.shape else texts[name]
        for position, _ in compiled.signature.scalars:
            slot: Any = compiled.signature.slots[position]
            texts[record.number_names[position]] = "any int" if isinstance(slot, Symbol) else "any float"
    return ", ".join(f"{name}: {text}" for name, text in texts.items())


def _details(compiled: Compiled) -> Iterator[str]:
    from ...reading.protos import graphs_in

    known = compiled.trace.shape_env
    yield from (f"guard: {_assumption(g)}" for g in known.guards.items() if not g[0].is_about_overflow)
    if known.float_guards:
        yield f"guard: the answers to {len(known.float_guards)} question(s) about Python floats"
    state = compiled.trace.state
    if state.inputs:
        yield "read at each call: " + ", ".join(
            f"{x.params['name']}: {x.dtype}{list(x.shape)}" for x in state.inputs
        )
    yield from state.notes
    if state.written:
        yield "written after each run: " + ", ".join(state.written)
    yield from (f"checked when run: {_assumption(item)}" for item in compiled.trace.graph.assumptions)
    yield from (f"on the host: {site}" for site in dict.fromkeys(map(str, compiled.trace.state.host_calls)))
    model = compiled.executable.session.outline()
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    counts = collections.Counter(node.op_type for node in nodes)
    yield "nodes: " + ", ".join(f"{count} {op_type}" for op_type, count in counts.most_common())
    yield from _loops(compiled.trace.graph, nodes)
    for number, node in enumerate((node for node in nodes if node.op_type == "Fused"), 1):
        yield f"Fused {number}:"
        yield from (f"   {line}" for line in _contents(node))


def _loops(traced: Graph, nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    from ...compiler.native_loops import obstacle

    loops = (node for node in traced.nested_nodes() if node.op.is_loop)
    obstacles = {loop.source.brief(): obstacle(loop, before_forms=True) for loop in loops if loop.source}
    for node in nodes:
        if node.op_type in ("Loop", "Scan") and node.doc_string:
            why = obstacles.get(node.doc_string) or "fused code is switched off, or cannot run here"
            yield f"loop ({node.doc_string}): not native, as {why}"
        yield from (line.decode() for x in node.attribute if x.name == "loops" for line in x.strings)


def _assumption(assumption: Assumption) -> str:
    condition, failure = assumption
    return f"{condition} ({failure.location.brief()})" if failure.location else str(condition)


def _contents(node: onnx.NodeProto) -> list[str]:
    by_line: dict[str, list[str]] = {}
    for label in next(attribute.strings for attribute in node.attribute if attribute.name == "computes"):
        operation, _, line = label.decode().partition(" @ ")
        by_line.setdefault(line, []).append(operation)
    return [", ".join(operations) + (f" ({line})" if line else "") for line, operations in by_line.items()]
