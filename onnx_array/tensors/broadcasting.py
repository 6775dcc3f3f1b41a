"""NumPy's broadcasting, where sizes may be symbolic. Primitives stretch only axes that are statically 1."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import Node
from ..graph.shape_env import Condition
from ..graph.sizes import Shape, Size


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    """Return the shape that `shapes` broadcast to, asking about symbolic sizes where that is needed."""
    return p.common_shape(with_known_ones(shapes))


def aligned(*nodes: Node) -> list[Node]:
    """Prepare nodes for a primitive."""
    return list(map(with_unit_axes, nodes, with_known_ones([x.shape for x in nodes])))


def with_known_ones(shapes: Sequence[Shape]) -> Sequence[Shape]:
    """Return the shapes with 1 for each size that is stretched."""
    if all(map(sizes.is_static, shapes)):
        return shapes
    result = [list(shape) for shape in shapes]
    for axis in range(-max(map(len, shapes)), 0):
        column = [shape for shape in result if len(shape) >= -axis]
        lengths = [shape[axis] for shape in column if shape[axis] != 1]
        for shape in column:
            if any(is_stretched(shape[axis], length) for length in lengths):
                shape[axis] = 1
    return [tuple(shape) for shape in result]


def is_stretched(have: Size, want: Size) -> bool:
    """Whether a symbolic size is to be taken for 1, and not for equal to the size that it meets."""
    if isinstance(have, int) or have == want:
        return False
    if sizes.hint(have) is not None and sizes.hint(want) is not None:
        return sizes.hint(want) != 1 and _is_one(have)
    if not _is_at_most_one(have) or (_is_at_most_one(want) and want != 0):
        return False
    message = f"an empty axis could not be broadcast to one of size {shape_env.shown(want)}"
    shape_env.assume(Condition(want * (1 - have), "=="), ValueError, message)
    return True


def _is_one(size: Size) -> bool:
    return sizes.hint(size) == 1 and shape_env.decide(Condition(size - 1, "=="))


def _is_at_most_one(size: Size) -> bool:
    """As is the length of `x[:1]`, which is 0 if `x` is empty."""
    return sizes.bounds(size)[1] <= 1


def with_unit_axes(x: Node, shape: Sequence[Size]) -> Node:
    """Give `x` the size 1 where `shape` has it. An empty one is padded with what nothing reads."""
    for axis, (have, want) in enumerate(zip(x.shape, shape)):
        if have != want and not shape_env.verdict(Condition(have - 1, "==")):
            x = p.concat(x, p.full(p.replaced(x.shape, axis, 1 - have), 0, x.dtype), axis=axis)
    return p.reshape(x, shape)


def broadcast_node(x: Node, shape: Shape) -> Node:
    """Broadcast `x` to `shape`, as `numpy.broadcast_to` does."""
    wanted = x.shape[: max(x.ndim - len(shape), 0)] + shape[max(len(shape) - x.ndim, 0) :]
    own = [1 if is_stretched(have, want) else have for have, want in zip(x.shape, wanted)]
    return p.broadcast(with_unit_axes(x, own), shape)


def fitted(x: Node, shape: Shape) -> Node:
    """Broadcast `x` for assignment to an array of `shape`, which also lets leading axes of size 1 go."""
    while x.ndim > len(shape) and (sizes.hint(x.shape[0]) is None or _is_one(x.shape[0])):
        x = p.reshape(x, x.shape[1:])
    return broadcast_node(x, shape)
