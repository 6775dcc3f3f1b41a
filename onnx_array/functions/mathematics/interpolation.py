"""Linear interpolation."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph.node import FLOAT64, Node
from ...graph.primitives.derivatives import differentiated_as
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import require_at_least, require_equal
from ...tensors.promotion import to_node
from ..machinery.definition import Array, Operand, array_function
from ..manipulation.shapes import concat
from ..searching import searchsorted
from ..sorting import argsort

__all__ = ["interp"]


def _following(table: Node) -> Node:
    """Return the next element for each; the last stays itself."""
    length = table.shape[0]
    return p.concat(p.slice_axis(table, 0, 1, length - 1), p.slice_axis(table, 0, length - 1, 1), axis=0)


def _interpolate(x: Node, knots: Node, heights: Node, left: Node | None, right: Node | None) -> Node:
    next_knots, next_heights = _following(knots), _following(heights)
    slopes = (next_heights - heights) / (next_knots - knots)
    segment = p.maximum(searchsorted(JitTensor(knots), JitTensor(x), "right").node - 1, 0)
    x0, y0, x1, y1, slope = (
        p.take(t, segment, 0) for t in (knots, heights, next_knots, next_heights, slopes)
    )
    # An infinite height gives NaN from one end of its segment, but may not from the other.
    y = slope * (x - x0) + y0
    y = p.where(p.isnan(y), slope * (x - x1) + y1, y)
    at_knot = differentiated_as(y0, p.where(p.isfinite(slope), y, y0))  # with the slope to the right of it
    y = p.where(p.equal(x, x0) | (p.isnan(y) & p.equal(y0, y1)), at_knot, y)
    y = p.where(p.isnan(x) & (p.size(knots.shape[0]) > 1), x, y)
    first, last = p.constant(0), p.constant(-1)
    y = p.where(x < p.take(knots, first, 0), p.take(heights, first, 0) if left is None else left, y)
    return p.where(x > p.take(knots, last, 0), p.take(heights, last, 0) if right is None else right, y)


def _one_period(xp: Tensor, fp: Tensor, period: Operand) -> tuple[Tensor, Tensor]:
    """Return the points in `[0, period)` in order, and one more on either side."""
    order = argsort(xp % period)
    xp, fp = (xp % period)[order], fp[order]
    return concat([xp[-1:] - period, xp, xp[:1] + period]), concat([fp[-1:], fp, fp[:1]])


@array_function
def interp(
    x: Array,
    xp: Array,
    fp: Array,
    left: Array | None = None,
    right: Array | None = None,
    period: Operand | None = None,
) -> Node:
    """The piecewise linear function through the points `(xp, fp)`, at `x`."""
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("Data points must be 1-D sequences")
    require_equal(xp.shape[0], fp.shape[0], "fp and xp are not of the same length.")
    require_at_least(xp.shape[0], 1, "array of sample points is empty")
    x, xp = x.astype(FLOAT64, casting="safe"), xp.astype(FLOAT64, casting="safe")
    if period is not None:
        if not isinstance(period, Tensor) and period == 0:
            raise ValueError("period must be a non-zero value")
        x, (xp, fp), left, right = x % abs(period), _one_period(xp, fp, abs(period)), None, None

    def of_part(name: str) -> Node:
        heights, *ends = (y if y is None else to_node(getattr(y, name), FLOAT64) for y in (fp, left, right))
        assert heights is not None
        return _interpolate(x.node, xp.node, p.reshape(heights, xp.shape), *ends)

    return p.complex_(of_part("real"), of_part("imag")) if fp.dtype.kind == "c" else of_part("real")
