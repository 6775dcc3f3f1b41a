"""Sorts and searches."""

from __future__ import annotations

from ...codegen.native.node import call, native
from ...codegen.native.shim_calls import Argsort, Extreme, Membership, Search, Sort
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT16, FLOAT32, INT64, ArrayType, Node
from .registry import FORMS, Context, routine_form
from .views import as_rows, from_rows, is_in_memory

_SHORTEST_VECTOR_ROW = 64


@FORMS.register(p.argsort, p.top)
def _argsort(node: Node, context: Context) -> Node:
    axis = node.params["axis"]
    rows = as_rows(node.inputs[0], axis)
    writer = Argsort(f"{node.op}(NumPy's sort)", node.params.get("largest", False))
    (positions,) = call(writer, [rows], ArrayType(INT64, (rows.shape[0], node.shape[axis])))
    return from_rows(positions, node, axis)


def as_sort(node: Node) -> Node | None:
    """If a gather puts elements in the order of their own `argsort`, sort them without that."""
    (x, positions), axis = node.inputs, node.params["axis"]
    if x.shape != node.shape or x.shape != positions.shape:
        return None
    found = as_rows(positions, axis)
    if found.op is not p.pick or found.inputs[0].op is not native:
        return None
    rows = as_rows(p.cast(x, FLOAT32) if x.dtype == FLOAT16 else x, axis)
    writer = found.inputs[0].params["writer"]
    if not isinstance(writer, Argsort) or writer.is_descending or found.inputs[0].inputs[0] is not rows:
        return None
    return p.cast(from_rows(call(Sort("sort(NumPy's sort)"), [rows], rows.type)[0], node, axis), x.dtype)


@FORMS.register(p.arg_reduce)
def _extreme(node: Node, context: Context) -> Node | None:
    """Only for long rows that are already in memory. Others are fused with the work that makes them."""
    axis, is_largest = node.params["axis"], node.params["combine"] is p.maximum
    rows = as_rows(node.inputs[0], axis)
    if context.is_in_loop or not is_in_memory(rows) or sizes.estimate(rows.shape[1]) < _SHORTEST_VECTOR_ROW:
        return None
    writer = Extreme(f"arg{'max' if is_largest else 'min'}(NumPy's loop)", is_largest)
    return from_rows(call(writer, [rows], ArrayType(INT64, (rows.shape[0], 1)))[0], node, axis)


@routine_form("searchsorted")
def _search(node: Node, side: str) -> list[Node]:
    table, values = (p.cast(x, FLOAT32) if x.dtype == FLOAT16 else x for x in node.inputs)
    flat = p.reshape(values, (values.size,))
    return call(Search("searchsorted", side == "right"), [flat, table], ArrayType(INT64, flat.shape))


@routine_form("isin")
def _membership(node: Node) -> list[Node]:
    elements, candidates = node.inputs
    return call(Membership("isin"), [elements, candidates], *node.types)
