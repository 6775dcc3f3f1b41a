"""Element-wise primitives. Most have the name and the meaning of a NumPy ufunc.

Operands share one dtype. They broadcast, but only along missing axes and axes whose size is the int 1.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import Failure
from .. import shape_env
from ..node import BOOL, PRIMITIVES, Node, Primitive, constant, make, primitive
from ..sizes import Shape, Size

ELEMENTWISE = {"where", "cast", "bitcast", "check", "libm"}


def common_shape(shapes: Sequence[Shape]) -> Shape:
    def complaint() -> str:
        listed = " ".join(map(shape_env.describe, shapes))
        return f"operands could not be broadcast together with shapes {listed}"

    if all(shape in (shapes[0], ()) for shape in shapes):
        return shapes[0]
    result: list[Size] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size != 1:
                result[axis] = size if result[axis] == 1 else shape_env.agree(result[axis], size, complaint)
    return tuple(result)


def _of_one_dtype(op: str, operands: Sequence[Any]) -> tuple[Node, ...]:
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Node)}
    if not dtypes:
        dtypes = {operand.dtype for operand in operands if isinstance(operand, np.generic)}
    assert len(dtypes) == 1, f"{op} needs operands of one dtype, not {dtypes}"
    return tuple(x if isinstance(x, Node) else constant(x, *dtypes) for x in operands)


def _make(op: str, operands: tuple[Node, ...], result: np.dtype, /, **params: Any) -> Node:
    return make(op, operands, result, common_shape([x.shape for x in operands]), **params)


def real_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_dtype(dtype: np.dtype) -> np.dtype:
    return np.result_type(dtype, np.complex64)


def define(
    op: str, evaluate: Callable[..., Any] | None = None, result: Callable[[np.dtype], np.dtype] = lambda d: d
) -> Callable[..., Node]:
    """Register an element-wise primitive, by default with the meaning of the NumPy ufunc of that name."""

    def build(*operands: Any) -> Node:
        nodes = _of_one_dtype(op, operands)
        return _make(op, nodes, result(nodes[0].dtype))

    PRIMITIVES[op] = Primitive(build, evaluate or getattr(np, op))
    ELEMENTWISE.add(op)
    return build


def _predicate(op: str) -> Callable[..., Node]:
    return define(op, result=lambda _: BOOL)


def _join(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    joined = np.empty(np.broadcast_shapes(real.shape, imag.shape), complex_dtype(real.dtype))
    joined.real, joined.imag = real, imag
    return joined


add, subtract, multiply, divide, negative = map(define, ("add", "subtract", "multiply", "divide", "negative"))
floor_divide, remainder, fmod, power = map(define, ("floor_divide", "remainder", "fmod", "power"))
maximum, minimum, copysign, nextafter = map(define, ("maximum", "minimum", "copysign", "nextafter"))
floor, ceil, rint, trunc, sign, sqrt = map(define, ("floor", "ceil", "rint", "trunc", "sign", "sqrt"))
bitwise_and, bitwise_or, bitwise_xor = map(define, ("bitwise_and", "bitwise_or", "bitwise_xor"))
invert, left_shift, right_shift = map(define, ("invert", "left_shift", "right_shift"))
equal, less, less_equal = map(_predicate, ("equal", "less", "less_equal"))
isnan, signbit = map(_predicate, ("isnan", "signbit"))
exp, exp2, expm1, log, log2, log10, log1p = map(
    define, ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")
)
sin, cos, tan, arcsin, arccos, arctan = map(define, ("sin", "cos", "tan", "arcsin", "arccos", "arctan"))
sinh, cosh, tanh = map(define, ("sinh", "cosh", "tanh"))
arcsinh, arccosh, arctanh = map(define, ("arcsinh", "arccosh", "arctanh"))
arctan2, hypot, logaddexp, cbrt = map(define, ("arctan2", "hypot", "logaddexp", "cbrt"))
absolute, real, imag = (define(op, result=real_dtype) for op in ("absolute", "real", "imag"))
complex_ = define("complex", _join, complex_dtype)
mul_add = define("mul_add", lambda a, b, c: a * b + c)
"""`a * b + c`, rounded once or twice, whichever is faster."""


@primitive(np.where)
def where(condition: Node, if_true: Any, if_false: Any) -> Node:
    assert condition.dtype == BOOL
    branches = _of_one_dtype("where", (if_true, if_false))
    return _make("where", (condition, *branches), branches[0].dtype)


@primitive(lambda x, dtype: (x.real if dtype.kind in "iuf" else x).astype(dtype))
def cast(x: Node, dtype: Any) -> Node:
    dtype = np.dtype(dtype)
    return x if x.dtype == dtype else _make("cast", (x,), dtype, dtype=dtype)


@primitive(lambda x, dtype: x.view(dtype))
def bitcast(x: Node, dtype: Any) -> Node:
    """Read the same bits as another dtype of the same width. Only fused loops can."""
    dtype = np.dtype(dtype)
    assert dtype.itemsize == x.dtype.itemsize
    return _make("bitcast", (x,), dtype, dtype=dtype)


def _call_libm(needed: np.ndarray, otherwise: np.ndarray, *operands: np.ndarray, name: str) -> np.ndarray:
    return np.where(needed, getattr(np, name)(*operands), otherwise)


@primitive(_call_libm)
def libm(needed: Node, otherwise: Node, *operands: Node, name: str) -> Node:
    """The C library's function `name` where `needed`, and else `otherwise`. Only fused loops can call it.

    It costs nothing where no lane needs it, so it suits the rare arguments of a fast approximation.
    """
    return _make("libm", (needed, otherwise, *operands), otherwise.dtype, name=name)


@primitive()
def check(x: Node, ok: Node, failure: Failure) -> Node:
    """`x`, provided that all of `ok` is true. The shape of `ok` broadcasts to that of `x`."""
    if ok.value is not None and ok.value.all():
        return x
    return make("check", (x, ok), x.dtype, x.shape, failure=failure)


def not_equal(a: Any, b: Any) -> Node:
    return ~equal(a, b)


def isinf(x: Node) -> Node:
    return equal(abs(x), math.inf)


def isfinite(x: Node) -> Node:
    return abs(x) < math.inf


def clamp(x: Node, low: Any, high: Any) -> Node:
    return minimum(maximum(x, low), high)


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Evaluate by Horner's rule; the coefficients run from the constant term up."""
    highest, *rest = reversed(coefficients)
    return functools.reduce(lambda total, c: mul_add(total, x, c), rest, constant(highest, x.dtype))
