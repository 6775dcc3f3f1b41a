"""Views that only slice, transpose, and add or drop axes of size 1, each as one `Subarray` of its base."""

from __future__ import annotations

import dataclasses

from .. import primitives as p
from ..node import Node
from ..sizes import Shape, Size


def _long(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def is_subarray(node: Node) -> bool:
    if node.op is p.reshape:
        old, new = node.inputs[0].shape, node.shape
        return [old[axis] for axis in _long(old)] == [new[axis] for axis in _long(new)]
    return node.op is p.transpose or (node.op is p.slice_ and keeps_unit_axes(node.inputs[0], node))


def keeps_unit_axes(x: Node, part: Node) -> bool:
    """An axis of size 1 may be none of the base's, and a subarray cannot say that a slice has emptied it."""
    return all(old != 1 or new == 1 for old, new in zip(x.shape, part.shape))


@dataclasses.dataclass(frozen=True)
class Subarray:
    """A slice of `base`, rearranged. `axes` has the axis of `base` for each of its own, or else None."""

    base: Node
    starts: Shape
    steps: tuple[int, ...]
    counts: Shape
    axes: tuple[int | None, ...]

    @classmethod
    def of(cls, node: Node) -> Subarray:
        return cls.of(node.inputs[0]).through(node) if is_subarray(node) else cls.whole(node)

    @classmethod
    def whole(cls, node: Node) -> Subarray:
        return cls(node, (0,) * node.ndim, (1,) * node.ndim, node.shape, tuple(range(node.ndim)))

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis is None else self.counts[axis] for axis in self.axes)

    @property
    def place(self) -> tuple[object, ...]:
        """What two subarrays of one base share if they have the same elements in the same order."""
        long = [axis for axis in self.axes if axis is not None and self.counts[axis] != 1]
        return self.starts, self.counts, [(axis, self.steps[axis]) for axis in long]

    @property
    def offset(self) -> Size:
        """Where its first element lies in the flat base."""
        return sum(start * stride for start, stride in zip(self.starts, p.strides_of(self.base.shape)))

    def through(self, view: Node) -> Subarray:
        """Return the subarray that `view` gives of this one."""
        if view.op is p.slice_:
            return self.sliced(view.params["starts"], view.params["steps"], view.shape)
        if view.op is p.transpose:
            return dataclasses.replace(self, axes=tuple(self.axes[axis] for axis in view.params["axes"]))
        kept = iter(self.axes[axis] for axis in _long(view.inputs[0].shape))
        return dataclasses.replace(self, axes=tuple(None if size == 1 else next(kept) for size in view.shape))

    def sliced(self, starts: Shape, steps: tuple[int, ...], counts: Shape) -> Subarray:
        spans = list(zip(self.starts, self.steps, self.counts))
        for axis, start, step, count in zip(self.axes, starts, steps, counts):
            if axis is not None:
                spans[axis] = self.starts[axis] + start * self.steps[axis], step * self.steps[axis], count
        new_starts, new_steps, new_counts = zip(*spans) if spans else ((), (), ())
        return Subarray(self.base, new_starts, new_steps, new_counts, self.axes)

    def _order(self) -> list[int]:
        shown = [axis for axis in self.axes if axis is not None]
        return [*shown, *(axis for axis in range(self.base.ndim) if axis not in shown)]

    def on(self, base: Node) -> Subarray:
        """Return this subarray of another array of the same shape."""
        return dataclasses.replace(self, base=base)

    def read(self) -> Node:
        part = p.slice_(self.base, self.starts, self.steps, self.counts)
        return p.reshape(p.transpose(part, self._order()), self.shape)

    def written(self, part: Node) -> Node:
        """Return the base with `part` in this subarray."""
        order = self._order()
        arranged = p.reshape(part, [self.counts[axis] for axis in order])
        return p.update(
            self.base, p.transpose(arranged, p.inverse_permutation(order)), self.starts, self.steps
        )

    def flat_positions(self, axis: int, positions: Node) -> Node:
        """Return where each element lies in the flat base, if `positions` are the indices along `axis`.

        They have an axis for each of the view's, and are in range.
        """
        strides = p.strides_of(self.base.shape)
        total = p.size(self.offset)
        for own, theirs in enumerate(self.axes):
            if theirs is not None:
                index = positions if own == axis else p.along(p.iota(self.shape[own]), own, len(self.axes))
                total = total + index * p.size(strides[theirs] * self.steps[theirs])
        return p.broadcast(total, p.replaced(self.shape, axis, positions.shape[axis]))

    def unravelled(self, positions: Node) -> Node:
        """Return where in the flat base the elements lie that are at `positions` in the flat subarray."""
        strides = p.strides_of(self.base.shape)
        total = p.size(self.offset)
        for axis in (axis for axis in reversed(self.axes) if axis is not None and self.counts[axis] != 1):
            count = p.size(self.counts[axis])
            total = total + positions % count * p.size(strides[axis] * self.steps[axis])
            positions = positions // count
        return p.broadcast(total, positions.shape)
