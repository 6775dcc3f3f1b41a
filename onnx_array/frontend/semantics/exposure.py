"""Preparing values for code that runs as it is. No hook sees what it reads, so all is guarded first."""

from __future__ import annotations

import array
import copy
import dataclasses
import itertools
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import GeneratorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ... import functions
from ...errors import TracingError, located
from ...functions.host.classes import is_python_class, slots_of
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import TracedNumber, plain
from .. import packages
from ..control.lists import TracedList
from ..state import spaces
from ..state.guards import ATOMS
from ..state.outside import Watched
from ..state.rebuilding import traced_within
from ..state.spaces import CONTAINERS, SLOTS
from ..tracer import Tracer
from . import attributes, types
from .callbacks import Callback, runs_users_code

_DEEPEST = 100
_NUMBER_PROTOCOLS = ("__float__", "__index__", "__len__", "__complex__")


def is_table(value: Any) -> bool:
    """Whether `value` keeps data that can change where no guard sees it."""
    kind = type(value)
    return kind in (bytearray, memoryview, array.array) or (
        packages.package_of(kind) in packages.TABLE_LIBRARIES and not issubclass(kind, type)
    )


def is_native_object(value: Any) -> bool:
    kind = type(value)
    return packages.origin_of(kind) is packages.Origin.NATIVE or not is_python_class(kind)


def read_again(tracer: Tracer, function: Any, args: Iterable[Any], label: str, **kwargs: Any) -> Any:
    """Call a function that only reads outside objects, and have each later call of the trace do the same."""
    pairs = [tracer.outside.origin_of(x) or (known(tracer, x),) * 2 for x in args]
    args, sources = [real for real, _ in pairs], [source for _, source in pairs]
    kwargs = {name: known(tracer, value) for name, value in kwargs.items()}

    def evaluate(*values: Any) -> Any:
        try:
            return function(*values, **kwargs)
        except Exception as error:
            return _Raised(type(error))

    with tracer.suspended():
        found = evaluate(*args)
    if type(found) is _Raised:
        tracer.outside.evaluated(lambda *values: _raises(evaluate(*values), found.kind), sources, True, label)
        with tracer.suspended():
            return function(*args, **kwargs)
    return tracer.adopted(tracer.outside.evaluated(evaluate if kwargs else function, sources, found, label))


class _Raised(NamedTuple):
    kind: type


def _raises(outcome: Any, kind: type) -> bool:
    return type(outcome) is _Raised and outcome.kind is kind


def is_known(tracer: Tracer, value: Any) -> bool:
    """Whether the trace can have the value of all that `value` holds, if need be by relying on it."""
    return all(
        tracer.outside.inputs.is_decided(x.node) if type(x) is JitTensor else x.evaluate() is not None
        for x in traced_within([value], tracer.outside)
    )


def known(tracer: Tracer, value: Any) -> Any:
    """Return `value` with real arrays and numbers in place of traced ones."""

    def real(leaf: Any) -> Any:
        if type(leaf) is JitTensor:
            return leaf.numpy()[()] if leaf._is_scalar else leaf.numpy().copy()
        return leaf.__wrapped__ if type(leaf) is Callback else plain(leaf)

    return mapped(tracer, values(tracer, value), real)


def mapped(tracer: Tracer, value: Any, convert: Callable[[Any], Any], depth: int = 0) -> Any:
    """Convert the leaves of nested containers. A container is copied only if one of its items differs."""
    kind = type(value)
    if kind in ATOMS or depth > _DEEPEST:
        return value
    if kind is slice:
        parts = [mapped(tracer, x, convert, depth + 1) for x in (value.start, value.stop, value.step)]
        return slice(*parts)
    value = tracer.adopted(value)
    if not issubclass(type(value), CONTAINERS):
        return convert(value)
    items, raw = tracer.outside.contents(value), spaces.contents(value)
    if isinstance(value, dict):
        items = [(key, mapped(tracer, item, convert, depth + 1)) for key, item in items]
        is_same = all(a[1] is b[1] for a, b in zip(items, raw))
    else:
        if not ATOMS.issuperset(map(type, items)):
            items = [mapped(tracer, item, convert, depth + 1) for item in items]
        is_same = all(a is b for a, b in zip(items, raw))
    return value if is_same else with_contents(value, items)


def with_contents(container: Any, items: list[Any]) -> Any:
    if isinstance(container, tuple | frozenset):
        return spaces.base_of(container).__new__(type(container), items)
    twin = copy.copy(container)
    spaces.fill(twin, items)
    return twin


def values(tracer: Tracer, value: Any, freezes: bool = False, keeps_tables: bool = False) -> Any:
    """Return `value` for code that computes with it: its containers hold what the function sees.

    With `freezes`, that code may also look into objects. With `keeps_tables`, it minds a table's labels.
    """

    def convert(leaf: Any) -> Any:
        leaf = tracer.taints.observed(leaf)
        kind = type(leaf)
        if issubclass(kind, Tensor | TracedNumber | np.generic | np.ndarray | type | ModuleType):
            return leaf
        if kind is TracedList:
            return leaf.refuse() if freezes else as_array(tracer, leaf)
        if runs_users_code(leaf):
            return Callback(tracer, leaf)
        if kind is GeneratorType and not tracer.outside.watched(leaf):
            return map(lambda item: values(tracer, item, freezes), iterator(tracer, leaf))  # noqa: C417
        if (to_array := attributes.special(tracer, leaf, "__array__")) is not None and not freezes:
            return to_array()
        if (watched := tracer.outside.watched(leaf)) is not None:
            if isinstance(leaf, Iterator):
                return iterator(tracer, leaf)
            if is_table(leaf) and keeps_tables:
                read_again(tracer, pickle.dumps, [leaf], f"the contents of {watched.source.label}")
                return leaf
            if is_table(leaf):
                return read_again(tracer, np.asarray, [leaf], watched.source.label)
            if hasattr(kind, "__dataclass_fields__") and not freezes:
                return _dataclass_as_seen(tracer, leaf, values)
        if freezes or any(hasattr(kind, name) for name in _NUMBER_PROTOCOLS):
            freeze(tracer, leaf)
        return leaf

    return mapped(tracer, value, convert)


def as_array(tracer: Tracer, items: TracedList) -> Any:
    """`np.array` of a list. That of an empty one has one axis of floats, whatever the items would be."""
    stacked = items.numbers.widened(tracer, items.stacked())
    is_usual = stacked.dtype == np.float64 and stacked.ndim == 1
    if is_usual or tracer.is_for_a_model or not tracer.decisions.can_specialise:
        return stacked
    has_items = items.length > 0
    if type(has_items) is not bool:
        has_items = tracer.decisions.specialise(has_items.as_node(), "an empty list gives an array of floats")
    return stacked if has_items else functions.zeros(0)


def result(tracer: Tracer, value: Any) -> Any:
    """Return what a function returned, with containers that hold what it saw in them."""

    def convert(leaf: Any) -> Any:
        if type(leaf) is TracedList and tracer.is_for_a_model:
            return leaf.stacked()
        is_dataclass = hasattr(type(leaf), "__dataclass_fields__") and not types.is_traced(leaf)
        return _dataclass_as_seen(tracer, leaf, result) if is_dataclass else tracer.taints.observed(leaf)

    return mapped(tracer, value, convert)


def _dataclass_as_seen(tracer: Tracer, instance: Any, convert: Callable[[Tracer, Any], Any]) -> Any:
    twin = object.__new__(type(instance))
    fields = (field.name for field in dataclasses.fields(instance))
    for name in dict.fromkeys([*fields, *getattr(instance, "__dict__", ())]):
        if hasattr(instance, name):
            object.__setattr__(twin, name, convert(tracer, attributes.get(tracer, instance, name)))
    return twin


def parts_of(tracer: Tracer, value: Any) -> list[Any]:
    """Read the items and attributes of an object, unless it is the standard library's or keeps data."""
    kind, outside = type(value), tracer.outside
    if kind in ATOMS or issubclass(kind, type | ModuleType | Tensor | TracedNumber) or is_table(value):
        return []
    items = outside.contents(value) if isinstance(value, CONTAINERS) else []
    items = [item for _, item in items] if isinstance(value, dict) else items
    is_machinery = packages.package_of(kind) in {*sys.stdlib_module_names, "onnx_array"}
    if is_machinery and kind is not SimpleNamespace and kind.__name__ != "Namespace":
        return items
    space = outside.attributes(value)
    return [
        *items,
        *([] if space is None else [space]),
        *(outside.get(value, SLOTS, x) for x in slots_of(kind)),
    ]


def freeze(tracer: Tracer, root: Any, is_outside: bool = False, trusts_tables: bool = False) -> Any:
    """Rely on all that an object holds, as the real objects hold it, and return the object."""
    pending, seen, outside = [(root, is_outside)], set(), tracer.outside
    while pending:
        value, is_outside = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        tracer.taints.observed(value)
        if (captured := outside.inputs.of_array(value)) or (
            is_outside and (captured := outside.inputs.of_tensor(value))
        ):
            if captured.is_written:
                raise located(
                    TracingError("untraced code would not see what the function wrote into an array")
                )
            outside.inputs.pin(captured)
        elif is_outside and types.is_traced(value) and is_known(tracer, value):
            known(tracer, value)
        if (watched := outside.watched(value)) is not None and not isinstance(value, CONTAINERS):
            outside.guards.pin(watched.source, value)
            if is_table(value) and not trusts_tables:
                tracer.depends_on(f"the contents of {watched.source.label}")()
        pending += [
            (part, watched is not None or (is_outside and value is root)) for part in parts_of(tracer, value)
        ]
    return root


def key(tracer: Tracer, value: Any) -> Any:
    """Return `value` for use as a key: what counts is its identity, or its value if it is a number."""
    kind: Any = type(value := tracer.adopted(value))
    if kind in ATOMS:
        return value
    if issubclass(kind, tuple):
        return with_contents(value, [key(tracer, item) for item in tracer.outside.contents(value)])
    if isinstance(value, Tensor):
        return value._concrete("hash()")[()] if value._is_scalar else value
    if types.is_traced(value):
        return known(tracer, value)
    if (watched := tracer.outside.watched(value)) is not None and kind.__hash__ is not None:
        tracer.outside.guards.pin(watched.source, value)
        if kind.__hash__ is not object.__hash__:
            freeze(tracer, value)
    return tracer.taints.observed(value)


def iterator(tracer: Tracer, value: Any) -> Any:
    """Return `value` for something that takes its items with `next`."""
    if (watched := tracer.outside.watched(value)) is not None:
        raise located(
            TracingError(
                f"the function advances {watched.source.label}, an iterator from outside it, and every call "
                "would repeat those items. Take them outside and pass them in"
            )
        )
    tracer.require_made_in_this_body(value, "advances an iterator that was made before it")
    return value


def iterable(tracer: Tracer, value: Any) -> Any:
    """Return something whose items are those of `value`, as the function sees them."""
    kind = type(value := tracer.adopted(value))
    if kind in ATOMS or issubclass(kind, Tensor | np.ndarray):
        return value
    if (start := attributes.special(tracer, value, "__iter__")) is not None:
        running = start()
        step = attributes.special(tracer, running, "__next__")
        return _stepping(step) if step else iterator(tracer, running)
    if (
        not hasattr(kind, "__iter__")
        and (item := attributes.special(tracer, value, "__getitem__")) is not None
    ):
        return _indexing(item)
    if isinstance(value, Iterator):
        return iterator(tracer, value)
    return native_iterable(tracer, tracer.taints.observed(value))


def native_iterable(tracer: Tracer, value: Any) -> Any:
    if (watched := tracer.outside.watched(value)) is None or isinstance(value, type):
        return value
    if isinstance(value, dict):
        return dict(tracer.outside.contents(value)).keys()
    if isinstance(value, CONTAINERS):
        return _Items(tracer, watched) if isinstance(value, list) else tracer.outside.contents(value)
    if not hasattr(type(value), "__iter__") and not hasattr(type(value), "__getitem__"):
        return value
    return iterable(tracer, read_again(tracer, list, [value], watched.source.label))


class _Items(list[Any]):
    """The items of a list from outside. An iteration goes on in the list itself once that has changed."""

    def __init__(self, tracer: Tracer, watched: Watched) -> None:
        super().__init__(tracer.outside.contents(watched.owner))
        self._outside, self._watched = tracer.outside, watched

    def __iter__(self) -> Iterator[Any]:
        for index in itertools.count():
            if self._watched.is_changed:
                self._outside.take_over(self._watched.owner)
            items = self._watched.owner if self._watched.is_changed else self
            if index >= list.__len__(items):
                return
            yield list.__getitem__(items, index)


def _stepping(step: Any) -> Iterator[Any]:
    while True:
        try:
            item = step()
        except StopIteration:
            return
        yield item


def _indexing(item: Any) -> Iterator[Any]:
    for index in itertools.count():
        try:
            value = item(index)
        except IndexError:
            return
        yield value


def unpacked(tracer: Tracer, value: Any, pattern: tuple[Any, ...]) -> Any:
    """Return what a nested target can unpack. `syntax.expressions.pattern_of` describes the pattern."""
    items = iterable(tracer, value)
    if not any(isinstance(part, tuple) for part in pattern):
        return items
    items = list(items if "*" in pattern else itertools.islice(items, len(pattern) + 1))
    if "*" in pattern:
        at = pattern.index("*")
        pattern = (*pattern[:at], *[None] * (len(items) - len(pattern) + 1), *pattern[at + 1 :])
    if len(items) != len(pattern):
        return items
    return [unpacked(tracer, item, part) if part else item for item, part in zip(items, pattern)]


def mapping(tracer: Tracer, value: Any) -> Any:
    """Return a dict with the items of a mapping, as the function sees them."""
    value = tracer.adopted(value)
    if isinstance(value, dict) and attributes.special(tracer, value, "__iter__") is None:
        return dict(tracer.outside.contents(value))
    if not (isinstance(value, Mapping) or hasattr(value, "keys")):
        return value
    names = iterable(tracer, tracer.call(attributes.get(tracer, value, "keys")))
    return {name: tracer.hooks.items(value)[name] for name in names}
