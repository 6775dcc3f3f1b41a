"""Subscripts, and the methods of lists, dicts and sets. Each reads only as much as it needs."""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ... import functions
from ...errors import located
from ...functions.host.classes import is_python_class
from ...functions.machinery.catalogue import counterpart
from ...graph import sizes
from ...tensors import Tensor
from ...tensors.coded import ArrayLike
from ...tensors.numbers import TracedBool, to_dim
from ...tensors.promotion import holds_tensor
from ...tensors.traced import OpenShape
from ..bodies.loops import steps_in
from ..control.decisions import Grown
from ..control.layouts import is_data
from ..control.list_items import as_item
from ..control.lists import TracedList
from ..control.ranges import TracedRange
from ..state import spaces
from ..state.guards import ATOMS
from ..state.spaces import CONTAINERS, ITEMS, MAPPING, MISSING, POSITIONS, SEQUENCES
from ..tracer import Tracer
from . import attributes, comparisons, exposure, lookups, native
from .callbacks import Callback

_INDEX_TRICKS = {id(getattr(np, name)): name for name in ("c_", "r_", "mgrid", "ogrid")}
_ONLY_READ = frozenset(
    """copy count index items keys values union intersection difference symmetric_difference issubset
    issuperset isdisjoint __iter__ __reversed__ __repr__ __eq__ __ne__ __hash__ __add__ __mul__ __or__
    __reduce_ex__ __reduce__ __getnewargs__""".split()
)
_TAKE_ITEMS_AS_THEY_ARE = frozenset("append appendleft insert __setitem__".split())


def _is_plain_mapping(tracer: Tracer, value: Any) -> bool:
    return isinstance(value, Mapping) and tracer.outside.watched(value) is not None


def get_item(tracer: Tracer, owner: Any, key: Any) -> Any:
    owner = tracer.adopted(owner)
    if isinstance(owner, Tensor | np.ndarray | np.generic):
        key, tracer.handlers.operation = exposure.values(tracer, key), "subscript"
        if type(owner) is np.ndarray and holds_tensor(key, (Tensor, ArrayLike)):
            owner = functions.asarray(owner)
        return native.adopted(tracer, owner[key])
    if type(owner) is TracedList:
        return owner[key]
    if (method := attributes.special(tracer, owner, "__getitem__")) is not None:
        return method(key)
    if isinstance(owner, (*SEQUENCES, dict)):
        return _item(tracer, owner, key)
    if _is_plain_mapping(tracer, owner):
        value = tracer.get(owner, MAPPING, key := exposure.key(tracer, key))
        return owner[key] if value is MISSING else value
    if id(owner) in _INDEX_TRICKS and tracer.lent is None:
        owner = counterpart("numpy", _INDEX_TRICKS[id(owner)]) or owner
    if isinstance(owner, type) or (type(owner) in ATOMS and type(key) in (int, slice)):
        return owner[key]
    return native.call(tracer, owner.__getitem__, False, key) if hasattr(owner, "__getitem__") else owner[key]


def _item(tracer: Tracer, owner: Any, key: Any) -> Any:
    if type(owner) is dict and (value := lookups.looked_up(tracer, owner, key)) is not MISSING:
        return value
    if isinstance(owner, dict):
        key = exposure.key(tracer, key)
        if (value := tracer.get(owner, ITEMS, key)) is not MISSING:
            return value
        if (missing := attributes.special(tracer, owner, "__missing__")) is not None:
            return missing(key)
        if isinstance(owner, defaultdict) and owner.default_factory is not None:
            tracer.outside.put(
                owner, ITEMS, key, value := tracer.call(attributes.get(tracer, owner, "default_factory"))
            )
            return value
        raise KeyError(key)
    base, key = spaces.base_of(owner), tracer.taints.observed(key)
    key = +key if type(key) is TracedBool else key
    if lookups.is_open_position(tracer, key) and (table := lookups.as_a_table(tracer, owner)) is not None:
        return table[key]
    if tracer.outside.watched(owner) is None or not (type(key) is slice or hasattr(type(key), "__index__")):
        return tracer.adopted(base.__getitem__(owner, key))
    if type(key) is slice and base is not deque:
        positions = range(tracer.outside.length(owner))[key]
        return base(tracer.get(owner, POSITIONS, index) for index in positions)
    value = tracer.get(owner, POSITIONS, operator.index(key))
    return base.__getitem__(owner, key) if value is MISSING else value


def put_item(tracer: Tracer, owner: Any, key: Any, value: Any) -> None:
    """Assign an item; with MISSING, delete it."""
    owner, name = tracer.adopted(owner), "__delitem__" if value is MISSING else "__setitem__"
    extra = [] if value is MISSING else [value]
    if isinstance(owner, Tensor | np.ndarray) and extra:
        if isinstance(owner, Tensor) and owner._is_scalar:
            raise located(TypeError(f"'numpy.{owner.dtype}' object does not support item assignment"))
        tracer.handlers.operation = "subscript"
        if isinstance(owner, np.ndarray):
            tracer.require_made_in_this_body(owner, "writes into an array that only NumPy can hold")
        owner[exposure.values(tracer, key)] = exposure.values(tracer, value)
    elif (method := attributes.special(tracer, owner, name)) is not None:
        method(key, *extra)
    elif isinstance(owner, list | deque | dict):
        _put(tracer, owner, key, value)
    elif _is_plain_mapping(tracer, owner) and hasattr(owner, name):
        key = exposure.key(tracer, key)
        if not extra and tracer.get(owner, MAPPING, key) is MISSING:
            raise KeyError(key)
        tracer.outside.put(owner, MAPPING, key, exposure.known(tracer, value))
    elif tracer.outside.watched(owner) and hasattr(owner, name):
        raise attributes.unfollowed_write(owner)
    else:
        (operator.setitem if extra else operator.delitem)(owner, exposure.values(tracer, key), *extra)


def _put(tracer: Tracer, owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, dict):
        key = exposure.key(tracer, key)
        if value is MISSING and tracer.outside.get(owner, ITEMS, key) is MISSING:
            raise KeyError(key)
        tracer.outside.put(owner, ITEMS, key, value)
    elif value is MISSING:
        tracer.outside.take_over(owner)
        spaces.base_of(owner).__delitem__(owner, key)
    elif type(key) is slice:
        items = list(exposure.iterable(tracer, value))
        tracer.outside.take_over(owner)
        spaces.base_of(owner).__setitem__(owner, key, items)
    elif (
        lookups.is_open_position(tracer, key)
        and tracer.decisions.speculation
        and type(owner) is list
        and not tracer.outside.watched(owner)
    ):
        raise Grown([(owner, [value])])
    else:
        tracer.outside.put(owner, POSITIONS, operator.index(key), value)


def length(tracer: Tracer, value: Any) -> Any:
    if issubclass(type(value), ArrayLike):
        return value.shape[0]
    if type(value := tracer.adopted(value)) is TracedList:
        return value.length
    if type(value) is TracedRange:
        return to_dim(sizes.ramp(steps_in(value.bounds)))  # type: ignore[arg-type]
    if isinstance(value, Tensor) and value.ndim:
        return value.shape[0]
    if (method := attributes.special(tracer, value, "__len__")) is not None:
        return method()
    if issubclass(type(value), CONTAINERS):
        return tracer.outside.length(value)
    if (watched := tracer.outside.watched(value)) is not None and not isinstance(value, np.ndarray | type):
        return exposure.read_again(tracer, len, [value], f"len({watched.source.label})")
    return len(tracer.taints.observed(value))


def contains(tracer: Tracer, owner: Any, item: Any) -> Any:
    owner = tracer.adopted(owner)
    if type(owner) is TracedList:
        return comparisons.is_in_a_traced_list(tracer, item, owner)
    is_open = type(owner) is TracedRange or (type(owner) is range and comparisons.is_open(tracer, item))
    if is_open and is_data(item) and not np.ndim(item):
        return comparisons.is_in_a_range(tracer, item, owner)
    if (method := attributes.special(tracer, owner, "__contains__")) is not None:
        return tracer.hooks.condition(method(item))
    if issubclass(type(owner), CONTAINERS):
        return _contains(tracer, owner, item)
    if _is_plain_mapping(tracer, owner):
        return tracer.outside.get(owner, MAPPING, exposure.key(tracer, item)) is not MISSING
    if hasattr(type(owner), "__contains__"):
        owner, item = tracer.taints.observed(owner), tracer.taints.observed(item)
        if isinstance(owner, Tensor | np.ndarray):
            return comparisons.is_an_element(tracer, item, owner)
        if tracer.outside.watched(owner) and not isinstance(owner, type):
            return native.call(tracer, owner.__contains__, False, item)
        return (exposure.key(tracer, item) if isinstance(owner, type({}.keys()) | range) else item) in owner
    return comparisons.is_among(tracer, item, exposure.iterable(tracer, owner))


def _contains(tracer: Tracer, owner: Any, item: Any) -> Any:
    if isinstance(owner, dict | set | frozenset) and comparisons.is_open(tracer, item):
        return comparisons.is_among(tracer, item, list(exposure.native_iterable(tracer, owner)))
    if isinstance(owner, dict):
        return tracer.outside.get(owner, ITEMS, exposure.key(tracer, item)) is not MISSING
    if isinstance(owner, set | frozenset):
        return tracer.outside.contains(owner, exposure.key(tracer, item))
    if item is None and type(owner) is OpenShape:
        return False  # only Array API code, which runs as it is, takes an unknown size for None
    return comparisons.is_among(tracer, item, tracer.outside.contents(owner))


def call_method(tracer: Tracer, owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call the method that a container has from its builtin class."""
    if type(owner := tracer.adopted(owner)) is TracedList:
        if name == "extend" and len(args) == 1:
            is_traced = type(other := tracer.adopted(args[0])) is TracedList
            return owner.extend(other if is_traced else exposure.iterable(tracer, other))
        args = tuple(map(as_item, args))
        return getattr(owner, name)(
            *(exposure.mapped(tracer, x, tracer.taints.observed) for x in args), **kwargs
        )
    base = spaces.base_of(owner)
    handler = _DICT_METHODS.get(name) if isinstance(owner, dict) else _SEQUENCE_METHODS.get(name)
    if (handler := handler or _METHODS.get(name)) is not None and hasattr(base, name):
        return handler(tracer, owner, *args, **kwargs)
    if name not in _TAKE_ITEMS_AS_THEY_ARE:
        args = tuple(_operand(tracer, owner, name, arg) for arg in args)
    if name == "sort":
        kwargs["key"] = sort_key(tracer, kwargs.get("key"))
    if name not in _ONLY_READ:
        tracer.outside.take_over(owner)
    elif tracer.outside.watched(owner):
        owner = exposure.with_contents(owner, tracer.outside.contents(owner))
    if name in ("index", "count", "remove", "__eq__", "__ne__", "__repr__"):
        exposure.freeze(tracer, owner if not is_python_class(type(owner)) else spaces.contents(owner))
    method = next(vars(x)[name] for x in type(owner).__mro__ if name in vars(x) and not is_python_class(x))
    return tracer.adopted(method(owner, *args, **kwargs))


def _operand(tracer: Tracer, owner: Any, name: str, value: Any) -> Any:
    if isinstance(owner, set | frozenset) and name in ("add", "discard", "remove"):
        return exposure.key(tracer, value)
    if name in ("index", "count", "remove", "__eq__", "__ne__"):
        return exposure.freeze(tracer, value)
    if isinstance(value, CONTAINERS) and tracer.outside.watched(value):
        return exposure.with_contents(value, tracer.outside.contents(value))
    return exposure.iterable(tracer, value) if hasattr(type(value), "__iter__") else value


def sort_key(tracer: Tracer, key: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    """Return a key function whose results native code may compare."""
    callback = Callback(tracer, key) if key is not None else lambda item: item
    return lambda item: _Compared(tracer, callback(item))


class _Compared:
    __slots__ = ("_tracer", "value")

    def __init__(self, tracer: Tracer, value: Any) -> None:
        self._tracer, self.value = tracer, value

    def __lt__(self, other: _Compared) -> bool:
        return self._tracer.hooks.truth(self._tracer.hooks.binary("lt", self.value, other.value))

    def __gt__(self, other: _Compared) -> bool:
        return self._tracer.hooks.truth(self._tracer.hooks.binary("gt", self.value, other.value))


def _get(tracer: Tracer, owner: Any, key: Any, default: Any = None) -> Any:
    if is_data(default) and (value := lookups.looked_up(tracer, owner, key, default)) is not MISSING:
        return value
    value = tracer.get(owner, ITEMS, exposure.key(tracer, key))
    return default if value is MISSING else value


def _setdefault(tracer: Tracer, owner: Any, key: Any, default: Any = None) -> Any:
    if (value := _get(tracer, owner, key, MISSING)) is MISSING:
        _put(tracer, owner, key, value := default)
    return value


def _pop(tracer: Tracer, owner: Any, key: Any, default: Any = MISSING) -> Any:
    if (value := _get(tracer, owner, key, MISSING)) is MISSING and default is not MISSING:
        return default
    _put(tracer, owner, key, MISSING)
    return value


def pairs_of(tracer: Tracer, other: Any = (), /, **more: Any) -> list[tuple[Any, Any]]:
    """Return the items of `dict(other, **more)`."""
    if hasattr(other := tracer.adopted(other), "keys"):
        return [*exposure.mapping(tracer, other).items(), *more.items()]
    pairs = dict(
        (exposure.key(tracer, parts[0]), *parts[1:]) if parts else parts
        for parts in (tuple(exposure.iterable(tracer, pair)) for pair in exposure.iterable(tracer, other))
    )
    return [*pairs.items(), *more.items()]


def _update(tracer: Tracer, owner: Any, /, *args: Any, **kwargs: Any) -> None:
    for key, value in pairs_of(tracer, *args, **kwargs):
        _put(tracer, owner, key, value)


def _extend(tracer: Tracer, owner: Any, items: Any) -> None:
    for item in list(exposure.iterable(tracer, items)):
        _append(tracer, owner, item)


def _append(tracer: Tracer, owner: Any, item: Any) -> None:
    if isinstance(owner, deque) and owner.maxlen is not None:
        tracer.outside.take_over(owner)
    tracer.outside.append(owner, item)


_DICT_METHODS = {"get": _get, "setdefault": _setdefault, "pop": _pop, "update": _update}
_SEQUENCE_METHODS = {"append": _append, "extend": _extend}
_METHODS: dict[str, Callable[..., Any]] = {
    "__getitem__": _item,
    "__setitem__": _put,
    "__delitem__": lambda tracer, owner, key: _put(tracer, owner, key, MISSING),
    "__contains__": _contains,
    "__len__": lambda tracer, owner: tracer.outside.length(owner),
}
