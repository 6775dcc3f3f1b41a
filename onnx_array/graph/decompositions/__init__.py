"""Primitives written in terms of simpler ones, for the back ends that lack them."""

from . import (
    arithmetic,
    bessel,
    error_functions,
    exponentials,
    gamma,
    hyperbolic,
    inverse_trigonometric,
    logarithms,
    neighbours,
    powers,
    trigonometric,
)
from .registry import can_decompose, decompose

__all__ = ["can_decompose", "decompose"]
