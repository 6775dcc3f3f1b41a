"""How a block was left, and the variables to which only some paths give a value."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..state.spaces import MISSING


class Jump(NamedTuple):
    """Each flag is a bool, or a traced one where only a run can tell. Each implies those before it."""

    leaves_block: Any
    leaves_loop: Any
    leaves_function: Any
    value: Any = MISSING

    def taken(self) -> Jump:
        """Return this jump on the paths that do leave the block."""
        flags = (True if flag is self.leaves_block else flag for flag in self[:3])
        return Jump(*flags, self.value)  # type: ignore[call-arg]


NO_JUMP = Jump(False, False, False)
CONTINUE, BREAK = Jump(True, False, False), Jump(True, True, False)


def returning(value: Any) -> Jump:
    return Jump(True, True, True, value)


def outcome(jump: Jump) -> Jump | None:
    """Return what a block returns."""
    return None if jump.leaves_block is False else jump


class Maybe:
    """What a variable holds if only some paths to here have assigned it. Reading it checks the flag."""

    __slots__ = ("is_assigned", "value")

    def __init__(self, is_assigned: Any, value: Any) -> None:
        self.is_assigned, self.value = is_assigned, value


class OrNone:
    """What a variable holds if it is None on some of the paths to here."""

    __slots__ = ("has_value", "value")

    def __init__(self, has_value: Any, value: Any) -> None:
        self.has_value, self.value = has_value, value
