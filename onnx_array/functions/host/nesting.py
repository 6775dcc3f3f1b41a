"""The leaves of what a host call takes and gives, which may be any containers and plain objects."""

from __future__ import annotations

import contextlib
import copy
import enum
import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from .classes import is_python_class, slots_of

IsLeaf = Callable[[Any], bool]


class Leaf:
    """The base of our own markers, which are not looked into."""

    __slots__ = ()


def _has_only_attributes(value: Any) -> bool:
    """Whether `value` is an instance of classes that are all written in Python."""
    classes = type(value).__mro__[:-1]
    is_python = all(map(is_python_class, classes))
    is_opaque = issubclass(type(value), (type, ModuleType, enum.Enum, Tensor, TracedNumber, Leaf))
    has_plain_new = all(type(vars(kind).get("__new__")) is not BuiltinFunctionType for kind in classes)
    return bool(classes) and is_python and has_plain_new and not is_opaque


def _filled_slots(value: Any) -> dict[Any, Any]:
    found = {}
    for member in slots_of(type(value)):
        with contextlib.suppress(AttributeError):
            found[member] = member.__get__(value)
    return found


def mapped(
    convert: Callable[[Any], Any], value: Any, is_leaf: IsLeaf = lambda _: False, around: tuple[int, ...] = ()
) -> Any:
    """Return `value` with each leaf converted. A container in which nothing changes is not copied."""
    kind = type(value)
    if is_leaf(value):
        return convert(value)
    if kind in (FunctionType, MethodType, functools.partial) and id(value) not in around:
        return _mapped_callable(convert, value, is_leaf, (*around, id(value)))
    is_container = issubclass(kind, (tuple, list, dict))
    if id(value) in around or not (is_container or _has_only_attributes(value)):
        return value if id(value) in around else convert(value)
    items = dict(dict.items(value) if isinstance(value, dict) else enumerate(value) if is_container else ())
    parts: tuple[dict[Any, Any], ...] = items, getattr(value, "__dict__", {}), _filled_slots(value)
    items, attributes, slots = new_parts = [
        {key: mapped(convert, item, is_leaf, (*around, id(value))) for key, item in part.items()}
        for part in parts
    ]
    if all(new[key] is item for old, new in zip(parts, new_parts) for key, item in old.items()):
        return value
    if issubclass(kind, tuple):
        result: Any = tuple.__new__(kind, items.values())
    else:
        result = copy.copy(value) if is_container else object.__new__(kind)
        for key, item in items.items():
            result[key] = item
    if attributes:
        vars(result).update(attributes)
    for member, item in slots.items():
        member.__set__(result, item)
    return result


def _is_set(cell: CellType) -> bool:
    return CellType() < cell  # type: ignore[operator]  # an empty cell sorts first, whatever the other holds


def _mapped_callable(
    convert: Callable[[Any], Any], value: Any, is_leaf: IsLeaf, around: tuple[int, ...]
) -> Any:
    if type(value) is MethodType:
        parts: Any = value.__func__, value.__self__
    elif type(value) is functools.partial:
        parts = value.func, value.args, value.keywords
    else:
        cells = {at: cell.cell_contents for at, cell in enumerate(value.__closure__ or ()) if _is_set(cell)}
        parts = cells, value.__defaults__, value.__kwdefaults__
    if (new := mapped(convert, parts, is_leaf, around)) is parts:
        return value
    if type(value) is not FunctionType:
        return MethodType(*new) if type(value) is MethodType else functools.partial(new[0], *new[1], **new[2])
    closure = (
        cell if new[0].get(at) is cells.get(at) else CellType(new[0][at])
        for at, cell in enumerate(value.__closure__ or ())
    )
    function = FunctionType(value.__code__, value.__globals__, value.__name__, new[1], tuple(closure))
    function.__kwdefaults__ = new[2]
    vars(function).update(vars(value))
    return function


def leaves_of(value: Any, is_leaf: IsLeaf = lambda _: False) -> list[Any]:
    found: list[Any] = []

    def note(leaf: Any) -> Any:
        found.append(leaf)
        return leaf

    mapped(note, value, is_leaf)
    return found


def outline_of(value: Any) -> Any:
    """Return what is equal for values whose leaves lie in the same places."""
    if isinstance(value, dict):
        return type(value), *((key, outline_of(item)) for key, item in value.items())
    if isinstance(value, tuple | list):
        return type(value), *map(outline_of, value)
    return type(value) if _has_only_attributes(value) else None
