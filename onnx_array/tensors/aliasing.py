"""Whether NumPy's reshape would share memory, which depends on a layout that a graph does not have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import Node, TupleNode, walk
from ..graph.sizes import Shape
from .scope import current_scope
from .views import Pick, Reshape, ViewStep


def only_splits(old: Shape, new: Shape) -> bool:
    """Whether a reshape merges no axes, so that it is a view in any layout."""
    rest = [size for size in new if size != 1]
    for size in old:
        covered: sizes.Size = 1
        while covered != size and rest:
            covered = covered * rest.pop(0)
        if covered != size:
            return False
    return True


def reshape_is_view(base: Node, steps: Sequence[ViewStep], reshape: Reshape) -> tuple[bool, bool]:
    """Return whether `reshape` after `steps` is a view of a C-ordered base, and whether that is certain."""
    if all(isinstance(step, Reshape) for step in steps):
        return True, True
    shape = tuple(map(sizes.estimate, base.shape))
    strides = [base.dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    probe = as_strided(np.empty(1, base.dtype), shape, strides)  # only its strides are ever read
    node = base
    try:
        for step in steps:
            node = step.on_node(node)
            probe = (
                probe[(slice(None),) * step.axis + (0, ...)]
                if isinstance(step, Pick)
                else step.on_array(probe)
            )
        probe.reshape(tuple(map(sizes.estimate, reshape.shape)), copy=False)
        is_view = True
    except (ValueError, IndexError):
        is_view = False
    # Symbolic sizes could decide it either way: an axis of length 1 merges with any other.
    return is_view, sizes.is_static((*base.shape, *node.shape)) or (is_view and 1 not in probe.shape)


def require_c_order(first: Node | None, is_settled_by_order: bool) -> None:
    """Raise unless NumPy would hold the array that began as `first` in C order."""
    sources = [] if first is None else walk([first], _inherits_order_from)
    if not is_settled_by_order or any(node.op is p.transpose for node in sources):
        raise located(
            TracingError(
                "this write involves a reshaped array, and whether NumPy shares its memory depends on a "
                "layout that is not known here. Call .copy() before or after reshaping"
            )
        )
    scope = current_scope()
    if scope is not None and any(node.op is p.parameter and node.ndim for node in sources):
        scope.root.relies_on_c_order = True


def _inherits_order_from(node: Node) -> tuple[Node, ...]:
    if (scope := current_scope()) is not None and node in scope.placeholders:
        return (scope.first_values[node],)
    return () if isinstance(node, TupleNode) or node.op is p.matmul or node.ndim < 2 else node.inputs
