"""Masks and scatters."""

from __future__ import annotations

from ...codegen.native.node import call, native
from ...codegen.native.scatter import Scatter
from ...codegen.native.shim_calls import Compress, Nonzero
from ...fusion.partition import MOST_AXES
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size
from .registry import FORMS, Context
from .sorting import as_sort
from .views import as_flags, without_repeats

_SHORTEST_COPIED_ROW = 8
_FEWEST_UPDATES = 256  # fewer are not worth compiling a kernel for


@FORMS.register(p.nonzero)
def _nonzero(node: Node, context: Context) -> Node:
    return call(Nonzero("nonzero"), [as_flags(*node.inputs)], node.type)[0]


@FORMS.register(p.take, p.take_along)
def _gather(node: Node, context: Context) -> Node | None:
    """Merge a gather with the sort or the mask that gives its positions, which are then not stored."""
    (x, positions), axis = node.inputs, node.params["axis"]
    maker = positions.inputs[0] if positions.op is p.pick else positions
    if not (maker.op is native and isinstance(maker.params["writer"], Nonzero)):
        return as_sort(node)
    (mask,) = maker.inputs
    row = sizes.estimate(sizes.product(x.shape[1:]))
    if axis or mask.size != x.shape[0] or 1 < row < _SHORTEST_COPIED_ROW:
        return None
    return call(Compress("compress"), [mask, x], node.type)[0]


@FORMS.register(p.scatter)
def _scatter(node: Node, context: Context) -> Node | None:
    """In a loop, a scatter is left to write in place."""
    (x, indices, updates), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
    if context.is_in_loop or x.ndim > MOST_AXES or sizes.bounds(indices.size)[1] < _FEWEST_UPDATES:
        return None
    compact, values = without_repeats(indices), without_repeats(updates)
    if compact.shape[axis] != indices.shape[axis]:
        compact = indices
    compact = _unchecked(compact, x.shape[axis])
    writer = Scatter(f"scatter({combine})" if combine else "scatter", axis, combine)
    return call(writer, [x, compact, values], node.type)[0]


def _unchecked(indices: Node, length: Size) -> Node:
    """Skip a look-up in `arange(length)`, which only checks what the scatter checks too."""
    found = p.before_reshape(indices)
    is_lookup = found.op is p.take and found.inputs[0] is p.iota(length)
    return p.reshape(found.inputs[1], indices.shape) if is_lookup else indices
