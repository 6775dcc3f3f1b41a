"""Finds the first instruction at which two runtimes give different values."""

from __future__ import annotations

import bisect
import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from .culprits import is_inexact
from .programs import Dependence, Instruction, Key, Program, Values
from .runtimes import Runtime

_ROUNDING = {1: 0.25, 2: 1e-2, 4: 1e-4, 8: 1e-10}  # by the bytes of a float; the relative error of a long sum


@dataclasses.dataclass(frozen=True)
class Divergence:
    program: Program
    instruction: Instruction
    key: Key
    values: tuple[Any, Any]
    is_rewritten: bool
    """Whether the runtimes agree once every value is an output, which keeps an optimiser from fusing."""
    inside: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Comparison:
    runtimes: tuple[Runtime, Runtime]
    rtol: float | None
    atol: float | None

    def mismatches(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Mark the elements that differ. Rounding is relative to the element, or else to a typical one."""
        if not is_inexact(a):
            return np.asarray(a != b)
        size = a.dtype.itemsize // (2 if a.dtype.kind == "c" else 1)
        rtol = self.rtol if self.rtol is not None else 0.08 if a.dtype.name == "bfloat16" else _ROUNDING[size]
        a, b = (x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (a, b))
        atol = self.atol
        if atol is None:
            magnitudes = np.abs(a[np.isfinite(a) & (a != 0)])
            atol = rtol * float(np.quantile(magnitudes, 0.5, method="lower")) if magnitudes.size else 0.0
        with np.errstate(all="ignore"):
            return np.asarray(~np.isclose(b, a, rtol, atol, equal_nan=True))

    def differ(self, a: Any, b: Any) -> bool:
        if isinstance(a, dict) and isinstance(b, dict):
            return a.keys() != b.keys() or any(self.differ(np.float32(a[k]), np.float32(b[k])) for k in a)
        if isinstance(a, list) and isinstance(b, list):
            return len(a) != len(b) or any(map(self.differ, a, b))
        if any(isinstance(x, list | dict | None) for x in (a, b)):
            return a is not b
        a, b = np.asarray(a), np.asarray(b)
        return a.shape != b.shape or bool(self.mismatches(a, b).any())

    def first(self, program: Program, feed: Values) -> Divergence | None:
        """Return None if the outputs agree."""
        outputs = self._both(program, feed, ())
        if not (wrong := self._differing(program.outputs, *outputs)):
            return None
        instructions = _backward_slice(program, wrong)
        exposed = self._both(
            program, feed, [key for instruction in instructions for key in instruction.outputs]
        )
        if still_wrong := self._differing(wrong, *exposed):
            divergence = self._by_backtracking(program, instructions, still_wrong, exposed)
        else:
            divergence = self._by_bisection(program, feed, instructions, wrong)
        return divergence and (self._in_body(divergence, feed) or divergence)

    def _both(self, program: Program, feed: Values, wanted: Iterable[Key]) -> tuple[Values, Values]:
        keys = list(wanted)
        a, b = (program.runner(keys, runtime)(feed) for runtime in self.runtimes)
        return a, b

    def _differing(self, keys: Iterable[Key], a: Values, b: Values) -> list[Key]:
        return [key for key in keys if key in a and self.differ(a[key], b[key])]

    def _by_backtracking(
        self,
        program: Program,
        instructions: list[Instruction],
        wrong: list[Key],
        values: tuple[Values, Values],
    ) -> Divergence | None:
        """Go back for as long as an operand differs. A difference that dies out on the way is harmless."""
        followed, divergence = set(wrong), None
        for instruction in reversed(instructions):
            for key in (key for key in reversed(instruction.outputs) if key in followed):
                divergence = Divergence(program, instruction, key, (values[0][key], values[1][key]), False)
            if divergence and divergence.instruction is instruction:
                followed.update(self._differing(instruction.inputs, *values))
        return divergence

    def _by_bisection(
        self, program: Program, feed: Values, instructions: list[Instruction], wrong: list[Key]
    ) -> Divergence | None:
        """Look only at the values that cross one cut of the program, so that all before it is still fused."""
        last_use = {
            key: index for index, instruction in enumerate(instructions) for key in instruction.inputs
        }
        last_use |= dict.fromkeys(wrong, len(instructions))
        found: dict[int, Divergence] = {}

        def has_diverged(cut: int) -> bool:
            producers = {
                k: instruction
                for instruction in instructions[: cut + 1]
                for k in instruction.outputs
                if last_use.get(k, -1) > cut
            }
            a, b = self._both(program, feed, producers)
            for key in self._differing(producers, a, b)[:1]:
                found[cut] = Divergence(program, producers[key], key, (a[key], b[key]), True)
            return cut in found

        return found.get(bisect.bisect_left(range(len(instructions)), True, key=has_diverged))

    def _in_body(self, divergence: Divergence, feed: Values) -> Divergence | None:
        """Give both runtimes the same state at each run of a body, until one differs."""
        program, instruction, (first, second) = divergence.program, divergence.instruction, self.runtimes
        if instruction.dependence is not Dependence.CONTROL:
            return None
        values = program.all_values(feed, first)
        if (body := program.body(instruction, values)) is None:
            return None
        for number, (inputs, outputs) in enumerate(body.replay(values, first)):
            if self._differing(outputs, outputs, body.program.runner((), second)(inputs)):
                inner = self.first(body.program, inputs)
                return inner and dataclasses.replace(
                    inner, inside=(body.location(instruction, number), *inner.inside)
                )
        return None


def _backward_slice(program: Program, keys: Iterable[Key]) -> list[Instruction]:
    needed, instructions = set(keys), []
    for instruction in reversed(program.instructions):
        if not needed.isdisjoint(instruction.outputs):
            needed.update(instruction.inputs)
            instructions.append(instruction)
    return instructions[::-1]
