"""Whether other people's models are recorded as primitives, which transformations can see through."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_is_looking_inside: ContextVar[bool] = ContextVar("onnx_array.looking_inside", default=False)
is_looking_inside = _is_looking_inside.get


@contextlib.contextmanager
def looking_inside() -> Iterator[None]:
    token = _is_looking_inside.set(True)
    try:
        yield
    finally:
        _is_looking_inside.reset(token)
