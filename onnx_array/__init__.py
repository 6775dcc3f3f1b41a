"""A NumPy-like array API with a lazy ONNX JIT."""

import importlib as _importlib
import typing as _typing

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
from .functions.host.calls import HostCallWarning
from .ort.optimize import optimize
from .ort.ort_optimizers import ort_optimized_model
from .settings import config
from .tensors import EagerTensor, JitTensor, Tensor
from .tensors.numbers import Dim
from .tracing.callbacks import callback, debug_print
from .tracing.control_flow import cond, fori_loop, scan, while_loop
from .tracing.export.exporting import export
from .tracing.export.specs import Spec
from .tracing.jit.function import jit
from .transformations.custom import custom_vjp, stop_gradient
from .transformations.derivatives import grad, hessian, jacfwd, jacrev, jvp, value_and_grad, vjp
from .transformations.mapping import vmap

if _typing.TYPE_CHECKING:
    from .debugging.intermediates import intermediates
    from .debugging.profile import profile
    from .pipeline import Pipeline
    from .plotting.diff import diff_graphs
    from .plotting.dot_plot import to_dot
    from .plotting.render import plot
    from .plotting.text_plot import to_text
    from .tracing.foreign.custom_operators import custom_op
    from .tracing.foreign.loading import Model, load_model
    from .tracing.foreign.operators import op

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

__all__ = [
    "Dim", "EagerTensor", "JitTensor", "Tensor", "TracingError",
    "cond", "config", "fori_loop", "jit", "scan", "while_loop",
    "grad", "value_and_grad", "jvp", "vjp", "jacfwd", "jacrev", "hessian",
    "vmap", "custom_vjp", "stop_gradient",
    "HostCallWarning", "callback", "debug_print",
    "Spec", "export", "optimize", "ort_optimized_model",
    "Model", "Pipeline", "custom_op", "load_model", "op",
    "diff_graphs", "intermediates", "plot", "profile", "to_dot", "to_text",
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
    "e", "inf", "nan", "newaxis", "pi",
]  # fmt: skip
__all__ += ["fft", "linalg", "special"]

# These need onnx, which takes long to import.
_IMPORTED_WHEN_USED = {
    "Model": "tracing.foreign.loading",
    "Pipeline": "pipeline",
    "custom_op": "tracing.foreign.custom_operators",
    "diff_graphs": "plotting.diff",
    "intermediates": "debugging.intermediates",
    "load_model": "tracing.foreign.loading",
    "op": "tracing.foreign.operators",
    "plot": "plotting.render",
    "profile": "debugging.profile",
    "to_dot": "plotting.dot_plot",
    "to_text": "plotting.text_plot",
}

_INSTEAD = {
    "ndarray": "the array class is Tensor",
    "random": "np.random and its generators draw inside a jitted function too",
}

if not _typing.TYPE_CHECKING:
    __all__ += _functions.__all__

    def __getattr__(name: str) -> object:
        if name not in _IMPORTED_WHEN_USED:
            hint = f"; {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
        return getattr(_importlib.import_module(f".{_IMPORTED_WHEN_USED[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *_IMPORTED_WHEN_USED]
