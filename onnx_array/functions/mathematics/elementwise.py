"""The element-wise functions. Each is a row: NumPy's ufunc, for its dtypes, and the work on nodes."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import Failure
from ...graph import primitives as p
from ...graph.decompositions import complex as pairs
from ...graph.node import BOOL, FLOAT16, FLOAT32, Node, Primitive
from ...tensors import Tensor
from ...tensors.broadcasting import aligned
from ...tensors.promotion import result_dtype, to_node
from ...tensors.views import Part, ReadOnly
from ..machinery.definition import Array, Operand, Out, array_function, view_function
from ..machinery.ufunc import Comparison, Ufunc

Build = Callable[..., Node]


def _by_kind(default: Build, **special: Build) -> Build:
    """Choose by the dtype's kind; a keyword lists the kinds that it is for, as in `biu=`."""
    table = {kind: build for kinds, build in special.items() for kind in kinds}
    return lambda *operands: table.get(operands[0].dtype.kind, default)(*operands)


def _same(x: Node) -> Node:
    return x


def _always(answer: bool) -> Build:
    return lambda x: p.full(x.shape, answer, BOOL)


def _on_parts(build: Build, join: Build) -> Build:
    return lambda z: join(build(p.real(z)), build(p.imag(z)))


def _scaled(factor: float) -> Build:
    return lambda x: p.cast(p.cast(x, FLOAT32) * factor, FLOAT16) if x.dtype == FLOAT16 else x * factor


def _ignoring_nan(extreme: Build) -> Build:
    return _by_kind(lambda a, b: p.where(p.isnan(b), a, p.where(p.isnan(a), b, extreme(a, b))), biu=extreme)


def _complex_reciprocal(z: Node) -> Node:
    return p.complex_(*pairs.reciprocal(pairs.Pair(p.real(z), p.imag(z))))


def _integer_reciprocal(x: Node) -> Node:
    return p.cast(1 / p.cast(x, np.float64), x.dtype)


_SHORT_POWERS: dict[float, Build] = {
    -1: lambda x: 1 / x,
    0: lambda x: p.full(x.shape, 1, x.dtype),
    0.5: p.sqrt,
    1: _same,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: (x * x) * (x * x),
}


def _power(base: Node, exponent: Node) -> Node:
    if base.dtype.kind == "i":
        failure = Failure(ValueError, "Integers to negative integer powers are not allowed.")
        if exponent.value is not None and (exponent.value < 0).any():
            raise failure.error()
        return p.check(p.power(base, exponent), exponent >= 0, failure)
    if base.dtype.kind == "u" or exponent.ndim:
        return p.power(base, exponent)
    if exponent.scalar in _SHORT_POWERS and (base.dtype.kind == "f" or exponent.scalar == 2):
        wide = p.cast(base, FLOAT32) if base.dtype == FLOAT16 else base
        return p.cast(_SHORT_POWERS[exponent.scalar](wide), base.dtype)
    if exponent.scalar is None and base.ndim and base.dtype.kind == "f":
        # NumPy takes an array to the scalar power 0.5 with sqrt, which differs at -0.0 and -inf.
        return p.where(p.equal(exponent, 0.5), p.sqrt(base), p.power(base, exponent))
    return p.power(base, exponent)


class _Power(Ufunc):
    def keeps_constant(self, position: int, scalar: Any) -> bool:
        return position == 1 and (isinstance(scalar, int) or scalar in _SHORT_POWERS)


def _primitive(op: Primitive) -> Ufunc:
    return Ufunc(getattr(np, op.name), op.build)


add = Ufunc(np.add, _by_kind(p.add, b=p.bitwise_or))
subtract = Ufunc(np.subtract, p.subtract)
multiply = Ufunc(np.multiply, _by_kind(p.multiply, b=p.bitwise_and))
divide = true_divide = Ufunc(np.divide, p.divide)
floor_divide = Ufunc(np.floor_divide, p.floor_divide)
remainder = mod = Ufunc(np.remainder, p.remainder)
fmod = Ufunc(np.fmod, p.fmod)
divmod = Ufunc(np.divmod, lambda a, b: (a // b, a % b))
negative = Ufunc(np.negative, p.negative)
positive = Ufunc(np.positive, _same)
abs = absolute = Ufunc(np.absolute, _by_kind(p.absolute, bu=_same))
fabs = Ufunc(np.fabs, p.absolute)
sign = Ufunc(np.sign, p.sign)
square = Ufunc(np.square, lambda x: x * x)
sqrt = Ufunc(np.sqrt, p.sqrt)
reciprocal = Ufunc(np.reciprocal, _by_kind(lambda x: 1 / x, iu=_integer_reciprocal, c=_complex_reciprocal))
pow = power = _Power(np.power, _power)
float_power = Ufunc(np.float_power, p.power)
conj = conjugate = Ufunc(np.conjugate, p.conjugate)

maximum = Ufunc(np.maximum, p.maximum)
minimum = Ufunc(np.minimum, p.minimum)
fmax = Ufunc(np.fmax, _ignoring_nan(p.maximum))
fmin = Ufunc(np.fmin, _ignoring_nan(p.minimum))

floor = Ufunc(np.floor, _by_kind(p.floor, biu=_same))
ceil = Ufunc(np.ceil, _by_kind(p.ceil, biu=_same))
trunc = Ufunc(np.trunc, _by_kind(p.trunc, biu=_same))
rint = Ufunc(np.rint, _by_kind(p.rint, c=_on_parts(p.rint, p.complex_)))
copysign = Ufunc(np.copysign, p.copysign)
signbit = Ufunc(np.signbit, p.signbit)
nextafter = Ufunc(np.nextafter, p.nextafter)

isnan = Ufunc(np.isnan, _by_kind(p.isnan, biu=_always(False)))
isinf = Ufunc(np.isinf, _by_kind(p.isinf, biu=_always(False), c=_on_parts(p.isinf, p.bitwise_or)))
isfinite = Ufunc(np.isfinite, _by_kind(p.isfinite, biu=_always(True), c=_on_parts(p.isfinite, p.bitwise_and)))

equal = Comparison(np.equal, p.equal)
not_equal = Comparison(np.not_equal, p.not_equal)
less = Comparison(np.less, p.less)
less_equal = Comparison(np.less_equal, p.less_equal)
greater = Comparison(np.greater, lambda a, b: a > b)
greater_equal = Comparison(np.greater_equal, lambda a, b: a >= b)

logical_and = Ufunc(np.logical_and, lambda a, b: p.cast(a, BOOL) & p.cast(b, BOOL))
logical_or = Ufunc(np.logical_or, lambda a, b: p.cast(a, BOOL) | p.cast(b, BOOL))
logical_xor = Ufunc(np.logical_xor, lambda a, b: p.cast(a, BOOL) ^ p.cast(b, BOOL))
logical_not = Ufunc(np.logical_not, lambda x: ~p.cast(x, BOOL))
bitwise_and = Ufunc(np.bitwise_and, p.bitwise_and)
bitwise_or = Ufunc(np.bitwise_or, p.bitwise_or)
bitwise_xor = Ufunc(np.bitwise_xor, p.bitwise_xor)
bitwise_invert = bitwise_not = invert = Ufunc(np.invert, p.invert)
bitwise_left_shift = left_shift = Ufunc(np.left_shift, p.left_shift)
bitwise_right_shift = right_shift = Ufunc(np.right_shift, p.right_shift)

exp, exp2, expm1, cbrt = map(_primitive, (p.exp, p.exp2, p.expm1, p.cbrt))
log, log2, log10, log1p = map(_primitive, (p.log, p.log2, p.log10, p.log1p))
sin, cos, tan, sinh, cosh, tanh = map(_primitive, (p.sin, p.cos, p.tan, p.sinh, p.cosh, p.tanh))
asin, acos, atan = arcsin, arccos, arctan = tuple(map(_primitive, (p.arcsin, p.arccos, p.arctan)))
asinh, acosh, atanh = arcsinh, arccosh, arctanh = tuple(map(_primitive, (p.arcsinh, p.arccosh, p.arctanh)))
atan2 = arctan2 = _primitive(p.arctan2)
hypot, logaddexp = map(_primitive, (p.hypot, p.logaddexp))
deg2rad = radians = Ufunc(np.deg2rad, _scaled(math.pi / 180))
rad2deg = degrees = Ufunc(np.rad2deg, _scaled(180 / math.pi))


@view_function
def real(x: Array, /) -> Tensor:
    """The real part, as a view."""
    return _part(x, "real") if x.dtype.kind == "c" else x


@view_function
def imag(x: Array, /) -> Tensor:
    """The imaginary part, as a view."""
    if x.dtype.kind == "c":
        return _part(x, "imag")
    zeros = ReadOnly(lambda node: p.full(node.shape, 0, node.dtype), lambda a: a.imag)
    return x._view(zeros)[()] if x._is_scalar else x._view(zeros)


def _part(x: Tensor, name: str) -> Tensor:
    return x._view(Part(name))[()] if x._is_scalar else x._view(Part(name))


@array_function
def round(x: Array, /, decimals: int = 0, out: Out = None) -> Node:
    """Round to the given number of decimals, ties to even."""
    if x.dtype.kind == "c":
        return p.complex_(round(real(x), decimals).node, round(imag(x), decimals).node)
    if x.dtype.kind in "iu" and decimals >= 0:
        return x.node
    scale = 10.0 ** math.fabs(decimals) if math.fabs(decimals) <= sys.float_info.max_10_exp else math.inf
    rounded = (
        rint(x) if decimals == 0 else rint(x * scale) / scale if decimals > 0 else rint(x / scale) * scale
    )
    return to_node(rounded, x.dtype if x.dtype.kind in "iu" else None)


around = round


def clip(
    x: Any,
    /,
    min: Any = None,
    max: Any = None,
    out: Any = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
    **options: Any,
) -> Any:
    """Limit the values to an interval; None leaves that side open. It takes a ufunc's keywords."""
    result = _clipped(x, a_min if min is None else min, a_max if max is None else max)
    return result if out is None and not options else minimum(result, result, out=out, **options)


@array_function
def _clipped(x: Array, low: Operand | None, high: Operand | None) -> Node:
    if x.dtype.kind in "iu":  # a Python int that cannot bind is no error
        low = None if type(low) is int and low <= np.iinfo(x.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(x.dtype).max else high
    dtype = result_dtype(x, *(bound for bound in (low, high) if bound is not None))
    result = to_node(x, dtype)
    bounds = {op: to_node(end, dtype) for op, end in ((p.maximum, low), (p.minimum, high)) if end is not None}
    # Where a zero meets a zero, NumPy's answer depends on which of its loops runs.
    keeps_own_zero = dtype == FLOAT16 or not any(bound.ndim for bound in bounds.values())
    for limit, bound in bounds.items():
        if len(bounds) == 1:
            result = limit(*aligned(result, bound))
        else:
            operands = (bound, result) if keeps_own_zero else (result, bound)
            result = limit(*aligned(*operands), second_on_ties=True)
    return result


if not TYPE_CHECKING:  # a checker takes a computed list to be empty
    __all__ = [name for name, value in list(globals().items()) if isinstance(value, Ufunc)]
    __all__ += ["around", "clip", "imag", "real", "round"]
