"""Primitives on complex numbers, written on pairs of real nodes."""

from . import arithmetic, exponentials, inverses, logarithms, order, reductions
from .arithmetic import reciprocal
from .pairs import RULES, Pair, pack, unpack

__all__ = ["RULES", "Pair", "pack", "reciprocal", "unpack"]
