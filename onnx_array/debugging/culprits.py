"""Follows NaNs or infinities back from a program's results to the instruction that made them.

It follows single elements, so that one which `where` or an index discards on the way is never blamed.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .programs import Body, Dependence, Instruction, Key, Program, Values
from .runtimes import Runtime

Masks = dict[Key, np.ndarray]
"""For each value, the elements that are being followed."""

_MOST_KEPT_ITERATIONS, _MOST_KEPT_BYTES = 1000, 1 << 28  # of a loop, from the first that gave a bad value


@dataclasses.dataclass(frozen=True)
class Culprit:
    program: Program
    values: Values
    instruction: Instruction | None
    """None if the value is an input, or a constant that is an output."""
    key: Key
    """A result of the instruction, or the constant that it read."""
    mask: np.ndarray
    inside: tuple[str, ...] = ()

    def within(self, location: str) -> Culprit:
        return dataclasses.replace(self, inside=(location, *self.inside))


@dataclasses.dataclass(frozen=True)
class Search:
    test: Callable[[np.ndarray], np.ndarray]
    """Marks the bad elements of an array of floats."""
    runtime: Runtime

    def bad(self, value: Any) -> np.ndarray:
        if isinstance(value, list | dict):  # a sequence or a map counts as one element
            items = value.values() if isinstance(value, dict) else value
            return np.array(any(self.bad(item).any() for item in items))
        array = np.asarray(value)
        return np.asarray(self.test(array)) if is_inexact(array) else np.zeros(array.shape, bool)

    def reaching_outputs(self, program: Program, values: Values) -> Culprit | None:
        """Return the first producer of a bad element that stays bad all the way to an output."""
        return self._trace_back(program, values, {key: self.bad(values[key]) for key in program.outputs})

    def affecting_outputs(self, program: Program, values: Values, even_discarded: bool) -> Culprit | None:
        """Return the first producer of a bad element that an output depends on, as through a comparison."""
        suspects = {key for key in program.visible() if self.bad(values[key]).any()}
        used = {key: _full_mask(values[key]) for key in (suspects if even_discarded else program.outputs)}
        if suspects and not even_discarded:
            for instruction in reversed(program.instructions):
                _add(used, self._used_by(program, instruction, values, used))

        def among(keys: Iterable[Key]) -> Culprit | None:
            seeds = {
                key: used[key] & self.bad(values[key]) for key in keys if key in suspects and key in used
            }
            return self._trace_back(program, values, seeds)

        culprit = among(program.inputs)
        for instruction in program.instructions:
            if not culprit and instruction.dependence is Dependence.CONTROL:
                culprit = self._in_body(program, instruction, values, even_discarded)
            culprit = culprit or among(instruction.outputs)
        return culprit

    def _used_by(
        self, program: Program, instruction: Instruction, values: Values, used: Masks
    ) -> list[tuple[Key, np.ndarray]]:
        sources = _sources(program, instruction, values, used)
        if sources and instruction.dependence is Dependence.MIXING:
            results = [values[key][used[key]] for key in instruction.outputs if key in used]
            if all(np.isfinite(result).all() for result in results):  # so nothing bad went into them
                return [(key, mask & ~self.bad(values[key])) for key, mask in sources]
        return sources

    def _in_body(
        self, program: Program, instruction: Instruction, values: Values, even_discarded: bool
    ) -> Culprit | None:
        body = program.body(instruction, values)
        if body is None or not body.program.visible():
            return None
        for number, (_, inner) in enumerate(body.replay(values, self.runtime, in_full=True)):
            culprit = self.affecting_outputs(body.program, inner, even_discarded)
            if culprit and culprit.instruction:
                return culprit.within(body.location(instruction, number))
            if culprit and (outer := _outer_masks(body, {culprit.key: culprit.mask}, values, number)):
                return self._trace_back(
                    program, values, {k: m & self.bad(values[k]) for k, m in outer.items()}
                )
        return None

    def _trace_back(self, program: Program, values: Values, seeds: Masks) -> Culprit | None:
        masks = {key: mask for key, mask in seeds.items() if mask.any()}
        if not masks:
            return None
        culprit = self._follow(program, values, masks)
        given = next((key for key in program.inputs if key in masks), None)
        if given is None and culprit and culprit.instruction:
            instruction = culprit.program.blamed(
                culprit.instruction, lambda key: bool(self.bad(culprit.values[key]).any())
            )
            return dataclasses.replace(culprit, instruction=instruction)
        key = next(iter(masks)) if given is None else given
        return Culprit(program, values, None, key, masks[key])

    def _follow(self, program: Program, values: Values, masks: Masks) -> Culprit | None:
        """Extend `masks` to all that they come from, and return the earliest instruction that made one."""
        culprit = None
        known = {
            *program.inputs,
            *(key for instruction in program.instructions for key in instruction.outputs),
        }
        for instruction in reversed(program.instructions):
            if (result := next((key for key in instruction.outputs if key in masks), None)) is None:
                continue
            body = program.body(instruction, values) if instruction.dependence is Dependence.CONTROL else None
            if body is None:
                inner, sources = None, _sources(program, instruction, values, masks)
            else:
                inner, sources = self._follow_body(body, instruction, values, masks)
            bad = {key: mask & self.bad(values[key]) for key, mask in sources}
            bad = {key: mask for key, mask in bad.items() if mask.any()}
            _add(masks, bad.items())
            if constants := [key for key in bad if key not in known]:
                culprit = Culprit(program, values, instruction, constants[0], bad[constants[0]])
            elif inner or not bad:
                culprit = inner or Culprit(program, values, instruction, result, masks[result])
        return culprit

    def _follow_body(
        self, body: Body, instruction: Instruction, values: Values, masks: Masks
    ) -> tuple[Culprit | None, list[tuple[Key, np.ndarray]]]:
        kept, is_whole = self._iterations_from_first_bad(body, values)
        culprit = None
        sources: Masks = {}
        seeds: Masks = {}
        if is_whole:
            _add(seeds, ((inner, masks[outer]) for inner, outer in body.results if outer in masks))
        for number, feed in reversed(kept):
            inner = body.program.all_values(feed, self.runtime)
            if not is_whole and number == kept[-1][0]:
                seeds = {key: self.bad(inner[key]) for key in body.program.outputs}
            _add(
                seeds,
                ((x.inner, x.slice_of(masks[x.outer], number)) for x in body.stacks if x.outer in masks),
            )
            seeds = {key: mask for key, mask in seeds.items() if mask.any()}
            if found := self._follow(body.program, inner, seeds):
                culprit = found.within(body.location(instruction, number))
            _add(sources, _outer_masks(body, seeds, values, number).items())
            earlier: Masks = {}
            _add(earlier, ((output, seeds[key]) for key, output in body.carried.items() if key in seeds))
            seeds = earlier
        if not kept:  # the body never ran, so the state is as it came
            return None, [(key, _full_mask(values[key])) for key in instruction.inputs]
        return culprit, list(sources.items())

    def _iterations_from_first_bad(self, body: Body, values: Values) -> tuple[list[tuple[int, Values]], bool]:
        """Return each iteration's number and inputs, and whether those reach the end of the loop."""
        kept: list[tuple[int, Values]] = []
        size = 0
        for number, (feed, outputs) in enumerate(body.replay(values, self.runtime)):
            if len(kept) == _MOST_KEPT_ITERATIONS or size > _MOST_KEPT_BYTES:
                return kept, False
            if kept or any(self.bad(value).any() for value in outputs.values()):
                kept.append((number, dict(feed)))
                size += sum(getattr(feed[key], "nbytes", 0) for key in body.carried)
        return kept, True


def is_inexact(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc" or "float" in array.dtype.name  # as bfloat16 and float8 are of no kind


def _full_mask(value: Any) -> np.ndarray:
    return np.ones(value.shape if isinstance(value, np.ndarray) else (), bool)


def _add(masks: Masks, more: Iterable[tuple[Key, np.ndarray]]) -> None:
    for key, mask in more:
        masks[key] = np.asarray(masks[key] | mask if key in masks else mask)


def _outer_masks(body: Body, inner: Masks, values: Values, number: int) -> Masks:
    """Return where the marked inputs of an iteration came from, but for the carried ones."""
    masks: Masks = {}
    given = (key for key in body.initial if key in inner and not (number and key in body.carried))
    _add(masks, ((body.initial[key], inner[key]) for key in given))
    for row in (row for row in body.rows if row.inner in inner):
        mask = np.zeros(values[row.outer].shape, bool)
        row.slice_of(mask, number)[...] = inner[row.inner]
        _add(masks, [(row.outer, mask)])
    return masks


def _sources(
    program: Program, instruction: Instruction, values: Values, masks: Mapping[Key, np.ndarray]
) -> list[tuple[Key, np.ndarray]]:
    """Return the elements of the instruction's operands that the marked elements of its results depend on."""
    if instruction.dependence is Dependence.NONE or not any(
        masks[key].any() for key in instruction.outputs if key in masks
    ):
        return []
    operands = [values[key] for key in instruction.inputs]
    found = list(map(_full_mask, operands))
    if all(
        isinstance(value, np.ndarray) for value in (*operands, *(values[key] for key in instruction.outputs))
    ):
        if instruction.dependence is Dependence.ELEMENTWISE or instruction.op_type.lower() == "where":
            found = [_unbroadcast(masks[instruction.outputs[0]], operand.shape) for operand in operands]
        if instruction.dependence is Dependence.MOVING:
            for position, mask in _copied(program, instruction, operands, masks).items():
                found[position] = mask
    merged: Masks = {}
    _add(merged, zip(instruction.inputs, found))
    return list(merged.items())


def _unbroadcast(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded = (1,) * (mask.ndim - len(shape)) + shape
    if len(padded) != mask.ndim or any(a not in (1, b) for a, b in zip(padded, mask.shape)):
        return np.ones(shape, bool)  # the first opsets broadcast otherwise
    stretched = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.asarray(mask.any(stretched, keepdims=True)).reshape(shape)


def _copied(
    program: Program, instruction: Instruction, operands: list[np.ndarray], masks: Mapping[Key, np.ndarray]
) -> dict[int, np.ndarray]:
    """Find which elements an instruction copied, by having it move their serial numbers; 0 is padding."""
    numbered, spans, count = list(operands), {}, 1
    for position in instruction.moved:
        shape, size = operands[position].shape, operands[position].size
        numbered[position] = np.arange(count, count + size, dtype=np.float64).reshape(shape)
        spans[position], count = slice(count, count + size), count + size
    results = program.move(instruction, numbered)
    if results is None:
        return {}
    taken = np.zeros(count, bool)
    for key, result in zip(instruction.outputs, results):
        if key in masks:
            taken[np.ravel(result)[masks[key].ravel()].astype(np.int64)] = True
    return {position: taken[span].reshape(operands[position].shape) for position, span in spans.items()}
