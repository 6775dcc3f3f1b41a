"""Compiles chains of primitives to vectorised, threaded loops that run as nodes of an onnxruntime session."""

from .compiler import compile_graph
from .direct import direct_runner
from .in_place import pairs_in_place
from .routines import take_exception
from .shim import is_available, library_path, stop_when

__all__ = [
    "compile_graph", "direct_runner", "is_available", "library_path", "pairs_in_place", "stop_when",
    "take_exception",
]  # fmt: skip
