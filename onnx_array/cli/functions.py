"""The function that `export` is pointed at, and its arguments."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from ..errors import is_users_frame
from ..introspection import signature_of
from ..tracing.export.specs import Spec
from .feeds import read_arrays

_NAMED = re.compile(r"([^\W\d]\w*)\s*[=:](?![\\/])\s*(.*)", re.DOTALL)  # but not C:\x.npy
_TYPE = re.compile(r"(\w+)\s*\[(.*)\]")
_SHORT_DTYPES = {
    f"{name[0]}{bits}": f"{name}{bits}" for name in ("float", "int", "uint") for bits in (8, 16, 32, 64)
}
_EXAMPLE = "'float32[batch,3]'"


def imported(target: str) -> tuple[Callable[..., Any], ModuleType]:
    """Return what "module:function" or "file.py:function" names, and its module."""
    place, _, path = target.rpartition(":")
    if not place or not path:
        raise ValueError(f"expected module:function or file.py:function, not {target!r}")
    module = _module(place)
    try:
        function: Any = functools.reduce(getattr, path.split("."), module)
    except AttributeError:
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", None) == module.__name__]
        raise ValueError(f"{place} has no {path}; it defines {', '.join(own) or 'no function'}") from None
    if not callable(function):
        raise ValueError(f"{target} is a {type(function).__name__}, not a function")
    return function, module


def _module(place: str) -> ModuleType:
    file = Path(place).absolute() if place.endswith(".py") else None
    if file:
        file.stat()
    sys.path.insert(0, str(file.parent) if file else os.getcwd())  # as `python` does
    with blaming_the_users_line():
        if file is None:
            return importlib.import_module(place)
        # Under a name of its own if need be, so that a file such as random.py replaces nothing.
        name = file.stem if file.stem not in sys.modules else f"{file.stem}_to_export"
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


@contextlib.contextmanager
def blaming_the_users_line() -> Iterator[None]:
    """There is no traceback to read, so an error from the user's code must say where it is."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames if _is_users(frame)]
        if not lines or hasattr(error, "location"):
            raise
        raise RuntimeError(f"{type(error).__name__}: {error} (at {lines[-1]})") from error


def _is_users(frame: FrameType) -> bool:
    return is_users_frame(frame) and not str(frame.f_globals.get("__name__")).startswith("importlib")


def bound(function: Callable[..., Any], texts: Sequence[str]) -> tuple[Callable[..., Any], list[Any]]:
    """Return the function with its keyword-only arguments fixed, and its other arguments in order."""
    named = [_NAMED.fullmatch(text) for text in texts]
    positional = [_value(text) for text, match in zip(texts, named) if not match]
    keywords = {match[1]: _value(match[2]) for match in named if match}
    try:
        signature = signature_of(function)
    except ValueError:  # a function in C
        return functools.partial(function, **keywords) if keywords else function, positional
    try:
        call = signature.bind(*positional, **keywords)
    except TypeError as error:
        name = getattr(function, "__name__", "the function")
        takes = ", ".join(signature.parameters) or "nothing"
        raise ValueError(
            f"{name} takes {takes}: {error}; give each array as a type, such as {_EXAMPLE}"
        ) from None
    if any(isinstance(value, Spec | np.ndarray) for value in call.kwargs.values()):
        call.apply_defaults()  # of the parameters that it skips, so that an array can go by position
    for name, value in call.kwargs.items():
        if isinstance(value, Spec):
            raise ValueError(f"{name} is keyword-only, so it can be fixed but cannot be an input")
    if not call.kwargs:
        return function, list(call.args)
    return functools.partial(function, **call.kwargs), list(call.args)


def _value(text: str) -> Any:
    if text.endswith(".npy"):
        return read_arrays(text)
    if match := _TYPE.fullmatch(text.strip()):
        try:
            dtype = np.dtype(_SHORT_DTYPES.get(match[1], match[1]))
        except TypeError:
            raise ValueError(
                f"{match[1]} in {text!r} is not a dtype; expected a type like {_EXAMPLE}"
            ) from None
        return Spec([_size(piece.strip()) for piece in match[2].split(",") if piece.strip()], dtype)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        expected = f"a type such as {_EXAMPLE}, a .npy file, or a Python literal (with a string in quotes)"
        raise ValueError(f"cannot read {text!r}: expected {expected}") from None


def _size(text: str) -> int | str | None:
    if text in ("?", "None", "-1"):
        return None
    return int(text) if text.removeprefix("-").isdecimal() else text
