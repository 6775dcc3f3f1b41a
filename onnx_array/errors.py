"""The library's exceptions, and how they point at the user's code."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import NamedTuple, TypeVar

_ARRAY_LIBRARIES = ("onnx_array", "numpy", "scipy", "array_api_compat", "array_api_extra", "einops")
_NOT_THE_USERS = frozenset([*_ARRAY_LIBRARIES, "functools", "contextlib", "copy"])

Error = TypeVar("Error", bound=BaseException)


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        cell = _cell_name(self.file)
        return f"{cell}, line {self.line}" if cell else f"{self.file}:{self.line}"

    def brief(self) -> str:
        """Return the text for a model or a table, which does not give away the user's folders."""
        return str(self) if _cell_name(self.file) else f"{os.path.basename(self.file)}:{self.line}"


def _cell_name(file: str) -> str | None:
    """Return what IPython calls the cell that it compiled under this made-up file name, if it did."""
    try:
        label = sys.modules["IPython"].get_ipython().compile.format_code_name(file)
    except (KeyError, AttributeError):  # not imported, not running, or too old
        return None
    return label and " ".join(label)


class TracingError(TypeError):
    """Python asked for something that is not known while a function is being traced."""


def is_users_frame(frame: FrameType) -> bool:
    return (frame.f_globals.get("__name__") or "").partition(".")[0] not in _NOT_THE_USERS


def user_location() -> Location | None:
    """Return the innermost line on the stack that belongs to no array library."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_users_frame(frame):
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
