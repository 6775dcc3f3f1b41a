"""Reading the shapes, axes and bounds that a model computes as small integer tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....graph import primitives as p
from ....graph import shape_env, sizes
from ....graph.node import Node, walk
from ....graph.shape_env import Condition
from ....graph.sizes import Size
from ....tensors import JitTensor, Tensor
from ....tensors.numbers import to_dim

_MOST_ELEMENTS = 64


def _holds(size: Size, relation: Any) -> bool:
    if (verdict := shape_env.verdict(Condition(size, relation))) is None:
        raise NotImplementedError
    return verdict


def _truncated_remainder(a: Size, b: Size) -> Size:
    if _holds(a, ">=") and _holds(b, ">="):
        return a % b
    raise NotImplementedError


_ON_SIZES: dict[p.Primitive, Callable[..., Any]] = {
    p.add: operator.add,
    p.subtract: operator.sub,
    p.multiply: operator.mul,
    p.negative: operator.neg,
    p.floor_divide: operator.floordiv,
    p.remainder: operator.mod,
    p.fmod: _truncated_remainder,
    p.maximum: sizes.maximum,
    p.minimum: sizes.minimum,
    p.absolute: lambda a: sizes.maximum(a, -a),
    p.equal: lambda a, b: _holds(a - b, "=="),
    p.less: lambda a, b: _holds(b - a - 1, ">="),
    p.less_equal: lambda a, b: _holds(b - a, ">="),
    p.where: lambda condition, a, b: a if condition else b,
}


def _evaluated(node: Node, operands: list[np.ndarray]) -> np.ndarray:
    if node.value is not None:
        return node.value.astype(object)
    if node.op is p.size:
        return np.array(node.params["value"], object)
    if node.op in _ON_SIZES:
        return np.asarray(np.frompyfunc(_ON_SIZES[node.op], len(operands), 1)(*operands), object)
    if node.op is p.cast and node.dtype.kind == "i" and node.dtype.itemsize >= 4:
        return operands[0]
    if node.op is p.take and node.inputs[1].value is not None:
        return np.asarray(np.take(operands[0], node.inputs[1].value, node.params["axis"]), object)
    if node.op is p.reduce and node.params["combine"] in (p.add, p.multiply):
        return getattr(np, node.params["combine"].name).reduce(
            operands[0], node.params["axes"], keepdims=True
        )
    if (node.op.is_view or node.op is p.concat) and node.op.evaluate and not node.symbols:
        return np.asarray(node.op.evaluate(*operands, **node.params), object)
    raise NotImplementedError


def _is_small_integer(node: Node) -> bool:
    return (
        len(node.types) == 1
        and node.types[0].dtype.kind in "biu"
        and sizes.bounds(node.size)[1] <= _MOST_ELEMENTS
    )


def sizes_in(x: Tensor) -> list[Any]:
    """Return the elements of `x` as ints or Dims. They must follow from constants and the sizes of arrays."""

    def operands(node: Node) -> tuple[Node, ...]:
        if node.op in (p.pick, p.result_of, p.size_of) or not _is_small_integer(node):
            raise NotImplementedError
        return node.inputs

    values: dict[Node, np.ndarray] = {}
    for node in walk([x.node], operands):
        values[node] = _evaluated(node, [values[operand] for operand in node.inputs])
    return list(map(to_dim, values[x.node].flat))


def ints_in(x: Tensor) -> list[int]:
    """Return the elements of `x`, which must be constants."""
    values = sizes_in(x)
    if any(not isinstance(value, int) or sizes.to_size(value) is not value for value in values):
        raise NotImplementedError
    return values


def constant_in(x: Any) -> np.ndarray:
    if (value := x.known_value()) is None:
        raise NotImplementedError
    return value


def reshaped(x: Any, *shape: Any) -> Any:
    """`x.reshape(*shape)`, which does not ask whether a size that the model computed is -1."""
    lengths = sizes.to_shape(shape)
    if -1 in lengths:
        others = sizes.product(length for length in lengths if length != -1)
        lengths = p.replaced(lengths, lengths.index(-1), x.node.size // others)
    return JitTensor(p.reshape(x.node, lengths))
