"""Masks and scatters."""

from __future__ import annotations

from ...codegen.native.node import call
from ...codegen.native.scatter import Scatter
from ...codegen.native.shim_calls import Nonzero
from ...fusion.partition import MOST_AXES
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Size
from .registry import FORMS
from .views import as_flags, before_broadcast

_FEWEST_UPDATES = 256  # fewer are not worth compiling a kernel for


@FORMS.register(p.nonzero)
def _nonzero(node: Node, is_in_loop: bool) -> Node:
    return call(Nonzero("nonzero"), [as_flags(*node.inputs)], node.type)[0]


@FORMS.register(p.scatter)
def _scatter(node: Node, is_in_loop: bool) -> Node | None:
    """In a loop, a scatter is left to write in place."""
    (x, indices, updates), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
    if is_in_loop or x.ndim > MOST_AXES or sizes.bounds(indices.size)[1] < _FEWEST_UPDATES:
        return None
    compact, values = before_broadcast(indices), before_broadcast(updates)
    if compact.shape[axis] != indices.shape[axis]:
        compact = indices
    compact = _unchecked(compact, x.shape[axis])
    writer = Scatter(f"scatter({combine})" if combine else "scatter", axis, combine)
    return call(writer, [x, compact, values], node.type)[0]


def _unchecked(indices: Node, length: Size) -> Node:
    """Skip a look-up in `arange(length)`, which only checks what the scatter checks too."""
    found = indices.inputs[0] if indices.op is p.reshape else indices
    is_lookup = found.op is p.take and found.inputs[0] is p.iota(length)
    return p.reshape(found.inputs[1], indices.shape) if is_lookup else indices
