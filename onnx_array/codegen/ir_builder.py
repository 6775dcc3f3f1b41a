"""Writes LLVM IR as text, which is several times faster than building it with llvmlite's objects."""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..graph.node import BOOL, INT64

BYTE, _INT32 = np.dtype(np.uint8), np.dtype(np.int32)
_FLOATS = {2: "i16", 4: "float", 8: "double"}  # float16 is only moved and converted


def element_type(dtype: np.dtype) -> str:
    return (
        "i1" if dtype == BOOL else _FLOATS[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
    )


def type_of(dtype: np.dtype, lanes: int) -> str:
    return element_type(dtype) if lanes == 1 else f"<{lanes} x {element_type(dtype)}>"


def suffix(dtype: np.dtype, lanes: int) -> str:
    """How the name of an intrinsic spells a type."""
    element = {"float": "f32", "double": "f64"}.get(element_type(dtype), element_type(dtype))
    return element if lanes == 1 else f"v{lanes}{element}"


class Register(NamedTuple):
    name: str
    dtype: np.dtype
    lanes: int = 1
    literal: Any = None
    """The value of every lane, if it is a constant."""

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def _spell(value: Any, dtype: np.dtype) -> str:
    if dtype.kind != "f":
        return str(int(value)) if dtype != BOOL else "true" if value else "false"
    if dtype.itemsize == 2:
        return str(int(np.float16(value).view(np.int16)))
    return "0x" + struct.pack(">d", float(dtype.type(value))).hex()


def literal(value: Any, dtype: np.dtype = INT64, lanes: int = 1) -> Register:
    text = _spell(value, dtype)
    return Register(text if lanes == 1 else f"splat ({element_type(dtype)} {text})", dtype, lanes, value)


def sequence(values: Sequence[Any], dtype: np.dtype = INT64) -> Register:
    items = (f"{element_type(dtype)} {'poison' if v is None else _spell(v, dtype)}" for v in values)
    return Register(f"<{', '.join(items)}>", dtype, len(values))


class IRBuilder:
    """Builds one function of a module. `declarations` is shared by the module's functions."""

    def __init__(self, header: str, declarations: dict[str, None]) -> None:
        self._header, self.declarations = header, declarations
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers, self._block = itertools.count(), "entry"
        self.variables: dict[Variable, Register] = {}

    def text(self) -> str:
        return "\n".join([f"define {self._header} {{", "entry:", *self._slots, *self._lines, "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def name(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def compute(self, instruction: str, like: Register, dtype: np.dtype | None = None) -> Register:
        return Register(self.name(instruction), like.dtype if dtype is None else dtype, like.lanes)

    def splat(self, x: Register, lanes: int) -> Register:
        if x.lanes == lanes:
            return x
        if x.literal is not None:
            return literal(x.literal, x.dtype, lanes)
        vector = type_of(x.dtype, lanes)
        first = self.name(f"insertelement {vector} poison, {x}, i64 0")
        splat = self.name(f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer")
        return Register(splat, x.dtype, lanes)

    def alike(self, *operands: Any) -> list[Register]:
        """Give the operands one number of lanes. A Python number takes the dtype of the one before it."""
        lanes = max(x.lanes for x in operands if isinstance(x, Register))
        registers: list[Register] = []
        for x in operands:
            registers.append(
                self.splat(x if isinstance(x, Register) else literal(x, registers[-1].dtype), lanes)
            )
        return registers

    def binary(self, opcode: str, a: Register, b: Any) -> Register:
        a, b = self.alike(a, b)
        return self.compute(f"{opcode} {a}, {b.name}", a, BOOL if "cmp" in opcode else None)

    def add(self, a: Register, b: Any) -> Register:
        """This and the four below are for integers, which `min` and `max` take as signed."""
        return self.binary("add", a, b)

    def sub(self, a: Register, b: Any) -> Register:
        return self.binary("sub", a, b)

    def mul(self, a: Register, b: Any) -> Register:
        return self.binary("mul", a, b)

    def min(self, a: Register, b: Any) -> Register:
        return self.intrinsic("smin", a, b)

    def max(self, a: Register, b: Any) -> Register:
        return self.intrinsic("smax", a, b)

    def first_lanes(self, count: Register, lanes: int) -> Register:
        """Return a mask of the first `count` lanes. The count must fit 32 bits."""
        return self.binary("icmp slt", sequence(range(lanes), _INT32), self.convert("trunc", count, _INT32))

    def select(self, condition: Register, a: Register, b: Any) -> Register:
        condition, a, b = self.alike(condition, a, b)
        return self.compute(f"select {condition}, {a}, {b}", a)

    def convert(self, opcode: str, x: Register, dtype: Any) -> Register:
        dtype = np.dtype(dtype)
        if element_type(dtype) == element_type(x.dtype):
            return Register(x.name, dtype, x.lanes)
        return self.compute(f"{opcode} {x} to {type_of(dtype, x.lanes)}", x, dtype)

    def shuffle(self, a: Register, b: Register | None, picks: Sequence[int | None]) -> Register:
        mask = sequence(picks, _INT32)
        return Register(
            self.name(f"shufflevector {a}, {b or a.type + ' poison'}, {mask}"), a.dtype, len(picks)
        )

    def call(self, name: str, result: str, *arguments: Any) -> str:
        """Call an outside function. Each argument is a register, or text of the form `type value`."""
        types = (x.type if isinstance(x, Register) else x.rpartition(" ")[0] for x in arguments)
        self.declarations[f"declare {result} @{name}({', '.join(types)})"] = None
        instruction = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if result == "void":
            self.do(instruction)
            return ""
        return self.name(instruction)

    def intrinsic(self, name: str, *operands: Any) -> Register:
        first, *rest = self.alike(*operands)
        result = self.call(f"llvm.{name}.{suffix(first.dtype, first.lanes)}", first.type, first, *rest)
        return Register(result, first.dtype, first.lanes)

    def copy_bytes(self, target: str, source: str, count: Register) -> None:
        self.call("llvm.memcpy.p0.p0.i64", "void", f"ptr {target}", f"ptr {source}", count, "i1 false")

    def any(self, flags: Register) -> Register:
        if flags.lanes == 1:
            return flags
        return Register(self.call(f"llvm.vector.reduce.or.v{flags.lanes}i1", "i1", flags), BOOL)

    def slot(self, type_: str, initial: str | None = None) -> str:
        """Reserve room on the stack, and return its address."""
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {type_}, align 64")
        if initial is not None:
            self._slots.append(f"store {type_} {initial}, ptr {name}")
        return name

    def at_entry(self, instruction: str) -> str:
        """Compute a value at the start of the function, so that any block can use it."""
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"{name} = {instruction}")
        return name

    def do_at_entry(self, instruction: str) -> None:
        self._slots.append(instruction)

    def hidden(self, x: Register) -> Register:
        """Return `x`, such that LLVM cannot see its value if it is a constant."""
        if x.name.startswith("%"):
            return x
        address = self.slot(x.type, initial=x.name)
        self._slots.append(f"{address}.value = load volatile {x.type}, ptr {address}")
        return Register(f"{address}.value", x.dtype, x.lanes)

    def offset(self, base: str, dtype: np.dtype, position: Register) -> str:
        return self.name(f"getelementptr {element_type(dtype)}, ptr {base}, {position}")

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _begin(self, block: str) -> None:
        self.do(f"{block}:")
        self._block = block

    def _join(self, origin: str, before: dict[Variable, Register], block: str) -> None:
        """Begin the block at which the present one meets `origin`. Variables made since then end here."""
        last, now, self.variables = self._block, self.variables, dict(before)
        self._begin(block)
        for variable, then in before.items():
            if now[variable] != then:
                self.variables[variable] = self.compute(_phi(then, origin, now[variable], last), then)

    @contextlib.contextmanager
    def when(self, condition: Register, is_rare: bool = False) -> Iterator[None]:
        origin, before, body, end = self._block, dict(self.variables), self._label(), self._label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if is_rare else ""
        self.do(f"br {condition}, label %{body}, label %{end}{weights}")
        self._begin(body)
        yield
        self.do(f"br label %{end}")
        self._join(origin, before, end)

    def leave_if(self, condition: Register, result: Register) -> None:
        with self.when(self.any(condition), is_rare=True):
            self.leave(result)

    def leave(self, result: Register) -> None:
        self.do(f"ret {result}")
        self._begin(self._label())  # a block must follow, even if nothing reaches it

    def either(self, condition: Register, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        before, (first, second, end) = dict(self.variables), (self._label() for _ in range(3))
        self.do(f"br {condition}, label %{first}, label %{second}")
        self._begin(first)
        then()
        self.do(f"br label %{end}")
        origin, after_first = self._block, {variable: self.variables[variable] for variable in before}
        self.variables = before
        self._begin(second)
        otherwise()
        self.do(f"br label %{end}")
        self._join(origin, after_first, end)

    @contextlib.contextmanager
    def repeating(self, proceeds: Callable[[], Register]) -> Iterator[None]:
        """Repeat the block while `proceeds()`, which is emitted both before it and at its end."""
        first = proceeds()
        origin, before, body, after = self._block, dict(self.variables), self._label(), self._label()
        self.do(f"br {first}, label %{body}, label %{after}")
        self._begin(body)
        # The phi nodes come first, but what an iteration leaves in each variable is known only afterwards.
        first_line = len(self._lines)
        at_start = {variable: self.compute("", value) for variable, value in before.items()}
        self.variables = dict(at_start)
        yield
        self.do(f"br {proceeds()}, label %{body}, label %{after}")
        for line, (variable, value) in enumerate(before.items(), first_line):
            if self.variables[variable] == at_start[variable]:
                self.variables[variable] = value
            self._lines[line] += _phi(value, origin, self.variables[variable], self._block)
        self._join(origin, before, after)

    @contextlib.contextmanager
    def counting(self, begin: Register, end: Register, step: int) -> Iterator[Register]:
        counter = Variable(self, begin)
        with self.repeating(lambda: self.binary("icmp slt", counter.get(), end)):
            yield counter.get()
            counter.set(self.binary("add nsw", counter.get(), step))
        counter.end()


def _phi(a: Register, from_a: str, b: Register, from_b: str) -> str:
    return f"phi {a.type} [{a.name}, %{from_a}], [{b.name}, %{from_b}]"


class Variable:
    """A mutable local, kept in registers. LLVM has a pass for that, but most kernels run no passes."""

    def __init__(self, function: IRBuilder, initial: Register) -> None:
        self._function, self._like = function, initial
        self.set(initial)

    def get(self) -> Register:
        return self._function.variables[self]

    def set(self, value: Register) -> None:
        name = self._function.splat(value, self._like.lanes).name
        self._function.variables[self] = Register(name, self._like.dtype, self._like.lanes)

    def end(self) -> None:
        del self._function.variables[self]
