"""`math` and `cmath` on traced scalars and sizes, with Python's types and errors."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import located
from ...functions.machinery.catalogue import counterpart
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, INT64, PRIMITIVES, Node
from ...tensors import JitTensor
from ...tensors.numbers import (
    FLOAT_OPERATIONS,
    TracedNumber,
    apply_float,
    is_unknown,
    number_from,
    python_arithmetic,
)
from ...tensors.numbers.python_arithmetic import TOO_LARGE
from ...tensors.promotion import WEAK_TYPES, to_node
from ..semantics import native, operators
from ..tracer import Tracer
from .numbers import ROUNDINGS, as_number, whole
from .registry import Function, adapts, adapts_each

_COMPLEX128 = np.dtype(complex)
_TOTAL = "atan asinh atan2 cbrt copysign degrees radians erf erfc fabs isfinite isinf isnan".split()
_WITH_A_DOMAIN = "acos acosh asin atanh fmod log1p tan".split()
_OVERFLOWING = "cosh exp2 expm1 gamma hypot lgamma pow sinh".split()
_LIKE_UFUNCS = [*FLOAT_OPERATIONS.keys() & vars(math).keys(), *_TOTAL, *_WITH_A_DOMAIN, *_OVERFLOWING]
_SPECIAL = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}
_FACTORIALS = [math.factorial(n) for n in range(21)]


@adapts_each(math.floor, math.ceil, math.trunc, *(getattr(math, name) for name in _LIKE_UFUNCS))
def _math(tracer: Tracer, function: Function, /, *args: Any) -> Any:
    name, numbers = function.__name__, [as_number(tracer, arg) for arg in args]
    kinds = [WEAK_TYPES.get(type(x)) for x in numbers]
    if not any(issubclass(type(x), TracedNumber) for x in numbers) or None in kinds:
        return native.call(tracer, function, False, *args)
    if complex in kinds:
        raise located(TypeError("must be real number, not complex"))
    function(*([0.5] * len(args) if name != "acosh" else [1.0] * len(args)))  # for its error on their count
    if function in ROUNDINGS:
        return whole(function, *numbers)
    if name in FLOAT_OPERATIONS:
        first, *base = (
            apply_float(name, x) if issubclass(type(x), TracedNumber) else function(x) for x in numbers
        )
        return operators.binary(tracer, "truediv", first, *base) if base else first
    if not any(map(is_unknown, numbers)):
        return numbers[0] != numbers[0] if name == "isnan" else function(*numbers)
    return number_from(_checked(name, [to_node(x, FLOAT64) for x in numbers]))


def _on_nodes(function: Function, *operands: Node) -> Any:
    result = function(*(JitTensor(x, True) for x in operands))
    return tuple(y.node for y in result) if isinstance(result, tuple) else result.node


def _checked(name: str, operands: list[Node]) -> Node:
    """Python raises where NumPy makes NaN of numbers, or infinity of finite ones."""
    apply = counterpart("scipy.special", _SPECIAL[name]) if name in _SPECIAL else getattr(np, name)
    if name == "hypot":
        y = functools.reduce(functools.partial(_on_nodes, apply), operands[1:], abs(operands[0]))
    else:
        y = _on_nodes(apply, *operands)
    if name in _TOTAL:
        return y
    has_nan = functools.reduce(operator.or_, map(p.isnan, operands))
    is_infinite = p.isinf(y) & functools.reduce(operator.and_, map(p.isfinite, operands))
    is_pole = operands[0] <= 0 if name in ("gamma", "lgamma") else p.equal(operands[0], 0)
    is_outside = is_infinite if name in _WITH_A_DOMAIN else is_infinite & is_pole
    return _in_range(_in_domain(y, ~((p.isnan(y) & ~has_nan) | is_outside)), ~is_infinite | is_outside)


def _in_domain(y: Node, holds: Node) -> Node:
    return p.require(y, holds, ValueError, "math domain error")


def _in_range(y: Node, holds: Node) -> Node:
    return p.require(y, holds, OverflowError, "math range error")


def _form_of(function: Function, *dtypes: np.dtype) -> Callable[[Function], Function]:
    """Register what computes `function` on nodes of these dtypes. The last serves all further arguments."""

    def register(form: Function) -> Function:
        @adapts(function)
        def call(tracer: Tracer, /, *args: Any, **kwargs: Any) -> Any:
            numbers = [as_number(tracer, arg) for arg in (*args, *kwargs.values())]
            if not any(map(is_unknown, numbers)) or not all(type(x) in WEAK_TYPES for x in numbers):
                return native.call(tracer, function, False, *args, **kwargs)
            ones = [WEAK_TYPES[type(x)](1) for x in numbers]
            function(*ones[: len(args)], **dict(zip(kwargs, ones[len(args) :])))  # for its TypeError
            nodes = [to_node(x, dtypes[min(at, len(dtypes) - 1)]) for at, x in enumerate(numbers)]
            result = form(*nodes[: len(args)], **dict(zip(kwargs, nodes[len(args) :])))
            return tuple(map(number_from, result)) if isinstance(result, tuple) else number_from(result)

        return form

    return register


for _name in ("frexp", "modf", "nextafter"):
    _form_of(getattr(math, _name), FLOAT64)(functools.partial(_on_nodes, getattr(np, _name)))


@_form_of(math.ldexp, FLOAT64, INT64)
def _ldexp(x: Node, shift: Node) -> Node:
    y = _on_nodes(np.ldexp, x, shift)
    return _in_range(y, ~p.isinf(y) | p.isinf(x))


@_form_of(math.ulp, FLOAT64)
def _ulp(x: Node) -> Node:
    below_the_greatest = p.minimum(abs(x), 2.0**1023)
    return p.where(p.isfinite(x), _on_nodes(np.spacing, below_the_greatest), abs(x))


@_form_of(math.remainder, FLOAT64)
def _remainder(x: Node, y: Node) -> Node:
    below = _checked("fmod", [abs(x), abs(y)])
    above = abs(y) - below
    is_odd = _on_nodes(np.fmod, abs(x), 2 * abs(y)) >= abs(y)
    rest = p.where((below > above) | (p.equal(below, above) & is_odd), -above, below)
    return rest * _on_nodes(np.copysign, p.constant(1.0), x)


@_form_of(math.isclose, FLOAT64)
def _isclose(a: Node, b: Node, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Node:
    relative, absolute = (x if isinstance(x, Node) else p.constant(x) for x in (rel_tol, abs_tol))
    distance = abs(a - b)
    is_near = (distance <= abs(relative * a)) | (distance <= abs(relative * b)) | (distance <= absolute)
    is_close = p.equal(a, b) | (is_near & ~p.isinf(abs(a)) & ~p.isinf(abs(b)))
    return p.require(
        is_close, ~((relative < 0) | (absolute < 0)), ValueError, "tolerances must be non-negative"
    )


_form_of(cmath.isclose, _COMPLEX128, _COMPLEX128, FLOAT64)(_isclose)


def _natural(n: Node, function: str) -> Node:
    return p.require(n, n >= 0, ValueError, f"{function}() is not defined for negative values")


def _magnitude(n: Node) -> Node:
    return p.require(abs(n), abs(n) >= 0, OverflowError, TOO_LARGE)


@_form_of(math.gcd, INT64)
def _gcd(*numbers: Node) -> Node:
    return _magnitude(functools.reduce(functools.partial(_on_nodes, np.gcd), numbers))


@_form_of(math.lcm, INT64)
def _lcm(*numbers: Node) -> Node:
    def of_two(a: Node, b: Node) -> Node:
        return python_arithmetic.apply("mul", a // p.maximum(_gcd(a, b), 1), b)

    return _magnitude(functools.reduce(of_two, numbers))


@_form_of(math.isqrt, INT64)
def _isqrt(n: Node) -> Node:
    root = p.cast(PRIMITIVES["sqrt"](p.cast(_natural(n, "isqrt"), FLOAT64)), INT64)  # at most one too large
    return p.where(root * root > n, root - 1, root)


@_form_of(math.factorial, INT64)
def _factorial(n: Node) -> Node:
    n = p.require(_natural(n, "factorial"), n < len(_FACTORIALS), OverflowError, TOO_LARGE)
    return p.take(p.constant(_FACTORIALS), n, 0)


def _falling_product(n: Node, count: Node, divides: bool) -> Node:
    def step(index: Node, product: Node) -> list[Node]:
        if not divides:
            return [python_arithmetic.apply("mul", product, n - index)]
        quotient, rest = product // (index + 1), product % (index + 1)  # so that no step passes the result
        whole_part = python_arithmetic.apply("mul", quotient, n - index)
        rest = python_arithmetic.apply("mul", rest, n - index) // (index + 1)
        return [python_arithmetic.apply("add", whole_part, rest)]

    return p.for_loop(sizes.ramp(p.size_from(count, -math.inf)), step, [p.constant(1)])[0]


@_form_of(math.comb, INT64)
def _comb(n: Node, k: Node) -> Node:
    n, k = _natural(n, "comb"), _natural(k, "comb")
    return p.where(k > n, 0, _falling_product(n, p.minimum(k, n - k), divides=True))


@_form_of(math.perm, INT64)
def _perm(n: Node, k: Node | None = None) -> Node:
    n, k = _natural(n, "perm"), _natural(n if k is None else k, "perm")
    return p.where(k > n, 0, _falling_product(n, p.where(k > n, 0, k), divides=False))


def _complex_function(name: str, z: Node, base: Node | None = None) -> Node:
    if base is not None:
        return python_arithmetic.apply("truediv", _complex_function(name, z), _complex_function(name, base))
    y = _on_nodes(getattr(np, name), z)
    is_finite, was_finite, is_nan, was_nan = (
        _on_nodes(f, x) for f in (np.isfinite, np.isnan) for x in (y, z)
    )
    has_left_the_range = was_finite & ~is_finite
    if name in ("exp", "sin", "cos", "sinh", "cosh"):
        y = _in_range(y, ~has_left_the_range)
    return _in_domain(y, ~(has_left_the_range | (is_nan & ~was_nan)))


for _name in "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split():
    _form_of(getattr(cmath, _name), _COMPLEX128)(functools.partial(_complex_function, _name))
for _name in ("isfinite", "isinf", "isnan"):
    _form_of(getattr(cmath, _name), _COMPLEX128)(functools.partial(_on_nodes, getattr(np, _name)))


@_form_of(cmath.phase, _COMPLEX128)
def _phase(z: Node) -> Node:
    return _on_nodes(np.angle, z)


@_form_of(cmath.polar, _COMPLEX128)
def _polar(z: Node) -> tuple[Node, Node]:
    return _checked("hypot", [p.real(z), p.imag(z)]), _phase(z)


@_form_of(cmath.rect, FLOAT64)
def _rect(radius: Node, angle: Node) -> Node:
    cosine, sine = (python_arithmetic.apply_function(name, angle) for name in ("cos", "sin"))
    return p.complex_(radius * cosine, p.where(p.equal(angle, 0), angle, radius * sine))
