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
from ..node import (
    ALL_KINDS,
    BOOL,
    FIRST_OPERAND,
    Backend,
    Node,
    Primitive,
    constant,
    make,
    primitive,
)
from ..sizes import Shape, Size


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


def _of_one_dtype(op: Primitive, operands: Sequence[Any]) -> tuple[Node, ...]:
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Node)}
    if not dtypes:
        dtypes = {operand.dtype for operand in operands if isinstance(operand, np.generic)}
    assert len(dtypes) == 1, f"{op} needs operands of one dtype, not {dtypes}"
    return tuple(x if isinstance(x, Node) else constant(x, *dtypes) for x in operands)


def _make(op: Primitive, operands: tuple[Node, ...], result: np.dtype, /, **params: Any) -> Node:
    return make(op, operands, result, common_shape([x.shape for x in operands]), **params)


def real_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_dtype(dtype: np.dtype) -> np.dtype:
    return np.result_type(dtype, np.complex64)


def define(
    name: str,
    kinds: str,
    evaluate: Callable[..., Any] | None = None,
    result: Callable[[np.dtype], np.dtype] = lambda dtype: dtype,
    only: Backend | None = None,
) -> Primitive:
    """Return a new element-wise primitive, by default with the meaning of the NumPy ufunc of that name."""

    def build(*operands: Any) -> Node:
        nodes = _of_one_dtype(op, operands)
        return _make(op, nodes, result(nodes[0].dtype))

    evaluate = evaluate or getattr(np, name)
    op = Primitive(name, build, evaluate, kinds=kinds, can_fail=False, is_elementwise=True, only=only)
    return op


def _predicate(name: str, kinds: str) -> Primitive:
    return define(name, kinds, result=lambda _: BOOL)


def _extreme(name: str) -> Primitive:
    """Of 0.0 and -0.0, NumPy takes the second on x86, and on Arm counts -0.0 as less.

    With `second_on_ties=True` it is the second on every processor.
    """

    def build(a: Any, b: Any, **params: bool) -> Node:
        nodes = _of_one_dtype(op, (a, b))
        return _make(op, nodes, nodes[0].dtype, **(params if nodes[0].dtype.kind == "f" else {}))

    def evaluate(a: np.ndarray, b: np.ndarray, *, second_on_ties: bool = False) -> np.ndarray:
        extreme = getattr(np, name)(a, b)
        return np.where(a == b, b, extreme) if second_on_ties else extreme

    op = Primitive(name, build, evaluate, kinds="biufc", can_fail=False, is_elementwise=True)
    return op


def _join(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    joined = np.empty(np.broadcast_shapes(real.shape, imag.shape), complex_dtype(real.dtype))
    joined.real, joined.imag = real, imag
    return joined


add = define("add", "iufc")
subtract = define("subtract", "iufc")
multiply = define("multiply", "iufc")
negative = define("negative", "iufc")
power = define("power", "iufc")
sign = define("sign", "iufc")
divide = define("divide", "fc")
floor_divide = define("floor_divide", "iuf")
remainder = define("remainder", "iuf")
fmod = define("fmod", "iuf")
maximum = _extreme("maximum")
minimum = _extreme("minimum")

floor = define("floor", "f")
ceil = define("ceil", "f")
trunc = define("trunc", "f")
copysign = define("copysign", "f")
nextafter = define("nextafter", "f")
rint = define("rint", "fc")

bitwise_and = define("bitwise_and", "biu")
bitwise_or = define("bitwise_or", "biu")
bitwise_xor = define("bitwise_xor", "biu")
invert = define("invert", "biu")
left_shift = define("left_shift", "iu")
right_shift = define("right_shift", "iu")

sqrt = define("sqrt", "fc")
exp = define("exp", "fc")
exp2 = define("exp2", "fc")
expm1 = define("expm1", "fc")
log = define("log", "fc")
log2 = define("log2", "fc")
log10 = define("log10", "fc")
log1p = define("log1p", "fc")
cbrt = define("cbrt", "f")
hypot = define("hypot", "f")
logaddexp = define("logaddexp", "f")

sin = define("sin", "fc")
cos = define("cos", "fc")
tan = define("tan", "fc")
arcsin = define("arcsin", "fc")
arccos = define("arccos", "fc")
arctan = define("arctan", "fc")
sinh = define("sinh", "fc")
cosh = define("cosh", "fc")
tanh = define("tanh", "fc")
arcsinh = define("arcsinh", "fc")
arccosh = define("arccosh", "fc")
arctanh = define("arctanh", "fc")
arctan2 = define("arctan2", "f")
rough_tanh = define("rough_tanh", "f", np.tanh, only="onnx")
"""onnxruntime's float64 Tanh, which is up to 8 ULP off."""

equal = _predicate("equal", "biufc")
less = _predicate("less", "biufc")
less_equal = _predicate("less_equal", "biufc")
isnan = _predicate("isnan", "fc")
signbit = _predicate("signbit", "f")

absolute = define("absolute", "iufc", result=real_dtype)
real = define("real", "c", result=real_dtype)
imag = define("imag", "c", result=real_dtype)
complex_ = define("complex", "c", _join, complex_dtype)
mul_add = define("mul_add", "fc", lambda a, b, c: a * b + c)
"""`a * b + c`, rounded once or twice, whichever is faster."""


@primitive(np.where, kinds=ALL_KINDS, can_fail=False, is_elementwise=True, copies=slice(1, 3))
def where(condition: Node, if_true: Any, if_false: Any) -> Node:
    assert condition.dtype == BOOL
    branches = _of_one_dtype(where, (if_true, if_false))
    return _make(where, (condition, *branches), branches[0].dtype)


@primitive(
    lambda x, dtype: (x.real if dtype.kind in "iuf" else x).astype(dtype),
    kinds=ALL_KINDS,
    can_fail=False,
    is_elementwise=True,
)
def cast(x: Node, dtype: Any) -> Node:
    dtype = np.dtype(dtype)
    return x if x.dtype == dtype else _make(cast, (x,), dtype, dtype=dtype)


@primitive(lambda x, dtype: x.view(dtype), kinds="iuf", can_fail=False, is_elementwise=True, only="loops")
def bitcast(x: Node, dtype: Any) -> Node:
    """Read the same bits as another dtype of the same width. Only fused loops can."""
    dtype = np.dtype(dtype)
    assert dtype.itemsize == x.dtype.itemsize
    return _make(bitcast, (x,), dtype, dtype=dtype)


def _call_libm(needed: np.ndarray, otherwise: np.ndarray, *operands: np.ndarray, name: str) -> np.ndarray:
    return np.where(needed, getattr(np, name)(*operands), otherwise)


@primitive(_call_libm, kinds="f", can_fail=False, is_elementwise=True, only="loops")
def libm(needed: Node, otherwise: Node, *operands: Node, name: str) -> Node:
    """The C library's function `name` where `needed`, and else `otherwise`. Only fused loops can call it.

    It costs nothing where no lane needs it, so it suits the rare arguments of a fast approximation.
    """
    return _make(libm, (needed, otherwise, *operands), otherwise.dtype, name=name)


@primitive(kinds="", can_fail=True, is_elementwise=True, copies=FIRST_OPERAND)
def check(x: Node, ok: Node, failure: Failure) -> Node:
    """`x`, provided that all of `ok` is true. The shape of `ok` broadcasts to that of `x`."""
    if ok.value is not None and ok.value.all():
        return x
    return make(check, (x, ok), x.dtype, x.shape, failure=failure)


def not_equal(a: Any, b: Any) -> Node:
    return ~equal(a, b)


def isinf(x: Node) -> Node:
    return equal(abs(x), math.inf)


def isfinite(x: Node) -> Node:
    return abs(x) < math.inf


def conjugate(x: Node) -> Node:
    return complex_(real(x), -imag(x)) if x.dtype.kind == "c" else x


def clamp(x: Node, low: Any, high: Any) -> Node:
    return minimum(maximum(x, low), high)


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Evaluate by Horner's rule; the coefficients run from the constant term up."""
    highest, *rest = reversed(coefficients)
    return functools.reduce(lambda total, c: mul_add(total, x, c), rest, constant(highest, x.dtype))
