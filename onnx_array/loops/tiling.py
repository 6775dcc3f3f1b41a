"""Walk a transposed read in bands of rows, so that each cache line is used up before it is dropped."""

from __future__ import annotations

from ..graph import sizes
from .nest import OUTPUT_LEVEL, Loop, LoopNest, Op, Value, all_values
from .target import LINE_BYTES

_SMALLEST = 1 << 14  # elements; fewer stay in the cache anyway


def tile_transposes(nest: LoopNest) -> None:
    """Split the loop along which such a read is contiguous, and run its inner part innermost."""
    inner = nest.body
    elements = sizes.product(loop.extent for loop in inner.path())
    if inner.parent is None or inner.is_sequential or sizes.estimate(elements) < _SMALLEST:
        return
    values = all_values(store.value for store in inner.stores)
    if any(value.op is Op.REDUCE for value in values):
        return
    for value in values:
        if value.op is Op.LOAD and _step(value, inner) * value.dtype.itemsize > LINE_BYTES:
            band = LINE_BYTES // value.dtype.itemsize
            for outer in list(inner.path())[1:]:
                if _step(value, outer) == 1 and sizes.estimate(outer.extent) > band:
                    _split(nest, outer, band, values)
                    return


def _step(value: Value, loop: Loop) -> int:
    return abs(sizes.estimate(sizes.linear_factor(value.address, loop.counter) or 0))


def _split(nest: LoopNest, outer: Loop, band: int, values: list[Value]) -> None:
    first = outer.counter.expr * band
    rows = nest.body.child(sizes.minimum(band, outer.extent - first), OUTPUT_LEVEL)
    rows.is_tile = True
    outer.extent = sizes.divide_up(outer.extent, band)
    rows.stores, nest.body.stores, nest.body = nest.body.stores, [], rows
    moved: dict[sizes.Symbol, sizes.Size] = {outer.counter: first + rows.counter.expr}
    for value in values:
        value.address = sizes.substitute(value.address, moved)
        value.predicate = frozenset(sizes.substitute(margin, moved) for margin in value.predicate)
    for store in rows.stores:
        store.address = sizes.substitute(store.address, moved)
