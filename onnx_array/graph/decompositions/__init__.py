"""Primitives written in terms of simpler ones, for the back ends that lack them."""

from . import arithmetic
from .registry import decompose

__all__ = ["arithmetic", "decompose"]
