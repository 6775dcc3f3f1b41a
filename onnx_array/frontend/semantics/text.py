"""The text of traced values. It may be shown, but a result that depends on it is exact or refused."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...errors import TracingError, located, user_location
from ...tensors import JitTensor, Tensor
from ...tensors.promotion import to_node
from ..state.guards import ATOMS
from ..state.rebuilding import traced_within
from ..state.spaces import CONTAINERS
from ..taints import Debt
from ..tracer import Tracer
from . import attributes, exposure, types

CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": lambda value: value, "s": str, "r": repr, "a": ascii}
_DEEPEST = 20


class _Placeholder:
    """What is shown for a value that only a run has."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __repr__(self) -> str:
        return repr(self._value)

    def __format__(self, spec: str) -> str:
        return repr(self._value)

    def __float__(self) -> float:
        return float(self._value)


class _Text:
    """Lets native formatting call the rewritten methods of an object."""

    def __init__(self, tracer: Tracer, value: Any, debts: list[Debt]) -> None:
        self._tracer, self._value, self._debts = tracer, value, debts

    def _by(self, names: tuple[str, ...], *args: Any) -> str:
        tracer, value = self._tracer, self._value
        name = next((x for x in names if getattr(type(value), x) is not getattr(object, x)), names[-1])
        method = attributes.special(tracer, value, name)
        if method is None or not tracer.hooks.has_source(getattr(type(value), name)):
            self._debts.append(lambda: exposure.freeze(tracer, value))
            for traced in traced_within(value, tracer.outside):
                shown(tracer, traced, self._debts)
            method = getattr(value, name)
        text = method(*(args if name == "__format__" else ()))
        self._debts += tracer.taints.debts_of([text])
        return text

    def __repr__(self) -> str:
        return self._by(("__repr__",))

    def __str__(self) -> str:
        return self._by(("__str__", "__repr__"))

    def __format__(self, spec: str) -> str:
        return self._by(("__format__", "__str__", "__repr__"), spec)

    def __getattr__(self, name: str) -> Any:
        return shown(self._tracer, attributes.get(self._tracer, self._value, name), self._debts)


def shown(tracer: Tracer, value: Any, debts: list[Debt], depth: int = 0) -> Any:
    """Return what to format in place of `value`, and add to `debts` what relying on its text would take."""
    if type(value) in ATOMS or depth > _DEEPEST:
        return value
    value = tracer.adopted(value)
    debts += tracer.taints.debts_of([value])
    if types.is_traced(value):
        return _traced(tracer, value, debts)
    if type(value) in CONTAINERS or (
        isinstance(value, tuple) and not attributes.special(tracer, value, "__str__")
    ):
        items = tracer.outside.contents(value)
        if isinstance(value, dict):
            return {name: shown(tracer, item, debts, depth + 1) for name, item in items}
        return exposure.with_contents(value, [shown(tracer, item, debts, depth + 1) for item in items])
    if isinstance(value, BaseException):
        for arg in value.args:
            shown(tracer, arg, debts, depth + 1)
        return value
    is_simple = isinstance(value, str | int | float | type) or (
        exposure.is_native_object(value)
        and not tracer.outside.watched(value)
        and next(traced_within(value, tracer.outside), None) is None
    )
    return value if is_simple else _Text(tracer, value, debts)


def _traced(tracer: Tracer, value: Any, debts: list[Debt]) -> Any:
    if type(value) is JitTensor:
        present = tracer.outside.inputs.peek(value.node)
        present = present[()] if present is not None and value._is_scalar else present
        frozen = JitTensor(value.node)  # as it is now, whatever is written into it later
    else:
        present, frozen = value.known_value() if isinstance(value, Tensor) else value.evaluate(), value
    if present is None and tracer.decisions.shows_values and tracer.decisions.can_specialise:
        return _in_this_call(tracer, value, debts)
    if present is not None:
        debts.append(lambda: exposure.known(tracer, frozen))
        return present
    location = user_location()

    def refuse() -> None:
        message = "the result depends on the text of a traced value, which has none yet. Return the value"
        tracer.handlers.caught(located(TracingError(message), location))

    debts.append(refuse)
    return _Placeholder(value)


def _in_this_call(tracer: Tracer, value: Any, debts: list[Debt]) -> Any:
    """Return the value itself, for the message of an error that the call is about to raise."""
    debts.append(tracer.depends_on("the text of a traced value"))
    present = tracer.present_value(to_node(value))
    return present.item() if not isinstance(value, Tensor) else present[()] if value._is_scalar else present


def call(tracer: Tracer, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that makes text of its arguments."""
    debts: list[Debt] = []
    positional = [shown(tracer, arg, debts) for arg in args]
    keywords = {name: shown(tracer, value, debts) for name, value in kwargs.items()}
    result = function(*positional, **keywords)
    return tracer.taints.passed_on(debts, result)


def formatted(tracer: Tracer, value: Any, conversion: str, spec: str) -> str:
    convert = CONVERSIONS[conversion]
    return call(tracer, lambda value, spec: format(convert(value), spec), value, spec)
