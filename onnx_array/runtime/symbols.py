"""The addresses of what a kernel's text declares, which `codegen/native/symbols.py` names."""

from __future__ import annotations

import ctypes
import re

import numpy as np

from . import numpy_loops, samplers, shim

_DECLARED = re.compile(r"^(?:declare [^@\n]*)?@((?:onnx_array|numpy)\.[\w.]+)", re.MULTILINE)


def imports_of(text: str) -> dict[str, int]:
    return {name: _address(name) for name in _DECLARED.findall(text)}


def _address(symbol: str) -> int:
    match symbol.split("."):
        case ["numpy", "loop", ufunc, operands, results]:
            return ctypes.addressof(numpy_loops.loop(ufunc, f"{operands}->{results}"))
        case ["numpy", "dtype", name]:
            return ctypes.addressof(numpy_loops.functions_of(np.dtype(name)))
        case ["numpy", "sampler", name]:
            return samplers.address_of(name)
    return shim.address_of(symbol)
