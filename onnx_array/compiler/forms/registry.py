"""The pass that replaces nodes by `native` ones, and its tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from ...codegen.native.node import native
from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph, bodies_of, rebuild_with_bodies
from ...graph.node import Node
from ...graph.passes.routines import inline_routines
from ...graph.rules import RuleTable
from ...graph.sizes import Shape
from .copies import copied


class Context(NamedTuple):
    has_all_cores: bool
    """Whether the call may use every core, as BLAS would."""
    is_body: bool = False
    is_in_loop: bool = False


FORMS: RuleTable[Callable[..., Node | None]] = RuleTable("native forms")
"""`form(node, context)` returns what computes the node, or None to leave it as it is."""
ROUTINE_FORMS: dict[str, Callable[..., Sequence[Node]]] = {}
"""By `Routine.kernel`, `form(node, **options)` returns the results. Complex values are packed as pairs."""

_FEWEST_FOR_PYTHON = 1 << 15  # elements; with so many, the cost of calling Python is negligible
_LARGEST_SELECTED_SHARE = 1 / 128


def routine_form(kernel: str) -> Callable[[Callable[..., Sequence[Node]]], Callable[..., Sequence[Node]]]:
    return lambda form: ROUTINE_FORMS.setdefault(kernel, form)


def without_needless_routines(graph: Graph, has_forms: bool) -> Graph:
    """Inline each optional routine that no kernel takes, unless it is large enough to call Python for."""
    worth_calling = {_identity(node) for node in _worth_calling(graph)} if has_forms else set()

    def is_needless(node: Node) -> bool:
        routine = node.params["algorithm"]
        if has_forms and routine.kernel:
            return False
        return routine.is_optional and _identity(node) not in worth_calling

    return inline_routines(graph, is_needless)


def _identity(node: Node) -> Hashable:
    """Return a key for a routine that stays the same when a pass rebuilds its node."""
    return node.params["algorithm"], node.params["options"], node.types


def _worth_calling(graph: Graph) -> Iterator[Node]:
    """Yield the routines outside loops that have large operands, and are read by more than a short slice."""
    outputs = set(graph.outputs)
    for node in graph.nodes:
        if not node.op.is_loop:
            yield from (routine for body in bodies_of(node).values() for routine in _worth_calling(body))
        is_sliver = node.op is p.slice_ and _is_sliver(node)
        for x in (*(() if is_sliver else node.inputs), *([node] if node in outputs else ())):
            if (
                x.op is p.pick
                and x.inputs[0].op is p.routine
                and sizes.estimate(x.size) >= _FEWEST_FOR_PYTHON
            ):
                yield x.inputs[0]


def _is_sliver(node: Node) -> bool:
    """Whether a slice lies so close to one end of an axis that `shorten_sorts` computes it faster."""
    for start, step, count, length in zip(
        node.params["starts"], node.params["steps"], node.shape, node.inputs[0].shape
    ):
        low, high = sorted(map(sizes.estimate, (start, start + step * (count - 1))))
        if min(high + 1, sizes.estimate(length) - low) <= _LARGEST_SELECTED_SHARE * sizes.estimate(length):
            return True
    return False


def with_native_forms(graph: Graph, context: Context) -> Graph:
    """The graph must have no complex values and no float16 arithmetic."""

    def replace(node: Node, inputs: list[Node]) -> Node | list[Node]:
        inside = context._replace(is_body=True, is_in_loop=context.is_in_loop or node.op.is_loop)
        node = rebuild_with_bodies(node, inputs, lambda body: with_native_forms(body, inside))
        if node.op is p.routine and (kernel := node.params["algorithm"].kernel):
            values = ROUTINE_FORMS[kernel](node, **dict(node.params["options"]))
            return [p.reshape(y, shape) for y, (_, shape) in zip(values, node.types, strict=True)]
        form = FORMS.find(node.op)
        replacement = form(node, context) if form else None
        return node if replacement is None else replacement

    if any(node.op is p.routine or FORMS.find(node.op) for node in graph.nested_nodes()):
        graph = graph.rewritten(replace)
    if not context.is_body:
        graph = dataclasses.replace(graph, outputs=tuple(copied(y, graph) for y in graph.outputs))
    return _without_reshapes(graph)


def _without_reshapes(graph: Graph) -> Graph:
    """Let `native` nodes give their results the shapes in which they are read, above all as outputs."""
    shapes: dict[Node, list[Shape]] = {}
    for y in (*graph.nodes, *graph.outputs):
        if (
            y.op is p.reshape
            and (x := y.inputs[0]).op is p.pick
            and x.inputs[0].op is native
            and x.size == y.size
        ):
            (results,) = x.inputs
            shapes.setdefault(results, [shape for _, shape in results.types])[x.params["index"]] = y.shape

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node in shapes:
            return node.rebuild(inputs, shapes=tuple(shapes[node]))
        is_changed = node.op is p.pick and node.inputs[0] in shapes
        return p.reshape(node.rebuild(inputs), node.shape) if is_changed else node.rebuild(inputs)

    return graph.rewritten(replace) if shapes else graph
