"""`range` of traced bounds."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from ...tensors.numbers import TracedNumber


class TracedRange:
    """A loop takes its bounds as they are. For anything else it becomes the range of the traced call."""

    __slots__ = ("bounds",)

    def __init__(self, *bounds: Any) -> None:
        self.bounds = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]

    def resolved(self) -> Any:
        is_known = all(not isinstance(x, TracedNumber) or x.evaluate() is not None for x in self.bounds)
        return range(*self.bounds) if is_known else self

    def __iter__(self) -> Iterator[int]:
        return iter(range(*map(operator.index, self.bounds)))

    def __len__(self) -> int:
        return len(range(*map(operator.index, self.bounds)))

    def __getitem__(self, key: Any) -> Any:
        return range(*map(operator.index, self.bounds))[key]
