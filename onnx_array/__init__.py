"""A NumPy-like array API with a lazy ONNX JIT."""

from numpy import (
    bool,
    complex64,
    complex128,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from . import fft, linalg, special
from . import functions as _functions
from .errors import TracingError
from .functions import *
from .graph.numbers import Dim
from .ort.optimize import optimize
from .ort.ort_optimizers import ort_optimized_model
from .plotting.dot_plot import to_dot
from .settings import config
from .tensors import EagerTensor, JitTensor, Tensor
from .tracing.control_flow import cond, fori_loop, scan, while_loop
from .tracing.export import export
from .tracing.jit import jit
from .tracing.specs import Spec

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

__all__ = [
    "Dim", "EagerTensor", "JitTensor", "Tensor", "TracingError",
    "cond", "config", "fori_loop", "jit", "scan", "while_loop",
    "Spec", "export", "optimize", "ort_optimized_model", "to_dot",
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
    "e", "inf", "nan", "newaxis", "pi",
]  # fmt: skip
__all__ += ["fft", "linalg", "special"]
__all__ += _functions.__all__
