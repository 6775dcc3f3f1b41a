"""From graphs to standard ONNX. Every workaround for onnxruntime's kernels and optimisers lives here."""

from . import (
    activations,
    control,
    elementwise,
    filters,
    foreign,
    fourier,
    functions,
    idioms,
    layout,
    normalisations,
    portability,
    reductions,
    shortcuts,
)
from .builder import Faults, Style
from .model import Lowered, lower

__all__ = ["Faults", "Lowered", "Style", "lower"]
