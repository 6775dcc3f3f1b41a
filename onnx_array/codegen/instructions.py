"""Element-wise primitives as LLVM instructions, with NumPy's answers and no undefined behaviour."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.decompositions import decompose
from ..graph.node import BOOL, FLOAT16, INT64, Node, walk
from .ir_builder import Function, Register, Variable, element_type, literal, suffix, type_of

Instruction = Callable[..., Register]
_TABLE: dict[tuple[str, str], Instruction] = {}
_C_NAMES = {"power": "pow", "absolute": "fabs"}


def _define(op: str, **by_kinds: Instruction) -> None:
    _TABLE.update({(op, kind): instruction for kinds, instruction in by_kinds.items() for kind in kinds})


def has_instruction(op: str, dtype: np.dtype) -> bool:
    return op == "check" or (op, dtype.kind) in _TABLE


def apply(f: Function, op: str, operands: Sequence[Register], **params: Any) -> Register:
    """Emit an element-wise primitive, decomposing it if need be."""
    dtype = operands[-1].dtype
    if has_instruction(op, dtype):
        return _TABLE[op, dtype.kind](f, *operands, **params)
    known = tuple(x.literal if x.literal is not None and dtype.kind != "f" else None for x in operands)
    parameters, steps = _recipe(op, dtype, known)
    registers = dict(zip(parameters, operands))
    for node in steps:
        if node.op == "constant":
            registers[node] = literal(node.scalar, node.dtype)
        elif node not in registers:
            registers[node] = apply(f, node.op, [registers[x] for x in node.inputs], **node.params)
    return registers[steps[-1]]


@functools.lru_cache(maxsize=512)
def _recipe(op: str, dtype: np.dtype, known: tuple[Any, ...]) -> tuple[list[Node], list[Node]]:
    parameters = [p.parameter(dtype, ()) if value is None else p.constant(value, dtype) for value in known]
    return parameters, walk([decompose(op, parameters, "loops")])


def _binary(opcode: str) -> Instruction:
    return lambda f, a, b: f.binary(opcode, a, b)


def _intrinsic(name: str) -> Instruction:
    return lambda f, *operands: f.intrinsic(name, *operands)


def _float_extreme(wins: str) -> Instruction:
    # A NaN on either side wins; of two zeros, the second.
    return lambda f, a, b: f.select(f.binary("or", f.binary(wins, a, b), f.binary("fcmp uno", a, a)), a, b)


def _dividing(f: Function, opcode: str, a: Register, b: Register) -> Register:
    """LLVM takes 0 / 0 for 0 in a lane where it can see both zeros. The fence, which is free, hides one."""
    a, b = f.alike(a, b)
    may_both_be_zero = a.lanes > 1 and not a.literal and not b.literal
    return f.binary(opcode, f.intrinsic("arithmetic.fence", a) if may_both_be_zero else a, b)


def _divide(f: Function, a: Register, b: Register) -> Register:
    if b.literal is not None and abs(math.frexp(b.literal)[0]) == 0.5 and 2.0**-60 < abs(b.literal) < 2.0**60:
        return f.binary("fmul", a, 1 / b.literal)  # exact for a power of two
    return _dividing(f, "fdiv", a, b)


def _shift(opcode: str) -> Instruction:
    def shift(f: Function, x: Register, count: Register) -> Register:
        widest = 8 * x.dtype.itemsize - 1
        shifted = f.binary(opcode, x, f.intrinsic("umin", count, literal(widest, x.dtype)))
        return shifted if opcode == "ashr" else f.select(f.binary("icmp ule", count, widest), shifted, 0)

    return shift


def _divide_integers(f: Function, a: Register, b: Register) -> tuple[Register, Register]:
    """Return the floored quotient and the remainder. Division by 0 gives 0, and none traps."""
    signed, special = a.dtype.kind == "i", None
    divisor = b
    if b.literal is None or b.literal in (0, -1):
        special = f.binary("icmp ule", f.binary("add", b, 1), 1) if signed else f.binary("icmp eq", b, 0)
        divisor = f.select(special, literal(1, b.dtype), b)
    quotient = f.binary("sdiv" if signed else "udiv", a, divisor)
    rest = f.binary("sub", a, f.binary("mul", quotient, divisor))
    if signed:
        opposite = f.binary("icmp slt", f.binary("xor", rest, divisor), 0)
        rounded_up = f.binary("and", opposite, f.binary("icmp ne", rest, 0))
        quotient = f.binary("add", quotient, f.convert("sext", rounded_up, a.dtype))
        rest = f.binary("add", rest, f.select(rounded_up, divisor, 0))
    return (quotient if special is None else f.select(special, f.binary("mul", a, b), quotient)), rest


def _truncate_float(f: Function, x: Register, dtype: np.dtype) -> Register:
    """What lies out of range becomes the least integer, as in NumPy on x86; LLVM leaves it undefined."""
    limit = 2.0 ** (8 * dtype.itemsize - 1)
    fits = f.binary("fcmp olt", f.intrinsic("fabs", x), limit)
    return f.select(fits, f.convert("fptosi", x, dtype), int(-limit))


def _cast(f: Function, x: Register, dtype: np.dtype) -> Register:
    source, target = x.dtype, dtype
    if FLOAT16 in (source, target):  # the other is float32
        half = "half" if x.lanes == 1 else f"<{x.lanes} x half>"
        first, second = ("bitcast", "fpext") if source == FLOAT16 else ("fptrunc", "bitcast")
        middle = f.name(f"{first} {x} to {half}")
        return f.compute(f"{second} {half} {middle} to {type_of(target, x.lanes)}", x, target)
    if target == BOOL:
        return f.binary("fcmp une" if source.kind == "f" else "icmp ne", x, 0)
    widens = target.itemsize > source.itemsize or source == BOOL
    if source.kind != "f":
        if target.kind == "f":
            return f.convert("sitofp" if source.kind == "i" else "uitofp", x, target)
        return f.convert("trunc" if not widens else "sext" if source.kind == "i" else "zext", x, target)
    if target.kind == "f":
        return f.convert("fpext" if widens else "fptrunc", x, target)
    if target == np.uint64:
        is_high = f.binary("fcmp oge", x, 2.0**63)
        low = _truncate_float(f, f.select(is_high, f.binary("fsub", x, 2.0**63), x), INT64)
        return f.convert("bitcast", f.select(is_high, f.binary("xor", low, -(2**63)), low), target)
    wide = INT64 if target in (INT64, np.dtype(np.uint32)) else np.dtype(np.int32)
    return f.convert("trunc", _truncate_float(f, x, wide), target)


def _libm(f: Function, needed: Register, otherwise: Register, *operands: Register, name: str) -> Register:
    needed, otherwise, *arguments = f.alike(needed, otherwise, *operands)
    dtype, result = otherwise.dtype, Variable(f, otherwise)
    function = _C_NAMES.get(name, name.replace("arc", "a")) + ("f" if dtype.itemsize == 4 else "")
    with f.when(f.any(needed), is_rare=True):
        rows = [f.slot(argument.type) for argument in arguments]
        for row, argument in zip(rows, arguments):
            f.do(f"store {argument}, ptr {row}")
        with f.counting(literal(0), literal(otherwise.lanes), 1) as lane:
            element, places = element_type(dtype), [f.offset(row, dtype, lane) for row in rows]
            values = [Register(f.name(f"load {element}, ptr {place}"), dtype) for place in places]
            f.do(f"store {element} {f.call(function, element, *values)}, ptr {places[0]}")
        computed = f.compute(f"load {otherwise.type}, ptr {rows[0]}", otherwise)
        result.set(f.select(needed, computed, otherwise))
    return result.get()


def _integer_absolute(f: Function, x: Register) -> Register:
    return Register(f.call(f"llvm.abs.{suffix(x.dtype, x.lanes)}", x.type, x, "i1 false"), x.dtype, x.lanes)


def _signbit(f: Function, x: Register) -> Register:
    return f.binary("icmp slt", f.convert("bitcast", x, f"i{x.dtype.itemsize}"), 0)


_define("add", f=_binary("fadd"), iu=_binary("add"))
_define("subtract", f=_binary("fsub"), iu=_binary("sub"))
_define("multiply", f=_binary("fmul"), iu=_binary("mul"))
_define("divide", f=_divide)
_define("fmod", f=lambda f, a, b: _dividing(f, "frem", a, b))
_define("floor_divide", iu=lambda f, a, b: _divide_integers(f, a, b)[0])
_define("remainder", iu=lambda f, a, b: _divide_integers(f, a, b)[1])
_define("negative", f=lambda f, x: f.compute(f"fneg {x}", x), iu=lambda f, x: f.binary("mul", x, -1))
_define("absolute", f=_intrinsic("fabs"), i=_integer_absolute, u=lambda f, x: x)
_define("maximum", f=_float_extreme("fcmp ogt"), i=_intrinsic("smax"), u=_intrinsic("umax"), b=_binary("or"))
_define("minimum", f=_float_extreme("fcmp olt"), i=_intrinsic("smin"), u=_intrinsic("umin"), b=_binary("and"))
_define("equal", f=_binary("fcmp oeq"), biu=_binary("icmp eq"))
_define("less", f=_binary("fcmp olt"), i=_binary("icmp slt"), bu=_binary("icmp ult"))
_define("less_equal", f=_binary("fcmp ole"), i=_binary("icmp sle"), bu=_binary("icmp ule"))
_define("isnan", f=lambda f, x: f.binary("fcmp uno", x, x))
_define("signbit", f=_signbit)
_define("bitwise_and", biu=_binary("and"))
_define("bitwise_or", biu=_binary("or"))
_define("bitwise_xor", biu=_binary("xor"))
_define("invert", biu=lambda f, x: f.binary("xor", x, -1))
_define("left_shift", iu=_shift("shl"))
_define("right_shift", i=_shift("ashr"), u=_shift("lshr"))
_define("mul_add", f=_intrinsic("fmuladd"))
_define("where", biuf=lambda f, condition, a, b: f.select(condition, a, b))
_define("cast", biuf=_cast)
_define("bitcast", iuf=lambda f, x, dtype: f.convert("bitcast", x, dtype))
_define("libm", f=_libm)
for _name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign"):
    _define(_name, f=_intrinsic(_name))
