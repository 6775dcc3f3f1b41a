"""The nested values that enter and leave a body, and the types on which its paths must agree."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import located
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import BOOL, ArrayType, Node
from ...graph.shape_env import Condition
from ...graph.sizes import Shape, Size
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import number_from
from ...tensors.promotion import WEAK_TYPES, to_node
from .. import trees


@dataclasses.dataclass(frozen=True)
class Kind:
    """What a leaf is, but for its sizes. A weak one is a Python number."""

    dtype: np.dtype
    is_weak: bool
    is_array: bool

    @classmethod
    def of(cls, leaf: Any) -> Kind:
        if type(leaf) in WEAK_TYPES:
            return cls(np.dtype(WEAK_TYPES[type(leaf)]), True, False)
        is_array = isinstance(leaf, np.ndarray) or (isinstance(leaf, Tensor) and not leaf._is_scalar)
        return cls(to_node(leaf).dtype, False, is_array)

    def joined(self, other: Kind) -> Kind:
        """A Python number takes the dtype of what it meets. Other dtypes stay, and so may not match.

        A scalar that meets an array without axes becomes one, so that it can be written.
        """
        if not self.is_weak:
            return Kind(self.dtype, False, self.is_array or other.is_array)
        theirs = other.dtype.type().item() if other.is_weak else other.dtype
        return Kind(np.result_type(self.dtype.type().item(), theirs), other.is_weak, other.is_array)

    def holding(self, node: Node) -> Any:
        return number_from(node) if self.is_weak else JitTensor(node, not (node.ndim or self.is_array))


class Values:
    """The arrays and numbers in a nested value. Its other leaves, such as None, ride along unchanged."""

    def __init__(self, value: Any) -> None:
        leaves, structure = trees.flattened(value)
        is_data = [type(x) in WEAK_TYPES or isinstance(x, Tensor | np.ndarray | np.generic) for x in leaves]
        data = [leaf for leaf, wanted in zip(leaves, is_data) if wanted]
        self._frame = structure, [Values if wanted else leaf for leaf, wanted in zip(leaves, is_data)]
        self._data = [leaf if type(leaf) in WEAK_TYPES else to_node(leaf) for leaf in data]
        self.kinds = [Kind.of(leaf) for leaf in data]
        self.shapes: list[Shape] = [x.shape if isinstance(x, Node) else () for x in self._data]

    def require_structure_of(self, other: Values, what: str) -> None:
        if self._frame != other._frame:
            raise located(p.Mismatch(f"{what} differ in structure"))

    def nodes(self, kinds: Sequence[Kind]) -> list[Node]:
        """Return the data, with each Python number in the dtype that it has beside one of that kind."""
        return [
            to_node(x, own.joined(kind).dtype)
            for x, own, kind in zip(self._data, self.kinds, kinds, strict=True)
        ]

    def copy(self) -> Any:
        return self.holding(self.nodes(self.kinds), self.kinds)

    def holding(self, nodes: Sequence[Node], kinds: Sequence[Kind]) -> Any:
        """Return the value with other data."""
        structure, slots = self._frame
        data = map(Kind.holding, kinds, nodes)
        return trees.unflatten(structure, [next(data) if slot is Values else slot for slot in slots])


def predicate_of(value: Any) -> Node:
    node = to_node(value)
    if any(size != 1 for size in node.shape):
        raise located(
            TypeError(f"the condition must be a scalar, but has shape {node.shape}; use .any() or .all()")
        )
    return p.cast(p.reshape(node, ()), BOOL)


def is_same_length(a: Size, b: Size) -> bool:
    """Whether to take two sizes for equal, which is then guarded or checked. Others make a length vary."""
    if any(shape_env.verdict(Condition(difference, "==")) for difference in (a - b, b - a)):
        return True
    if sizes.is_computed(a - b):
        return False
    # Sizes that agree for large arrays, such as `n` and `max(n - 2, 0) + 2`, are meant to be equal.
    symbols = enumerate(sizes.in_order(sizes.symbols_of([a - b])))
    return (
        sizes.substitute(a - b, {s: 5040 * (7 + 4 * k) if s.hint is None else s.hint for k, s in symbols})
        == 0
    )


def merged(node: Node, model: ArrayType, varying: Sequence[int], what: str) -> Node:
    """Require `node` to be of the type `model`, but for the lengths of the axes in `varying`."""
    if node.ndim == len(model.shape):
        shape = tuple(node.shape[axis] if axis in varying else size for axis, size in enumerate(model.shape))
        model = ArrayType(model.dtype, shape)
    return p.conformed(node, model, what)
