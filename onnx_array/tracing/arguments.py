"""A call's arguments, sorted into arrays, numbers that may become symbolic, and static values."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import inspect
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import located
from ..frontend import trees
from ..functions.random.states import Kind, is_generator
from ..graph.node import DTYPES
from ..introspection import signature_of
from ..runtime import codec
from ..runtime.devices import CPU, Array
from ..tables.columns import library_of
from ..tables.native import TableKind, kind_of
from ..tensors import Tensor
from ..tensors.coded import CodedTensor, Encoded
from ..tensors.eager import data_of, is_array
from ..tensors.host_arrays import require_plain_behaviour

_ATOMS = frozenset([bool, int, float, str, type(None)])
_LOOSELY_EQUAL = (range, datetime.datetime, datetime.time, Decimal)
"""Equal values of these may differ: in their bounds, their time zone, or a Decimal's number of digits."""
_INT64_RANGE = range(-(2**63), 2**63)


class Static:
    """An argument that is part of the signature, whatever it holds."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Identity:
    """Compares by identity, and keeps the object alive so that no other gets its address."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is Identity and other.value is self.value


def static_key(value: Any) -> Any:
    """Return a key that differs wherever a trace could: `1`, `1.0` and `True` do, and so do 0.0 and -0.0."""
    value = value.numpy() if isinstance(value, CodedTensor) else value
    leaves, structure = trees.flattened(value)
    if structure is not None:
        return structure, *map(static_key, leaves)
    if isinstance(value, np.ndarray | np.generic | Tensor):
        array = np.asarray(value)
        return (
            type(value),
            array.dtype,
            array.shape,
            repr(array.tolist()) if array.dtype.kind == "T" else array.tobytes(),
        )
    if is_generator(value):
        return Kind.of(value)  # its state is an input
    if isinstance(value, float | complex):
        return type(value), repr(value)
    if isinstance(value, set | frozenset):
        return type(value), *map(static_key, value)  # equal sets may iterate in different orders
    if isinstance(value, slice):
        return slice, static_key((value.start, value.stop, value.step))
    if isinstance(value, dict | list):  # a subclass, whose items count as well as its attributes
        return Identity(value), static_key(dict(value) if isinstance(value, dict) else list(value))
    if (
        hasattr(value, "__array__")
        and not hasattr(value, "__array_namespace__")
        and not isinstance(value, type)
    ):
        raise located(
            TypeError(f"cannot take a {type(value).__name__} as an argument; pass np.asarray(...) of it")
        )
    if hasattr(value, "__dict__") and not isinstance(value, enum.Enum | type) and not inspect.ismethod(value):
        return Identity(value)  # what the function reads from it is guarded
    if not isinstance(value, Hashable):
        raise located(
            TypeError(f"cannot take a {type(value).__name__} as an argument: it is no array, and unhashable")
        )
    if isinstance(value, _LOOSELY_EQUAL):
        return type(value), value, repr(value)
    return type(value), value


class Parameters:
    """Names a function's arguments, so that passing one by position or by keyword is the same call."""

    def __init__(self, function: Callable[..., Any], static_names: str | Iterable[str] = ()) -> None:
        try:
            self._signature = signature_of(function, follow_wrapped=False)
            if all(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in self._signature.parameters.values()):
                self._signature = signature_of(function)
        except ValueError:
            self._signature = signature_of(lambda *args, **kwargs: None)
        parameters = self._signature.parameters.values()
        self._positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
        self.static = frozenset([static_names] if isinstance(static_names, str) else static_names)
        self._takes_any_keyword = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.require(self.static, "static_argnames")

    def takes(self, name: str) -> bool:
        return self._takes_any_keyword or name in self._signature.parameters

    def require(self, names: Iterable[str], option: str) -> None:
        if unknown := sorted(str(name) for name in names if not self.takes(name)):
            raise located(ValueError(f"{option} names no parameter of the function: {unknown}"))

    def owner(self, position: int) -> str:
        """Return the parameter that takes this positional argument."""
        return self._positional[position] if position < len(self._positional) else self._rest

    def name(self, position: int) -> str:
        extra = position - len(self._positional)
        return self._positional[position] if extra < 0 else f"{self._rest}_{extra}"

    def arrange(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if kwargs:
            try:
                bound = self._signature.bind(*args, **kwargs)
                args, kwargs = bound.args, bound.kwargs
            except TypeError:
                pass  # the call itself will say what is wrong, unless a decorator makes it right
        if self.static:
            args = tuple(Static(x) if self.owner(at) in self.static else x for at, x in enumerate(args))
            kwargs = {name: Static(value) if name in self.static else value for name, value in kwargs.items()}
        return args, kwargs


@dataclasses.dataclass(slots=True)
class Call:
    structure: trees.Branch
    """Of the pair `(args, kwargs)`."""
    leaves: list[Any]
    kinds: tuple[Hashable, ...]
    """For each leaf: an ArrayKind, a TableKind, `int`, `float`, or a tuple that holds its static key."""
    numbers: tuple[int | float, ...]
    """Every array's sizes, every table's length and every Python number, in order."""
    arrays: list[Any]
    gives_tensors: bool
    tables: list[Any]
    arguments: Any
    """The pair `(args, kwargs)` itself."""

    def generators(self) -> list[Any]:
        leaves = (trees.flattened(x.value)[0] if type(x) is Static else [x] for x in self.leaves)
        return [leaf for group in leaves for leaf in group if is_generator(leaf)]

    def given(self) -> list[Any]:
        """Return the caller's own arrays, and then the containers around the leaves."""
        return [*self.of_arrays(self.leaves), *trees.containers(self.arguments, self.structure)]

    def _arguments(self, name_at: Callable[[int], str]) -> Iterable[tuple[str, trees.Structure]]:
        positional, keywords = self.structure.children
        assert positional is not None and keywords is not None
        tops = [*map(name_at, range(len(positional.children))), *(keywords.keys or ())]
        return zip(tops, [*positional.children, *keywords.children])

    def names(self, parameters: Parameters) -> list[str]:
        arguments = self._arguments(parameters.name)
        return trees.unique_names(path for top, child in arguments for path in trees.paths(child, top))

    def owners(self, parameters: Parameters) -> list[str]:
        """Return the parameter that each leaf was passed in."""
        return [top for top, child in self._arguments(parameters.owner) for _ in trees.paths(child)]

    def labels(self) -> list[str]:
        """Return what each array stands for, as the codec has it."""
        pairs = self.of_arrays(zip(self.kinds, trees.coded_dtypes(self.structure)))
        return [codec.label_of(kind.dtype if coded is None else coded) for kind, coded in pairs]

    def without_arrays(self) -> Call:
        """Return what is needed to trace this call again."""
        leaves = [
            None if isinstance(kind, ArrayKind | TableKind) else leaf
            for leaf, kind in zip(self.leaves, self.kinds)
        ]
        return dataclasses.replace(self, leaves=leaves, arrays=[], tables=[], arguments=None)

    def of_arrays(self, by_leaf: Iterable[Any]) -> list[Any]:
        return [item for item, kind in zip(by_leaf, self.kinds) if isinstance(kind, ArrayKind)]


@dataclasses.dataclass(frozen=True, slots=True)
class ArrayKind:
    dtype: np.dtype
    ndim: int
    is_scalar: bool
    subclass: type | None = None


def read_call(args: tuple[Any, ...], kwargs: dict[str, Any], is_example: bool = False) -> Call:
    leaves, structure = trees.flattened((args, kwargs))
    if any(map(_needs_encoding, leaves)):
        encoded = (Encoded(codec.encode(x), _native(x.dtype)) if _needs_encoding(x) else x for x in leaves)
        leaves, structure = trees.flattened(trees.unflatten(structure, encoded))
    kinds: list[Any] = []
    numbers: list[int | float] = []
    tables: list[Any] = []
    arrays, gives_tensors = [], False
    for leaf in leaves:
        kind = type(leaf)
        if kind is float or (kind is int and leaf in _INT64_RANGE):
            kinds.append(kind)
            numbers.append(leaf)
        elif kind is not np.ndarray and library_of(leaf):
            kinds.append(kind_of(leaf, tables, is_example))
            tables.append(leaf)
            numbers.append(len(leaf))
        elif (array := _data(leaf)) is not None:
            is_tensor = isinstance(leaf, Tensor)
            gives_tensors |= is_tensor or array.device != CPU
            arrays.append(array)
            is_scalar = leaf._is_scalar if is_tensor else isinstance(leaf, np.generic)
            subclass = kind if kind is not np.ndarray and isinstance(leaf, np.ndarray) else None
            kinds.append(ArrayKind(array.dtype, array.ndim, is_scalar, subclass))
            numbers += array.shape
        else:
            kinds.append((static_key(leaf.value if kind is Static else leaf),))
    assert structure is not None
    return Call(
        structure, leaves, tuple(kinds), tuple(numbers), arrays, gives_tensors, tables, (args, kwargs)
    )


def describe_plain(values: Iterable[Any], key: list[Any], arrays: list[np.ndarray], depth: int = 0) -> bool:
    """Extend a cache key, and collect the arrays. Return False unless all are builtin values or arrays."""
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            arrays.append(value)
            key += value.dtype, value.shape
        elif kind in _ATOMS:
            key += kind.__name__, value.hex() if kind is float else value
        elif kind in (tuple, list, dict) and depth < trees.MAX_DEPTH:
            key += kind.__name__, len(value)
            if not describe_plain(
                (*value, *value.values()) if kind is dict else value, key, arrays, depth + 1
            ):
                return False
        else:
            return False
    return True


def _needs_encoding(leaf: Any) -> bool:
    return type(leaf) is np.ndarray and leaf.dtype not in DTYPES and codec.is_coded(leaf.dtype)


def _native(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _data(leaf: Any) -> Array | None:
    if type(leaf) is np.ndarray and (leaf.dtype in DTYPES or leaf.dtype == codec.STRING):
        return leaf
    if isinstance(leaf, np.ndarray):
        require_plain_behaviour(leaf)
    return data_of(leaf) if is_array(leaf) and not isinstance(leaf, np.timedelta64) else None
