"""The element-wise operators, reductions and products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from .... import functions as xp
from ....functions import special
from ....graph.node import DTYPES
from .integers import ints_in
from .translator import RULES, translates

_SAME_AS = {
    "Abs": "abs", "Acos": "acos", "Acosh": "acosh", "Asin": "asin", "Asinh": "asinh", "Atan": "atan",
    "Atanh": "atanh", "Ceil": "ceil", "Cos": "cos", "Cosh": "cosh", "Exp": "exp", "Floor": "floor",
    "IsNaN": "isnan", "Log": "log", "Neg": "negative", "Not": "logical_not", "Reciprocal": "reciprocal",
    "Round": "round", "Sign": "sign", "Sin": "sin", "Sinh": "sinh", "Sqrt": "sqrt", "Tan": "tan",
    "Tanh": "tanh", "Add": "add", "Sub": "subtract", "Mul": "multiply", "MatMul": "matmul", "Where": "where",
    "And": "logical_and", "Or": "logical_or", "Xor": "logical_xor", "Equal": "equal", "Less": "less",
    "LessOrEqual": "less_equal", "Greater": "greater", "GreaterOrEqual": "greater_equal",
}  # fmt: skip


def _without_settings(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs: function(*inputs)


def _folding(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *inputs: functools.reduce(combine, inputs)


RULES.update({name: _without_settings(getattr(xp, ours)) for name, ours in _SAME_AS.items()})
RULES.update(Max=_folding(xp.maximum), Min=_folding(xp.minimum), Sum=_folding(xp.add))
RULES.update(
    Erf=lambda x: special.erf(x).astype(x.dtype),
    Mean=lambda *inputs: functools.reduce(xp.add, inputs) / len(inputs),
    Mod=lambda a, b, fmod=0: xp.fmod(a, b) if fmod else a % b,
    Einsum=lambda *inputs, equation: xp.einsum(equation, *inputs),
)


@translates("Div")
def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - xp.fmod(a, b)) // b


@translates("Pow")
def _power(base: Any, exponent: Any) -> Any:
    if base.dtype.kind != "f":
        raise NotImplementedError
    return base ** exponent.astype(base.dtype)


@translates("Clip")
def _clip(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else xp.where(x < low, low, x)
    return x if high is None else xp.where(x > high, high, x)


@translates("Cast")
def _cast(x: Any, *, to: int, saturate: int = 1, round_mode: str = "up") -> Any:
    if (dtype := np.dtype(helper.tensor_dtype_to_np_dtype(to))) not in DTYPES:
        raise NotImplementedError
    return x.astype(dtype)


@translates("CastLike")
def _cast_like(x: Any, like: Any, *, saturate: int = 1, round_mode: str = "up") -> Any:
    return x.astype(like.dtype)


@translates("Gemm")
def _gemm(
    a: Any, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Any:
    product = (a.T if transA else a) @ (b.T if transB else b)
    product = product if alpha == 1 else alpha * product
    return (product if c is None else product + (c if beta == 1 else beta * c)).astype(a.dtype)


def _extreme(function: Callable[..., Any], sign: int) -> Callable[..., Any]:
    def reduce(x: Any, **options: Any) -> Any:
        return (
            function(x, initial=-sign * math.inf, **options)
            if x.dtype.kind == "f"
            else function(x, **options)
        )

    return reduce


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def rule(x: Any, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        chosen = () if axes is None else tuple(ints_in(axes))
        axis = chosen if chosen or noop_with_empty_axes else None
        wide = x.astype(np.float32) if x.dtype == np.float16 else x
        return function(wide, axis=axis, keepdims=bool(keepdims)).astype(x.dtype)

    return rule


RULES.update(
    ReduceSum=_reduction(xp.sum),
    ReduceMean=_reduction(xp.mean),
    ReduceProd=_reduction(xp.prod),
    ReduceMax=_reduction(_extreme(xp.max, 1)),
    ReduceMin=_reduction(_extreme(xp.min, -1)),
    ReduceLogSumExp=_reduction(special.logsumexp),
)


def _position_of(function: Callable[..., Any]) -> Callable[..., Any]:
    def rule(x: Any, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        if select_last_index:
            return x.shape[axis] - 1 - rule(xp.flip(x, axis), axis=axis, keepdims=keepdims)
        return function(x, axis, keepdims=bool(keepdims))

    return rule


RULES.update(ArgMax=_position_of(xp.argmax), ArgMin=_position_of(xp.argmin))


@translates("CumSum")
def _running_sum(x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
    (along,) = ints_in(axis)
    rows = xp.moveaxis(x, along, 0)[:: -1 if reverse else 1]
    sums = xp.cumulative_sum(rows, axis=0, dtype=x.dtype, include_initial=bool(exclusive))
    return xp.moveaxis((sums[:-1] if exclusive else sums)[:: -1 if reverse else 1], 0, along)
