"""Element-wise primitives with the names and meanings of `scipy.special`'s functions, for real floats."""

from __future__ import annotations

import numpy as np

from ..node import Primitive
from .elementwise import define


def _define(name: str) -> Primitive:
    def evaluate(x: np.ndarray) -> np.ndarray:
        import scipy.special  # slow to import, and needed only to fold constants

        return getattr(scipy.special, name)(x)

    return define(name, "f", evaluate)


erf, erfc, erfcx, erfinv, ndtr, ndtri = map(_define, ("erf", "erfc", "erfcx", "erfinv", "ndtr", "ndtri"))
gamma, gammaln, digamma = map(_define, ("gamma", "gammaln", "digamma"))
j0, j1, y0, y1, i0e, i1e, k0e, k1e = map(_define, ("j0", "j1", "y0", "y1", "i0e", "i1e", "k0e", "k1e"))
