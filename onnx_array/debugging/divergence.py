"""Finds the first step at which two runtimes give different values."""

from __future__ import annotations

import bisect
import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from .origins import is_inexact
from .programs import Flow, Key, Program, Step, Values
from .runtimes import Runtime

_ROUNDING = {1: 0.25, 2: 1e-2, 4: 1e-4, 8: 1e-10}  # by the bytes of a float; what a long sum may lose


@dataclasses.dataclass(frozen=True)
class Divergence:
    program: Program
    step: Step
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

    def unlike(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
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
        return a.shape != b.shape or bool(self.unlike(a, b).any())

    def first(self, program: Program, feed: Values) -> Divergence | None:
        """Return None if the outputs agree."""
        outputs = self._both(program, feed, ())
        if not (wrong := self._differing(program.outputs, *outputs)):
            return None
        steps = _leading_to(program, wrong)
        exposed = self._both(program, feed, [key for step in steps for key in step.outputs])
        if still_wrong := self._differing(wrong, *exposed):
            divergence = self._along_differences(program, steps, still_wrong, exposed)
        else:
            divergence = self._by_halves(program, feed, steps, wrong)
        return divergence and (self._in_body(divergence, feed) or divergence)

    def _both(self, program: Program, feed: Values, wanted: Iterable[Key]) -> tuple[Values, Values]:
        keys = list(wanted)
        a, b = (program.runner(keys, runtime)(feed) for runtime in self.runtimes)
        return a, b

    def _differing(self, keys: Iterable[Key], a: Values, b: Values) -> list[Key]:
        return [key for key in keys if key in a and self.differ(a[key], b[key])]

    def _along_differences(
        self, program: Program, steps: list[Step], wrong: list[Key], values: tuple[Values, Values]
    ) -> Divergence | None:
        """Go back for as long as an operand differs. A difference that dies out on the way is harmless."""
        followed, divergence = set(wrong), None
        for step in reversed(steps):
            for key in (key for key in reversed(step.outputs) if key in followed):
                divergence = Divergence(program, step, key, (values[0][key], values[1][key]), False)
            if divergence and divergence.step is step:
                followed.update(self._differing(step.inputs, *values))
        return divergence

    def _by_halves(
        self, program: Program, feed: Values, steps: list[Step], wrong: list[Key]
    ) -> Divergence | None:
        """Look only at the values that cross one cut of the program, so that all before it is still fused."""
        last_use = {key: index for index, step in enumerate(steps) for key in step.inputs}
        last_use |= dict.fromkeys(wrong, len(steps))
        found: dict[int, Divergence] = {}

        def has_parted(cut: int) -> bool:
            makers = {k: step for step in steps[: cut + 1] for k in step.outputs if last_use.get(k, -1) > cut}
            a, b = self._both(program, feed, makers)
            for key in self._differing(makers, a, b)[:1]:
                found[cut] = Divergence(program, makers[key], key, (a[key], b[key]), True)
            return cut in found

        return found.get(bisect.bisect_left(range(len(steps)), True, key=has_parted))

    def _in_body(self, divergence: Divergence, feed: Values) -> Divergence | None:
        """Give both runtimes the same state at each step of a loop or branch, until one step differs."""
        program, step, (first, second) = divergence.program, divergence.step, self.runtimes
        if step.flow is not Flow.CONTROL:
            return None
        values = program.all_values(feed, first)
        if (body := program.body(step, values)) is None:
            return None
        for number, (inputs, outputs) in enumerate(body.replay(values, first)):
            if self._differing(outputs, outputs, body.program.runner((), second)(inputs)):
                inner = self.first(body.program, inputs)
                return inner and dataclasses.replace(inner, inside=(body.place(step, number), *inner.inside))
        return None


def _leading_to(program: Program, keys: Iterable[Key]) -> list[Step]:
    needed, steps = set(keys), []
    for step in reversed(program.steps):
        if not needed.isdisjoint(step.outputs):
            needed.update(step.inputs)
            steps.append(step)
    return steps[::-1]
