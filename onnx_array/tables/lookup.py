"""Finding numbers among constant keys."""

from __future__ import annotations

import numpy as np

from .. import functions
from ..tensors import Tensor


def positions_among(keys: np.ndarray, values: Tensor) -> Tensor:
    """Return the position of each value among distinct keys, or -1."""
    if not len(keys):
        return functions.full(values.shape, -1)
    order = np.argsort(keys)
    table = functions.asarray(keys[order])
    nearest = functions.searchsorted(table[:-1], values)
    return functions.where(table[nearest] == values, functions.asarray(order)[nearest], -1)
