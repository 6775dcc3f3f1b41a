"""From the nested values that users pass and return to flat lists of nodes, and back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import located
from ..frontend import trees
from ..frontend.bodies.values import Kind
from ..graph.node import Node
from ..tensors import JitTensor, Tensor
from ..tensors.promotion import WEAK_TYPES, to_node
from ..tracing.unusable import Unusable


def is_data(leaf: Any) -> bool:
    return type(leaf) in WEAK_TYPES or isinstance(leaf, Tensor | np.ndarray | np.generic)


class Leaves:
    """The arrays and numbers in a nested value. Its other leaves, such as None or a string, pass through."""

    def __init__(self, value: Any) -> None:
        self._leaves, self.structure = trees.flattened(value)
        for leaf in self._leaves:
            if type(leaf) is Unusable:
                leaf.refuse()
        self._data = [leaf for leaf in self._leaves if is_data(leaf)]
        self.nodes = [to_node(leaf) for leaf in self._data]
        self._kinds = list(map(Kind.of, self._data))

    @property
    def others(self) -> list[Any]:
        return [leaf for leaf in self._leaves if not is_data(leaf)]

    def holding(self, items: Iterable[Any]) -> Any:
        """Return the value with `items` in place of its arrays and numbers."""
        items = iter(items)
        return trees.unflatten(self.structure, [next(items) if is_data(x) else x for x in self._leaves])

    def of_same_kinds(self, nodes: Iterable[Node]) -> Any:
        """Return the value with other data. A Python number stays one, and each array is a copy."""
        return self.holding(
            leaf if node is old and type(leaf) in WEAK_TYPES else kind.holding(node)
            for leaf, kind, old, node in zip(self._data, self._kinds, self.nodes, nodes)
        )

    def with_examples(self, examples: Mapping[int, Node]) -> Any:
        """Return a copy of the value, with slices in place of some of its arrays."""
        return self.holding(
            tensor(examples[at]) if at in examples else copied(x) for at, x in enumerate(self._data)
        )

    def of_tensors(self, nodes: Iterable[Node | None]) -> Any:
        return self.holding(None if node is None else tensor(node) for node in nodes)

    def matching(self, value: Any, what: str, whose: str) -> list[Any]:
        """Return the parts of `value` that stand where this one has its data."""
        try:
            parts = parts_by_leaf(value, self.structure, is_prefix=False)
        except ValueError:
            raise located(TypeError(f"{what} must have the same structure as {whose}")) from None
        return self.at_data(parts)

    def at_data(self, by_leaf: Iterable[Any]) -> list[Any]:
        return [item for item, leaf in zip(by_leaf, self._leaves) if is_data(leaf)]


def tensor(node: Node) -> JitTensor:
    return JitTensor(node, is_scalar=not node.ndim, c_order=True)


def copied(value: Any) -> Any:
    """A transformed function works on copies, so that its writes leave the caller's arrays as they were."""
    leaves, structure = trees.flattened(value)
    if not any(isinstance(leaf, Tensor | np.ndarray) for leaf in leaves):
        return value
    return trees.unflatten(structure, [x.copy() if isinstance(x, Tensor | np.ndarray) else x for x in leaves])


def parts_by_leaf(value: Any, structure: trees.Structure, *, is_prefix: bool) -> list[Any]:
    """Return the part of `value` for each leaf of `structure`. In a prefix, one may serve a container."""
    if structure is None:
        return [value]
    if value is None or (is_prefix and trees.flattened(value)[1] is None):
        return [value for _ in trees.paths(structure)]
    if structure.keys is None:
        parts = list(value) if isinstance(value, tuple | list) else None
    else:
        named = value if isinstance(value, dict) else _fields(value, structure)
        parts = [named[key] for key in structure.keys] if set(named) == set(structure.keys) else None
    if parts is None or len(parts) != len(structure.children):
        raise ValueError("the containers differ")
    return [
        leaf
        for part, child in zip(parts, structure.children)
        for leaf in parts_by_leaf(part, child, is_prefix=is_prefix)
    ]


def _fields(value: Any, structure: trees.Branch) -> dict[Any, Any]:
    return (
        {key: getattr(value, key) for key in structure.keys or ()}
        if isinstance(value, structure.kind)
        else {}
    )
