"""Finding our counterpart of a name in NumPy or SciPy."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Mapping
from typing import Any

_NAMESPACES = {
    "numpy.linalg": "onnx_array.linalg",
    "numpy.fft": "onnx_array.fft",
    "numpy.lib.stride_tricks": "onnx_array",
    "numpy": "onnx_array",
    "scipy.special": "onnx_array.functions.special",
}


def public_functions(package: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the `from .chapter import *` lines of a package brought in."""
    prefix = f"{package['__name__']}."
    chapters = [module for name, module in list(sys.modules.items()) if name.startswith(prefix)]
    names = {name for chapter in chapters for name in getattr(chapter, "__all__", ()) if name in package}
    return {name: package[name] for name in sorted(names)}


@functools.cache
def counterpart(module: str, name: str) -> Any:
    """Return our version of `module.name`, or None."""
    if module not in _NAMESPACES:
        return None
    ours = importlib.import_module(_NAMESPACES[module])
    return getattr(ours, name) if name in ours.__all__ else None
