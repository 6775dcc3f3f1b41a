"""Reverse mode: from the cotangents of some nodes back to those of the nodes that they follow from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

from ..graph import primitives as p
from ..graph.node import Node, TupleNode, standing_for
from ..graph.primitives.derivatives import variable
from ..graph.rules import RuleTable
from .arrays import or_zeros, summed_to, total
from .dependence import active_nodes
from .forward import TANGENTS, Derivative, Function, required_definition
from .rewriting import redirecting
from .versions import earlier_version, is_write, undone, versions

Patch = Callable[[Node], Node]

COTANGENTS: RuleTable[Callable[..., Any]] = RuleTable("reverse derivatives")
"""`rule(sweep, node, cotangent)` adds to the cotangents of the operands. A tuple has a list of cotangents.

A primitive that is linear needs one. Any other, or a rule that returns NotImplemented, has its tangent
transposed.
"""


class Sweep:
    """One pass backwards over the nodes between some variables and some outputs.

    As it goes it undoes the writes that led to the keys of `restored`, starting from their values there.
    """

    def __init__(
        self,
        outputs: Sequence[Node],
        variables: Collection[Node],
        restored: Mapping[Node, Node] | None = None,
    ) -> None:
        self.variables = dict.fromkeys(variables)
        self.active = frozenset(active_nodes(outputs, self.variables))
        self.restored = dict(restored or {})
        self.redirected: dict[Node, Node] = {}
        """The results of loops and branches that must also record values for the backward pass."""
        self._terms: defaultdict[Node, list[Node]] = defaultdict(list)
        self._patches: defaultdict[Node, list[Patch]] = defaultdict(list)
        self._of_tuples: defaultdict[Node, dict[int, Node]] = defaultdict(dict)

    def add(self, node: Node, cotangent: Derivative) -> None:
        """Add to the cotangent of `node`. One of a shape that `node` broadcasts to is summed."""
        if cotangent is not None and node in self.active:
            self._terms[node].append(summed_to(cotangent, node.shape))

    def terms(self, node: Node) -> list[Node]:
        """Return the list of what has been added so far, in which a rule may replace a term."""
        return self._terms[node]

    def patch(self, node: Node, patch: Patch) -> None:
        """Add to a few elements of the cotangent of `node`, which `patch` does at no cost for the others."""
        self._patches[node].append(patch)

    def take(self, node: Node) -> Derivative:
        """Return the cotangent that `node` has so far, and forget it."""
        cotangent = total(self._terms.pop(node, ()))
        for patch in self._patches.pop(node, ()):
            cotangent = patch(or_zeros(cotangent, node))
        return cotangent

    def take_accumulator(self, node: Node) -> Derivative:
        """`take`, for a body to add to. What comes back goes to `node`, and on through any markers."""
        while node.op is variable and node not in self.variables:
            node = node.inputs[0]
        return self.take(node)

    def redirect(self, results: Sequence[Node], recorded: Sequence[Node]) -> None:
        self.redirected |= {old: new for old, new in zip(results, recorded) if new is not old}

    def restore(self, node: Node, earlier: Node) -> None:
        """Note that `earlier` has the value of the earlier version of `node`."""
        version = earlier_version(node)
        assert version is not None
        self.restored[version] = p.relabelled(earlier, version.shape)

    def run(self) -> None:
        written = [x for final in self.restored for x in versions(final)[:-1]]
        loops = (x.inputs[0] for x in written if x.op is p.pick)
        for node in reversed(_reads_first(self.active.union(written, loops))):
            if node not in self.variables:
                with standing_for(node):
                    self.visit(node)

    def visit(self, node: Node) -> None:
        if isinstance(node, TupleNode):
            given = self._of_tuples.pop(node, {})
            count = max(len(node.types), max(given, default=-1) + 1)
            if given or node.op.is_loop or node.op is p.branch:
                self._apply_rule(node, [given.get(index) for index in range(count)])
            return
        if node in self.restored and node.op is not p.pick:
            self.restore(node, undone(node, self.restored[node]))
        if (cotangent := self.take(node)) is not None:
            if isinstance(node.inputs[0], TupleNode):
                self._of_tuples[node.inputs[0]][node.params["index"]] = cotangent
            else:
                self._apply_rule(node, cotangent)

    def _apply_rule(self, node: Node, cotangent: Any) -> None:
        rule = COTANGENTS.find(node.op)
        if rule is None or rule(self, node, cotangent) is NotImplemented:
            for x, derivative in zip(node.inputs, self._derived(node, cotangent)):
                self.add(x, derivative)

    def _derived(self, node: Node, cotangent: Any) -> list[Derivative]:
        rule, is_active = TANGENTS.find(node.op), [x in self.active for x in node.inputs]
        tangents = [p.parameter(*x.type) if wanted else None for x, wanted in zip(node.inputs, is_active)]
        if isinstance(node, TupleNode):
            cotangents = cotangent
            wanted = {index for index, given in enumerate(cotangents) if given is not None}
            if rule and (answer := rule(node, tangents, wanted)) is not NotImplemented:
                return transposed(answer[1], tangents, cotangents)
        else:
            cotangents = [cotangent]
            if rule and (answer := rule(node, *tangents)) is not NotImplemented:
                return transposed([answer], tangents, cotangents)
        return pull_back(required_definition(node), node.inputs, is_active, cotangents)[1]


def _reads_first(nodes: Collection[Node]) -> list[Node]:
    """Put each write after the reads of what it overwrites, so that the backward pass can work in place."""
    writes_before: dict[Node, int] = {}
    for node in sorted(nodes, key=attrgetter("serial")):
        counts = (writes_before[x] + is_write(x) for x in node.inputs if x in writes_before)
        writes_before[node] = max(counts, default=0)
    return sorted(writes_before, key=lambda node: (writes_before[node], is_write(node)))


def cotangents_of(
    outputs: Sequence[Node], variables: Sequence[Node | None], cotangents: Sequence[Derivative]
) -> tuple[list[Node], list[Derivative]]:
    """Return the outputs, from loops that now keep records too, and the cotangents of the variables."""
    seeded = [(y, cotangent) for y, cotangent in zip(outputs, cotangents) if cotangent is not None]
    sweep = Sweep([y for y, _ in seeded], [x for x in variables if x is not None])
    for y, cotangent in seeded:
        sweep.add(y, cotangent)
    sweep.run()
    copy = redirecting(sweep.redirected)
    return copy.all(outputs), copy.all(None if x is None else sweep.take(x) for x in variables)


def pull_back(
    function: Function, primals: Sequence[Node], is_active: Sequence[bool], cotangents: Sequence[Derivative]
) -> tuple[list[Node], list[Derivative]]:
    """Return `function(*primals)`, and the cotangents of the primals that are active."""
    variables = [variable(x) if wanted else None for x, wanted in zip(primals, is_active, strict=True)]
    outputs = function(*(x if marked is None else marked for x, marked in zip(primals, variables)))
    return cotangents_of(outputs, variables, cotangents)


def transposed(
    outputs: Sequence[Derivative], inputs: Sequence[Node | None], cotangents: Sequence[Derivative]
) -> list[Derivative]:
    """Apply the transpose of the linear map from `inputs` to `outputs`."""
    pairs = [(y, cotangent) for y, cotangent in zip(outputs, cotangents) if y is not None]
    return cotangents_of([y for y, _ in pairs], inputs, [cotangent for _, cotangent in pairs])[1]
