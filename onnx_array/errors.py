"""The library's exceptions, and how they point at the user's code."""

from __future__ import annotations

import sys
from types import FrameType
from typing import NamedTuple, TypeVar

_NOT_THE_USERS = frozenset(["onnx_array", "numpy", "functools", "contextlib", "copy"])

Error = TypeVar("Error", bound=BaseException)


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class TracingError(TypeError):
    """Python asked for something that is not known while a function is being traced."""


def _package_of(frame: FrameType) -> str:
    return (frame.f_globals.get("__name__") or "").partition(".")[0]


def user_location() -> Location | None:
    """Return the innermost line on the stack that belongs to neither this library nor NumPy."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _package_of(frame) in _NOT_THE_USERS:
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


def located(error: Error, location: Location | None = None) -> Error:
    """Add the user's file and line to the message of `error`, once."""
    location = location or user_location()
    if location is None or hasattr(error, "location"):
        return error
    error.location = location  # type: ignore[attr-defined]
    if error.args == (str(error),):
        error.args = (f"{error} (at {location})",)
    else:
        error.add_note(f"at {location}")
    return error
