"""Integer-array and mask indexing, for reading and for writing."""

from __future__ import annotations

import itertools
from typing import Any

from ..errors import Failure, located
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import BOOL, INT64, Node, Primitive, standing_for, walk
from ..graph.shape_env import Condition, shown
from ..graph.sizes import Shape, Size
from ..locks import cached_property
from . import keys
from .broadcasting import aligned, fitted
from .promotion import to_node


class Selection:
    """The elements of `x` that a key with arrays in it selects.

    The key's slices apply first. The axes that arrays index are then gathered into one, at the place where
    NumPy puts the result's new axes, so that one flat index does the rest.
    """

    def __init__(self, x: Node, entries: list[Any]) -> None:
        is_array = [not (entry is None or entry is ... or isinstance(entry, slice)) for entry in entries]
        together = sum(chosen for chosen, _ in itertools.groupby(is_array)) == 1
        basic: list[Any] = []
        self._indices: list[tuple[Node, list[int]]] = []
        for entry in keys.without_ellipsis(entries, x.ndim):
            if entry is None or isinstance(entry, slice):
                basic.append(entry)
                continue
            # A 0-d mask indexes a new axis.
            stand_ins: list[Any] = [slice(None)] * keys.axes_used(entry) or [None]
            index = to_node(entry)
            index = p.reshape(index, index.shape or (1,)) if index.dtype == BOOL else p.cast(index, INT64)
            self._indices.append((index, list(range(len(basic), len(basic) + len(stand_ins)))))
            basic += stand_ins

        self._steps = keys.basic_steps(x.shape, basic)
        self._chain = list(
            itertools.accumulate(self._steps, lambda node, step: step.on_node(node), initial=x)
        )
        self._view = self._chain.pop()
        indexed = [axis for _, axes in self._indices for axis in axes]
        others = [axis for axis in range(self._view.ndim) if axis not in indexed]
        self._axis = indexed[0] if together else 0
        self._order = [*others[: self._axis], *indexed, *others[self._axis :]]
        self._before, self._after = self._sizes(others[: self._axis]), self._sizes(others[self._axis :])
        self._arranged = p.transpose(self._view, self._order)
        self._rows = p.reshape(
            self._arranged, (*self._before, sizes.product(self._sizes(indexed)), *self._after)
        )
        self._indices = [(self._validated(index, axes), axes) for index, axes in self._indices]

    def _sizes(self, axes: list[int]) -> Shape:
        return tuple(self._view.shape[axis] for axis in axes)

    def _validated(self, index: Node, axes: list[int]) -> Node:
        if index.dtype == BOOL:
            is_exempt = False
            for axis, have, want in zip(axes, index.shape, self._sizes(axes)):
                message = (
                    f"boolean index did not match indexed array along axis {axis}; size of axis is "
                    f"{shown(want)} but size of corresponding boolean axis is {shown(have)}"
                )
                if have != want and sizes.hint(have) == 0 and shape_env.decide(Condition(have, "==")):
                    is_exempt = True  # NumPy lets a mask's empty axis match any size
                else:
                    shape_env.assume(Condition(have - want, "=="), IndexError, message)
            return p.full(self._sizes(axes), False, BOOL) if is_exempt else index
        return index

    @cached_property
    def _flat_index(self) -> Node:
        try:
            positions = aligned(*(p.true_positions(i) if i.dtype == BOOL else i for i, _ in self._indices))
            shape = p.common_shape([index.shape for index in positions])
        except ValueError as error:
            raise located(IndexError(f"shape mismatch: indexing arrays do not broadcast: {error}")) from None
        flat: Node | None = None
        for index, (given, axes) in zip(positions, self._indices):
            length = sizes.product(self._sizes(axes))
            if given.dtype != BOOL and 0 not in shape:
                # NumPy checks no index when they broadcast to nothing.
                index = index if sizes.hint(sizes.product(shape)) else p.broadcast(index, shape)
                index = _bounded(index, length, axes[0], alone=len(positions) == 1)
            flat = index if flat is None else flat * p.size(length) + index
        assert flat is not None
        return flat

    def read(self) -> Node:
        return p.take(self._rows, self._flat_index, self._axis)

    def write(self, value: Node, combine: Primitive | None = None) -> Node:
        """Return `x` with `value` written to, or combined into, the selected elements."""
        rows = None if combine else self._select(value)
        if rows is None:
            index = self._flat_index
            shape = (*self._before, index.size, *self._after)
            selected = (*self._before, *index.shape, *self._after)
            own = value.shape[max(value.ndim - len(selected), 0) :]
            if 0 in map(sizes.hint, own):  # NumPy drops leading axes by a reshape, so any may go
                value = p.reshape(value, own)
            updates = p.reshape(fitted(value, selected), shape)
            everywhere = p.broadcast(p.along(p.reshape(index, (index.size,)), self._axis, len(shape)), shape)
            rows = p.scatter(self._rows, everywhere, updates, self._axis, combine)
        new = p.transpose(p.reshape(rows, self._arranged.shape), p.inverse_permutation(self._order))
        for step, base in zip(reversed(self._steps), reversed(self._chain)):
            new = step.back(base, new)
        return new

    def _select(self, value: Node) -> Node | None:
        """Do `x[mask] = value` as a `where`, if the value can be had for unselected elements too."""
        if len(self._indices) > 1 or (mask := self._indices[0][0]).dtype != BOOL:
            return None
        axis = -1 - len(self._after)
        if value.ndim >= -axis and value.shape[axis] != 1:
            unmasked = _unmasked(value, self._flat_index, axis, self._rows.shape[axis])
            if unmasked is None:
                return None
            value = unmasked
        flags = p.along(p.reshape(mask, (mask.size,)), self._axis, self._rows.ndim)
        return p.where(flags, fitted(value, self._rows.shape), self._rows)


def _bounded(index: Node, length: Size, axis: int, alone: bool) -> Node:
    """Check an index against its own axis and count it from the front, unless `take` will do both."""
    if (known := index.value) is not None and known.size:
        for extreme in (known.min(), known.max()):
            keys.require_in_bounds(int(extreme), length, axis)
        if known.min() >= 0:
            return index
    elif not alone:
        in_range = (index >= p.size(-length)) & (index < p.size(length))
        index = p.check(index, in_range, Failure(IndexError, f"index out of bounds for axis {axis}"))
    return index if alone else p.where(index < 0, index + p.size(length), index)


def without_mask(value: Node, axes: tuple[int, ...], fill: Any) -> Node:
    """Rewrite `f(x[mask])`, about to be reduced along `axes`, as `where(mask, f(x), fill)`."""
    for axis in (
        axis for axis in axes if getattr(sizes.as_symbol(value.shape[axis]), "origin", None) is not None
    ):
        sources = walk([value], lambda node: node.inputs if node.op.is_elementwise else ())
        positions = [
            node.inputs[1] for node in sources if node.op is p.take and node.inputs[1].op is p.nonzero
        ]
        if positions and positions[0].size == value.shape[axis]:
            (mask,) = positions[0].inputs
            full = _unmasked(value, positions[0], axis - value.ndim, mask.size)
            if full is not None:
                return p.where(p.along(mask, axis, full.ndim), full, fill)
    return value


def _unmasked(value: Node, positions: Node, axis: int, length: Size) -> Node | None:
    """Rewrite `f(a[mask], b[mask], ...)` as `f(a, b, ...)`, for an element-wise `f` that cannot fail."""

    def varies(node: Node) -> bool:
        return node.ndim >= -axis and node.shape[axis] != 1

    def is_mapped(node: Node) -> bool:
        return varies(node) and node.op.is_elementwise and not node.op.can_fail

    new: dict[Node, Node] = {}
    for node in walk([value], lambda node: node.inputs if is_mapped(node) else ()):
        if is_mapped(node):
            with standing_for(node):
                new[node] = node.rebuild(new[operand] for operand in node.inputs)
        elif not varies(node):
            new[node] = node
        elif node.op is p.take and node.inputs[1] is positions and node.params["axis"] == node.ndim + axis:
            new[node] = p.reshape(node.inputs[0], p.replaced(node.shape, axis, length))
        else:
            return None
    return new[value]
