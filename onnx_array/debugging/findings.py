"""What a search of the intermediate values found, in the user's terms."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import numpy as np

from .culprits import Culprit, is_inexact
from .divergence import Comparison, Divergence
from .programs import Dependence, Instruction, Key, Program
from .tables import shortened

_LONGEST_CODE = 100


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Finding:
    """A place in a function or a model. Printed, it says what happens there."""

    node: str
    """The node's name; in a function, the operation's. Empty if the value is an input."""
    op_type: str
    name: str
    """The value's name among the intermediates. Empty for an inner step of an array function."""
    source: str
    """As "file.py:12" or "Cell In[3], line 2". Empty for a model that does not say."""
    code: str
    """The user's expression."""
    inside: tuple[str, ...]
    """The loop steps and branches around it, the outermost first. Steps count from 0."""
    index: tuple[int, ...]
    """The first element concerned."""
    values: tuple[Any, ...]
    """The value itself; for a difference, what each runtime gave."""
    message: str

    @property
    def line(self) -> int | None:
        """The line's number in `source`."""
        return int(match[0]) if (match := re.search(r"\d+$", self.source)) else None

    def __repr__(self) -> str:
        return self.message


def of_culprit(culprit: Culprit, what: str, remark: str = "") -> Finding:
    """`what` is "NaN" or "infinity"."""
    program, instruction, value = culprit.program, culprit.instruction, culprit.values[culprit.key]
    index, name = _first(culprit.mask), _name_of(program, culprit.key, instruction)
    extent = f"{np.count_nonzero(culprit.mask):,} of {culprit.mask.size:,}, first at {list(index)}"
    details = [f"elements: {extent}"] if index else []
    if instruction is None:
        headline = f"The {what} is in the {'input' if culprit.key in program.inputs else 'constant'} "
        headline += repr(shortened(name or str(culprit.key)))
    elif culprit.key not in instruction.outputs:
        constant = (
            f"the constant {shortened(culprit.key)!r}" if isinstance(culprit.key, str) else "a constant"
        )
        headline = f"The {what} is in {constant}, which is read by {_described(instruction)}"
    else:
        headline = f"The first {what} is made by {_described(instruction)}"
        details += _operands(culprit, index, what)
    return _finding(instruction, name, culprit.inside, index, (value,), headline, [*details, remark])


def of_divergence(divergence: Divergence, comparison: Comparison) -> Finding:
    (a, b), (first, second) = divergence.values, (runtime.name for runtime in comparison.runtimes)
    index: tuple[int, ...] = ()
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        details = ["their sequences, maps or optional values differ"]
    elif a.shape != b.shape:
        details = [f"{first} gives the shape {a.shape}, {second} gives {b.shape}"]
    else:
        index = _first(mismatches := comparison.mismatches(a, b))
        details = [
            f"elements: {np.count_nonzero(mismatches):,} of {a.size:,}, first at {list(index)}"
        ] * bool(index)
        details.append(f"{first} gives {shortened(str(a[index]))}, {second} gives {shortened(str(b[index]))}")
    if divergence.is_rewritten:
        details.append("they agree on each node alone, so this one was fused with those before it")
    headline = f"{first} and {second} diverge at {_described(divergence.instruction)}"
    name = _name_of(divergence.program, divergence.key, divergence.instruction)
    return _finding(
        divergence.instruction, name, divergence.inside, index, divergence.values, headline, details
    )


def _finding(
    instruction: Instruction | None,
    name: str,
    inside: tuple[str, ...],
    index: tuple[int, ...],
    values: tuple[Any, ...],
    headline: str,
    details: list[str],
) -> Finding:
    lines = [*(f"in {shortened(location, _LONGEST_CODE)}" for location in inside), *filter(None, details)]
    node, op_type, source, code = (
        (instruction.name, instruction.op_type, instruction.source, instruction.code)
        if instruction
        else ("",) * 4
    )
    return Finding(node, op_type, name, source, code, inside, index, values, "\n  ".join([headline, *lines]))


def _described(instruction: Instruction) -> str:
    if isinstance(instruction.outputs[0], str):
        what = f"the {shortened(instruction.op_type)} node {shortened(instruction.name, _LONGEST_CODE)!r}"
    else:
        what = f"`{shortened(instruction.code, _LONGEST_CODE)}`" if instruction.code else instruction.op_type
    return f"{what} at {shortened(instruction.source, _LONGEST_CODE)}" if instruction.source else what


def _operands(culprit: Culprit, index: tuple[int, ...], what: str) -> list[str]:
    instruction = culprit.instruction
    assert instruction is not None
    operands = [value for key in instruction.inputs if isinstance(value := culprit.values[key], np.ndarray)]
    lines = []
    if instruction.dependence is Dependence.ELEMENTWISE and len(operands) == len(instruction.inputs):
        operands = [np.broadcast_to(x, culprit.mask.shape)[index] for x in operands]
        result = culprit.values[culprit.key][index]
        lines.append(
            f"{instruction.op_type}({', '.join(shortened(str(x)) for x in operands)}) gives {result!s}"
        )
    if what == "NaN" and any(is_inexact(x) and np.isinf(x).any() for x in operands):
        lines.append("an operand is infinite: first_inf() finds where that began")
    return lines


def _first(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))


def _name_of(program: Program, key: Key, instruction: Instruction | None) -> str:
    """Of the names that a value has, prefer one from the instruction's line."""
    known = {name: entry.source for name, entry in program.entries.items() if entry.key == key}
    there = (name for name, source in known.items() if instruction and source == instruction.source)
    return next(there, next(iter(known), key if isinstance(key, str) else ""))
