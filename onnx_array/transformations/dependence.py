"""Along which edges of a graph derivatives flow."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import Node, TupleNode, walk
from ..graph.primitives.derivatives import custom_derivative, differentiated_as
from .arrays import is_inexact

_STEPWISE = (p.floor, p.ceil, p.trunc, p.rint, p.floor_divide)
_behind: weakref.WeakKeyDictionary[Graph, list[frozenset[int]]] = weakref.WeakKeyDictionary()


def sources(node: Node) -> Sequence[Node]:
    """Return the operands by which `node` has a derivative. A result of a tuple reads the tuple's own."""
    if not is_inexact(node) or node.op in _STEPWISE or (node.op is p.sign and node.dtype.kind == "f"):
        return ()
    operands = node.inputs[1:] if node.op is differentiated_as else node.inputs
    if operands and isinstance(results := operands[0], TupleNode):
        operands = tuple(results.inputs[at] for at in sorted(operands_behind(results, node.params["index"])))
    return [x for x in operands if is_inexact(x)]


def operands_behind(results: Node, index: int) -> frozenset[int]:
    """Return the positions of the operands by which one result of a tuple may have a derivative."""
    if results.op is p.branch:
        arms = (_parameters_behind(results.params[arm])[index] for arm in ("body", "otherwise"))
        return frozenset(at + 1 for behind in arms for at in behind)
    if results.op.is_loop:
        return _behind_in_loop(results, index)
    if results.op is custom_derivative:
        return frozenset([index, *range(results.params["count"], len(results.inputs))])
    return frozenset(range(len(results.inputs)))


def _behind_in_loop(loop: Node, index: int) -> frozenset[int]:
    body, carried = loop.params["body"], loop.params["carried"]
    first_state = 1 if loop.op is p.scan else 0  # among the parameters
    shift = len(loop.inputs) - len(body.parameters)
    behind = _parameters_behind(body)

    def feeding(at: int) -> Iterable[int]:
        return behind[at - first_state] if 0 <= at - first_state < carried else ()

    roots = [index + first_state] if index < carried else behind[index]
    return frozenset(at + shift for at in walk(roots, feeding))


def _parameters_behind(body: Graph) -> list[frozenset[int]]:
    if body not in _behind:
        found = {x: frozenset([at]) for at, x in enumerate(body.parameters) if is_inexact(x)}
        for node in walk(body.outputs, sources):
            if node not in found:
                found[node] = frozenset().union(*(found[x] for x in sources(node)))
        _behind[body] = [found[y] for y in body.outputs]
    return _behind[body]


def active_nodes(outputs: Iterable[Node], variables: Collection[Node]) -> list[Node]:
    """Return the nodes that carry a derivative from the variables to the outputs, each after its operands."""
    oldest, active = min((x.serial for x in variables), default=0), set(variables)

    def recent_sources(node: Node) -> Sequence[Node]:
        return () if node.serial < oldest or node in variables else sources(node)

    for node in walk(outputs if variables else (), recent_sources):
        if not active.isdisjoint(recent_sources(node)):
            active.update([node, *(x for x in node.inputs if isinstance(x, TupleNode))])
    return sorted(active, key=attrgetter("serial"))
