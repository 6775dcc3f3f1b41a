"""Telling the user's code from libraries, and reading which names it uses."""

from __future__ import annotations

import dataclasses
import dis
import functools
import os
import sys
import sysconfig
from types import CodeType, FunctionType, ModuleType
from typing import Any

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen")
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_ARRAY_LIBRARIES = ("numpy", "scipy", "onnx_array", "array_api_compat")


def _module_of(value: Any) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    name = (
        value.__globals__.get("__name__")
        if isinstance(value, FunctionType)
        else getattr(value, "__module__", "")
    )
    return sys.modules.get(name or "")


def package_of(value: Any) -> str:
    return getattr(_module_of(value), "__name__", "").partition(".")[0]


def is_opaque(value: Any) -> bool:
    """Whether a module, class or function is Python's or an array library's, with no state of the user's."""
    package = package_of(value)
    if package in _ARRAY_LIBRARIES:
        return True
    path = getattr(_module_of(value), "__file__", None) or _STANDARD_LIBRARY[0]
    return package in sys.stdlib_module_names and path.startswith(_STANDARD_LIBRARY)


def is_users(value: Any, packages: frozenset[str]) -> bool:
    """Whether a module, class or function is the user's: not installed, or else in one of `packages`."""
    if is_opaque(value):
        return False
    path = getattr(_module_of(value), "__file__", None) or ""
    return package_of(value) in packages or not any(marker in path for marker in _INSTALLED)


def home_packages(function: Any) -> frozenset[str]:
    """Return the packages of the function being traced, which count as the user's even when installed."""
    packages: set[str] = set()
    while function is not None and len(packages) < 8:
        packages.add(package_of(function if isinstance(function, FunctionType) else type(function)))
        inner = (getattr(function, name, None) for name in ("__func__", "func", "__wrapped__"))
        function = next(
            (candidate for candidate in inner if callable(candidate) and candidate is not function), None
        )
    return frozenset(packages)


@dataclasses.dataclass(frozen=True)
class Names:
    """What a code object, and those nested in it, refer to."""

    read: frozenset[str]
    """Globals and builtins."""
    only_called: frozenset[str]
    rebound: frozenset[str]
    """Globals and closure variables that it assigns."""
    attributes: frozenset[str]
    """Attribute names, and strings that could be."""


@functools.lru_cache(maxsize=1024)
def callee_offsets(code: CodeType) -> frozenset[int]:
    """Return the offsets of the instructions whose result is then called.

    Such an expression starts where its call does, and no other expression lies between the two. That holds
    in every version of Python, unlike the layout of the stack.
    """
    latest: dict[tuple[Any, Any], dis.Instruction] = {}
    offsets = set()
    for instruction in dis.get_instructions(code):
        span = instruction.positions
        if span is None or span.col_offset is None or instruction.opname in _BOOKKEEPING:
            continue
        start = span.lineno, span.col_offset
        if instruction.opname.startswith("CALL") and start in latest:
            offsets.add(latest[start].offset)
        latest[start] = instruction
    return frozenset(offsets)


_BOOKKEEPING = frozenset(["PUSH_NULL", "PRECALL", "KW_NAMES", "LOAD_CONST", "EXTENDED_ARG", "NOP"])


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    read, mentioned, rebound = set(), set(), set()
    attributes = {*code.co_names, *(value for value in code.co_consts if isinstance(value, str))}
    callees = callee_offsets(code)
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            read.add(instruction.argval)
            if instruction.offset not in callees:
                mentioned.add(instruction.argval)
        elif instruction.opname in ("STORE_GLOBAL", "STORE_DEREF", "DELETE_GLOBAL", "DELETE_DEREF"):
            rebound.add(instruction.argval)
    for inner in (names_in(value) for value in code.co_consts if isinstance(value, CodeType)):
        read |= inner.read
        mentioned |= inner.read - inner.only_called
        rebound |= inner.rebound
        attributes |= inner.attributes
    return Names(*map(frozenset, (read, read - mentioned, rebound, attributes)))
