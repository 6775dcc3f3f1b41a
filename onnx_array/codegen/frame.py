"""What a kernel's `plan` and `run` functions both start from: its buffers and its sizes."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Mapping, MutableMapping, Sequence

from ..errors import Failure, Location
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, FLOAT64, INT64, ArrayType, Node
from ..graph.shape_env import Assumption, Condition
from ..graph.sizes import Atom, Ramp, Size, Symbol
from .instructions import apply
from .ir_builder import IRBuilder, Register, literal

# `plan` is a few instructions that run once, so optimising it would only lengthen the compilation.
PLAN = "i64 @plan(ptr %data, ptr %sizes, ptr %plan) nounwind noinline optnone"
RUN = "i64 @run(ptr noalias %data, ptr noalias %sizes, i64 %begin, i64 %end) nounwind"
BEGIN, END = Register("%begin", INT64), Register("%end", INT64)
FOREVER = 2**62
_VIOLATED = {"==": "icmp ne", "!=": "icmp eq", ">=": "icmp slt"}


class Frame:
    def __init__(self, f: IRBuilder, inputs: Sequence[Node], failures: list[Failure]) -> None:
        self.f, self.failures = f, failures
        self.symbols: MutableMapping[Symbol, Register] = {}
        self._hoisted: dict[Atom, Register] = {}
        self.input_sizes = [size for node in inputs for size in node.shape]
        for position, size in enumerate(self.input_sizes):
            if (symbol := sizes.as_symbol(size)) is not None and symbol not in self.symbols:
                self.symbols[symbol] = self.actual_size(position)
        for position, node in enumerate(inputs):
            if node.op is p.size and (symbol := sizes.as_symbol(node.params["value"])) is not None:
                self.symbols[symbol] = Register(f.name(f"load i64, ptr {self.buffer(position)}"), INT64)

    def branched(self, f: IRBuilder, symbols: MutableMapping[Symbol, Register]) -> Frame:
        """Return a frame with these symbols, for conditional code: what it hoists is not used after it."""
        frame = copy.copy(self)
        frame.f, frame.symbols, frame._hoisted = f, symbols, {}
        return frame

    def violates(self, condition: Condition) -> Register:
        return self.f.binary(_VIOLATED[condition.relation], self.evaluate(condition.size), 0)

    def estimate(self, size: Size) -> Register:
        """Return `size` as a float64, in which a product does not wrap."""
        f, total = self.f, literal(0, FLOAT64)
        for monomial, factor in sizes.terms_of(size).items():
            term = literal(factor, FLOAT64)
            for atom in monomial:
                term = f.binary("fmul", term, self._estimate_atom(atom))
            total = f.binary("fadd", total, term)
        return total

    def _estimate_atom(self, atom: Atom) -> Register:
        if isinstance(atom, Symbol):
            return self.f.convert("sitofp", self.symbols[atom], FLOAT64)
        first, *rest = map(self.estimate, atom.operands)
        if isinstance(atom, Ramp):
            return apply(self.f, p.maximum, [first, literal(0, FLOAT64)])
        return self.f.binary("fdiv", first, rest[0])

    def cycles(self, work: Size) -> Register:
        """Return `work`, or FOREVER if it is more than that."""
        if isinstance(work, int):
            return literal(min(work, FOREVER))
        f, estimate = self.f, self.estimate(work)
        is_finite = f.binary("fcmp olt", f.intrinsic("fabs", estimate), FOREVER)
        return f.select(is_finite, f.convert("fptosi", estimate, INT64), FOREVER)

    def buffer(self, position: int) -> str:
        return self.f.name(f"load ptr, ptr {self.f.name(f'getelementptr ptr, ptr %data, i64 {position}')}")

    def actual_size(self, position: int) -> Register:
        return Register(
            self.f.name(f"load i64, ptr {self.f.offset('%sizes', INT64, literal(position))}"), INT64
        )

    def fail_if(self, condition: Register, failure: Failure) -> None:
        self.failures.append(failure)
        self.f.leave_if(condition, literal(len(self.failures)))

    def check_assumptions(self, assumptions: Iterable[Assumption]) -> None:
        """Accesses stay in bounds only if these hold, and a kernel may run before the graph's own checks."""
        for condition, failure in assumptions:
            if sizes.symbols_of([condition.size]) <= self.symbols.keys():
                self.fail_if(self.violates(condition), failure)

    def finish_plan(
        self, outputs: Sequence[ArrayType], extent: Register, work: Size | Register, source: Location | None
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
        work = work if isinstance(work, Register) else self.evaluate(work)
        f.do(f"store {work}, ptr {f.offset('%plan', INT64, literal(1))}")
        f.do("ret i64 0")

    def write_sizes(self, base: str, values: Sequence[Size], first: int = 0) -> None:
        for position, size in enumerate(values, first):
            self.f.do(f"store {self.evaluate(size)}, ptr {self.f.offset(base, INT64, literal(position))}")

    def from_front(self, index: Register, length: Register) -> Register:
        return self.f.add(index, self.f.select(self.f.binary("icmp slt", index, 0), length, 0))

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
            terms.append(functools.reduce(self.f.mul, factors))
        return functools.reduce(self.f.add, terms) if terms else literal(0)
