"""The C functions with which NumPy turns random bits into distributions."""

from __future__ import annotations

import ctypes
import functools
import importlib

_SYMBOLS = {
    "random_float64": ("_generator", "random_standard_uniform_fill"),
    "random_float32": ("_generator", "random_standard_uniform_fill_f"),
    "standard_normal_float64": ("_generator", "random_standard_normal_fill"),
    "standard_normal_float32": ("_generator", "random_standard_normal_fill_f"),
    "standard_exponential_float64": ("_generator", "random_standard_exponential_fill"),
    "standard_exponential_float32": ("_generator", "random_standard_exponential_fill_f"),
    "bounded_int64": ("_generator", "random_bounded_uint64_fill"),
    "masked_int64": ("_generator", "random_bounded_uint64_fill"),
}


@functools.cache
def address_of(name: str) -> int:
    """Return where a sampler lies, or 0 if this build of NumPy does not export it."""
    module, symbol = _SYMBOLS[name]
    try:
        library = ctypes.CDLL(importlib.import_module(f"numpy.random.{module}").__file__)
        return ctypes.cast(getattr(library, symbol), ctypes.c_void_p).value or 0
    except (OSError, AttributeError):
        return 0


def exists(name: str) -> bool:
    return name in _SYMBOLS and bool(address_of(name))
