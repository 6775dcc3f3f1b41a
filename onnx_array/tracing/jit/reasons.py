"""Why a call had to be compiled."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ... import settings
from ...graph.sizes import Symbol
from ...tables.native import TableKind
from ..arguments import ArrayKind, Call, Static
from .compiled import Compilation, Compiled
from .paths import known_path


def compilation_of(
    call: Call,
    names: Sequence[str],
    family: Sequence[Compiled],
    kept: Sequence[Compiled],
    log: Sequence[Compilation],
) -> Compilation:
    """`family` has the signatures that differ from this call only in sizes, numbers or outside values."""
    arguments = {name: _text(leaf, kind) for name, leaf, kind in zip(names, call.leaves, call.kinds)}
    kinds = dict(zip(names, map(hash, call.kinds)))
    numbers = [label for name, kind in zip(names, call.kinds) for label in _number_names(name, kind)]
    new = Compilation(log[-1].number + 1 if log else 1, arguments, kinds, numbers, settings.current(), "")
    alive = {compiled.record.number for compiled in kept}
    if any(old.number not in alive and _is_same_call(old, new) for old in log):
        reason = "its signature had been dropped from the cache; raise ox.config.cache_size"
    elif path := known_path.get():
        where = path[-1].location
        reason = f"the condition{f' at {where.brief()}' if where else ''} is {path[-1].is_taken} in this call"
    elif family:
        fitting = (compiled for compiled in family[::-1] if compiled.signature.bind(call.numbers) is not None)
        nearest = next(fitting, None)
        change = nearest and nearest.trace.state.guards.change()
        misfits = [f"the outside value {change}, which the function reads, has changed"] if change else []
        reason = "; ".join(misfits or _misfits(nearest or family[-1], call))
    elif kept:
        fewest = min((list(_changes(old.record, new)) for old in kept[::-1]), key=len)
        reason = "; ".join(fewest)
    else:
        reason = "first call"
    return dataclasses.replace(new, reason=reason or "the containers around the arguments changed")


def _number_names(name: str, kind: Hashable) -> list[str]:
    if isinstance(kind, ArrayKind):
        return [f"{name}.shape[{axis}]" for axis in range(kind.ndim)]
    if isinstance(kind, TableKind):
        return [f"len({name})"]
    return [name] if kind in (int, float) else []


def _text(leaf: Any, kind: Hashable) -> str:
    value = leaf.value if type(leaf) is Static else leaf
    if isinstance(kind, ArrayKind):
        return f"{kind.dtype}{' scalar' if kind.is_scalar else list(getattr(value, 'shape', ()))}"
    if isinstance(kind, TableKind):
        return f"{kind} of {len(value)} rows"
    if isinstance(value, np.ndarray):
        return f"static {value.dtype}{list(value.shape)}"
    return reprlib.repr(value) if not isinstance(value, int) or value.bit_length() < 999 else "a large int"


def _is_same_call(old: Compilation, new: Compilation) -> bool:
    return (old.arguments, old.kinds, old.chosen) == (new.arguments, new.kinds, new.chosen)


def _changes(old: Compilation, new: Compilation) -> Iterator[str]:
    for field in dataclasses.fields(new.chosen):
        then, now = getattr(old.chosen, field.name), getattr(new.chosen, field.name)
        if then != now:
            yield f"the setting {field.name} changed from {then} to {now}"
    for name in {**old.kinds, **new.kinds}:
        if name not in old.kinds or name not in new.kinds:
            yield f"{name} was {'given' if name in new.kinds else 'left out'}"
        elif old.kinds[name] != new.kinds[name]:
            yield _change(name, old.arguments[name], new.arguments[name])


def _change(name: str, then: str, now: str) -> str:
    if then == now:
        return f"{name} is another object, or has other values"
    (old_dtype, *old_shape), (new_dtype, *new_shape) = (side.split("[", 1) for side in (then, now))
    is_array = old_shape and new_shape and old_dtype.isalnum() and new_dtype.isalnum()
    part = ("the dtype of " if old_dtype != new_dtype else "the rank of ") if is_array else ""
    return f"{part}{name} changed from {then} to {now}"


def _misfits(compiled: Compiled, call: Call) -> list[str]:
    signature, found = compiled.signature, []
    values: dict[Symbol, Any] = {}
    first: dict[Symbol, str] = {}
    for label, slot, number in zip(compiled.record.number_names, signature.slots, call.numbers):
        if isinstance(slot, Symbol):
            if values.setdefault(slot, number) != number:
                found.append(f"{label} no longer equals {first[slot]}")
            first.setdefault(slot, label)
        elif isinstance(slot, int | str):
            then = float.fromhex(slot) if isinstance(slot, str) else slot
            if repr(then) != repr(number):
                found.append(f"{label} changed from {then} to {number}")
    found += [f"the memory layout of {name} changed" for name in compiled.other_layouts(call)]
    if found:
        return found
    if type(reading := compiled.check_state()) is not int:
        values.update(zip(signature.trace.state.numbers, reading.numbers))
    broken = [
        f"the guard {guard}{f' ({failure.location.brief()})' if failure.location else ''} does not hold"
        for guard, failure in signature.trace.shape_env.guards.items()
        if not _holds(guard, values)
    ]
    question = "whether two arguments are one" if signature.trace.state.identities else "a Python float"
    return broken or [f"a question about {question} has another answer"]


def _holds(guard: Any, values: dict[Symbol, Any]) -> bool:
    try:
        return guard.substitute(values).verdict() is not False
    except ArithmeticError:
        return False
