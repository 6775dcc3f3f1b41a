"""nextafter, by arithmetic alone."""

from __future__ import annotations

import numpy as np

from .. import primitives as p
from ..node import Node
from .floats import choose
from .registry import decomposition


@decomposition(p.nextafter)
def nextafter(x: Node, towards: Node) -> Node:
    limits = np.finfo(x.dtype)
    scale = choose(abs(x) < 1, 2.0**64, 1, x)  # keeps the step itself from being rounded as a subnormal
    scaled = x * scale
    # Between half and one and a half of the spacing on either side, even at a power of two.
    step = p.maximum(abs(scaled) * (0.625 * limits.eps), float(limits.smallest_subnormal) * 2.0**64)
    moved = p.mul_add(step, choose(towards > x, 1, -1, x), scaled) / scale
    moved = p.where(p.isinf(x), p.clamp(x, limits.min, limits.max), p.where(p.equal(moved, 0), x * 0, moved))
    return p.where(p.equal(x, towards) | p.isnan(towards), towards, moved)
