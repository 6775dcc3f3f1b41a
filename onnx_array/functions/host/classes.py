"""What Python's classes tell of their instances."""

from __future__ import annotations

from types import MemberDescriptorType
from typing import Any

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9


def is_python_class(kind: type) -> bool:
    """Whether a class was made by a `class` statement, or else is as open to change as one."""
    return kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def slots_of(kind: type) -> list[Any]:
    own = (base for base in kind.__mro__ if "__slots__" in vars(base))
    return [x for base in own for x in vars(base).values() if type(x) is MemberDescriptorType]
