"""How a primitive runs on a batch of examples at once. A batched value has the batch as its first axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import primitives as p
from . import sizes
from .node import Node
from .rules import RuleTable
from .sizes import Size


class Value(NamedTuple):
    """A node that is the same for every example, or one that `is_batched`."""

    node: Node
    is_batched: bool

    def stacked(self, count: Size) -> Node:
        return self.node if self.is_batched else p.broadcast(self.node, (count, *self.node.shape))


BATCHING: RuleTable[Callable[..., Any]] = RuleTable("batching")
"""`rule(node, count, *operands)` gets Values, of which some are batched, and returns the batched node.

For a tuple it returns a list of Values. Where it returns NotImplemented, a loop must run the examples.
"""


def batching_rule(node: Node) -> Callable[..., Any] | None:
    return BATCHING.find(node.op) or (_elementwise if node.op.is_elementwise else None)


def all_stacked(count: Size, operands: Sequence[Value]) -> list[Node]:
    return [x.stacked(count) for x in operands]


def aligned(x: Value, ndim: int) -> Node:
    """Return a node that broadcasts against a batch of arrays with `ndim` axes, as an example does."""
    if not x.is_batched:
        return x.node
    count, *shape = x.node.shape
    return p.reshape(x.node, (count, *[1] * (ndim - len(shape)), *shape))


def _elementwise(node: Node, count: Size, *operands: Value) -> Node:
    return p.broadcast(node.rebuild(aligned(x, node.ndim) for x in operands), (count, *node.shape))


@BATCHING.register(p.check)
def _check(node: Node, count: Size, x: Value, ok: Value) -> Node:
    return node.rebuild([x.stacked(count), aligned(ok, node.ndim)])


@BATCHING.register(p.reshape, p.broadcast)
def _to_shape(node: Node, count: Size, x: Value) -> Node:
    return node.op(x.node if node.op is p.reshape else aligned(x, node.ndim), (count, *node.shape))


@BATCHING.register(p.transpose)
def _transpose(node: Node, count: Size, x: Value) -> Node:
    return p.transpose(x.node, (0, *(axis + 1 for axis in node.params["axes"])))


@BATCHING.register(p.slice_, p.update)
def _by_starts(node: Node, count: Size, *operands: Value) -> Node:
    ahead = {"starts": 0, "steps": 1, "shape": count}
    return node.op(*all_stacked(count, operands), **{k: (ahead[k], *v) for k, v in node.params.items()})


@BATCHING.register(p.concat, p.take_along, p.scatter, p.arg_reduce, p.cumulative, p.argsort, p.top)
def _along_an_axis(node: Node, count: Size, *operands: Value) -> Node:
    return node.rebuild(all_stacked(count, operands), axis=node.params["axis"] + 1)


@BATCHING.register(p.reduce)
def _reduce(node: Node, count: Size, x: Value) -> Node:
    return node.rebuild([x.node], axes=tuple(axis + 1 for axis in node.params["axes"]))


@BATCHING.register(p.take)
def _take(node: Node, count: Size, x: Value, indices: Value) -> Node:
    axis = node.params["axis"]
    if not indices.is_batched:
        return p.take(x.node, indices.node, axis + 1)
    if not x.is_batched:
        return p.move_axis(p.take(x.node, indices.node, axis), axis, 0)
    each = node.inputs[1].size
    places = p.reshape(indices.node, (count, *p.replaced([1] * node.inputs[0].ndim, axis, each)))
    chosen = p.take_along(x.node, p.broadcast(places, p.replaced(x.node.shape, axis + 1, each)), axis + 1)
    return p.reshape(chosen, (count, *node.shape))


@BATCHING.register(p.matmul)
def _matmul(node: Node, count: Size, a: Value, b: Value) -> Node:
    """Where the examples share a matrix, one large product is much faster than many small ones."""
    left, right = node.inputs
    if not b.is_batched and right.ndim == 2:
        rows = p.reshape(a.node, (count * sizes.product(left.shape[:-1]), left.shape[-1]))
        return p.reshape(p.matmul(rows, b.node), (count, *node.shape))
    if not a.is_batched and left.ndim == right.ndim == 2 and right.shape[1] == 1:
        product = p.matmul(p.reshape(b.node, (count, right.shape[0])), p.transpose(a.node, (1, 0)))
        return p.reshape(product, (count, *node.shape))
    return p.matmul(aligned(a, node.ndim), aligned(b, node.ndim))


def merged(x: Node) -> Node:
    return p.reshape(x, (x.shape[0] * x.shape[1], *x.shape[2:]))


@BATCHING.register(p.dft)
def _dft(node: Node, count: Size, x: Value) -> Node:
    return p.reshape(p.dft(merged(x.node)), x.node.shape)


@BATCHING.register(p.windows)
def _windows(node: Node, count: Size, x: Value) -> Node:
    return node.rebuild([x.node], axis=node.params["axis"] + 1)
