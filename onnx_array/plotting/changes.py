"""Two matched graphs as one sequence of rows, in which a replacement follows what it replaces."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..reading.ir import Graph, Model, Node, Value
from ..reading.value_types import shape_of
from .matching import Matching, paired_ports
from .text_plot import INDENT, node_line, used_opsets, value_line

_FARTHEST_SEARCH = 200  # nodes of a rewritten stretch; beyond it a node is reported as changed


class Row(NamedTuple):
    """A line of each listing. One that is in a single graph has None on the other side."""

    old: str | None
    new: str | None
    reasons: str = ""
    """What changed, if the line is in both graphs."""
    nodes: tuple[Node | None, Node | None] = (None, None)

    @property
    def mark(self) -> str:
        return "+" if self.old is None else "-" if self.new is None else "~" if self.reasons else " "


def rows_of(old: Model, new: Model) -> list[Row]:
    rows, (before, after) = [], map(used_opsets, (old, new))
    for domain in sorted({*before, *after}):
        title = f"opset {domain}".strip()
        a, b = (f"{title} {side[domain]}" if domain in side else None for side in (before, after))
        if a != b:
            rows.append(Row(a, b, "version" if a and b else ""))
    walk = _Walk(Matching(old, new))
    rows += walk.graphs(old.graph, new.graph, "", by_name=True)
    for key in {**old.functions, **new.functions}:
        first, second = old.functions.get(key), new.functions.get(key)
        rows.append(_title(f"function {key}", first, second))
        rows += walk.graphs(first or Graph(""), second or Graph(""), INDENT)
    return rows


class _Walk:
    def __init__(self, matching: Matching) -> None:
        self._matching = matching

    def graphs(self, old: Graph, new: Graph, indent: str, by_name: bool = False) -> Iterator[Row]:
        def line(word: str, value: Value | None) -> str | None:
            return indent + value_line(word, value) if value else None

        for a, b, is_moved in _ports(old.required_inputs, new.required_inputs, by_name):
            reasons = _port_changes(a, b, by_name, is_moved) if a and b else []
            yield Row(line("input", a), line("input", b), ", ".join(reasons))
        partners, data = self._matching.values, self._matching.data
        for a in old.initializers:
            b = partners.get(a)
            yield Row(
                line("initializer", a), line("initializer", b), "data" if b and data[a] != data[b] else ""
            )
        yield from (Row(None, line("initializer", b)) for b in new.initializers if b not in partners)
        for first, second in self._in_order(old, new):
            yield from self._nodes(first, second, indent)
        for a, b, is_moved in _ports(old.outputs, new.outputs, by_name):
            reasons = _port_changes(a, b, by_name, is_moved) if a and b else []
            reasons += ["source"] if a and b and self._is_rewired(a, b) else []
            yield Row(line("output", a), line("output", b), ", ".join(reasons))

    def _in_order(self, old: Graph, new: Graph) -> Iterator[tuple[Node | None, Node | None]]:
        """Follow the old graph, with each node that only one has just before the first that needs it."""
        partners = self._matching.nodes
        places = {
            node: at for graph in (old, new) for at, node in enumerate(graph.nodes) if node not in partners
        }

        def due(nodes: Iterable[Node | None]) -> list[Node]:
            found, waiting = [], list(nodes)
            while waiting:
                if (node := waiting.pop()) and node in places:
                    found.append((places.pop(node), node))
                    waiting += _producers(node)
            return [node for _, node in sorted(found, key=lambda entry: entry[0])]

        for node in old.nodes:
            if node in partners:
                yield from ((removed, None) for removed in due(_producers(node)))
                yield from ((None, added) for added in due(_producers(partners[node])))
                yield node, partners[node]
        yield from ((removed, None) for removed in due(old.nodes))
        yield from ((None, added) for added in due(new.nodes))

    def _nodes(self, a: Node | None, b: Node | None, indent: str) -> Iterator[Row]:
        reasons = ", ".join(self._node_changes(a, b)) if a and b else ""
        old, new = (indent + node_line(node) if node else None for node in (a, b))
        yield Row(old, new, reasons, (a, b))
        before, after = (node.bodies if node else {} for node in (a, b))
        for name in {**before, **after}:
            first, second = before.get(name), after.get(name)
            yield _title(f"{indent}{INDENT}{name}:", first, second)
            yield from self.graphs(first or Graph(""), second or Graph(""), indent + 2 * INDENT)

    def _node_changes(self, a: Node, b: Node) -> Iterator[str]:
        before, after = self._matching.attributes[a], self._matching.attributes[b]
        yield from (name for name in {**before, **after} if before.get(name) != after.get(name))
        old, new = _trimmed(a.inputs), _trimmed(b.inputs)
        if len(old) != len(new) or any(map(self._is_rewired, old, new)):
            yield "operands"
        if [y is None for y in _trimmed(a.outputs)] != [y is None for y in _trimmed(b.outputs)]:
            yield "results"
        # A shape follows from the operands, whose change is reported where it is made.
        if any(map(_dtypes_differ, a.results, b.results)):
            yield "dtype"

    def _is_rewired(self, old: Value | None, new: Value | None) -> bool:
        """Whether a place reads something else now, in a way that no other row accounts for."""
        matching = self._matching
        if old is None or new is None:
            return old is not new
        if matching.values.get(old) is new or matching.identity(old) == matching.identity(new):
            return False
        for unmatched, other in ((old, new), (new, old)):
            if self._is_unmatched(unmatched) and not unmatched.is_constant:
                return not (
                    self._is_unmatched(other) or other.is_constant or self._comes_from(unmatched, other)
                )
        return True

    def _is_unmatched(self, value: Value) -> bool:
        return value.producer is not None and value.producer not in self._matching.nodes

    def _comes_from(self, value: Value, origin: Value) -> bool:
        """Whether nodes that only one graph has compute `value` from the partner of `origin`."""
        wanted, seen, waiting = self._matching.values.get(origin), {value}, [value]
        while waiting and len(seen) < _FARTHEST_SEARCH:
            producer = waiting.pop().producer
            assert producer is not None
            if wanted in producer.operands:
                return True
            waiting += (fresh := [x for x in producer.operands if x not in seen and self._is_unmatched(x)])
            seen.update(fresh)
        return False


def _title(text: str, old: Graph | None, new: Graph | None) -> Row:
    return Row(text if old else None, text if new else None)


def _producers(node: Node) -> list[Node | None]:
    return [value.producer for inner in node.all_nodes() for value in inner.operands]


def _trimmed(values: list[Value | None]) -> list[Value | None]:
    """Optional values at the end may be left out, or be given with no name."""
    return values[: max((at + 1 for at, value in enumerate(values) if value), default=0)]


def _ports(
    old: list[Value], new: list[Value], by_name: bool
) -> Iterator[tuple[Value | None, Value | None, bool]]:
    """Yield the inputs or outputs in pairs, and whether a pair has another place among the pairs."""
    pairs = dict(paired_ports(old, new, by_name))
    unmoved = dict(zip(pairs, sorted(pairs.values())))
    for at, value in enumerate(old):
        yield value, new[pairs[at]] if at in pairs else None, pairs.get(at) != unmoved.get(at)
    taken = set(pairs.values())
    yield from ((None, value, False) for at, value in enumerate(new) if at not in taken)


def _port_changes(old: Value, new: Value, is_public: bool, is_moved: bool) -> list[str]:
    """Names and types matter only where callers see them."""
    changes = {"name": old.name != new.name, "type": _types_differ(old, new), "position": is_moved}
    return [what for what, differs in changes.items() if differs and is_public]


def _dtypes_differ(old: Value, new: Value) -> bool:
    dtypes = {value.type_text.partition("[")[0] for value in (old, new)}
    return len(dtypes - {"", "?"}) == 2


def _types_differ(old: Value, new: Value) -> bool:
    """What cannot be inferred for a result in one of the graphs is no difference."""
    if old.role == "input":
        return old.type_text != new.type_text
    before, after = shape_of(old.type), shape_of(new.type)
    if before is None or after is None:
        return _dtypes_differ(old, new)
    sizes_differ = any(a != b and None not in (a, b) for a, b in zip(before, after))
    return sizes_differ or len(before) != len(after) or _dtypes_differ(old, new)
