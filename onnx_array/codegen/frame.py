"""What a kernel's `plan` and `run` functions both start from: its buffers and its sizes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from ..errors import Failure, Location
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, INT64, ArrayType, Node
from ..graph.sizes import Atom, Ramp, Size, Symbol
from .instructions import apply
from .ir_builder import IRBuilder, Register, literal

# `plan` is a few instructions that run once, so optimising it would only lengthen the compilation.
PLAN = "i64 @plan(ptr %data, ptr %sizes, ptr %plan) nounwind noinline optnone"
RUN = "i64 @run(ptr noalias %data, ptr noalias %sizes, i64 %begin, i64 %end) nounwind"


class Frame:
    def __init__(self, f: IRBuilder, inputs: Sequence[Node], failures: list[Failure]) -> None:
        self.f, self.failures = f, failures
        self.symbols: dict[Symbol, Register] = {}
        self._hoisted: dict[Atom, Register] = {}
        self.input_sizes = [size for node in inputs for size in node.shape]
        for position, size in enumerate(self.input_sizes):
            if (symbol := sizes.as_symbol(size)) is not None and symbol not in self.symbols:
                self.symbols[symbol] = self.actual_size(position)
        for position, node in enumerate(inputs):
            if node.op is p.size and (symbol := sizes.as_symbol(node.params["value"])) is not None:
                self.symbols[symbol] = Register(f.name(f"load i64, ptr {self.buffer(position)}"), INT64)

    def buffer(self, position: int) -> str:
        return self.f.name(f"load ptr, ptr {self.f.name(f'getelementptr ptr, ptr %data, i64 {position}')}")

    def actual_size(self, position: int) -> Register:
        return Register(
            self.f.name(f"load i64, ptr {self.f.offset('%sizes', INT64, literal(position))}"), INT64
        )

    def fail_if(self, condition: Register, failure: Failure) -> None:
        self.failures.append(failure)
        self.f.leave_if(condition, literal(len(self.failures)))

    def finish_plan(
        self, outputs: Sequence[ArrayType], extent: Register, work: Size, source: Location | None
    ) -> None:
        """Check the inputs' sizes, and report those of the outputs and how much there is to do."""
        f, mismatch = self.f, literal(False, BOOL)
        for position, size in enumerate(self.input_sizes):
            mismatch = f.binary(
                "or", mismatch, f.binary("icmp ne", self.actual_size(position), self.evaluate(size))
            )
        self.fail_if(mismatch, Failure(ValueError, "the operands' sizes do not agree", source))
        output_sizes = [size for output in outputs for size in output.shape]
        self.write_sizes("%sizes", output_sizes, len(self.input_sizes))
        f.do(f"store {extent}, ptr %plan")
        self.write_sizes("%plan", [work], 1)
        f.do("ret i64 0")

    def write_sizes(self, base: str, values: Sequence[Size], first: int = 0) -> None:
        for position, size in enumerate(values, first):
            self.f.do(f"store {self.evaluate(size)}, ptr {self.f.offset(base, INT64, literal(position))}")

    def from_front(self, index: Register, length: Register) -> Register:
        return self.f.binary("add", index, self.f.select(self.f.binary("icmp slt", index, 0), length, 0))

    def hoist(self, atoms: Sequence[Atom]) -> None:
        """Compute these here, once, for all the code that follows in this block."""
        for atom in atoms:
            self._hoisted.pop(atom, None)
        for atom in atoms:
            self._hoisted[atom] = self.evaluate(atom.expr)

    def evaluate(self, size: Size, overrides: Mapping[Symbol, Register] | None = None) -> Register:
        def atom_value(atom: Atom) -> Register:
            if isinstance(atom, Symbol):
                return overrides[atom] if overrides and atom in overrides else self.symbols[atom]
            if not overrides and atom in self._hoisted:
                return self._hoisted[atom]
            operands = [self.evaluate(operand, overrides) for operand in atom.operands]
            if isinstance(atom, Ramp):
                return apply(self.f, p.maximum, [*operands, literal(0)])
            return apply(self.f, p.floor_divide, operands)

        terms = []
        for monomial, factor in sizes.terms_of(size).items():
            factors = [
                *map(atom_value, monomial),
                *([literal(factor)] if factor != 1 or not monomial else []),
            ]
            terms.append(functools.reduce(functools.partial(self.f.binary, "mul"), factors))
        return functools.reduce(functools.partial(self.f.binary, "add"), terms) if terms else literal(0)
