"""What a kernel's `plan` and `run` functions both start from: its buffers and its sizes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from ..graph import sizes
from ..graph.facts import Failure
from ..graph.node import INT64, Node
from ..graph.sizes import Atom, Ramp, Size, Symbol
from .assembly import Function, Register, literal
from .instructions import apply


class Frame:
    def __init__(self, f: Function, inputs: Sequence[Node], failures: list[Failure]) -> None:
        self.f, self._failures = f, failures
        self.symbols: dict[Symbol, Register] = {}
        self.input_sizes = [size for node in inputs for size in node.shape]
        for position, size in enumerate(self.input_sizes):
            if (symbol := sizes.as_symbol(size)) is not None and symbol not in self.symbols:
                self.symbols[symbol] = self.actual_size(position)
        for position, node in enumerate(inputs):
            if node.op == "size" and (symbol := sizes.as_symbol(node.params["value"])) is not None:
                self.symbols[symbol] = Register(f.name(f"load i64, ptr {self.buffer(position)}"), INT64)

    def buffer(self, position: int) -> str:
        return self.f.name(f"load ptr, ptr {self.f.name(f'getelementptr ptr, ptr %data, i64 {position}')}")

    def actual_size(self, position: int) -> Register:
        return Register(
            self.f.name(f"load i64, ptr {self.f.offset('%sizes', INT64, literal(position))}"), INT64
        )

    def fail_if(self, condition: Register, failure: Failure) -> None:
        self._failures.append(failure)
        self.f.leave_if(condition, len(self._failures))

    def evaluate(self, size: Size, overrides: Mapping[Symbol, Register] | None = None) -> Register:
        def atom_value(atom: Atom) -> Register:
            if isinstance(atom, Symbol):
                return overrides[atom] if overrides and atom in overrides else self.symbols[atom]
            operands = [self.evaluate(operand, overrides) for operand in atom.operands]
            if isinstance(atom, Ramp):
                return apply(self.f, "maximum", [*operands, literal(0)])
            return apply(self.f, "floor_divide", operands)

        terms = []
        for monomial, factor in sizes.terms_of(size).items():
            factors = [
                *map(atom_value, monomial),
                *([literal(factor)] if factor != 1 or not monomial else []),
            ]
            terms.append(functools.reduce(functools.partial(self.f.binary, "mul"), factors))
        return functools.reduce(functools.partial(self.f.binary, "add"), terms) if terms else literal(0)
