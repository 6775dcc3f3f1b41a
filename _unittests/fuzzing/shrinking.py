"""Making a failing program as small as it will go."""

import dataclasses
import re

from .program import assigned_by
from .reference import names_in


def shrunk(program, still_fails):
    """Apply simplifications that keep `still_fails(program)` true, until none is left."""
    while smaller := next(filter(still_fails, _simpler(program)), None):
        program = smaller
    return program


def _simpler(program):
    for statements in _shorter(program.statements):
        if statements:
            yield dataclasses.replace(program, statements=statements)
    for setting in _simpler_settings(program.setting):
        yield dataclasses.replace(program, setting=setting)


def _shorter(statements):
    count = len(statements)
    for run in dict.fromkeys([count // 2, count // 4, 1]):
        for start in reversed(range(0, count, run) if run else ()):
            yield _without(statements, range(start, start + run))
    for position, statement in enumerate(statements):
        for name in assigned_by(statement):  # its readers may do as well with one of its operands
            for operand in sorted(set(names_in(statement.splitlines()[-1])) - {name}):
                others = (*statements[:position], *statements[position + 1 :])
                yield tuple(re.sub(rf"\b{name}\b", operand, other) for other in others)


def _without(statements, positions):
    """Drop the statements at `positions`, and those that need them."""
    kept, gone = [], set()
    for position, statement in enumerate(statements):
        if position in positions or gone.intersection(names_in(statement)):
            gone.update(assigned_by(statement))
        else:
            kept.append(statement)
    return tuple(kept)


def _simpler_settings(setting):
    sizes = setting.sizes
    for call, lengths in enumerate(sizes):
        if len(sizes) > 1:
            yield dataclasses.replace(setting, sizes=(*sizes[:call], *sizes[call + 1 :]))
        for axis, length in enumerate(lengths):
            for shorter in sorted(n for n in {2, 3, length // 2} if 2 <= n < length):
                changed = (*lengths[:axis], shorter, *lengths[axis + 1 :])
                yield dataclasses.replace(setting, sizes=(*sizes[:call], changed, *sizes[call + 1 :]))
