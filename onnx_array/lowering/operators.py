"""Which operators onnxruntime has, for which dtypes, with NumPy's answers."""

from __future__ import annotations

import numpy as np

from ..graph import primitives as p
from ..graph.node import Primitive

NATIVE_FLOAT_OPERATORS: dict[Primitive, tuple[str, str]] = {
    p.exp: ("Exp", "f4 f8"),
    p.log: ("Log", "f4 f8"),
    p.power: ("Pow", "f4 f8"),
    p.sin: ("Sin", "f4"),
    p.cos: ("Cos", "f4"),
    p.tan: ("Tan", "f4"),
    p.arctan: ("Atan", "f4"),
    p.sinh: ("Sinh", "f4"),
    p.cosh: ("Cosh", "f4"),
    p.arcsinh: ("Asinh", "f4"),
    p.arccosh: ("Acosh", "f4"),
    p.arctanh: ("Atanh", "f4"),
    p.erf: ("Erf", "f4"),
    p.rough_tanh: ("Tanh", "f8"),  # serves float32 tanh
}
"""Primitive to operator, and the dtypes in which that is within 4 ULP. The rest is decomposed.

Asin and Acos are missing because they reach 4.2 ULP in float32.
"""

ROUGH_FLOAT_OPERATORS: dict[Primitive, tuple[str, str]] = {
    p.tanh: ("Tanh", "f4 f8"),
    p.sin: ("Sin", "f4 f8"),
    p.arcsin: ("Asin", "f4"),
    p.arccos: ("Acos", "f4"),
}
"""Those that serve too when the model need not be strict."""

_CARRIERS = {
    "Where": {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i4", "u8": "i8"},
    "Max": {"i2": "i4", "u2": "i4"},
    "ReduceMax": {"b1": "u1", "i2": "i4", "u2": "i4", "u4": "f8", "u8": "i8"},
    "TopK": {"b1": "i4", "i1": "i4", "u1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"},
    "MatMul": {"b1": "i8", "i1": "i4", "u1": "i4", "i2": "i4", "u2": "i4", "u4": "i4", "u8": "i8"},
    "CumSum": {"i1": "i4", "u1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"},
}


def code(dtype: np.dtype) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def carrier(operator: str, dtype: np.dtype) -> np.dtype:
    """Return the dtype in which `operator` has a kernel that can stand in for the one of `dtype`."""
    return np.dtype(_CARRIERS[operator].get(code(dtype), dtype))


def native_operator(op: Primitive, dtype: np.dtype, strict: bool = True) -> str | None:
    table = NATIVE_FLOAT_OPERATORS if strict or op not in ROUGH_FLOAT_OPERATORS else ROUGH_FLOAT_OPERATORS
    operator, codes = table.get(op, (None, ""))
    return operator if code(dtype) in codes.split() else None
