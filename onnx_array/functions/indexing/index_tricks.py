"""The objects that make arrays from the syntax of indexing: `r_`, `c_`, `mgrid` and `ogrid`."""

from __future__ import annotations

from typing import Any

from ...graph import primitives as p
from ...tensors import Tensor
from ...tensors.promotion import WEAK_TYPES, result_dtype
from ..creation.arrays import asarray
from ..creation.ranges import arange, linspace
from ..manipulation.joining import with_leading_axes
from ..manipulation.shapes import broadcast_arrays, concat, moveaxis, reshape, stack

__all__ = ["c_", "mgrid", "ogrid", "r_"]


def _bounds(span: slice) -> tuple[Any, Any, Any]:
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


def _is_count(step: Any) -> bool:
    """An imaginary step is a number of points, the last of which is the stop."""
    return result_dtype(step).kind == "c"


class _Concatenator:
    """Joins arrays, numbers and ranges. A leading string "axis,ndim,place" changes how."""

    def __init__(self, *defaults: int) -> None:
        self._defaults = defaults

    def __getitem__(self, key: Any) -> Tensor:
        items = list(key) if isinstance(key, tuple) else [key]
        directive = items.pop(0) if items and isinstance(items[0], str) else None
        if directive in ("r", "c"):
            raise NotImplementedError(f"the directive {directive!r} is not supported, as it makes a matrix")
        if any(isinstance(item, str) for item in items):
            raise ValueError("special directives must be the first entry.")
        given = [] if directive is None else [int(number) for number in directive.split(",")]
        axis, ndim, place = *given, *self._defaults[len(given) :]
        parts = [item if type(item) in WEAK_TYPES else self._part(item, ndim, place) for item in items]
        dtype = result_dtype(*parts) if parts else None
        return concat([with_leading_axes(asarray(part, dtype), ndim) for part in parts], axis)

    @staticmethod
    def _part(item: Any, ndim: int, place: int) -> Tensor:
        """Return the item with `ndim` axes; its own start at `place`, or end there if that is negative."""
        if isinstance(item, slice):
            start, stop, step = _bounds(item)
            item = linspace(start, stop, int(abs(step))) if _is_count(step) else arange(start, stop, step)
        x = asarray(item)
        added = ndim - x.ndim
        if added <= 0:
            return x
        first = place if place >= 0 else place + added + 1
        return moveaxis(with_leading_axes(x, ndim), range(added, ndim), range(first, first + x.ndim))


class _Grid:
    """Coordinates for every combination of some ranges."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        spans = [_bounds(span) for span in (key if isinstance(key, tuple) else [key])]
        if not isinstance(key, tuple) and not _is_count(spans[0][2]):
            return arange(*spans[0])
        dtype = result_dtype(0, *(abs(value) for span in spans for value in span))
        axes = [self._coordinates(*span, dtype) for span in spans]
        if not isinstance(key, tuple):
            return axes[0]
        grids = tuple(reshape(x, p.replaced([1] * len(axes), i, x.size)) for i, x in enumerate(axes))
        return grids if self._sparse else stack(broadcast_arrays(*grids))

    @staticmethod
    def _coordinates(start: Any, stop: Any, step: Any, dtype: Any) -> Tensor:
        if _is_count(step):
            count = int(abs(step))
            step = (stop - start) / (count - 1) if count != 1 else 1
        else:
            count = arange(0, stop - start, step).size
        return (arange(count, dtype=dtype) * step + start).astype(dtype, copy=False)


r_ = _Concatenator(0, 1, -1)
c_ = _Concatenator(-1, 2, 0)
mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)
