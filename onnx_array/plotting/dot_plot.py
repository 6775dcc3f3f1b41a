"""An ONNX model in Graphviz's dot language."""

from __future__ import annotations

import itertools
import textwrap
from collections import Counter, defaultdict

import numpy as np
import onnx

from ..lowering.checks import END_OF_AXIS, message_in, without_number
from ..ort.sources import Source, model_of
from ..reading.ir import Graph, Node, Value
from ..reading.tensors import small_array
from ..reading.type_propagation import read_with_types
from .checks import checks_among
from .dot_style import BOXES, CLUSTER, PREAMBLE, kind_of, plain_label, rich_label
from .formatting import MOST_ELEMENTS, attribute_texts, contents_text, counted, printable, shortened
from .long_edges import long_edges
from .parts import DEFAULT_DEPTH, Names, Part, part_of

__all__ = ["to_dot"]

_MOST_LINES = 12
_BOX_WIDTH = 36
_LONG_BOX_WIDTH = 48
_EDGE_WIDTH = 28
_ORDER_MATTERS = frozenset(
    "Concat Div Greater GreaterOrEqual Less LessOrEqual MatMul Mod Pow Sub Where".split()
)
"""Those whose operands cannot be told apart by their types."""
_ARITHMETIC = _ORDER_MATTERS - {"Concat", "MatMul"} | {"Add", "Equal", "Max", "Min", "Mul", "Sum"}
_ARRIVING = "\N{MIDDLE DOT}"  # stands for an operand that comes along an edge


def to_dot(
    model: Source, *, around: Names | None = None, depth: int = DEFAULT_DEPTH, scope: str | None = None
) -> str:
    """Return a model as dot: operators and their attributes on nodes, dtypes and shapes on edges.

    model
        A ModelProto, a path, a jitted function or a loaded model.
    around, depth
        Show only a node, value, operator or "file.py:line", or a list of those, and `depth` nodes each way.
    scope
        Show only the nodes with this path in their names, such as "/encoder/layer.0", or a local function.
    """
    return Drawing(part_of(read_with_types(model_of(model)), around, depth, scope)).dot()


class Drawing:
    """Boxes are numbered, so a model's own text appears only inside labels."""

    def __init__(self, part: Part, caption: str = "", for_people: bool = False) -> None:
        """`for_people` sets titles in bold, wraps labels, and saves boxes and long edges."""
        self._part, self._for_people = part, for_people
        self._lines = [PREAMBLE]
        self._edges: list[str] = []
        self._numbers = itertools.count()
        self._boxes: dict[Node | Value, str] = {}
        self._entries: dict[Graph, tuple[str, str]] = {}
        self._drawn: list[Node] = []
        self._links: list[tuple[Value, str, str]] = []
        alone = [node for node in part.nodes if node not in part.groups]
        self._checks = checks_among(part.model, set(alone)) if for_people else {}
        self._read = {x for node in alone if node not in self._checks for x in node.operands}
        self._handed_on = {y for graph in part.model.all_graphs() for y in graph.outputs}
        self._cut = (
            {edge for edge in long_edges(part) if edge[1] not in self._checks} if for_people else set()
        )
        self._read_anywhere = part.values_read()
        if caption:
            self._lines.append(f"label={plain_label(caption.splitlines())}; labelloc=t;")

    def dot(self) -> str:
        self._graph(self._part.model.graph)
        for function in self._part.functions():
            self._cluster(function, f"function {function.name}")
        for link in self._links:
            self._link(*link)
        for node in self._drawn:
            callee = self._part.model.functions.get(node.operator) if node.function else None
            if callee in self._entries and callee:
                cluster, entry = self._entries[callee]
                self._edges.append(f"{self._boxes[node]} -> {entry} [style=dotted, lhead={cluster}];")
        self._exits()
        edges = dict.fromkeys(self._edges) if self._part.groups or self._checks else self._edges
        # Edges come last: one inside a cluster would pull the node at its other end in.
        return "\n".join([*self._lines, *edges, "}"]) + "\n"

    def _box(self, style: str, title: str, *details: str) -> str:
        box, lines = f"n{next(self._numbers)}", [title or '""', *filter(None, details)]
        label = rich_label(lines) if self._for_people and style != "elsewhere" else plain_label(lines)
        self._lines.append(f"{box} [{BOXES[style]}, label={label}];")
        return box

    def _value_box(self, style: str, value: Value) -> str:
        is_on_an_edge = self._for_people and (style == "output" or value in self._read_anywhere)
        return self._box(
            style,
            self._brief(value.name),
            "" if is_on_an_edge else value.type_text,
            contents_text(value.tensor),
        )

    def _brief(self, name: str) -> str:
        return shortened(name, _BOX_WIDTH) if self._for_people else name

    def _graph(self, graph: Graph) -> list[str]:
        """Draw `graph`, and return the boxes of its outputs."""
        part, outputs = self._part, set(graph.outputs)
        for value in graph.required_inputs:
            if part.is_whole or value in self._read_anywhere:
                self._boxes[value] = self._value_box("input", value)
        for value in graph.initializers:
            is_unused = part.is_whole and not part.groups and value not in self._read_anywhere
            if (value in self._read and not self._is_repeated(value)) or is_unused or value in outputs:
                self._boxes[value] = self._value_box("initializer", value)
        groups: dict[str, list[Node]] = defaultdict(list)
        checks: dict[Node, list[Node]] = defaultdict(list)
        for node in part.nodes_of(graph):
            if node in part.groups:
                groups[part.groups[node][1]].append(node)
            elif node in self._checks:
                checks[self._checks[node]].append(node)
            elif not (node.op_type == "Constant" and all(map(self._stands_inside, node.results))):
                self._node(node)
        for check, nodes in checks.items():
            self._check(check, nodes)
        for name, nodes in groups.items():
            self._group(name, nodes)
        shown = [y for y in graph.outputs if part.is_whole or y.producer in part.nodes]
        boxes = [self._value_box("output", value) for value in shown]
        self._links += [(value, box, "") for value, box in zip(shown, boxes)]
        return boxes

    def _is_repeated(self, value: Value) -> bool:
        return self._for_people and value.role == "initializer" and bool(contents_text(value.tensor))

    def _stands_inside(self, value: Value) -> bool:
        """Whether a constant is written in the boxes of its readers: a scalar, or a few sizes or axes."""
        if not self._for_people or value in self._handed_on or value not in self._read_anywhere:
            return False
        array = small_array(value.tensor, MOST_ELEMENTS)
        return array is not None and (array.size <= 1 or array.dtype == np.int64)

    def _check(self, check: Node, nodes: list[Node]) -> None:
        error, _, message = message_in(check.name).partition(": ")
        box = self._box("check", f"check, or {error}", *textwrap.wrap(printable(message), _BOX_WIDTH))
        self._boxes.update(dict.fromkeys(nodes, box))
        read = dict.fromkeys(x for node in nodes for x in node.operands if not x.is_constant)
        self._links += [(value, box, "") for value in read if value.producer not in nodes]

    def _node(self, node: Node) -> None:
        box = self._boxes[node] = self._box(kind_of(node), *self._node_lines(node))
        self._drawn.append(node)
        for position, value in enumerate(node.operands, 1):
            if self._stands_inside(value):
                continue
            is_unclear = (
                node.operator in _ORDER_MATTERS and sum(not self._stands_inside(x) for x in node.operands) > 1
            )
            place = f"({position}) " if self._for_people and is_unclear else ""
            if self._is_repeated(value):
                copy = self._box("initializer", contents_text(value.tensor), self._brief(value.name))
                self._edge(copy, box, place + value.type_text)
            elif (value, node) in self._cut:
                self._edge(self._box("elsewhere", self._brief(value.name)), box, place + value.type_text)
            else:
                self._links.append((value, box, place))
        for name, body in node.bodies.items():
            if not self._part.opens_bodies:
                read = dict.fromkeys(x for inner in body.all_nodes() for x in inner.operands)
                self._links += [(x, box, "") for x in read if x.producer in self._boxes or x in self._boxes]
            elif self._part.is_whole or self._part.nodes_of(body):
                self._edges += [f"{result} -> {box} [style=dashed];" for result in self._cluster(body, name)]

    def _node_lines(self, node: Node) -> list[str]:
        title, details = self._with_constants(node)
        details += attribute_texts(node)
        details = _packed(details) if self._for_people else details
        for source, operations in node.computes.items():
            details += textwrap.wrap(
                f"{', '.join(operations)} @ {source}".removesuffix(" @ "), _LONG_BOX_WIDTH
            )
        if not self._part.opens_bodies:
            details += [
                f"{k}: {counted(len(list(body.all_nodes())), 'node')}" for k, body in node.bodies.items()
            ]
        if len(details) > _MOST_LINES:
            details[_MOST_LINES - 1 :] = [f"... {len(details) - _MOST_LINES + 1} more lines"]
        if node.computes:
            return ["Fused", *details]
        if not self._for_people:
            return [title, *details, node.name, node.source]
        name = self._brief(without_number(node.name))
        origin = f"{name}  {node.source}".strip()
        return [title, *details, *([origin] if len(origin) <= _LONG_BOX_WIDTH else [name, node.source])]

    def _with_constants(self, node: Node) -> tuple[str, list[str]]:
        """Return the title, and a line for each constant that stands inside, unless the title can hold it."""
        texts = [contents_text(x.tensor) if x and self._stands_inside(x) else "" for x in node.inputs]
        if node.operator in _ARITHMETIC and any(texts):
            return f"{node.operator}({', '.join(text or _ARRIVING for text in texts)})", []
        texts = [text.replace(str(END_OF_AXIS), "end") for text in texts]
        return node.operator, [f"{_input_name(node, at)}={text}" for at, text in enumerate(texts) if text]

    def _group(self, name: str, nodes: list[Node]) -> None:
        by_interest = sorted(nodes, key=lambda node: (kind_of(node) == "layout", kind_of(node) == "operator"))
        operators = Counter(node.operator.rpartition(".")[2] for node in by_interest)
        listed = ", ".join(f"{count} {operator}" for operator, count in list(operators.items())[:4])
        box = self._box("group", name, counted(len(nodes), "node"), listed + ", ..." * (len(operators) > 4))
        self._boxes.update(dict.fromkeys(nodes, box))
        self._drawn += nodes
        for value in dict.fromkeys(x for node in nodes for x in node.operands):
            if not value.is_constant and (value.producer is None or self._boxes.get(value.producer) != box):
                self._links.append((value, box, ""))

    def _cluster(self, graph: Graph, title: str) -> list[str]:
        number = next(self._numbers)
        self._lines.append(f"subgraph cluster_{number} {{ label={plain_label([title])}; {CLUSTER}")
        start = len(self._lines)
        outputs = self._graph(graph)
        if len(self._lines) > start:
            self._entries[graph] = f"cluster_{number}", self._lines[start].partition(" ")[0]
        self._lines.append("}")
        return outputs

    def _link(self, value: Value, target: str, place: str = "") -> None:
        source = self._boxes.get(value.producer or value) or self._boxes.get(value)
        if source is None:
            style = "elsewhere" if value.role == "result" else value.role
            source = self._boxes[value] = self._box(style, self._brief(value.name))
        has_siblings = value.producer in self._boxes and value.producer and len(value.producer.outputs) > 1
        self._edge(source, target, self._brief(value.name) if has_siblings else "", place + value.type_text)

    def _edge(self, source: str, target: str, *lines: str) -> None:
        shown = [line for line in lines if line]
        if self._for_people:
            shown = [f" {piece}" for line in shown for piece in textwrap.wrap(line, _EDGE_WIDTH, max_lines=4)]
        edge = f"{source} -> {target} [label={plain_label(shown)}];"
        self._edges.append(edge)

    def _exits(self) -> None:
        """Name the results that the rest of the graph reads, and those whose edges are cut."""
        if self._part.is_whole and not self._cut:
            return
        uses = ((value, node) for node in self._part.model.all_nodes() for value in node.operands)
        unseen = (
            x for x, node in uses if (x, node) in self._cut or not (node in self._part.nodes or x.is_constant)
        )
        for value in dict.fromkeys(unseen):
            if value.producer and value.producer in self._boxes:
                self._link(value, self._box("elsewhere", self._brief(value.name)))


def _packed(texts: list[str]) -> list[str]:
    """Put short texts side by side, as each line makes a picture taller."""
    lines: list[str] = []
    for text in texts:
        if lines and len(lines[-1]) + len(text) < _BOX_WIDTH:
            lines[-1] += f"  {text}"
        else:
            lines.append(text)
    return lines


def _input_name(node: Node, position: int) -> str:
    """Return what the standard calls this input of the operator, or else its number."""
    inputs = (
        onnx.defs.get_schema(node.op_type).inputs if not node.domain and onnx.defs.has(node.op_type) else []
    )
    is_named = (
        position < len(inputs)
        and inputs[position].option != onnx.defs.OpSchema.FormalParameterOption.Variadic
    )
    return inputs[position].name if is_named else f"({position + 1})"
