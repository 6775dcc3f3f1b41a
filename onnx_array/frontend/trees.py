"""Nested tuples, lists, dicts, named tuples and dataclasses, as a structure and a flat list of leaves.

A tensor of strings or times is a container too, whose only leaf is its carrier. So are a sparse matrix and
a frame that was made of a matrix.
"""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import located
from ..functions.coded.conversion import from_carrier
from ..tables.matrix_frame import MatrixFrame, frame_of
from ..tables.sparse import TracedSparse
from ..tensors import JitTensor
from ..tensors.coded import CodedTensor, Encoded
from ..tensors.traced import OpenShape

MAX_DEPTH = 64
_WRAPPERS = (CodedTensor, TracedSparse, MatrixFrame)


class Branch(NamedTuple):
    """A container. The structure of a leaf is None."""

    kind: type
    keys: tuple[Any, ...] | None
    children: tuple[Branch | None, ...]
    extra: Hashable = None


Structure = Branch | None


def _attributes(value: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if hasattr(value, name)} | getattr(
        value, "__dict__", {}
    )


def flatten(value: Any, leaves: list[Any], depth: int = 0) -> Structure:
    """Append the leaves of `value` to `leaves`, and return its structure."""
    kind, keys, extra = tuple if type(value) is OpenShape else type(value), None, None
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        items = value
    elif kind in (dict, OrderedDict, defaultdict):
        keys, items = tuple(value), value.values()
        extra = tuple(map(type, keys)), getattr(value, "default_factory", None)  # as 1 == 1.0 == True
    elif issubclass(kind, CodedTensor | Encoded):
        kind, items, extra = CodedTensor, [value.carrier()], value.dtype
    elif kind is TracedSparse:
        items, extra = [value.dense], value.kind
    elif kind is MatrixFrame:
        items, extra = [value.matrix], value.names
    elif hasattr(kind, "__dataclass_fields__"):
        attributes = _attributes(value)
        keys, items = tuple(attributes), attributes.values()
    else:
        leaves.append(value)
        return None
    if depth > MAX_DEPTH:
        raise located(ValueError(f"a container is nested more than {MAX_DEPTH} deep, or contains itself"))
    return Branch(kind, keys, tuple([flatten(item, leaves, depth + 1) for item in items]), extra)


def flattened(value: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, flatten(value, leaves)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The inverse of `flatten`."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children, extra = structure
    items = [_build(child, leaves) for child in children]
    if kind is CodedTensor:
        return from_carrier(items[0], extra)  # type: ignore[arg-type]
    if kind is TracedSparse:
        is_traced = type(items[0]) is JitTensor
        return TracedSparse(items[0], extra) if is_traced else extra(np.asarray(items[0]))  # type: ignore[arg-type, operator]
    if kind is MatrixFrame:
        return frame_of(items[0], extra)  # type: ignore[arg-type]
    if keys is None:
        return items if kind is list else tuple.__new__(kind, items)
    if kind is defaultdict:
        return defaultdict(extra[1], zip(keys, items))  # type: ignore[index]
    if issubclass(kind, dict):
        return kind(zip(keys, items))
    instance: Any = object.__new__(kind)  # __init__ and __post_init__ have run on these values already
    for name, item in zip(keys, items):
        object.__setattr__(instance, name, item)
    return instance


def containers(value: Any, structure: Structure) -> list[Any]:
    """Return the containers in `value`, which has this structure, each before those inside it."""
    if structure is None or structure.kind in _WRAPPERS:
        return []
    children = [item for _, item in items_of(value)]
    return [value, *(x for pair in zip(children, structure.children) for x in containers(*pair))]


def items_of(container: Any) -> list[tuple[Any, Any]]:
    """Return what a container holds, under its positions, keys or names."""
    if isinstance(container, tuple | list):
        return list(enumerate(container))
    return list((container if isinstance(container, dict) else _attributes(container)).items())


def refill(container: Any, items: Iterable[tuple[Any, Any]]) -> None:
    """The inverse of `items_of`."""
    new = dict(items)
    if isinstance(container, list):
        container[:] = new.values()
    elif isinstance(container, dict):
        container.clear()
        container.update(new)
    else:
        for name in _attributes(container).keys() - new.keys():
            object.__delattr__(container, name)
        for name, item in new.items():
            object.__setattr__(container, name, item)


def paths(structure: Structure, prefix: str = "") -> Iterator[str]:
    """Yield a readable name for each leaf."""
    if structure is None or structure.kind in _WRAPPERS:
        yield prefix
        return
    keys = structure.keys or getattr(structure.kind, "_fields", None) or range(len(structure.children))
    for key, child in zip(keys, structure.children):
        yield from paths(child, f"{prefix}_{key}" if prefix else str(key))


def result_names(structure: Structure) -> Iterator[str]:
    """Yield a name for each leaf of a function's result."""
    is_positional = structure is None or (
        structure.keys is None and structure.kind in (tuple, list, *_WRAPPERS)
    )
    return paths(structure, "output" if is_positional else "")


def coded_dtypes(structure: Structure) -> Iterator[Any]:
    """Yield for each leaf the dtype of the strings or times that it carries, or None."""
    if structure is None or structure.kind is CodedTensor:
        yield structure and structure.extra
        return
    for child in structure.children:
        yield from coded_dtypes(child)


def unique_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    used, result = set(taken), []
    for name in names:
        while name in used:
            name += "_"
        used.add(name)
        result.append(name)
    return result
