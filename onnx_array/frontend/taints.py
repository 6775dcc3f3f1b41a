"""Values that are harmless to show, and that matter once anything else is done with them.

The text of a traced value and the time of day are such. Printing one must neither fail nor fix the trace to
one call, so the trace pays for it only when it is observed: compared, returned, stored or computed with.
"""

from __future__ import annotations

import datetime
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any

Debt = Callable[[], Any]

_COPIES: dict[type, Callable[[Any], Any]] = {
    kind: type(kind.__name__, (kind,), {"__slots__": (), "__module__": "builtins"})
    for kind in (str, bytes, int, float)
}
"""Python shares short strings and small ints, and a taint is on one object."""
PLAIN_TYPES = {copy: kind for kind, copy in _COPIES.items()}
_FRESH = (datetime.date, datetime.time, datetime.timedelta, time.struct_time, uuid.UUID)


class Taints:
    def __init__(self) -> None:
        self._debts: dict[int, tuple[Any, list[Debt]]] = {}

    def __bool__(self) -> bool:
        return bool(self._debts)

    def debts_of(self, values: Iterable[Any]) -> list[Debt]:
        debts = [debt for value in values if id(value) in self._debts for debt in self._debts[id(value)][1]]
        return list(dict.fromkeys(debts))

    def passed_on(self, debts: list[Debt], result: Any) -> Any:
        """Return `result` with these debts. If it is of no kind that can carry them, they are paid now."""
        if not debts or result is None:
            return result
        kind = PLAIN_TYPES.get(type(result), type(result))
        if kind in _COPIES:
            result = _COPIES[kind](result)
        elif not issubclass(kind, _FRESH):
            for debt in debts:
                debt()
            return result
        self._debts[id(result)] = result, debts
        return result

    def observed(self, value: Any) -> Any:
        """Pay the debts of `value`, and return it as a plain one."""
        if id(value) not in self._debts:
            return value
        for debt in self._debts[id(value)][1]:
            debt()
        return self.forgiven(value)

    @staticmethod
    def forgiven(value: Any) -> Any:
        kind = PLAIN_TYPES.get(type(value))
        return value if kind is None else str.__str__(value) if kind is str else kind(value)
