"""Element-wise primitives in ONNX."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import helper

from ..graph import primitives as p
from ..graph.node import BOOL, FLOAT32, Node
from ..graph.passes.matching import may_be_large
from ..graph.primitives import common_shape
from ..graph.ranges import may_be_negative_zero, range_of
from .builder import Builder
from .checks import Check, checked
from .emit import emits
from .operators import NATIVE_FLOAT_OPERATORS, ROUGH_FLOAT_OPERATORS, carrier, native_operator
from .shortcuts import SHORT_AXIS

_PLAIN = {
    p.sqrt: "Sqrt",
    p.floor: "Floor",
    p.ceil: "Ceil",
    p.rint: "Round",
    p.isnan: "IsNaN",
    p.equal: "Equal",
    p.absolute: "Abs",
}
_ARITHMETIC = {p.add: "Add", p.subtract: "Sub", p.multiply: "Mul", p.divide: "Div"}
_NEVER_MUL = p.add, p.subtract, p.less, p.less_equal, p.equal, p.reduce, p.standard
_LOGIC = {p.bitwise_and: "And", p.bitwise_or: "Or", p.bitwise_xor: "Xor", p.invert: "Not"}
_UINT8, _INT32 = np.dtype("u1"), np.dtype("i4")


@emits(*_PLAIN)
def _plain(b: Builder, node: Node, *operands: str) -> str:
    return b.op(_PLAIN[node.op], *operands)


@emits(*NATIVE_FLOAT_OPERATORS, *ROUGH_FLOAT_OPERATORS)
def _native(b: Builder, node: Node, *operands: str) -> str:
    operator = native_operator(node.op, node.dtype, b.strict)
    assert operator is not None
    return b.op(operator, *operands)


@emits(p.cast)
def _cast(b: Builder, node: Node, x: str) -> str:
    return b.cast(x, node.inputs[0].dtype, node.dtype)


@emits(*_ARITHMETIC)
def _arithmetic(b: Builder, node: Node, x: str, y: str) -> str:
    left, right = node.inputs
    if b.model.style.portable:
        x, y = _with_longer_rows(b, left, node), _with_longer_rows(b, right, node)
    if node.op in (p.add, p.multiply) and left.scalar is not None:
        left, right, x, y = right, left, y, x
    if node.dtype.kind != "f":
        return b.op(_ARITHMETIC[node.op], x, y)
    if node.op is p.divide and left.scalar == 1 and right.shape == node.shape:
        return _reciprocal(b, node, x, y)
    if right.scalar is None:
        return b.op(_ARITHMETIC[node.op], x, y)
    # NoopElimination drops a constant that is 0 or 1 once rounded to float32, and forgets -0.0 + 0.
    value = right.params["value"]
    with np.errstate(all="ignore"):
        rounded = np.float32(right.scalar)
    if node.op in (p.add, p.subtract):
        if rounded == 0:
            return b.op("Sum", x, b.constant(value if node.op is p.add else -value, node.dtype))
        return b.op(_ARITHMETIC[node.op], x, y)
    if rounded == 1 and right.scalar != 1:
        return b.op("Neg", b.op(_ARITHMETIC[node.op], x, b.constant(-value, node.dtype)))
    return b.op(_ARITHMETIC[node.op], x, b.constant(value, node.dtype))


def _reciprocal(b: Builder, node: Node, one: str, y: str) -> str:
    """DivMulFusion would turn (1 / y) * z into z / y.

    On Arm, Reciprocal only estimates a float32: it can be 1 ULP off, and has the wrong sign if it overflows.
    """
    if node.dtype != FLOAT32 or not b.strict:
        return b.op("Reciprocal", y)
    if b.context and all(x is None or x.op in _NEVER_MUL for x in b.context.readers[node]):
        return b.op("Div", one, y)
    return b.op("Neg", b.op("Div", b.constant(-1, FLOAT32), y))


def _with_longer_rows(b: Builder, operand: Node, result: Node) -> str:
    """Repeat an image's value for each channel along its width, as the kernels take one row at a time."""
    name, channels = b.names[operand], operand.size
    is_per_channel = result.ndim > 2 and operand.shape[-1:] == result.shape[-1:] == (channels,)
    if is_per_channel and isinstance(channels, int) and 1 < channels <= SHORT_AXIS and may_be_large(result):
        return b.op("Expand", name, b.shape((result.shape[-2], 1)))
    return name


@emits(p.without_nan)
def _without_nan(b: Builder, node: Node, x: str) -> str:
    return x


@emits(p.standard)
def _standard(b: Builder, node: Node, *operands: str) -> str:
    return b.op(node.params["operator"], *operands, **dict(node.params["attributes"]))


@emits(p.negative)
def _negative(b: Builder, node: Node, x: str) -> str:
    return b.op("Sub", b.constant(0, node.dtype), x) if node.dtype.kind == "u" else b.op("Neg", x)


@emits(p.less, p.less_equal)
def _order(b: Builder, node: Node, *operands: str) -> str:
    if node.inputs[0].dtype == BOOL:
        operands = tuple(b.cast(x, BOOL, _INT32) for x in operands)
    return b.op("Less" if node.op is p.less else "LessOrEqual", *operands)


@emits(p.maximum, p.minimum)
def _extreme(b: Builder, node: Node, x: str, y: str) -> str:
    if node.dtype == BOOL:
        return b.op("Or" if node.op is p.maximum else "And", x, y)
    wide = carrier("Max", node.dtype)
    # Of 0.0 and -0.0, NumPy returns the second and onnxruntime the first.
    result = b.op(
        "Max" if node.op is p.maximum else "Min", b.cast(y, node.dtype, wide), b.cast(x, node.dtype, wide)
    )
    return b.cast(result, wide, node.dtype)


@emits(*_LOGIC)
def _logic(b: Builder, node: Node, *operands: str) -> str:
    if node.dtype == BOOL:
        return b.op(_LOGIC[node.op], *operands)
    b.need_opset(18, f"{node.op} on integers")
    return b.op("Bitwise" + _LOGIC[node.op], *operands)


@emits(p.left_shift, p.right_shift)
def _shift(b: Builder, node: Node, x: str, count: str) -> str:
    dtype, unsigned = node.dtype, np.dtype(f"u{node.dtype.itemsize}")

    def shift(value: str, direction: str) -> str:
        operands = (b.cast(name, dtype, unsigned) for name in (value, count))
        return b.cast(b.op("BitShift", *operands, direction=direction), unsigned, dtype)

    if node.op is p.left_shift:
        return shift(x, "LEFT")
    if dtype.kind == "u":
        return shift(x, "RIGHT")
    # BitShift is unsigned only, so a negative number is shifted as its complement, -1 - x.
    minus_one, negative = b.constant(-1, dtype), b.op("Less", x, b.constant(0, dtype))
    shifted = shift(select(b, negative, b.op("Sub", minus_one, x), x, dtype), "RIGHT")
    return select(b, negative, b.op("Sub", minus_one, shifted), shifted, dtype)


@emits(p.signbit)
def _signbit(b: Builder, node: Node, x: str) -> str:
    bits = np.dtype(f"i{node.inputs[0].dtype.itemsize}")
    return b.op("Less", b.op("BitCast", x, to=helper.np_dtype_to_tensor_dtype(bits)), b.constant(0, bits))


@emits(p.fmod)
def _fmod(b: Builder, node: Node, x: str, y: str) -> str:
    return b.op("Mod", x, y, fmod=1)


@emits(p.floor_divide, p.remainder)
def _integer_division(b: Builder, node: Node, x: str, y: str) -> str:
    dtype, signed = node.dtype, node.dtype.kind == "i"
    zero, one = b.constant(0, dtype), b.constant(1, dtype)
    known, (dividends, divisors) = node.inputs[1].value, map(range_of, node.inputs)
    # Dividing by 0 fails the run, and the least integer divided by -1 kills the process.
    risky = divisors.low < 1 and (known is None or bool(np.isin(known, (0, -1) if signed else 0).any()))
    special = b.op("Equal", y, zero)
    if signed:
        special = b.op("Or", special, b.op("Equal", y, b.constant(-1, dtype)))
    divisor = select(b, special, one, y, dtype) if risky else y
    rest = b.op("Mod", x, divisor)
    if node.op is p.remainder:
        return rest
    quotient = b.op("Div", x, divisor)
    if min(dividends.low, divisors.low) < 0:  # Div truncates
        opposite = b.op("Xor", b.op("Less", x, zero), b.op("Less", divisor, zero))
        inexact = b.op("Not", b.op("Equal", rest, zero))
        quotient = b.op("Sub", quotient, b.cast(b.op("And", opposite, inexact), BOOL, dtype))
    return select(b, special, b.op("Mul", x, y), quotient, dtype) if risky else quotient


def select(b: Builder, condition: str, x: str, y: str, dtype: np.dtype) -> str:
    """Where, for any dtype. It may turn -0.0 into 0.0."""
    if dtype == BOOL:
        return b.op("Or", b.op("And", condition, x), b.op("And", b.op("Not", condition), y))
    wide = carrier("Where", dtype)
    return b.cast(b.op("Where", condition, b.cast(x, dtype, wide), b.cast(y, dtype, wide)), wide, dtype)


@emits(p.where)
def _where(b: Builder, node: Node, condition: str, x: str, y: str) -> str:
    test, if_true, if_false = node.inputs
    if not b.shows_sign_of_zero(node) or not any(map(may_be_negative_zero, (if_true, if_false))):
        return select(b, condition, x, y, node.dtype)

    # Where keeps -0.0 only in its last operand, and only if that and the condition span the result.
    def is_exact(first: Node, last: Node) -> bool:
        return not may_be_negative_zero(first) and common_shape([test.shape, last.shape]) == node.shape

    opposite = b.op("Xor", condition, b.constant(True, BOOL))  # NotWhereFusion would undo a Not
    if test.op is p.invert:
        opposite = b.names[test.inputs[0]]
        condition = b.op("Xor", opposite, b.constant(True, BOOL))
    if is_exact(if_true, if_false):
        return b.op("Where", condition, x, y)
    if is_exact(if_false, if_true):
        return b.op("Where", opposite, y, x)
    one = b.constant(1, node.dtype)
    return b.op("Mul", b.op("Where", condition, one, y), b.op("Where", opposite, one, x))


def counted_truth(b: Builder, flags: str, is_any: bool, axes: Sequence[int], keepdims: bool) -> str:
    """`any` or `all`. Up to onnxruntime 1.23, ReduceMax and ReduceMin fail or err along an empty axis."""
    ones = b.cast(flags if is_any else b.op("Not", flags), BOOL, FLOAT32)
    count = b.op("ReduceSum", ones, b.constant(list(axes)), keepdims=int(keepdims))
    return b.cast(count, FLOAT32, BOOL) if is_any else b.op("Equal", count, b.constant(0, FLOAT32))


@emits(p.check)
def _check(b: Builder, node: Node, x: str, ok: str) -> str:
    if node.inputs[1].ndim and b.model.style.avoids_old_kernels:
        ok = counted_truth(b, ok, False, range(node.inputs[1].ndim), keepdims=False)
    elif node.inputs[1].ndim:
        ok = b.cast(b.op("ReduceMin", b.cast(ok, BOOL, _UINT8), keepdims=0), _UINT8, BOOL)
    return checked(b, x, node.type, [Check(ok, node.params["failure"])])
