"""From graphs to standard ONNX. Every workaround for onnxruntime's kernels and optimisers lives here."""

from . import control, elementwise, foreign, fourier, functions, idioms, layout, reductions
from .builder import Style
from .model import Lowered, lower

__all__ = ["Lowered", "Style", "lower"]
