"""Element-wise primitives as LLVM instructions, with NumPy's answers and no undefined behaviour."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.decompositions import can_decompose, decompose
from ..graph.node import Node, Primitive, walk
from ..graph.rules import RuleTable
from ..loops.target import is_arm
from .casts import cast
from .ir_builder import IRBuilder, Register, Variable, element_type, literal, suffix

Instruction = Callable[..., Register]
_C_NAMES = {"power": "pow", "absolute": "fabs"}


def _needs_instruction(op: Primitive, kind: str | None) -> bool:
    is_computed = op.is_elementwise and op.only != "onnx" and kind not in (None, "c")
    return is_computed and not can_decompose(op, kind, "loops")


_INSTRUCTIONS: RuleTable[Instruction] = RuleTable("LLVM", _needs_instruction)


def _define(op: Primitive, **by_kinds: Instruction) -> None:
    for kinds, instruction in by_kinds.items():
        _INSTRUCTIONS.add(op, instruction, kinds)


def apply(f: IRBuilder, op: Primitive, operands: Sequence[Register], **params: Any) -> Register:
    """Emit an element-wise primitive, decomposing it if need be."""
    dtype = operands[-1].dtype
    if instruction := _INSTRUCTIONS.find(op, dtype.kind):
        return instruction(f, *operands, **params)
    known = tuple(x.literal if x.literal is not None and dtype.kind != "f" else None for x in operands)
    parameters, steps = _recipe(op, dtype, known)
    registers = dict(zip(parameters, operands))
    for node in steps:
        if node.op is p.constant:
            registers[node] = literal(node.scalar, node.dtype)
        elif node not in registers:
            registers[node] = apply(f, node.op, [registers[x] for x in node.inputs], **node.params)
    return registers[steps[-1]]


@functools.lru_cache(maxsize=512)
def _recipe(op: Primitive, dtype: np.dtype, known: tuple[Any, ...]) -> tuple[list[Node], list[Node]]:
    parameters = [p.parameter(dtype, ()) if value is None else p.constant(value, dtype) for value in known]
    return parameters, walk([decompose(op, parameters, "loops")])


def _binary(opcode: str) -> Instruction:
    return lambda f, a, b: f.binary(opcode, a, b)


def _intrinsic(name: str) -> Instruction:
    return lambda f, *operands: f.intrinsic(name, *operands)


def _float_extreme(name: str, wins: str) -> Instruction:
    """A NaN on either side wins. Of two zeros, the processor's own instruction chooses, as in NumPy."""

    def extreme(f: IRBuilder, a: Register, b: Register, second_on_ties: bool = False) -> Register:
        if is_arm() and not second_on_ties:
            return f.intrinsic(name, a, b)
        return f.select(f.binary("or", f.binary(wins, a, b), f.binary("fcmp uno", a, a)), a, b)

    return extreme


def _dividing(f: IRBuilder, opcode: str, a: Register, b: Register) -> Register:
    """LLVM takes 0 / 0 for 0 in a lane where it can see both zeros. The fence, which is free, hides one."""
    a, b = f.alike(a, b)
    may_both_be_zero = a.lanes > 1 and not a.literal and not b.literal
    return f.binary(opcode, f.intrinsic("arithmetic.fence", a) if may_both_be_zero else a, b)


def _divide(f: IRBuilder, a: Register, b: Register) -> Register:
    if b.literal is not None and abs(math.frexp(b.literal)[0]) == 0.5 and 2.0**-60 < abs(b.literal) < 2.0**60:
        return f.binary("fmul", a, 1 / b.literal)  # exact for a power of two
    return _dividing(f, "fdiv", a, b)


def _shift(opcode: str) -> Instruction:
    def shift(f: IRBuilder, x: Register, count: Register) -> Register:
        widest = 8 * x.dtype.itemsize - 1
        shifted = f.binary(opcode, x, f.intrinsic("umin", count, literal(widest, x.dtype)))
        return shifted if opcode == "ashr" else f.select(f.binary("icmp ule", count, widest), shifted, 0)

    return shift


def _divide_integers(f: IRBuilder, a: Register, b: Register) -> tuple[Register, Register]:
    """Return the floored quotient and the remainder. Division by 0 gives 0, and none traps."""
    signed, special = a.dtype.kind == "i", None
    if b.literal is not None and b.literal > 0 and int(b.literal).bit_count() == 1:
        shift = f.binary("ashr" if signed else "lshr", a, int(b.literal).bit_length() - 1)
        return shift, f.binary("and", a, b.literal - 1)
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


def _libm(f: IRBuilder, needed: Register, otherwise: Register, *operands: Register, name: str) -> Register:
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


def _integer_absolute(f: IRBuilder, x: Register) -> Register:
    return Register(f.call(f"llvm.abs.{suffix(x.dtype, x.lanes)}", x.type, x, "i1 false"), x.dtype, x.lanes)


def _signbit(f: IRBuilder, x: Register) -> Register:
    return f.binary("icmp slt", f.convert("bitcast", x, f"i{x.dtype.itemsize}"), 0)


_define(p.add, f=_binary("fadd"), iu=_binary("add"))
_define(p.subtract, f=_binary("fsub"), iu=_binary("sub"))
_define(p.multiply, f=_binary("fmul"), iu=_binary("mul"))
_define(p.divide, f=_divide)
_define(p.fmod, f=lambda f, a, b: _dividing(f, "frem", a, b))
_define(p.floor_divide, iu=lambda f, a, b: _divide_integers(f, a, b)[0])
_define(p.remainder, iu=lambda f, a, b: _divide_integers(f, a, b)[1])
_define(p.negative, f=lambda f, x: f.compute(f"fneg {x}", x), iu=lambda f, x: f.binary("mul", x, -1))
_define(p.absolute, f=_intrinsic("fabs"), i=_integer_absolute, u=lambda f, x: x)
_define(
    p.maximum,
    f=_float_extreme("maximum", "fcmp ogt"),
    i=_intrinsic("smax"),
    u=_intrinsic("umax"),
    b=_binary("or"),
)
_define(
    p.minimum,
    f=_float_extreme("minimum", "fcmp olt"),
    i=_intrinsic("smin"),
    u=_intrinsic("umin"),
    b=_binary("and"),
)
_define(p.equal, f=_binary("fcmp oeq"), biu=_binary("icmp eq"))
_define(p.less, f=_binary("fcmp olt"), i=_binary("icmp slt"), bu=_binary("icmp ult"))
_define(p.less_equal, f=_binary("fcmp ole"), i=_binary("icmp sle"), bu=_binary("icmp ule"))
_define(p.isnan, f=lambda f, x: f.binary("fcmp uno", x, x))
_define(p.signbit, f=_signbit)
_define(p.bitwise_and, biu=_binary("and"))
_define(p.bitwise_or, biu=_binary("or"))
_define(p.bitwise_xor, biu=_binary("xor"))
_define(p.invert, biu=lambda f, x: f.binary("xor", x, -1))
_define(p.left_shift, iu=_shift("shl"))
_define(p.right_shift, i=_shift("ashr"), u=_shift("lshr"))
_define(p.mul_add, f=_intrinsic("fmuladd"))
_define(p.where, biuf=lambda f, condition, a, b: f.select(condition, a, b))
_define(p.cast, biuf=cast)
_define(p.bitcast, iuf=lambda f, x, dtype: f.convert("bitcast", x, dtype))
_define(p.libm, f=_libm)
for _op in (p.sqrt, p.floor, p.ceil, p.trunc, p.rint, p.copysign):
    _define(_op, f=_intrinsic(_op.name))
