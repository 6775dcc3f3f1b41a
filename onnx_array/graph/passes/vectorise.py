"""Run all the steps of a counted loop at once, if none needs the result of another.

A step may read what the loop does not write, and stack results. Each state is unchanged, or accumulates a
term from every step, or is an array of which each step reads and writes a part of its own.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import primitives as p
from .. import sizes
from ..batching import Value, batching_rule
from ..graph import Graph, bodies_of, rebuild_with_bodies
from ..node import Node, Primitive, TupleNode, standing_for
from ..shape_env import Assumption, Condition
from ..sizes import Ramp, Size, Symbol
from .matching import Context, typical
from .views import Region, compose_views, elements, is_repeating

_SMALL_STEP = 1024  # elements; with more, the loop costs little and batching would need much memory
_MOST_GROWTH = 4  # of the largest array, for a loop with larger steps
_ACCUMULATING = (p.add, p.subtract, p.multiply, p.maximum, p.minimum, p.bitwise_and, p.bitwise_or)


class _Dependent(Exception):
    """The loop cannot be vectorised."""


def vectorise_loops(graph: Graph) -> Graph:
    if not any(node.op is p.scan for node in graph.nested_nodes()):
        return graph
    assumptions, context = list(graph.assumptions), Context(graph)

    def replace(node: Node, inputs: list[Node]) -> Node | list[Node]:
        rebuilt = rebuild_with_bodies(node, inputs, vectorise_loops)
        if node.op is p.scan and not node.params["varying"]:
            with contextlib.suppress(_Dependent):
                steps = _Steps(rebuilt, context.is_positive(node.params["length"]))
                needed, results = list(steps.assumptions()), steps.results()
                assumptions.extend(needed)
                return results
        return rebuilt

    return dataclasses.replace(graph.rewritten(replace), assumptions=tuple(assumptions))


def _without_branches(graph: Graph) -> Graph:
    """Compute both arms of each branch and choose, which is harmless if neither can fail."""

    def inlined(arm: Graph, operands: Sequence[Node]) -> Sequence[Node]:
        arm = _without_branches(arm)
        if arm.assumptions or arm.definitions or any(node.op.can_fail for node in arm.nodes):
            raise _Dependent
        return arm.substituted(dict(zip(arm.parameters, operands))).outputs

    def replace(node: Node, inputs: list[Node]) -> Node | list[Node]:
        if node.op is p.branch and not node.params["varying"]:
            arms = (inlined(arm, inputs[1:]) for arm in bodies_of(node).values())
            return [a if a is b else p.where(inputs[0], a, b) for a, b in zip(*arms)]
        if isinstance(node, TupleNode):
            raise _Dependent
        return node.rebuild(inputs)

    return graph.rewritten(replace)


class _Part(NamedTuple):
    """What a step owns of an array: `width` elements along `axis`, from `first + counter * stride` on."""

    axis: int
    first: Size
    stride: int
    width: int
    box: Region
    """All that the steps touch. It is whole along `axis`, and wherever their accesses differ."""
    fixed: frozenset[int]
    """The axes along which every access takes all of the part."""


class _Steps:
    def __init__(self, loop: Node, runs: bool) -> None:
        """`runs` tells that there is at least one step."""
        body = self._body = compose_views(_without_branches(loop.params["body"]))
        self._count, self._carried = loop.params["length"], loop.params["carried"]
        step, *others = body.parameters
        if set(body.definitions.values()) - {step} or len(body.definitions) > 1:
            raise _Dependent
        self._counter = next(iter(body.definitions), Symbol("step"))
        self._runs, self._readers = runs, Context(body).readers
        self._values = {x: Value(given, False) for x, given in zip(others, loop.inputs)}
        self._values[step] = Value(p.iota(self._count), True)
        self._states = list(zip(others[: self._carried], body.outputs, loop.inputs))
        self._parts: dict[Node, _Part] = {}
        arrays = (*loop.types, *(x.type for x in loop.inputs))
        self._room = _MOST_GROWTH * max(typical(sizes.product(shape)) for _, shape in arrays)

    def assumptions(self) -> Iterator[Assumption]:
        """Yield conditions that hold if those of every step do, or there is none."""
        for condition, failure in self._body.assumptions:
            factor = sizes.linear_factor(condition.size, self._counter)
            if not isinstance(factor, int) or (factor and condition.relation != ">="):
                raise _Dependent
            hardest = condition.substitute({self._counter: self._count - 1 if factor < 0 else 0})
            if not (factor or self._runs):
                raise _Dependent  # what it guards would now run regardless
            if not (self._runs or hardest.is_about_overflow):
                hardest = Condition(hardest.size * self._count, ">=")
            if hardest.verdict() is False:
                raise _Dependent  # its sizes would not fit together, and the model would not load
            if hardest.verdict() is None:
                yield hardest, failure

    def results(self) -> list[Node]:
        terms = {}
        for state, following, initial in self._states:
            if following is not state and (term := self._term(state, following)) is not None:
                terms[following] = term
            elif following is not state:
                self._claim_part(state, following, initial)
        for node in self._body.nodes:
            if node not in self._values and node not in terms:
                with standing_for(node):
                    self._values[node] = self._evaluated(node)

        def final(state: Node, following: Node, initial: Node) -> Node:
            if following in terms:
                return _accumulated(following.op, initial, self._stacked(terms[following]))
            return initial if following is state else self._written(initial, following)

        return [
            *(final(*state) for state in self._states),
            *map(self._stacked, self._body.outputs[self._carried :]),
        ]

    def _stacked(self, node: Node) -> Node:
        return self._values[node].stacked(self._count)

    def _term(self, state: Node, following: Node) -> Node | None:
        """Return what a step adds to the state, or combines it with, if nothing else sees the state."""
        is_hidden = self._readers[state] == {following} and self._readers[following] == {None}
        if following.op not in _ACCUMULATING or not is_hidden or self._body.outputs.count(following) > 1:
            return None
        left, right = following.inputs
        is_bitwise = following.op in (p.bitwise_and, p.bitwise_or) and state.dtype.kind != "b"
        if left is right or is_bitwise or (following.op is p.subtract and right is state):
            return None
        return right if left is state else left

    def _claim_part(self, state: Node, following: Node, initial: Node) -> None:
        """Find the part that a step owns. The state and its later versions then stand for that part alone."""
        versions, regions = {state}, []
        for node in self._body.nodes:
            own = [x in versions for x in node.inputs]
            if node.op is p.slice_ and own == [True]:
                regions.append((node.params, node.shape))
            elif node.op is p.update and own == [True, False]:
                regions.append((node.params, node.inputs[1].shape))
                versions.add(node)
            elif node.op is p.where and own == [False, True, True] and not node.inputs[0].ndim:
                versions.add(node)
            elif any(own):
                raise _Dependent
        if following not in versions or sum(y in versions for y in self._body.outputs) > 1:
            raise _Dependent
        spans = [
            {(r["starts"][a], r["steps"][a], shape[a]) for r, shape in regions} for a in range(state.ndim)
        ]
        agreed = {axis: options.pop() for axis, options in enumerate(spans) if len(options) == 1}
        still = {a: span for a, span in agreed.items() if self._counter not in sizes.symbols_of(span)}
        box = Region(*zip(*(still.get(axis, (0, 1, size)) for axis, size in enumerate(state.shape))))
        for axis, (start, step, width) in agreed.items():
            stride = sizes.linear_factor(start, self._counter)
            if step == 1 and isinstance(stride, int) and stride and width in (1, stride):
                first = start - stride * self._counter.expr
                part = _Part(axis, first, stride, sizes.estimate(width), box, frozenset([axis, *still]))
                self._parts |= dict.fromkeys(versions, part)
                parts = p.windows(p.slice_(initial, *box), axis, first, (self._count, width), (stride, 1))
                self._values[state] = Value(p.move_axis(parts, axis, 0), True)
                return
        raise _Dependent

    def _written(self, initial: Node, following: Node) -> Node:
        axis, first, stride, width, box, _ = self._parts[following]
        parts = p.move_axis(self._stacked(following), 0, axis)
        joined = p.reshape(parts, p.replaced(box.shape, axis, self._count * width))
        starts, steps = p.replaced(box.starts, axis, first), p.replaced(box.steps, axis, stride // width)
        return p.update(initial, joined, starts, steps)

    def _evaluated(self, node: Node) -> Value:
        if isinstance(node, TupleNode) or self._counter in sizes.symbols_of(node.shape):
            raise _Dependent
        operands = [self._values[x] for x in node.inputs]
        if node.inputs and (part := self._parts.get(node.inputs[-1 if node.op is p.where else 0])):
            node = _within(node, part)
        if self._counter in node.symbols:
            result = self._by_counter(node, *operands)
        elif not any(x.is_batched for x in operands):
            if node.op.can_fail and not self._runs:
                raise _Dependent
            return Value(node.rebuild(x.node for x in operands), False)
        elif rule := batching_rule(node):
            result = rule(node, self._count, *operands)
        else:
            raise _Dependent
        is_large = typical(node.size) > _SMALL_STEP and typical(result.size) > self._room
        if is_large and not is_repeating(result):
            raise _Dependent
        return Value(result, True)

    def _by_counter(self, node: Node, *operands: Value) -> Node:
        if node.op is p.size:
            return self._each(node.params["value"])
        if node.op is not p.slice_:
            raise _Dependent
        ((x, is_batched),), starts, steps = operands, node.params["starts"], node.params["steps"]
        axis, *others = (a for a, start in enumerate(starts) if self._counter in sizes.symbols_of([start]))
        stride = sizes.linear_factor(starts[axis], self._counter)
        if not (others or is_batched) and isinstance(stride, int):
            rest = (
                p.replaced(starts, axis, 0),
                p.replaced(steps, axis, 1),
                p.replaced(node.shape, axis, x.shape[axis]),
            )
            first, shape = starts[axis] - stride * self._counter.expr, (self._count, node.shape[axis])
            return p.move_axis(
                p.windows(p.slice_(x, *rest), axis, first, shape, (stride, steps[axis])), axis, 0
            )
        at = [
            p.along(self._each(start), 0, node.ndim + 1) + p.along(p.iota(count) * step, a, node.ndim)
            for a, (start, step, count) in enumerate(zip(starts, steps, node.shape))
        ]
        leading = [p.along(p.iota(self._count), 0, node.ndim + 1)] * is_batched
        return p.broadcast(elements(x, [*leading, *at]), (self._count, *node.shape))

    def _each(self, size: Size) -> Node:
        """Return the value of a size in each step."""

        def value(atom: sizes.Atom) -> Node:
            if atom is self._counter:
                return p.iota(self._count)
            if self._counter not in atom.expr.symbols:
                return p.size(atom.expr)
            operands = list(map(self._each, atom.operands))
            return p.maximum(operands[0], 0) if isinstance(atom, Ramp) else operands[0] // operands[1]

        terms = (
            functools.reduce(
                p.multiply, [*map(value, monomial), *[p.size(factor)] * (factor != 1 or not monomial)]
            )
            for monomial, factor in sizes.terms_of(size).items()
        )
        return p.broadcast(functools.reduce(p.add, terms) if size != 0 else p.size(0), (self._count,))


def _within(node: Node, part: _Part) -> Node:
    """Return a node that does to the step's own part what `node` does to the whole array."""
    shape = p.replaced(part.box.shape, part.axis, part.width)
    if node.op is p.where:
        return p.where(node.inputs[0], p.parameter(node.dtype, shape), p.parameter(node.dtype, shape))
    own = dict(node.params)
    for key, whole in ("starts", 0), ("steps", 1):
        own[key] = tuple(whole if axis in part.fixed else value for axis, value in enumerate(own[key]))
    operands = p.parameter(node.dtype, shape), *node.inputs[1:]
    return p.make(node.op, operands, node.dtype, shape if node.op is p.update else node.shape, **own)


def _accumulated(combine: Primitive, initial: Node, terms: Node) -> Node:
    if combine is p.subtract:
        combine, terms = p.add, -terms
    combine = {p.bitwise_and: p.minimum, p.bitwise_or: p.maximum}.get(combine, combine)
    count, *shape = terms.shape
    terms = p.reshape(terms, (count, *[1] * (initial.ndim - len(shape)), *shape))
    series = p.concat(
        p.reshape(initial, (1, *initial.shape)), p.broadcast(terms, (count, *initial.shape)), axis=0
    )
    if initial.dtype.kind != "f" or combine in (p.maximum, p.minimum):
        return p.reshape(p.reduce(series, combine, [0]), initial.shape)
    if combine is p.multiply:
        raise _Dependent
    # A running sum rounds as the loop does.
    return p.reshape(p.slice_axis(p.cumulative(series, combine, 0), 0, count, 1), initial.shape)
