"""Whether the state that a call leaves behind would change a later call's result. A model keeps none."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...errors import Location, TracingError, located
from ...functions.host.classes import slots_of
from ...graph.graph import Graph
from ...graph.node import FLOAT64, INT64, Node, constant, parameter
from ...graph.sizes import Expr, Symbol
from ...tensors import JitTensor
from ...tensors.numbers import Dim, TracedFloat, number_from
from . import spaces
from .effects import changed_keys, has_other_contents
from .guards import same
from .outside import Outside
from .rebuilding import traced_within
from .spaces import SLOTS


class _Place(NamedTuple):
    label: str
    location: Location | None
    get: Callable[[], Any]
    put: Callable[[Any], None] | None


def _places(outside: Outside) -> Iterator[_Place]:
    """Yield the places that the function read, and then changed."""
    for watched in (x for x in outside if not x.source.is_trusted):
        owner, label = watched.owner, watched.source.label
        for key in changed_keys(watched):
            if key in watched.reads or watched.seen is not None or watched.length is not None:
                space, location = watched.writes[key].space, watched.writes[key].location
                get, put = (functools.partial(x, owner, key) for x in (space.get, space.put))
                yield _Place(space.label(label, key), location, get, put)
        is_refilled = watched.original is not None and has_other_contents(owner, watched.seen or [])
        if is_refilled or (watched.appended and (watched.length is not None or watched.reads)):
            yield _Place(label, watched.location, functools.partial(_contents, owner), None)
    for captured in outside.inputs:
        if captured.source is not None and captured.is_written:
            location = captured.tensor._buffer.node.source
            yield _Place(
                captured.source.label, location, functools.partial(getattr, captured, "tensor"), None
            )


def _contents(container: Any) -> tuple[Any, ...]:
    return tuple(spaces.contents(container))


def _unknown_number(like: Any) -> Any:
    if isinstance(like, np.generic):
        return JitTensor(parameter(like.dtype, ()), True)
    return number_from(parameter(FLOAT64 if isinstance(like, float) else INT64, ()))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Dim, TracedFloat) or isinstance(value, np.number)


def _forget_arguments(value: Any, outside: Outside) -> None:
    """Make unknown what was computed from this call's arguments, as the next call has others."""
    for traced in traced_within(value, outside):
        if type(traced) is JitTensor:
            if not outside.inputs.is_constant(node := traced._buffer.node):
                traced._buffer.node = parameter(*node.type)
        elif traced.evaluate() is None:
            unknown = number_from(parameter(*traced.as_node().type))
            for slot in slots_of(type(traced)):
                SLOTS.put(traced, slot, SLOTS.get(unknown, slot))


def _state(place: _Place) -> Any:
    value = place.get()
    return value._buffer.node if type(value) is JitTensor and value.known_value() is not None else value


def require_stateless(outside: Outside, result: Hashable, call_again: Callable[[], Hashable]) -> None:
    """Raise unless the function, which has just given `result`, gives it again in the state that it left.

    A value that it stores once, as a cache does, is tried as it is. One that keeps changing is made unknown.
    """
    if not (places := list(_places(outside))):
        return
    moving = places
    for is_last in (False, True):
        before = list(map(_state, places))
        for place in places:
            _forget_arguments(place.get(), outside)
        try:
            is_same = call_again() == result
        except Exception as error:
            raise _refusal(moving) from error
        if not is_same:
            raise _refusal(moving)
        if is_last:
            break
        moving = [place for place, then in zip(places, before) if not same(_state(place), then)]
        moving = [x for x in moving if type(x.get()) is not JitTensor or x.get().known_value() is not None]
        for place in moving:
            value = place.get()
            if type(value) is JitTensor:
                value._buffer.node = parameter(*value._buffer.node.type)
            elif _is_number(value) and place.put:
                place.put(_unknown_number(value))
            else:
                raise _refusal([place])
        if not moving:
            break


def _refusal(places: list[_Place]) -> TracingError:
    names = ", ".join(dict.fromkeys(place.label for place in places))
    message = (
        f"the function changes {names}, which would change a later call's result, and a model keeps no "
        "state. Take the state as an argument and return the new one"
    )
    return located(TracingError(message), places[0].location)


class Fingerprint:
    """Equal for graphs that compute the same from the same inputs."""

    def __init__(self, outputs: list[Node], inputs: list[Node]) -> None:
        self._outputs, self._inputs = outputs, inputs

    def __eq__(self, other: Any) -> bool:
        ours, theirs = (Graph.closing(x._inputs, x._outputs) for x in (self, other))
        return ours.outputs == theirs.outputs or _described(ours) == _described(theirs)

    __hash__ = object.__hash__


def _described(value: Any) -> Hashable:
    if isinstance(value, Graph):
        numbers = {node: at for at, node in enumerate(dict.fromkeys([*value.parameters, *value.nodes]))}
        nodes = (
            node
            if node.op is constant or (node.op is parameter and at >= len(value.parameters))
            else (node.op, *map(numbers.get, node.inputs), _described(tuple(node.params.values())))
            for node, at in numbers.items()
        )
        return (*nodes, *map(numbers.get, value.outputs))
    if isinstance(value, tuple):
        return tuple(map(_described, value))
    return repr(value) if isinstance(value, Expr | Symbol) else value
