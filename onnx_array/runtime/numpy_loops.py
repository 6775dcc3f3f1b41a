"""Finding NumPy's inner loops, through the parts of its C structures that are public and fixed in NumPy 2.

They reach the BLAS, LAPACK, pocketfft and vector sorts that NumPy has loaded, and so give its answers.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import re
from typing import TypeVar

import numpy as np

from ..codegen.native.symbols import UFUNCS
from ..graph.node import DTYPES

_MODULES = "numpy", "numpy.linalg._umath_linalg", "numpy.fft._pocketfft_umath"
_ABI_VERSION, _GET_FUNCTIONS = 0x02000000, 365  # the second is a position in the table of NumPy's C API
_SORT, _ARGMIN, _ARGMAX = 33, 46, 26  # positions in a PyArray_ArrFuncs
_POINTERS = ctypes.POINTER(ctypes.c_void_p)


class _Ufunc(ctypes.Structure):
    """The start of a PyUFuncObject, after Python's header."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        ("functions", _POINTERS),
        ("data", _POINTERS),
        ("ntypes", ctypes.c_int),
    )


class Loop(ctypes.Structure):
    """This and `Dtype` mirror numpy_loops.h."""

    _fields_ = (("function", ctypes.c_void_p), ("data", ctypes.c_void_p))


class Dtype(ctypes.Structure):
    _fields_ = (("functions", ctypes.c_void_p * 3), ("kind", ctypes.c_int64), ("size", ctypes.c_int64))


@functools.cache
def loop(name: str, codes: str) -> Loop:
    """Return a ufunc's loop for dtypes that are written as in "dd->d", or raise LookupError."""
    for module in _MODULES:
        ufunc = vars(importlib.import_module(module)).get(name)
        if isinstance(ufunc, np.ufunc) and _has_signature(ufunc, UFUNCS[name][0]) and codes in ufunc.types:
            fields, index = _Ufunc.from_address(id(ufunc) + object.__basicsize__), ufunc.types.index(codes)
            is_as_declared = (fields.nin, fields.nout, fields.ntypes) == (ufunc.nin, ufunc.nout, ufunc.ntypes)
            if is_as_declared and fields.functions and fields.functions[index]:
                return _kept(Loop(fields.functions[index], fields.data[index] if fields.data else None))
    raise LookupError(f"NumPy {np.__version__} has no inner loop {name} for {codes}")


def _has_signature(ufunc: np.ufunc, dimensions: tuple[str, ...]) -> bool:
    operands = re.findall(r"\((.*?)\)", ufunc.signature or "")
    return tuple(re.sub(r"[ ,?]", "", operand) for operand in operands) == dimensions


@functools.cache
def functions_of(dtype: np.dtype) -> Dtype:
    table = ctypes.PYFUNCTYPE(_POINTERS, ctypes.py_object)(_c_api()[_GET_FUNCTIONS])(dtype)
    functions = [table[position] for position in (_SORT, _ARGMIN, _ARGMAX)] if table else [None]
    if not all(functions):
        raise LookupError(f"NumPy {np.__version__} has no sort for {dtype} that C can call")
    return _kept(Dtype(tuple(functions), ord(dtype.kind), dtype.itemsize))


def _c_api() -> ctypes._Pointer[ctypes.c_void_p]:
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    signature = ctypes.PYFUNCTYPE(_POINTERS, ctypes.py_object, ctypes.c_char_p)
    table = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    if ctypes.PYFUNCTYPE(ctypes.c_uint)(table[0])() != _ABI_VERSION:
        raise LookupError(f"NumPy {np.__version__} has another binary interface")
    return table


_Structure = TypeVar("_Structure", Loop, Dtype)
_linked_against: list[object] = []


def _kept(structure: _Structure) -> _Structure:
    """If two threads make the same one, the cache keeps only one, but code may point at either."""
    _linked_against.append(structure)
    return structure


@functools.cache
def are_available() -> bool:
    """Whether this NumPy has every loop that kernels call, with the signature that they expect."""
    try:
        for dtype in DTYPES:
            if dtype.kind != "c":
                functions_of(dtype)
        for name, (_, all_codes) in UFUNCS.items():
            for codes in all_codes.split():
                loop(name, codes)
    except (LookupError, ImportError, AttributeError, ValueError):
        return False
    return True
