"""What reaches the terminal besides results: progress, and errors on one line."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator

from ..plotting.formatting import printable, shortened

PROGRAM = "onnx-array"
FAILED, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # the last two are 128 plus the signal, as shells have it

_LONGEST_ERROR = 600
_SECONDS_OF_SILENCE = 2
_SECONDS_BETWEEN_LOG_LINES = 10
_COLOURS = {"-": "\x1b[31m", "+": "\x1b[32m"}
_SELF_EXPLAINING = (ValueError, TypeError, OSError, RuntimeError, ImportError)


def allow_any_text() -> None:
    """Have what the console's encoding lacks spelled out."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def run(command: Callable[[], int | None], with_traceback: bool) -> int:
    try:
        status = command() or 0
        print(end="", flush=True)  # a full disk must fail here, not while Python exits
    except BrokenPipeError:
        _drop_pending_output()
        return BROKEN_PIPE
    except KeyboardInterrupt:
        note(f"{PROGRAM}: interrupted")
        return INTERRUPTED
    except Exception as error:
        if with_traceback:
            traceback.print_exc()
        note(f"{PROGRAM}: error: {_one_line(error)}")
        _drop_pending_output()
        return FAILED
    return status


def _drop_pending_output() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, _SELF_EXPLAINING):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    # The library blames its caller's line, which here is the script that started the command.
    location = getattr(error, "location", None)
    if location and location.file in {frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)}:
        text = text.replace(f" (at {location})", "")
    return shortened(printable(" ".join(text.split())), _LONGEST_ERROR)


def note(text: str, end: str = "\n") -> None:
    if sys.stderr is not None:
        with contextlib.suppress(OSError):  # nobody is listening
            print(text, end=end, file=sys.stderr, flush=True)


def coloured_diff(text: str) -> str:
    if not _is_terminal(sys.stdout) or os.environ.get("NO_COLOR") or os.name == "nt":
        return text
    return "\n".join(f"{_COLOURS[x[0]]}{x}\x1b[0m" if x[:1] in _COLOURS else x for x in text.split("\n"))


def _is_terminal(stream: object) -> bool:
    return isinstance(stream, io.IOBase) and stream.isatty() and os.environ.get("TERM") != "dumb"


@contextlib.contextmanager
def progress(work: str, is_long: bool = False) -> Iterator[None]:
    """Show `work` and its seconds: in place on a terminal, and in a log only once it proves long."""
    start, is_done, in_place = time.monotonic(), threading.Event(), _is_terminal(sys.stderr)
    width = 0

    def report() -> None:
        nonlocal width
        text = f"{work}... {time.monotonic() - start:.0f} s"
        width = len(text)
        note(f"\r{text}" if in_place else text, end="" if in_place else "\n")

    def keep_reporting() -> None:
        wait = 1 if in_place else _SECONDS_OF_SILENCE
        while not is_done.wait(wait):
            report()
            wait = 1 if in_place else _SECONDS_BETWEEN_LOG_LINES

    if in_place or is_long:  # native code may keep the thread below from running
        report()
    reporter = threading.Thread(target=keep_reporting, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        is_done.set()
        reporter.join()
        if in_place:
            note(f"\r{' ' * width}\r", end="")
