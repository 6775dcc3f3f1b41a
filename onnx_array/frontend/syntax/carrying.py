"""The source of a function that is pickled with its code, for a process that does not have the file."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .. import packages
from .source import carried, text_of

_MOST_OBJECTS = 20_000
_TEXTS_KEPT = 4


def sources_of(root: Any) -> dict[str, str]:
    """Return the text of each file of the user's that has a function which `root` leads to."""
    sources: dict[str, str] = {}
    seen: set[int] = set()
    pending = [root]
    while pending and len(seen) < _MOST_OBJECTS:
        value = pending.pop()
        if id(value) in seen or not gc.is_tracked(value) or isinstance(value, ModuleType):
            continue
        seen.add(id(value))
        if isinstance(value, FunctionType | type) and packages.origin_of(value) is not packages.Origin.USER:
            continue
        if type(value) is FunctionType:
            name, space = value.__code__.co_filename, value.__globals__
            if name not in sources:
                sources[name] = text_of(name, space) or "".join(carried.get(name, [])[-1:])
            pending += [value.__closure__, value.__defaults__, *map(space.get, _names_in(value.__code__))]
        elif packages.package_of(type(value)) == "onnx_array":
            pending.append(getattr(value, "__dict__", {}).get("__wrapped__"))
        else:
            pending += gc.get_referents(value)
    return {name: text for name, text in sorted(sources.items()) if text}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def receive(sources: Mapping[str, str]) -> None:
    for name, text in sources.items():
        carried[name] = [*(x for x in carried.get(name, []) if x != text), text][-_TEXTS_KEPT:]
