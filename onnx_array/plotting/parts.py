"""Picking the part of a graph to show, and collapsing what is still too large."""

from __future__ import annotations

import dataclasses
import difflib
import itertools
import numbers
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import located
from ..reading.ir import Graph, Model, Node, Value
from .formatting import counted, printable

DEFAULT_DEPTH = 2

_BOXES_IN_AN_OVERVIEW = 30
_EDGES_PER_BOX = 5
_MOST_LEVELS = 12
_NAMES_SEARCHED = 2000  # for a suggestion, which is slow

Names = str | Iterable[str]


@dataclasses.dataclass(frozen=True)
class Part:
    model: Model
    nodes: frozenset[Node]
    is_whole: bool
    groups: dict[Node, tuple[Graph, str]] = dataclasses.field(default_factory=dict)
    """Nodes with the same entry share a box."""
    opens_bodies: bool = True

    def functions(self) -> Iterator[Graph]:
        for function in self.model.functions.values() if self.opens_bodies else ():
            if self.is_whole or not self.nodes.isdisjoint(function.nodes):
                yield function

    def nodes_of(self, graph: Graph) -> list[Node]:
        return [node for node in graph.nodes if node in self.nodes]

    def values_read(self) -> set[Value]:
        """Return what the part's nodes read, and what its bodies return."""
        values = {value for node in self.nodes for value in node.operands}
        values.update(y for node in self.nodes for body in node.bodies.values() for y in body.outputs)
        return values


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise located(TypeError(f"{name} must be an int, not {type(value).__name__}"))
    if int(value) < least:
        raise located(ValueError(f"{name} must be at least {least}, not {value}"))
    return int(value)


def part_of(model: Model, around: Names | None, depth: int, scope: str | None) -> Part:
    depth = whole_number("depth", depth, 0)
    nodes = list(model.all_nodes())
    if around is None and scope is None:
        return Part(model, frozenset(nodes), is_whole=True)
    candidates = nodes if scope is None else _in_scope(model, nodes, scope)
    chosen = set(candidates) if around is None else _near(candidates, around, depth)
    chosen.update([inner for node in chosen for inner in node.all_nodes()])
    chosen.update([x.producer for node in chosen for x in node.operands if x.producer and x.is_constant])
    for node in reversed(nodes):  # a body is shown with its owner
        if any(not chosen.isdisjoint(body.nodes) for body in node.bodies.values()):
            chosen.add(node)
    return Part(model, frozenset(chosen), is_whole=False)


def _in_scope(model: Model, nodes: list[Node], scope: str) -> list[Node]:
    if not isinstance(scope, str):
        raise located(TypeError(f"scope must be a str, not {type(scope).__name__}"))
    path = f"/{scope.strip('/')}/"
    found = [node for node in nodes if path in f"/{node.name}/" or path == "//" or _is_line(node, scope)]
    for key, function in model.functions.items():
        found += function.all_nodes() if f".{key}".endswith(f".{scope}") else ()
    if not found:
        known = {*(node.name.rpartition("/")[0] for node in nodes), *model.functions}
        raise located(ValueError(f"no node is in the scope {scope!r}{_suggestion(scope, known)}"))
    return found


def _is_line(node: Node, name: str) -> bool:
    return bool(name) and (name == node.source or name in node.computes)


def _near(nodes: list[Node], around: Names, depth: int) -> set[Node]:
    names = [around] if isinstance(around, str) or not isinstance(around, Iterable) else list(around)
    if not names or not all(isinstance(name, str) for name in names):
        raise located(TypeError(f"around must be a name or a list of names, not {around!r}"))
    before: dict[Node, list[Node]] = {node: [] for node in nodes}
    after: dict[Node, list[Node]] = {node: [] for node in nodes}
    by_name: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        given = (value.name for value in node.operands if value.producer is None)
        for name in (node.name, node.operator, node.op_type, *given, *(y.name for y in node.results)):
            by_name[name].append(node)
        for value in node.operands:
            if value.producer and value.producer in after:
                before[node].append(value.producer)
                after[value.producer].append(node)
    found: set[Node] = set()
    for name in names:
        matches = by_name.get(name) or [node for node in nodes if _is_line(node, name)]
        if not matches:
            hint = _suggestion(name, by_name)
            raise located(ValueError(f"no node, value, operator or source line is called {name!r}{hint}"))
        found.update(matches)
    return _reached(found, before, depth) | _reached(found, after, depth)


def _reached(start: set[Node], following: dict[Node, list[Node]], depth: int) -> set[Node]:
    found, frontier = set(start), start
    for _ in range(min(depth, len(following))):
        frontier = {other for node in frontier for other in following[node]} - found
        found |= frontier
    return found


def _suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(entry for entry in known if entry and isinstance(entry, str))
    close = [entry for entry in names if name.lower() in entry.lower()]
    close = close or difflib.get_close_matches(name, names[:_NAMES_SEARCHED], 1)
    return f"; did you mean {min(close, key=len)!r}?" if close else ""


def fitted(part: Part, most_boxes: int) -> Part:
    """Return `part`, collapsed if that is what it takes to draw it in `most_boxes`."""
    if _fits(part, most_boxes):
        return part
    paths = {node: _path(node) for node in part.nodes}
    levels = range(min(max(map(len, paths.values()), default=0), _MOST_LEVELS), 0, -1)
    collapsed = [dataclasses.replace(part, groups=_groups(part, paths, level)) for level in levels]
    closed = [dataclasses.replace(option, opens_bodies=False) for option in (part, *collapsed)]
    for limit, options in itertools.product(
        (min(_BOXES_IN_AN_OVERVIEW, most_boxes), most_boxes), (collapsed, closed)
    ):
        for option in options:
            # One box for all would say nothing, unless it is the model's only node.
            if _fits(option, limit) and (len(set(_boxes(option).values())) > 1 or not option.groups):
                return option
    middle = [y for node in part.model.all_nodes() if node in part.nodes for y in node.results]
    example = printable(middle[len(middle) // 2].name) if middle else "name"
    edges = sum(len(node.inputs) for node in part.nodes)
    raise located(
        ValueError(
            f"a picture of {counted(len(part.nodes), 'node')} and {counted(edges, 'edge')} is too large to "
            f"read; pick a part, as with around={example!r} or scope=..., or raise max_nodes={most_boxes}"
        )
    )


def _path(node: Node) -> list[str]:
    """Return the nested groups of a node: the modules in its name, as exporters write them, or its line."""
    if "/" in node.name.lstrip("/") and not node.source:
        first, *others = node.name.lstrip("/").split("/")[:-1]
        return [node.name[: node.name.index(first) + len(first)], *others]
    return [node.source] if node.source else []


def _groups(part: Part, paths: dict[Node, list[str]], level: int) -> dict[Node, tuple[Graph, str]]:
    members: dict[tuple[Graph, str], list[Node]] = defaultdict(list)
    for graph in part.model.all_graphs():
        nodes = part.nodes_of(graph)
        # A constant belongs with the node that reads it, whatever it is called.
        consumers = {x.producer: node for node in nodes for x in node.operands if x.is_constant}
        for node in nodes:
            path = paths[consumers.get(node, node)]
            if path and not node.bodies:
                members[graph, "/".join(path[:level])].append(node)
    return {node: key for key, nodes in members.items() if len(nodes) > 1 for node in nodes}


def _boxes(part: Part) -> dict[Node, object]:
    nodes = part.nodes if part.opens_bodies else part.nodes_of(part.model.graph)
    return {node: part.groups.get(node, node) for node in nodes}


def _fits(part: Part, most_boxes: int) -> bool:
    boxes = _boxes(part)
    if len(set(boxes.values())) > most_boxes:
        return False
    edges = {
        (boxes.get(x.producer, x) if x.producer else x, box)
        for node, box in boxes.items()
        for x in node.operands
        if node not in part.groups or not x.is_constant
    }
    graph = part.model.graph
    ends = len(graph.required_inputs) + len(graph.outputs) if part.is_whole else 0
    unread = len(set(graph.initializers) - part.values_read()) if part.is_whole and not part.groups else 0
    return len(edges) + ends + unread <= _EDGES_PER_BOX * max(most_boxes, _BOXES_IN_AN_OVERVIEW)
