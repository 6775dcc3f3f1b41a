"""From graphs to standard ONNX. Every workaround for onnxruntime's kernels and optimisers lives here."""

from . import control, elementwise, fourier, layout, reductions
from .model import Lowered, lower

__all__ = ["Lowered", "lower"]
