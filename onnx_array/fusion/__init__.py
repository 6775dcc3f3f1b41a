"""Compiles chains of primitives to vectorised, threaded loops that run as nodes of an onnxruntime session."""

from .compiler import compile_graph
from .routines import take_exception
from .shim import is_available, library_path

__all__ = ["compile_graph", "is_available", "library_path", "take_exception"]
