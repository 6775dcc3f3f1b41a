"""Element-wise primitives with the names and meanings of `scipy.special`'s functions, for real floats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..node import Node
from .elementwise import define


def _define(name: str) -> Callable[..., Node]:
    def evaluate(x: np.ndarray) -> np.ndarray:
        import scipy.special  # slow to import, and needed only to fold constants

        return getattr(scipy.special, name)(x)

    return define(name, evaluate)


erf, erfc, erfinv, ndtr, ndtri, gammaln = map(_define, ("erf", "erfc", "erfinv", "ndtr", "ndtri", "gammaln"))
