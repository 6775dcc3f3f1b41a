"""The reads that a trace made outside its function, as a small program that each later call runs again.

The program follows the same paths as the trace did, in the same order, and stops at the first value that
differs. Its cost depends on what was read, and not on what holds it.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .spaces import MISSING

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, range, type(...), type(MISSING)])


def is_atom(value: Any) -> bool:
    """Whether `value` cannot change, and only its type and value matter."""
    kind = type(value)
    if kind in ATOMS:
        return True
    if kind is tuple or kind is frozenset:
        return all(map(is_atom, value))
    if kind is slice:
        return is_atom((value.start, value.stop, value.step))
    return issubclass(kind, np.dtype) or (issubclass(kind, np.generic) and kind is not np.void)


def same(now: Any, then: Any) -> bool:
    """Whether no code could tell two values apart: `1`, `1.0` and `True` differ, and so do 0.0 and -0.0."""
    if now is then:
        return True
    kind = type(then)
    if type(now) is not kind:
        return False
    if kind is tuple:
        return all_same(now, then)
    if kind in (int, str, bytes) or issubclass(kind, np.dtype):
        return bool(now == then)
    if issubclass(kind, np.generic):
        return now.dtype == then.dtype and now.tobytes() == then.tobytes()
    return is_atom(then) and repr(now) == repr(then)


def all_same(now: Any, then: Sequence[Any]) -> bool:
    return len(now) == len(then) and (all(map(operator.is_, now, then)) or all(map(same, now, then)))


@dataclasses.dataclass(eq=False, slots=True)
class Source:
    """A way to a value from outside the function."""

    name: str
    """The variable that holds it in the program."""
    path: Hashable
    """The same in every trace that goes this way."""
    label: str
    """As the user would write it."""
    is_fixed: bool = False
    """Whether it is one object at every call."""
    is_trusted: bool = False
    """Whether all that it leads to is taken for constant."""


class Reading(NamedTuple):
    """What the program found for one call."""

    inputs: list[np.ndarray]
    """The graph's hidden inputs."""
    numbers: tuple[Any, ...]
    """The values of the symbols that stand for outside numbers and sizes."""
    objects: tuple[Any, ...]
    """What the call's writes go into, or store."""


class GuardWriter:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._reasons: list[str] = []
        self._constants: dict[str, Any] = {"MISSING": MISSING, "same": same, "all_same": all_same}
        self._names: dict[int, str] = {}
        self._values: dict[str, Any] = {}

    def constant(self, value: Any) -> str:
        if type(value) is str or (type(value) is int and abs(value) < 2**63):
            return repr(value)
        if id(value) not in self._names:
            self._names[id(value)] = f"c{len(self._names)}"
            self._constants[self._names[id(value)]] = value
        return self._names[id(value)]

    def fixed(self, value: Any, label: str, is_trusted: bool = False) -> Source:
        return Source(self.constant(value), id(value), label, True, is_trusted)

    def step(self, source: Source, value: Any, path: Hashable, label: str, code: str, *args: Any) -> Source:
        """Go from `source` to `value` by `code`, in which `{0}` is the source and the rest are `args`."""
        if source.is_trusted:
            return self.fixed(value, label, True)
        name = f"v{len(self._lines)}"
        self._add(f"{name} = {self._filled(source, code, args)}", label)
        self._values[name] = value
        return Source(name, (source.path, path), label)

    def require(self, source: Source, code: str, *args: Any) -> None:
        if not source.is_trusted:
            self._add(f"if not ({self._filled(source, code, args)}): return {len(self._lines)}", source.label)

    def _filled(self, source: Source, code: str, args: Sequence[Any]) -> str:
        return code.format(source.name, *(x.name if type(x) is Source else self.constant(x) for x in args))

    def _add(self, line: str, reason: str) -> None:
        self._lines.append(line)
        self._reasons.append(reason)

    def present(self, code: str) -> Any:
        """Return the value of an expression of the program, for the call being traced."""
        return eval(code, self._constants | self._values)

    def pin(self, source: Source, value: Any) -> None:
        """Require the very object."""
        if not source.is_fixed:
            self.require(source, "{0} is {1}", value)
            source.name, source.is_fixed = self.constant(value), True

    def require_equal(self, source: Source, value: Any) -> None:
        if value is None or value is MISSING or type(value) is bool:
            self.pin(source, value)
        elif not source.is_fixed:
            is_literal = type(value) in (int, str)
            code = "type({0}) is {2} and {0} == {1}" if is_literal else "{0} is {1} or same({0}, {1})"
            self.require(source, code, value, *([type(value)] if is_literal else []))

    def finished(self, inputs: list[str], numbers: list[str], objects: list[str]) -> tuple[Guards, Reading]:
        """Return the program that gives these expressions, and what they were when the trace read them."""
        found = "[{}], ({}), ({})".format(
            *("".join(f"{x}, " for x in xs) for xs in (inputs, numbers, objects))
        )
        if inputs or numbers or objects:
            result = f"{self.constant(tuple.__new__)}({self.constant(Reading)}, ({found}))"
            first = self.present(result)
        else:
            result = self.constant(first := Reading([], (), ()))
        body = "".join(f"        {line}\n" for line in (*self._lines, f"return {result}"))
        text = (
            f"def check():\n    try:\n{body}"
            "    except Exception as error:\n        return error.__traceback__.tb_lineno - 3\n"
        )
        exec(_compiled(text), self._constants)
        return Guards(self._constants.pop("check"), self._reasons), first


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> Any:
    return compile(text, "<guards>", "exec")


@dataclasses.dataclass(frozen=True)
class Guards:
    check: Callable[[], Any]
    """Return a Reading, or the number of the first step that fails."""
    _labels: list[str]

    def change(self) -> str | None:
        """Name a value that is no longer what the trace read."""
        found = self.check()
        return self._labels[min(found, len(self._labels) - 1)] if type(found) is int else None


def identifier(label: str) -> str:
    """Return a name for a model: `coef_` for `self.coef_`, and `layers_0_w` for `layers[0]['w']`."""
    return "_".join(re.findall(r"\w+", label.removeprefix("self."))) or "captured"
