"""The library's exceptions, and how they point at the user's code."""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType, TracebackType
from typing import Any, NamedTuple, TypeVar

_CALLERS = ("scipy", "array_api_compat", "array_api_extra", "einops")
"""Libraries whose functions are written on ours, and count as one operation of the user's line."""
_NOT_THE_USERS = frozenset([*_CALLERS, "onnx_array", "numpy", "functools", "contextlib", "copy"])

Error = TypeVar("Error", bound=BaseException)

error_observer: ContextVar[Callable[[BaseException], None] | None] = ContextVar(
    "onnx_array.errors", default=None
)
"""What is told of each error that we are about to raise."""


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        cell = _cell_name(self.file)
        return f"{cell}, line {self.line}" if cell else f"{self.file}:{self.line}"

    def brief(self) -> str:
        """Return the text for a model or a table, which does not give away the user's folders."""
        return str(self) if _cell_name(self.file) else f"{os.path.basename(self.file)}:{self.line}"


def _shell() -> Any:
    """Return the IPython shell that is running, as in a notebook, or None."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def _cell_name(file: str) -> str | None:
    """Return what IPython calls the cell that it compiled under this made-up file name, if it did."""
    try:
        label = _shell().compile.format_code_name(file)
    except AttributeError:  # it is not running, or too old
        return None
    return label and " ".join(label)


class UnsupportedTypeError(TypeError):
    """An argument is of a type that NumPy may take, but that we do not."""


class TracingError(TypeError):
    """A function cannot be traced with Python's meaning, as when it needs a value that only a run has."""


def _package_of(frame: FrameType) -> str:
    return (frame.f_globals.get("__name__") or "").partition(".")[0]


def is_users_frame(frame: FrameType) -> bool:
    return _package_of(frame) not in _NOT_THE_USERS


def user_location() -> Location | None:
    """Return the innermost line on the stack that belongs to no array library."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _package_of(frame) in _NOT_THE_USERS:
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


def located(error: Error, location: Location | None = None) -> Error:
    """Add the user's file and line to the message of `error`, once."""
    if (observer := error_observer.get()) is not None:
        observer(error)
    is_here, location = location is None, location or user_location()
    if location is None or hasattr(error, "location"):
        return error
    error.location = location  # type: ignore[attr-defined]
    where = f"at {location}{_through_a_library() if is_here else ''}"
    if error.args == (str(error),):
        error.args = (f"{error} ({where})",)
    else:
        error.add_note(where)
    return with_short_traceback(error)


def warn_at(message: str, location: Location | None) -> None:
    warnings.warn_explicit(message, RuntimeWarning, *(location or ("<unknown>", 0)))


@dataclasses.dataclass(frozen=True)
class Failure:
    """The exception to raise when a check fails at run time."""

    kind: type[Exception]
    message: str
    location: Location | None = dataclasses.field(default_factory=user_location)

    def error(self) -> Exception:
        return located(self.kind(self.message), self.location)


def _through_a_library() -> str:
    """Say how the user's line led here, if that was by way of SciPy or another installed package."""
    inside, is_in_package = "", False
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        package, file = _package_of(frame), frame.f_code.co_filename
        if package in _CALLERS and not frame.f_code.co_name.startswith(("_", "wrapper")):
            inside = f", inside {package}'s {frame.f_code.co_name}"
        elif package not in _NOT_THE_USERS and package not in sys.stdlib_module_names:
            if "-packages" not in file:
                return f", called from {Location(file, line)}" if is_in_package else inside
            is_in_package = True
    return inside


def with_short_traceback(error: Error) -> Error:
    """Have IPython, if it is running, show only the user's frames for `error`."""
    if _shell() is not None:
        error._render_traceback_ = functools.partial(_users_traceback, error)  # type: ignore[attr-defined]
    return error


def _users_traceback(error: BaseException) -> list[str]:
    """Keep the libraries' frames, which would fill a notebook's screen, for `%xmode Verbose` and `%debug`."""
    formatter, entries, entry = _shell().InteractiveTB, [], error.__traceback__
    while entry is not None:
        if formatter.mode == "Verbose" or is_users_frame(entry.tb_frame):
            entries.append(entry)
        entry = entry.tb_next
    shorter = None
    for entry in reversed(entries):
        shorter = TracebackType(shorter, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return formatter.structured_traceback(type(error), error, shorter)
