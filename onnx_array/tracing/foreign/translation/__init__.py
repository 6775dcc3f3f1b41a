"""ONNX operators as primitives, so that `grad` and `vmap` can pass through a loaded model."""

from . import arithmetic, layers, layout, windows
from .translator import translated

__all__ = ["translated"]
